//! The one form that a scan and a gradient take, and its checks. Both back ends trust a checked call.

use bytemuck::cast_slice;

use super::{AnyOffsets, ArrayOperator, ArrayScan, Element, cpu, cuda};
use crate::cuda::arrays::check_array;
use crate::cuda::{Destination, Device, Input, Output, Place, Stream};
use crate::scan::operation::Kind;
use crate::scan::scalar::Arithmetic;
use crate::scan::segments::segment_count;
use crate::scan::{Scalar, Segments};
use crate::{Error, Result};

impl ArrayOperator {
    /// The numbers in a *unit*, which is what a row holds for one channel.
    pub(super) fn numbers(self) -> usize {
        match self {
            Self::MatrixProduct | Self::MatrixRecurrence => 16,
            Self::RigidProduct => 12,
            _ => 1,
        }
    }

    pub(super) fn is_gated(self) -> bool {
        matches!(self, Self::Recurrence | Self::MatrixRecurrence)
    }

    /// For matrices, what stands on the identity's diagonal.
    pub(super) fn identity<S: Scalar>(self) -> S {
        match self {
            Self::Sum | Self::Recurrence | Self::MatrixRecurrence => S::ZERO,
            Self::Product | Self::MatrixProduct | Self::RigidProduct => S::ONE,
            Self::Min => S::GREATEST,
            Self::Max | Self::LogSumExp => S::LEAST,
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Call<'a, T: Element> {
    /// In a gradient, its values are the states' gradient.
    pub scan: ArrayScan<'a, T>,
    /// Present for a gradient.
    pub states: Option<Input<'a, T>>,
    /// The numbers in a row.
    pub row: usize,
    pub items: usize,
    pub segments: usize,
}

/// In a gradient, `results` is the values' gradient.
pub(super) struct Outputs<'a, T: Element> {
    pub results: Output<'a, T>,
    pub gates: Option<Output<'a, T>>,
    pub initial: Option<Output<'a, T::Wide>>,
}

impl<'a, T: Element> Call<'a, T> {
    pub fn new(scan: &ArrayScan<'a, T>, states: Option<Input<'a, T>>) -> Self {
        let row = scan.channels.saturating_mul(scan.operator.numbers());
        let items = scan.values.len() / row.max(1);
        let offsets = scan.offsets.map_or(2, |offsets| offsets.bytes.len() / offsets.width);
        Self { scan: *scan, states, row, items, segments: offsets.saturating_sub(1) }
    }

    /// Whether the kernel goes from the last row to the first. A gradient goes against its scan.
    pub fn is_reversed(&self) -> bool {
        self.scan.reversed != self.states.is_some()
    }

    /// The units from one segment's initial values to the next's.
    pub fn initial_pitch(&self) -> usize {
        self.scan.initial.filter(|own| own.len() != self.row).map_or(0, |_| self.scan.channels)
    }

    pub fn run(&self, Place(destination): Place<'_>, outputs: Outputs<'_, T>) -> Result<()> {
        match destination {
            Destination::Device(device) => {
                self.check(None, &outputs)?;
                let segments = self.host_segments()?;
                match device {
                    Device::Cpu => cpu::run(self, segments, outputs),
                    Device::Cuda(gpu) => cuda::run(gpu, self, outputs)?,
                }
                Ok(())
            }
            Destination::Stream(stream, scratch) => {
                self.check(Some(stream), &outputs)?;
                scratch.lend(stream, |memory| cuda::queue(stream, memory, self, outputs))
            }
            Destination::WithMemory(stream, memory) => {
                self.check(Some(stream), &outputs)?;
                cuda::queue(stream, memory, self, outputs)
            }
        }
    }

    fn check(&self, stream: Option<&Stream>, outputs: &Outputs<'_, T>) -> Result<()> {
        let Self { scan, row, items, segments, .. } = *self;
        self.check_operation().map_err(Error::InvalidInput)?;
        if let Some(offsets) = scan.offsets {
            segment_count(offsets.bytes.len() / offsets.width)?;
            check_array(stream, "offsets", Some(offsets.bytes), offsets.bytes.len())?;
        }
        let (whole, totals) = (items * row, segments.saturating_mul(row));
        check_array(stream, "values", Some(scan.values), whole)?;
        check_array(stream, "gates", scan.gates, whole)?;
        check_array(stream, "states", self.states, whole)?;
        let initial = if self.initial_pitch() == 0 { row } else { totals };
        check_array(stream, "initial", scan.initial, initial)?;

        let results = if scan.kind == Kind::Reduce { totals } else { whole };
        check_array(stream, "the output", Some(outputs.results.as_input()), results)?;
        let gates = outputs.gates.as_ref().map(Output::as_input);
        check_array(stream, "the gates' gradient", gates, whole)?;
        let initial = outputs.initial.as_ref().map(Output::as_input);
        if initial.is_some() && scan.initial.is_none() {
            let cause = "there is no gradient for initial values, as none were given";
            return Err(Error::InvalidInput(cause.into()));
        }
        check_array(stream, "the initial values' gradient", initial, totals)
    }

    fn check_operation(&self) -> Result<(), String> {
        let ArrayScan { operator, kind, gates, .. } = self.scan;
        let exact = matches!(
            operator,
            ArrayOperator::Sum | ArrayOperator::Product | ArrayOperator::Min | ArrayOperator::Max
        );
        Err(if self.row == 0 {
            "a row needs at least one channel".into()
        } else if self.items * self.row != self.scan.values.len() {
            format!(
                "there are {} values, which are not rows of {}",
                self.scan.values.len(),
                self.row
            )
        } else if !exact && !T::Wide::IS_FLOAT {
            format!("{operator:?} takes floats, not integers")
        } else if operator.is_gated() != gates.is_some() {
            format!("{operator:?} {} gates", if gates.is_some() { "takes no" } else { "needs" })
        } else if self.states.is_some()
            && (operator, kind) != (ArrayOperator::Recurrence, Kind::Inclusive)
        {
            "only an inclusive Recurrence has a gradient pass".into()
        } else {
            return Ok(());
        })
    }

    fn host_segments(&self) -> Result<Segments<'a>> {
        let Some(AnyOffsets { bytes: Input::Host(bytes), width, signed }) = self.scan.offsets
        else {
            return Ok(Segments::single(self.items));
        };
        let segments = match (width, signed) {
            (4, true) => Segments::new::<i32>(cast_slice(bytes)),
            (4, false) => Segments::new::<u32>(cast_slice(bytes)),
            (_, true) => Segments::new::<i64>(cast_slice(bytes)),
            (_, false) => Segments::new::<u64>(cast_slice(bytes)),
        }?;
        if segments.item_count() == self.items {
            return Ok(segments);
        }
        Err(Error::InvalidInput(format!(
            "the last offset is {}, but must be the number of items, which is {}",
            segments.item_count(),
            self.items
        )))
    }
}
