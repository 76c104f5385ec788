//! The loops over a tile's pieces of segments: down one channel, or along many side by side.

use std::hint::black_box;
use std::ops::Range;

use super::rules::{BLOCK, Rows, Rule, Step};
use crate::scan::Scalar;
use crate::scan::cpu::Slots;

/// What becomes of a tile's last piece.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Last {
    /// Its segment ends here.
    Ends,
    /// Its segment goes on, and its fold is wanted.
    Folds,
    /// Its segment goes on.
    Continues,
}

/// Consecutive pieces of segments. Rows are numbered in the scan's order.
pub(super) struct Pieces<'a, Unit> {
    /// Each piece's first row, and then the end of the last.
    pub bounds: &'a [usize],
    /// The caller's number for the first piece's segment, and the wrapping step to the next.
    pub segment: usize,
    pub step: usize,
    /// What comes before a lone piece whose segment began earlier.
    pub carry: Option<&'a [Unit]>,
    /// Whether results are written. If not, there is one piece, and it is only folded.
    pub scans: bool,
    pub last: Last,
}

/// The arrays, as seen from one channel.
#[derive(Clone, Copy)]
pub(super) struct Arrays<'a, S, const N: usize> {
    pub rows: Rows<'a, S, N>,
    pub initial: Option<&'a [[S; N]]>,
    pub initial_pitch: usize,
    pub results: Option<Slots<'a, [S; N]>>,
    pub totals: Option<Slots<'a, [S; N]>>,
    pub identity: [S; N],
    pub exclusive: bool,
    pub channel: usize,
    pub channels: usize,
    /// Where the scan's first row starts.
    pub origin: usize,
}

/// The arrays, and the operator on them.
#[derive(Clone, Copy)]
pub(super) struct Loops<'a, S, const N: usize, R> {
    pub rule: R,
    pub arrays: Arrays<'a, S, N>,
}

// The safety of every method here: the rows must exist, `channel + lane` must lie within a row, and no
// other thread may be using those results, or the pieces' totals.
impl<S: Scalar, const N: usize, R: Rule<S, N>> Loops<'_, S, N, R> {
    #[inline(always)]
    fn index(&self, row: usize, lane: usize) -> usize {
        self.arrays.rows.below(self.arrays.origin, row) + self.arrays.channel + lane
    }

    #[inline(always)]
    unsafe fn step(&self, index: usize) -> R::Step {
        // SAFETY: the caller's promise.
        unsafe { self.rule.read(self.arrays.rows, index) }
    }

    /// What comes before a piece.
    #[inline(always)]
    fn start(&self, pieces: &Pieces<'_, [S; N]>, segment: usize, lane: usize) -> Option<R::Step> {
        if let Some(carry) = pieces.carry {
            return Some(Step::seed(carry[lane]));
        }
        let initial = self.arrays.initial.filter(|_| pieces.scans)?;
        Some(Step::seed(initial[segment * self.arrays.initial_pitch + self.arrays.channel + lane]))
    }

    /// An exclusive scan gives the identity as a result, but never combines with it: 0 + -0 is 0.
    #[inline(always)]
    fn shown(&self, step: Option<R::Step>) -> [S; N] {
        step.map_or(self.arrays.identity, |step| Step::result(step))
    }

    #[inline(always)]
    fn after(&self, earlier: Option<R::Step>, later: R::Step) -> R::Step {
        earlier.map_or(later, |earlier| self.rule.combine(earlier, later))
    }

    /// Works down one channel. Returns the last piece's fold, if that is wanted and there is one.
    #[inline(always)]
    pub unsafe fn column(self, pieces: &Pieces<'_, [S; N]>, lane: usize) -> Option<R::Step> {
        let count = pieces.bounds.len() - 1;
        let segment = |number: usize| pieces.segment.wrapping_add(number.wrapping_mul(pieces.step));
        let start = |number: usize| self.start(pieces, segment(number), lane);
        let rows = |number: usize| pieces.bounds[number]..pieces.bounds[number + 1];
        // SAFETY: the caller's promise.
        unsafe {
            if let Some(results) = self.arrays.results.filter(|_| pieces.scans) {
                let limit = pieces.bounds[count];
                if !self.arrays.exclusive && self.arrays.initial.is_none() && pieces.carry.is_none()
                {
                    // The plainest scan has its own loop, since in tiny segments the branches of the
                    // general loop below would take much of the time.
                    for ends in pieces.bounds.windows(2) {
                        if R::CHEAP && (ends[1]..=limit).contains(&(ends[0] + BLOCK)) {
                            let index = self.index(ends[0], lane);
                            self.rule.scan_block(self.arrays.rows, index, None, (results, index));
                        } else {
                            self.scan_column(ends[0]..ends[1], limit, lane, None, results, 0);
                        }
                    }
                } else {
                    for number in (0..count).filter(|&number| !rows(number).is_empty()) {
                        let (rows, start, shift) =
                            (rows(number), start(number), self.arrays.exclusive as usize);
                        if self.arrays.exclusive {
                            results.write(self.index(rows.start, lane), self.shown(start));
                        }
                        let rows = rows.start..rows.end - shift;
                        self.scan_column(rows, limit - shift, lane, start, results, shift);
                    }
                }
            }
            if let Some(totals) = self.arrays.totals {
                for number in 0..count - usize::from(pieces.last != Last::Ends) {
                    let total = self.shown(self.fold_column(rows(number), lane, start(number)));
                    totals.write(
                        segment(number) * self.arrays.channels + self.arrays.channel + lane,
                        total,
                    );
                }
            }
            if pieces.last != Last::Folds {
                return None;
            }
            self.fold_column(rows(count - 1), lane, start(count - 1))
        }
    }

    /// Writes each row's inclusive result `shift` rows on. It may go on to write nonsense for the rows
    /// up to `limit`.
    #[inline(always)]
    unsafe fn scan_column(
        &self,
        rows: Range<usize>,
        limit: usize,
        lane: usize,
        mut running: Option<R::Step>,
        results: Slots<'_, [S; N]>,
        shift: usize,
    ) {
        let mut row = rows.start;
        // SAFETY: the caller's promise, for the rows up to `limit`.
        unsafe {
            let fits = |row| R::CHEAP && row < rows.end && row + BLOCK <= limit;
            let places = |row| (self.index(row, lane), (results, self.index(row + shift, lane)));
            if running.is_none() && fits(row) {
                let (from, to) = places(row);
                running = Some(self.rule.scan_block(self.arrays.rows, from, None, to));
                row += BLOCK;
            }
            if let Some(before) = &mut running {
                while fits(row) {
                    let (from, to) = places(row);
                    *before = self.rule.scan_block(self.arrays.rows, from, Some(*before), to);
                    row += BLOCK;
                }
            }
            for row in row..rows.end {
                running = Some(self.after(running, self.step(self.index(row, lane))));
                results.write(self.index(row + shift, lane), self.shown(running));
            }
        }
    }

    #[inline(always)]
    unsafe fn fold_column(
        &self,
        rows: Range<usize>,
        lane: usize,
        mut running: Option<R::Step>,
    ) -> Option<R::Step> {
        let blocks = rows.len() / BLOCK;
        // SAFETY: the caller's promise.
        unsafe {
            if blocks > 0 {
                let folded =
                    self.rule.fold_blocks(self.arrays.rows, self.index(rows.start, lane), blocks);
                running = Some(self.after(running, folded));
            }
            for row in rows.start + blocks * BLOCK..rows.end {
                running = Some(self.after(running, self.step(self.index(row, lane))));
            }
        }
        running
    }

    /// Works along `width` channels, a row at a time. It returns as [`Self::column`] does.
    #[inline(always)]
    pub unsafe fn rows(self, pieces: &Pieces<'_, [S; N]>, width: usize) -> Option<Vec<R::Step>> {
        let mut running = vec![Step::seed(self.arrays.identity); width];
        let results = self.arrays.results.filter(|_| pieces.scans);
        let (mut segment, mut started) = (pieces.segment, false);
        for (number, ends) in pieces.bounds.windows(2).enumerate() {
            let last = if number + 2 == pieces.bounds.len() { pieces.last } else { Last::Ends };
            let totals = self.arrays.totals.filter(|_| last == Last::Ends);
            let folds = last == Last::Folds || totals.is_some();
            let mut rows = ends[0]..if folds || results.is_some() { ends[1] } else { ends[0] };
            started = self.start(pieces, segment, 0).is_some();
            // SAFETY: the caller's promise.
            unsafe {
                if started {
                    for (lane, running) in running.iter_mut().enumerate() {
                        *running = self.start(pieces, segment, lane).unwrap_or(*running);
                    }
                } else if let Some(row) = rows.next() {
                    started = true;
                    for (running, index) in running.iter_mut().zip(self.index(row, 0)..) {
                        *running = self.step(index);
                        if let Some(results) = results {
                            results.write(
                                index,
                                self.shown((!self.arrays.exclusive).then_some(*running)),
                            );
                        }
                    }
                }
                for row in rows {
                    self.advance(&mut running, self.index(row, 0), results);
                }
                if let Some(totals) = totals {
                    let first = segment * self.arrays.channels + self.arrays.channel;
                    for (&running, index) in running.iter().zip(first..) {
                        totals.write(index, self.shown(started.then_some(running)));
                    }
                }
            }
            segment = segment.wrapping_add(pieces.step);
        }
        (started && pieces.last == Last::Folds).then_some(running)
    }

    /// Takes in the row that starts at `first`.
    #[inline(always)]
    unsafe fn advance(
        &self,
        running: &mut [R::Step],
        first: usize,
        results: Option<Slots<'_, [S; N]>>,
    ) {
        // Without `black_box`, the compiler checks once for all rows whether the arrays overlap. That
        // check fails if the rows go backwards, and the loop then uses no vectors.
        let lanes = running.iter_mut().zip(black_box(first)..);
        // SAFETY: the caller's promise.
        unsafe {
            let Some(results) = results else {
                for (running, index) in lanes {
                    *running = self.rule.flushed(self.rule.combine(*running, self.step(index)));
                }
                return;
            };
            // The state now includes all of its segment so far, so the product of the gates is dropped.
            for (running, index) in lanes {
                let before = Step::result(*running);
                let after = Step::result(self.rule.combine(*running, self.step(index)));
                results.write(index, if self.arrays.exclusive { before } else { after });
                *running = Step::seed(after);
            }
        }
    }
}
