//! The gradient of the recurrence, whose formulas are in `kernels/scan/array/run.cuh`.

use rayon::prelude::*;

use super::Job;
use super::rules::Gated;
use crate::scan::Scalar;
use crate::scan::scalar::Binary;

/// The numbers that one thread takes at a time.
const CHUNK: usize = 1 << 16;

impl<S: Scalar> Job<'_, S> {
    /// The job's values are the states' gradient, and its direction is against the recurrence's.
    pub(super) fn gradient(
        &self,
        states: &[S],
        values: &mut [S],
        gates: &mut [S],
        initial: Option<&mut [S]>,
    ) {
        if !S::IS_FLOAT {
            unreachable!("a checked recurrence has floats");
        }
        let passed_back = Self { exclusive: true, initial: None, ..*self };
        passed_back.scan_by::<1, _>(Gated::<true>, Some(values), initial);

        let (row, times) = (self.channels, |a, b| S::apply_binary(Binary::Mul, a, b));
        let chunks = values.par_chunks_mut(CHUNK).zip(gates.par_chunks_mut(CHUNK)).enumerate();
        chunks.for_each(|(number, (values, gates))| {
            let first = number * CHUNK;
            for (value, &pull) in values.iter_mut().zip(&self.values[first..]) {
                *value = S::apply_binary(Binary::Add, *value, pull);
            }
            // Each gate meets the state of the row before it in the recurrence's order.
            let (skipped, earlier) = match self.reversed {
                true => (row.saturating_sub(first), first.saturating_sub(row)),
                false => (0, (first + row).min(states.len())),
            };
            let pairs = gates.iter_mut().zip(&*values).skip(skipped);
            for ((gate, &value), &state) in pairs.zip(&states[earlier..]) {
                *gate = times(value, state);
            }
        });

        // A segment's first gate meets the initial value instead.
        for segment in 0..self.segments.segment_count() {
            let (start, end) = (self.segments.offset(segment), self.segments.offset(segment + 1));
            if start < end {
                let first = row * if self.reversed { start } else { end - 1 };
                for (channel, index) in (first..first + row).enumerate() {
                    let initial =
                        self.initial.map(|own| own[segment * self.initial_pitch + channel]);
                    gates[index] = initial.map_or(S::ZERO, |state| times(values[index], state));
                }
            }
        }
    }
}
