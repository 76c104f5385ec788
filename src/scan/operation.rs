//! What to compute, and running it on host slices.

use super::cpu::{self, Slots};
use super::cuda::{self, CudaPlan, CudaSegments, PlanOptions};
use super::{Operator, Position, Segments, Strategy, Value};
use crate::cuda::{Device, Gpu, Stream};
use crate::error::check_length;
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    Inclusive,
    Exclusive,
    Reduce,
}

impl Kind {
    pub fn outputs(self, items: usize, segments: usize) -> usize {
        if self == Self::Reduce { segments } else { items }
    }

    pub fn check_in_place(self) -> Result<()> {
        if self == Self::Reduce {
            let cause = "a reduction has one result a segment, so it cannot run in place";
            return Err(Error::InvalidInput(cause.into()));
        }
        Ok(())
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Initial<'a, T> {
    None,
    One(T),
    PerSegment(&'a [T]),
}

/// A segmented scan or reduction: an operator, and what to do with it.
///
/// For a segment `a, b, c`, where `ab` is `combine(a, b)`, `i` the initial value and `e` the
/// operator's identity:
///
/// | | plain | with an initial value | reversed |
/// |---|---|---|---|
/// | [`inclusive`](Self::inclusive) | `a, ab, abc` | `ia, iab, iabc` | `cba, cb, c` |
/// | [`exclusive`](Self::exclusive) | `e, a, ab` | `i, ia, iab` | `cb, c, e` |
/// | [`reduce`](Self::reduce) | `abc` | `iabc` | `cba` |
///
/// The same input on the same device gives the same bits on every run, and on the CPU for any
/// number of threads.
#[derive(Clone, Debug)]
#[must_use]
pub struct Scan<'a, T, O> {
    pub(super) operator: O,
    pub(super) kind: Kind,
    pub(super) reversed: bool,
    pub(super) initial: Initial<'a, T>,
    pub(super) strategy: Strategy,
    device: Device,
}

impl<'a, T: Value, O: Operator<T>> Scan<'a, T, O> {
    fn new(kind: Kind, operator: O) -> Self {
        let (strategy, device) = Default::default();
        Self { operator, kind, reversed: false, initial: Initial::None, strategy, device }
    }

    /// Each result combines its segment's items up to and including its own.
    pub fn inclusive(operator: O) -> Self {
        Self::new(Kind::Inclusive, operator)
    }

    /// Each result combines its segment's items before its own.
    pub fn exclusive(operator: O) -> Self {
        Self::new(Kind::Exclusive, operator)
    }

    /// One result a segment combines all of its items. An empty segment gives its initial value,
    /// or else the operator's identity.
    pub fn reduce(operator: O) -> Self {
        Self::new(Kind::Reduce, operator)
    }

    /// Goes through each segment from its last item to its first. `earlier` is then the operand
    /// with the higher indices.
    pub fn reversed(self) -> Self {
        Self { reversed: true, ..self }
    }

    /// Starts every segment from `value`, which need not be an identity.
    pub fn initial(self, value: T) -> Self {
        Self { initial: Initial::One(value), ..self }
    }

    /// Starts segment `s` from `values[s]`.
    pub fn initial_per_segment(self, values: &'a [T]) -> Self {
        Self { initial: Initial::PerSegment(values), ..self }
    }

    /// Chooses how the GPU shares out the work.
    pub fn strategy(self, strategy: Strategy) -> Self {
        Self { strategy, ..self }
    }

    /// Chooses where [`run`](Self::run) and [`run_in_place`](Self::run_in_place) compute; by
    /// default on the CPU. On a GPU they copy the data there and back, which takes longer than the
    /// scan: keep it there with a [`plan`](Self::plan) where you can.
    pub fn on(self, device: &Device) -> Self {
        Self { device: device.clone(), ..self }
    }

    /// Fills `output`, which has one value an item, or for a reduction one a segment.
    ///
    /// # Errors
    /// [`Error::InvalidInput`] if a length does not fit `segments`, or if an exclusive scan or a
    /// reduction has neither an initial value nor an identity. On a GPU, as [`plan`](Self::plan).
    pub fn run(&self, segments: &Segments<'_>, input: &[T], output: &mut [T]) -> Result<()> {
        check_length("the input", input.len(), segments.item_count())?;
        let outputs = self.kind.outputs(segments.item_count(), segments.segment_count());
        check_length("the output", output.len(), outputs)?;
        self.run_on_slices(segments, Some(input), output)
    }

    /// Replaces each item by its result.
    ///
    /// # Errors
    /// As [`run`](Self::run), and [`Error::InvalidInput`] for a reduction.
    pub fn run_in_place(&self, segments: &Segments<'_>, values: &mut [T]) -> Result<()> {
        self.kind.check_in_place()?;
        check_length("the input", values.len(), segments.item_count())?;
        self.run_on_slices(segments, None, values)
    }

    /// Takes the items from `load` and gives the results to `store`, so that neither is kept in
    /// memory. This always runs on CPU threads; [`Fusion`](super::Fusion) does the same on a GPU.
    ///
    /// `load` is called once or twice for each item, and `store` once for each result, in no set
    /// order. A reduction's results have their segment as `index`, and `rank` 0.
    ///
    /// # Errors
    /// As [`run`](Self::run).
    pub fn run_fused(
        &self,
        segments: &Segments<'_>,
        load: impl Fn(Position) -> T + Sync,
        store: impl Fn(Position, T) + Sync,
    ) -> Result<()> {
        cpu::scan(self, segments, &load, &store)
    }

    /// Compiles the kernels, allocates their scratch and cuts `segments` into tiles, for any number
    /// of runs on device buffers. It waits for `stream`.
    ///
    /// # Errors
    /// [`Error::InvalidInput`] if the operator has no CUDA source, a value is not of 1 to 256
    /// bytes, or initial values are needed and missing or do not fit `segments`.
    /// [`Error::Compile`] if the operator's source is wrong. [`Error::OutOfDeviceMemory`].
    pub fn plan<'p>(
        &self,
        stream: &Stream,
        segments: &CudaSegments<'p>,
    ) -> Result<CudaPlan<'p, T>> {
        self.plan_with(stream, segments, PlanOptions::default())
    }

    /// As [`plan`](Self::plan), with fusion or with the caller's scratch.
    ///
    /// # Errors
    /// As [`plan`](Self::plan); also if the fusion's source is wrong, or the scratch is too short
    /// or not aligned to 256 bytes.
    pub fn plan_with<'p>(
        &self,
        stream: &Stream,
        segments: &CudaSegments<'p>,
        options: PlanOptions<'p>,
    ) -> Result<CudaPlan<'p, T>> {
        CudaPlan::new(stream, self, segments, options)
    }

    /// The bytes of scratch that [`plan_with`](Self::plan_with) needs for the same arguments.
    ///
    /// # Errors
    /// [`Error::InvalidInput`] as for [`plan`](Self::plan).
    pub fn scratch_bytes(
        &self,
        gpu: &Gpu,
        segments: &CudaSegments<'_>,
        options: &PlanOptions<'_>,
    ) -> Result<usize> {
        cuda::scratch_bytes(gpu, self, segments, options)
    }

    /// Checks the initial values. Returns the value that all segments start from, which is the
    /// initial value or else the identity. There is none if each segment has its own, or if the scan
    /// is inclusive and has no initial value.
    pub(super) fn start_value(&self, segments: usize) -> Result<Option<T>> {
        match self.initial {
            Initial::One(value) => Ok(Some(value)),
            Initial::PerSegment(values) => {
                check_length("the list of initial values", values.len(), segments).map(|()| None)
            }
            Initial::None if self.kind == Kind::Inclusive => Ok(None),
            Initial::None => self.operator.identity().map(Some).ok_or_else(|| {
                Error::InvalidInput(
                    "the operator has no identity, so an exclusive scan or a reduction needs an \
                     initial value"
                        .into(),
                )
            }),
        }
    }

    /// The caller has checked the lengths. Without `input`, the items are read from `output`.
    fn run_on_slices(
        &self,
        segments: &Segments<'_>,
        input: Option<&[T]>,
        output: &mut [T],
    ) -> Result<()> {
        if let Device::Cuda(gpu) = &self.device {
            let stream = gpu.stream()?;
            let mut plan = self.plan(&stream, &CudaSegments::upload(&stream, segments)?)?;
            let mut values = stream.upload(input.unwrap_or(output))?;
            if self.kind == Kind::Reduce {
                let mut totals = stream.zeros(output.len())?;
                plan.run(&stream, values.view(), totals.view_mut())?;
                return stream.copy_to_host(totals.view(), output);
            }
            plan.run_in_place(&stream, values.view_mut())?;
            return stream.copy_to_host(values.view(), output);
        }
        let output = Slots::new(output);
        let input = input.map_or(output, Slots::read_only);
        cpu::scan(
            self,
            segments,
            // SAFETY: indices are below the checked lengths. Each belongs to one tile, which one
            // thread at a time works on, and which loads an item before it stores that result.
            move |at| unsafe { input.read(at.index) },
            // SAFETY: as above.
            move |at, value| unsafe { output.write(at.index, value) },
        )
    }
}
