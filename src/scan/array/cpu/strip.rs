//! Some channels of all rows, as tiles for the threads to share out.

use std::ops::Range;

use fearless_simd::{Level, dispatch};

use super::Job;
use super::pieces::{Arrays, Last, Loops, Pieces};
use super::rules::{Rows, Rule, Step};
use super::sum::VectorSum;
use crate::scan::Scalar;
use crate::scan::cpu::{Rest, Slots, Stretch, Tiles, Tiling};
use crate::scan::operator::tabulate;

/// A tile's values take about this much, so that they stay in the L2 cache between its two steps.
const TILE_BYTES: usize = 64 << 10;
/// A tile of fewer rows would spend much of its time on its aggregate.
const FEWEST_ROWS: usize = 32;
/// Fewer channels than this fill no vector, and are taken one after another.
const FEWEST_SIDE_BY_SIDE: usize = 8;

pub(super) struct Strip<'a, S: Scalar, const N: usize, R> {
    job: &'a Job<'a, S>,
    /// The instruction set. Rust never fuses or reorders arithmetic, so each gives the same bits.
    level: Level,
    loops: Loops<'a, S, N, R>,
    width: usize,
    /// The rows and segment ends of a tile.
    work: usize,
}

impl<'a, S: Scalar, const N: usize, R: Rule<S, N>> Strip<'a, S, N, R> {
    pub fn new(
        job: &'a Job<'a, S>,
        rule: R,
        channels: Range<usize>,
        results: Option<Slots<'a, [S; N]>>,
        totals: Option<Slots<'a, [S; N]>>,
    ) -> Self {
        let last_row = job.segments.item_count().saturating_sub(1) * job.channels;
        let arrays = Arrays {
            rows: Rows {
                values: Slots::read_only(job.values.as_chunks().0),
                gates: Slots::read_only(job.gates.as_chunks().0),
                pitch: if job.reversed { job.channels.wrapping_neg() } else { job.channels },
            },
            initial: job.initial.map(|numbers| numbers.as_chunks().0),
            initial_pitch: job.initial_pitch,
            results,
            totals,
            identity: tabulate(|i| if i % 5 == 0 { job.operator.identity() } else { S::ZERO }),
            exclusive: job.exclusive,
            channel: channels.start,
            channels: job.channels,
            origin: if job.reversed { last_row } else { 0 },
        };
        let work = (TILE_BYTES / (channels.len() * size_of::<[S; N]>())).max(FEWEST_ROWS);
        Self {
            job,
            level: Level::new(),
            loops: Loops { rule, arrays },
            width: channels.len(),
            work,
        }
    }

    fn stretch(&self, tile: usize) -> Stretch {
        if self.job.reversed {
            Tiling::<true>::new(self.job.segments, self.work).stretch(tile)
        } else {
            Tiling::<false>::new(self.job.segments, self.work).stretch(tile)
        }
    }

    /// The pieces between `bounds`, of which the first is in segment `first` of the scan's order.
    fn pieces<'p>(&self, bounds: &'p [usize], first: usize, last: Last) -> Pieces<'p, [S; N]> {
        let (segment, step) = match self.job.reversed {
            true => (self.job.segments.segment_count() - 1 - first, usize::MAX),
            false => (first, 1),
        };
        Pieces { bounds, segment, step, carry: None, scans: true, last }
    }

    /// Returns the last piece's fold, if `pieces` asks for it.
    fn run(&self, pieces: &Pieces<'_, [S; N]>) -> Option<Vec<R::Step>> {
        let (loops, width) = (self.loops, self.width);
        // SAFETY: the call's lengths and offsets are checked, and the channels lie within a row. Each
        // piece belongs to one tile of one strip, which one thread at a time works on.
        unsafe {
            if R::ADDS && self.job.channels == 1 {
                let arrays = loops.arrays;
                let fold = dispatch!(self.level, simd => match self.job.reversed {
                    false => VectorSum::<_, false>(simd).on(arrays).column(pieces, 0),
                    true => VectorSum::<_, true>(simd).on(arrays).column(pieces, 0),
                });
                return fold.map(|fold| vec![Step::seed(fold)]);
            }
            if const { N == 1 } && width < FEWEST_SIDE_BY_SIDE {
                let folds: Vec<_> = (0..width).map(|lane| loops.column(pieces, lane)).collect();
                return folds.into_iter().collect();
            }
            dispatch!(self.level, _ => loops.rows(pieces, width))
        }
    }
}

impl<S: Scalar, const N: usize, R: Rule<S, N>> Tiles<Vec<R::Step>> for Strip<'_, S, N, R> {
    fn count(&self) -> usize {
        Tiling::<false>::new(self.job.segments, self.work).count()
    }

    fn combine(&self, mut earlier: Vec<R::Step>, later: &Vec<R::Step>) -> Vec<R::Step> {
        for (earlier, &later) in earlier.iter_mut().zip(later) {
            *earlier = self.loops.rule.combine(*earlier, later);
        }
        earlier
    }

    fn begin(&self, tile: usize) -> (Option<Vec<R::Step>>, Option<Rest<Vec<R::Step>>>) {
        let Stretch { bounds, first, continued, ends } = self.stretch(tile);
        let last = if ends { Last::Ends } else { Last::Folds };
        let skipped = usize::from(continued.is_some());
        let aggregate = if bounds.len() > skipped + 1 {
            self.run(&self.pieces(&bounds[skipped..], first + skipped, last))
        } else if ends {
            None
        } else {
            self.run(&Pieces { scans: false, ..self.pieces(&bounds, first, last) })
        };
        let rest = |(piece, head_tile)| Rest { tile, head_tile, piece, lanes: None };
        (aggregate, continued.map(rest))
    }

    fn finish(&self, Rest { piece, .. }: &Rest<Vec<R::Step>>, carry: Vec<R::Step>) {
        let bounds = [piece.items.start, piece.items.end];
        let last = if piece.ends { Last::Ends } else { Last::Continues };
        let carry: Vec<_> = carry.into_iter().map(Step::result).collect();
        self.run(&Pieces { carry: Some(&carry), ..self.pieces(&bounds, piece.segment, last) });
    }
}
