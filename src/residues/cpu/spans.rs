//! Cutting a batch into spans, and sharing those out among threads.
//!
//! Spans are counted from each chain's own start, so a chain's bits depend neither on the rest of the
//! batch nor on the number of threads.

use std::ops::Range;

use rayon::prelude::*;

use super::slice;
use super::turns::Turns;
use crate::kinematics::Real;
use crate::residues::Chains;
use crate::residues::batch::TORSIONS;
use crate::residues::call::{Arrays, Call};

/// The longest span of a chain that is being built. Nearly every real chain is one span, which is
/// walked once, and its sines and cosines stay in a core's L2 cache.
const CHAIN_SPAN: usize = 4096;
/// The longest span where nothing is carried from one to the next.
const SHORT_SPAN: usize = 256;
/// A thread takes spans until it has this many residues.
const TASK: usize = 1024;

/// Residues in a row, all of one chain, and either all masked or none.
pub(super) struct Span {
    pub residues: Range<usize>,
    pub masked: bool,
    /// Whether its chain comes from the span before, and whether it goes on into the next.
    pub follows: bool,
    pub precedes: bool,
}

impl Span {
    /// Its residues, and its chain's next one on either side.
    pub fn with_neighbours(&self) -> Range<usize> {
        self.residues.start - usize::from(self.follows)
            ..self.residues.end + usize::from(self.precedes)
    }
}

/// Spans that cover all residues, in order.
pub(super) fn cut<T: Real>(call: &Call<'_, T>) -> Vec<Span> {
    let mut spans = Vec::new();
    let longest = if call.is_chained() { CHAIN_SPAN } else { SHORT_SPAN };
    let on_frames = call.inputs.frames.is_some();
    let mut add_run = |run: Range<usize>, masked: bool| {
        let chained = !masked && !on_frames;
        spans.extend(run.clone().step_by(longest).map(|start| {
            let end = run.end.min(start + longest);
            let (follows, precedes) = (chained && start > run.start, chained && end < run.end);
            Span { residues: start..end, masked, follows, precedes }
        }));
    };
    let mask = call.mask.filter(|_| call.pass.builds()).map(slice);
    for chain in 0..call.residues.chain_count() {
        let [mut start, end] = [chain, chain + 1].map(|at| match call.residues.chains {
            Chains::Padded(length) => at * length,
            Chains::Packed(offsets) => slice(offsets)[at] as usize,
        });
        let Some(mask) = mask else {
            add_run(start..end, false);
            continue;
        };
        for run in mask[start..end].chunk_by(|&one, &next| (one == 0) == (next == 0)) {
            add_run(start..start + run.len(), run[0] == 0);
            start += run.len();
        }
    }
    spans
}

/// Some residues' rows of every output.
pub(super) struct Rows<'a, T> {
    pub arrays: Arrays<&'a mut [T]>,
    pub defined: Option<&'a mut [u8]>,
    /// The length of a row in each of `arrays`.
    pub lengths: [usize; 6],
}

impl<'a, T> Rows<'a, T> {
    /// Takes the first `count` rows away.
    fn split_off(&mut self, count: usize) -> Self {
        let mut rest = std::mem::replace(&mut self.arrays, Arrays::NONE).into_list();
        let first =
            std::array::from_fn(|at| rest[at].as_mut()?.split_off_mut(..count * self.lengths[at]));
        self.arrays = Arrays::from_list(rest);
        let defined = self.defined.as_mut().and_then(|all| all.split_off_mut(..count * TORSIONS));
        Self { arrays: Arrays::from_list(first), defined, lengths: self.lengths }
    }
}

/// Calls `work` with each span's number and rows, and with room for its sines and cosines.
pub(super) fn for_each<'a, T: Real>(
    spans: &[Span],
    mut rows: Rows<'a, T>,
    work: impl Fn(usize, Rows<'a, T>, &mut Turns) + Sync,
) {
    let (mut tasks, mut first) = (Vec::new(), 0);
    for (number, span) in spans.iter().enumerate() {
        let count = span.residues.end - spans[first].residues.start;
        if count >= TASK || number + 1 == spans.len() {
            tasks.push((first..number + 1, rows.split_off(count)));
            first = number + 1;
        }
    }
    let run = |turns: &mut Turns, (numbers, mut rows): (Range<usize>, Rows<'a, T>)| {
        for number in numbers {
            work(number, rows.split_off(spans[number].residues.len()), turns);
        }
    };
    if tasks.len() == 1 || rayon::current_num_threads() == 1 {
        let mut turns = Turns::default();
        tasks.into_iter().for_each(|task| run(&mut turns, task));
    } else {
        tasks.into_par_iter().for_each_init(Turns::default, run);
    }
}

/// Maps the spans that pass `wanted`, by their numbers, and gives `None` for the others. Few batches
/// have any, and then the result is empty.
pub(super) fn map_some<R: Send>(
    spans: &[Span],
    wanted: impl Fn(&Span) -> bool + Sync,
    work: impl Fn(usize, &mut Turns) -> R + Sync,
) -> Vec<Option<R>> {
    if !spans.iter().any(&wanted) {
        return Vec::new();
    }
    let one =
        |turns: &mut Turns, number: usize| wanted(&spans[number]).then(|| work(number, turns));
    (0..spans.len()).into_par_iter().map_init(Turns::default, one).collect()
}
