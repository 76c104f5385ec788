//! The scan of arrays on CPU threads. They share out merge-path tiles of rows as for any other scan,
//! and a tile's aggregate is a row.

mod gradient;
mod pieces;
mod rules;
mod strip;
mod sum;

use rayon::prelude::*;

use self::rules::{Gated, Plain, Rule, times};
use self::strip::Strip;
use super::call::{Call, Outputs};
use super::{ArrayOperator, Element};
use crate::cuda::arrays::{slice, slice_mut};
use crate::scan::cpu::{Slots, run as run_tiles};
use crate::scan::operation::Kind;
use crate::scan::scalar::Binary;
use crate::scan::{Scalar, Segments};

/// Wider rows are cut into strips of this many bytes, which are scanned apart.
const STRIP_BYTES: usize = 4096;

/// A checked call, in the numbers that it is computed in.
#[derive(Clone, Copy)]
struct Job<'a, S> {
    operator: ArrayOperator,
    segments: Segments<'a>,
    reversed: bool,
    exclusive: bool,
    channels: usize,
    values: &'a [S],
    gates: &'a [S],
    initial: Option<&'a [S]>,
    initial_pitch: usize,
}

pub(super) fn run<T: Element>(call: &Call<'_, T>, segments: Segments<'_>, outputs: Outputs<'_, T>) {
    let (scan, widened) = (&call.scan, |array| T::widened(slice(array)));
    let (values, gates) = (widened(scan.values), scan.gates.map(widened).unwrap_or_default());
    let job = Job {
        operator: scan.operator,
        segments,
        reversed: call.is_reversed(),
        exclusive: scan.kind == Kind::Exclusive,
        channels: scan.channels,
        values: &values,
        gates: &gates,
        initial: scan.initial.map(slice),
        initial_pitch: call.initial_pitch(),
    };
    let Outputs { results, gates, initial } = outputs;
    T::fill(slice_mut(results), |results| match call.states.zip(gates) {
        Some((states, gates)) => T::fill(slice_mut(gates), |gates| {
            job.gradient(&widened(states), results, gates, initial.map(slice_mut));
        }),
        None if scan.kind == Kind::Reduce => job.scan(None, Some(results)),
        None => job.scan(Some(results), None),
    });
}

impl<S: Scalar> Job<'_, S> {
    /// Fills `results`, with a row for each item, and `totals`, with one for each segment.
    fn scan(&self, results: Option<&mut [S]>, totals: Option<&mut [S]>) {
        macro_rules! elementwise {
            ($operation:ident, $($traits:literal),*) => {{
                let rule = Plain::<_, $($traits),*>(
                    #[inline(always)]
                    |[a]: [S; 1], [b]: [S; 1]| [S::apply_binary(Binary::$operation, a, b)],
                );
                self.scan_by(rule, results, totals)
            }};
        }
        match self.operator {
            ArrayOperator::Sum => elementwise!(Add, true, true),
            ArrayOperator::Product => elementwise!(Mul, true),
            ArrayOperator::Min => elementwise!(Min, true),
            ArrayOperator::Max => elementwise!(Max, true),
            // This guard keeps the rest from being compiled for integers.
            _ if !S::IS_FLOAT => unreachable!("a checked call has floats for this operator"),
            ArrayOperator::LogSumExp => elementwise!(LogAddExp, false),
            ArrayOperator::MatrixProduct => {
                self.scan_by(Plain::<_, false>(times::<S, 16>), results, totals)
            }
            ArrayOperator::RigidProduct => {
                self.scan_by(Plain::<_, false>(times::<S, 12>), results, totals)
            }
            ArrayOperator::Recurrence => self.scan_by::<1, _>(Gated::<false>, results, totals),
            ArrayOperator::MatrixRecurrence => {
                self.scan_by::<16, _>(Gated::<false>, results, totals)
            }
        }
    }

    fn scan_by<const N: usize, R: Rule<S, N>>(
        &self,
        rule: R,
        results: Option<&mut [S]>,
        totals: Option<&mut [S]>,
    ) {
        let results = results.map(|numbers| Slots::new(numbers.as_chunks_mut().0));
        let totals = totals.map(|numbers| Slots::new(numbers.as_chunks_mut().0));
        let width = STRIP_BYTES / size_of::<[S; N]>();
        for_each_index(self.channels.div_ceil(width), &|number| {
            let channels = number * width..self.channels.min((number + 1) * width);
            run_tiles(&Strip::new(self, rule, channels, results, totals));
        });
    }
}

/// A single index stays on this thread, where it costs no hand-off.
fn for_each_index(count: usize, work: &(dyn Fn(usize) + Sync)) {
    if count == 1 || rayon::current_num_threads() == 1 {
        (0..count).for_each(work);
    } else {
        (0..count).into_par_iter().for_each(work);
    }
}
