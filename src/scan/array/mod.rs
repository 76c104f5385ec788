//! The scan of arrays whose shape, operator and offsets are known only at run time.

mod call;
mod cpu;
mod cuda;
mod element;

use bytemuck::cast_slice;
pub use element::Element;

use self::call::{Call, Outputs};
use super::Offset;
use super::operation::Kind;
use super::segments::is_signed;
#[cfg(doc)]
use crate::Error;
use crate::Result;
use crate::cuda::{Gpu, Input, Output, Place};

/// How an [`ArrayScan`] combines a channel's items. Matrices go row by row, as in NumPy and PyTorch.
/// Only the first four take integers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ArrayOperator {
    /// Addition. Integers wrap.
    Sum,
    /// Multiplication. Integers wrap.
    Product,
    /// The lesser. A NaN is passed over.
    Min,
    /// The greater. A NaN is passed over.
    Max,
    /// `ln(exp(earlier) + exp(later))`, without overflow.
    LogSumExp,
    /// `earlier * later` for 4×4 matrices, of 16 numbers each.
    MatrixProduct,
    /// `earlier * later` for the first three rows of rigid or affine transforms, of 12 numbers each.
    RigidProduct,
    /// The states of `x = gate * x + value`. With no initial value, a segment's first state is its
    /// first value.
    Recurrence,
    /// Likewise for `x = x * gate + value` in 4×4 matrices. It is the gradient of the two products.
    MatrixRecurrence,
}

/// A segmented scan or reduction down the rows of an array, in every channel at once.
///
/// An array is flat, with one row after another, as a contiguous tensor is. A row is an item, and
/// holds a number or a matrix for each channel. The kinds of scan are those of [`Scan`](super::Scan).
/// Unlike that, it needs no plan: every call may bring other sizes and other offsets.
///
/// ```
/// use kinscan::cuda::Device;
/// use kinscan::scan::{ArrayScan, ArrayOperator};
///
/// // Three rows of two channels, in two segments.
/// let (values, gates) = ([1.0, 10.0, 2.0, 20.0, 3.0, 30.0], [0.5_f32; 6]);
/// let mut states = [0.0; 6];
/// let scan = ArrayScan::inclusive(ArrayOperator::Recurrence, &values).gates(&gates);
/// scan.channels(2).offsets(&[0, 2, 3]).run(&Device::Cpu, &mut states)?;
/// assert_eq!(states, [1.0, 10.0, 2.5, 25.0, 3.0, 30.0]);
/// # Ok::<(), kinscan::Error>(())
/// ```
///
/// The same input on the same device gives the same bits on every run, and on the CPU for any
/// number of threads.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct ArrayScan<'a, T: Element> {
    operator: ArrayOperator,
    kind: Kind,
    reversed: bool,
    channels: usize,
    values: Input<'a, T>,
    gates: Option<Input<'a, T>>,
    initial: Option<Input<'a, T::Wide>>,
    offsets: Option<AnyOffsets<'a>>,
}

/// Offsets of any type, as their bytes.
#[derive(Clone, Copy, Debug)]
struct AnyOffsets<'a> {
    bytes: Input<'a, u8>,
    width: usize,
    signed: bool,
}

/// Where [`ArrayScan::gradient`] writes.
#[derive(Debug)]
pub struct RecurrenceGradients<'a, T: Element> {
    /// Shaped as the values.
    pub values: Output<'a, T>,
    /// Shaped as the gates.
    pub gates: Output<'a, T>,
    /// A row for each segment, also if they share one row of initial values.
    pub initial: Option<Output<'a, T::Wide>>,
}

impl<'a, T: Element> ArrayScan<'a, T> {
    fn new(kind: Kind, operator: ArrayOperator, values: Input<'a, T>) -> Self {
        let (gates, initial, offsets) = (None, None, None);
        Self { operator, kind, reversed: false, channels: 1, values, gates, initial, offsets }
    }

    /// Each result combines its segment's items up to and including its own.
    pub fn inclusive(operator: ArrayOperator, values: impl Into<Input<'a, T>>) -> Self {
        Self::new(Kind::Inclusive, operator, values.into())
    }

    /// Each result combines its segment's items before its own.
    pub fn exclusive(operator: ArrayOperator, values: impl Into<Input<'a, T>>) -> Self {
        Self::new(Kind::Exclusive, operator, values.into())
    }

    /// One row of results for each segment. An empty segment gives its initial values, or else the
    /// operator's identity.
    pub fn reduce(operator: ArrayOperator, values: impl Into<Input<'a, T>>) -> Self {
        Self::new(Kind::Reduce, operator, values.into())
    }

    /// The numbers or matrices in a row; by default one.
    pub fn channels(self, channels: usize) -> Self {
        Self { channels, ..self }
    }

    /// Goes through each segment from its last row to its first.
    pub fn reversed(self) -> Self {
        Self { reversed: true, ..self }
    }

    /// A recurrence's gates, shaped as the values.
    pub fn gates(self, gates: impl Into<Input<'a, T>>) -> Self {
        Self { gates: Some(gates.into()), ..self }
    }

    /// What the segments start from: one row for all of them, or one for each.
    pub fn initial(self, initial: impl Into<Input<'a, T::Wide>>) -> Self {
        Self { initial: Some(initial.into()), ..self }
    }

    /// Segment `s` is the rows `offsets[s]..offsets[s + 1]`. By default there is one segment.
    ///
    /// Offsets in host memory are checked at once. Those on a card are checked there, with no wait,
    /// so they may change between calls and between replays of a graph. If they are bad, nothing is
    /// accessed out of bounds and every bit of the results is set, which is NaN for floats. Once the
    /// check has run, the next call on any stream of that card fails with an error that says so.
    pub fn offsets<O: Offset>(self, offsets: impl Into<Input<'a, O>>) -> Self {
        let bytes = match offsets.into() {
            Input::Host(values) => Input::Host(cast_slice(values)),
            Input::Cuda(view) => Input::Cuda(view.cast().expect("any memory is whole bytes")),
        };
        let offsets = AnyOffsets { bytes, width: size_of::<O>(), signed: is_signed::<O>() };
        Self { offsets: Some(offsets), ..self }
    }

    /// The scratch that [`run`](Self::run) and [`gradient`](Self::gradient) need on a stream of `gpu`.
    pub fn scratch_bytes(&self, gpu: &Gpu) -> usize {
        let needed = |gradient| cuda::scratch_bytes(gpu, &Call::new(self, gradient));
        let gradient = (self.operator == ArrayOperator::Recurrence).then_some(self.values);
        needed(None).max(gradient.map_or(0, |states| needed(Some(states))))
    }

    /// Fills `output`, which has a row for each item, or for a reduction one for each segment.
    ///
    /// # Errors
    /// [`Error::InvalidInput`] if an array has the wrong length or is not where `place` needs it,
    /// the operator does not suit the type or the gates, the offsets are bad, or the scratch is too
    /// small. On a GPU, also the driver's errors.
    pub fn run<'p>(
        &self,
        place: impl Into<Place<'p>>,
        output: impl Into<Output<'p, T>>,
    ) -> Result<()> {
        let outputs = Outputs { results: output.into(), gates: None, initial: None };
        Call::new(self, None).run(place.into(), outputs)
    }

    /// The gradients of an inclusive [`ArrayOperator::Recurrence`], in one pass. `states` is what
    /// [`run`](Self::run) gave, and `state_gradient` the loss's gradient with respect to it. The
    /// values themselves are not read. Nothing is divided, so a gate may be zero.
    ///
    /// # Errors
    /// As [`run`](Self::run), and [`Error::InvalidInput`] for any other scan.
    pub fn gradient<'p>(
        &self,
        place: impl Into<Place<'p>>,
        states: impl Into<Input<'a, T>>,
        state_gradient: impl Into<Input<'a, T>>,
        gradients: RecurrenceGradients<'p, T>,
    ) -> Result<()> {
        let RecurrenceGradients { values, gates, initial } = gradients;
        let pulled = Self { values: state_gradient.into(), ..*self };
        let outputs = Outputs { results: values, gates: Some(gates), initial };
        Call::new(&pulled, Some(states.into())).run(place.into(), outputs)
    }
}
