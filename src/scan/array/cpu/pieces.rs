//! The loops over a tile's pieces of segments: down one channel, or along many side by side.

use std::ops::Range;

use super::rules::Rule;
use crate::scan::Scalar;
use crate::scan::cpu::Slots;

/// Down one channel, a cheap operator takes this many rows at a time. They are scanned by
/// themselves, so that only one `combine` waits for the rows before. A short segment takes a whole
/// block too, which spares a branch on its length, and later segments overwrite the excess.
const BLOCK: usize = 8;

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
pub(super) struct Pieces<'a, Step> {
    /// Each piece's first row, and then the end of the last.
    pub bounds: &'a [usize],
    /// The caller's number for the first piece's segment, and the wrapping step to the next.
    pub segment: usize,
    pub step: usize,
    /// What comes before a lone piece whose segment began earlier.
    pub carry: Option<&'a [Step]>,
    /// If not, a lone piece is folded by itself, and nothing is written.
    pub scans: bool,
    pub last: Last,
}

/// The arrays, as seen from one channel.
#[derive(Clone, Copy)]
pub(super) struct Access<'a, S, const N: usize, R> {
    pub rule: R,
    pub values: Slots<'a, [S; N]>,
    pub gates: Slots<'a, [S; N]>,
    pub initial: Option<&'a [[S; N]]>,
    pub initial_pitch: usize,
    pub results: Option<Slots<'a, [S; N]>>,
    pub totals: Option<Slots<'a, [S; N]>>,
    pub identity: [S; N],
    pub exclusive: bool,
    pub channel: usize,
    pub channels: usize,
    /// Where the scan's first row starts, and the wrapping step to the next.
    pub origin: usize,
    pub pitch: usize,
}

// The safety of every method here: the rows must exist, `channel + lane` must lie within a row, and no
// other thread may be using those results, or the pieces' totals.
impl<S: Scalar, const N: usize, R: Rule<S, N>> Access<'_, S, N, R> {
    #[inline(always)]
    fn index(&self, row: usize, lane: usize) -> usize {
        self.origin.wrapping_add(row.wrapping_mul(self.pitch)) + self.channel + lane
    }

    #[inline(always)]
    unsafe fn step(&self, index: usize) -> R::Step {
        // SAFETY: the caller's promise. Only a rule that has gates reads them.
        unsafe { self.rule.step(self.values.read(index), || self.gates.read(index)) }
    }

    /// What comes before a piece.
    #[inline(always)]
    fn start(&self, pieces: &Pieces<'_, R::Step>, segment: usize, lane: usize) -> Option<R::Step> {
        if let Some(carry) = pieces.carry {
            return Some(carry[lane]);
        }
        let initial = self.initial.filter(|_| pieces.scans)?;
        Some(self.rule.seed(initial[segment * self.initial_pitch + self.channel + lane]))
    }

    /// The identity is shown but never combined, which could turn -0 into 0.
    #[inline(always)]
    fn shown(&self, step: Option<R::Step>) -> [S; N] {
        step.map_or(self.identity, |step| self.rule.result(step))
    }

    #[inline(always)]
    fn after(&self, earlier: Option<R::Step>, later: R::Step) -> R::Step {
        earlier.map_or(later, |earlier| self.rule.combine(earlier, later))
    }

    /// Works down one channel. Returns the last piece's fold, if that is wanted and there is one.
    #[inline(never)]
    pub unsafe fn column(self, pieces: &Pieces<'_, R::Step>, lane: usize) -> Option<R::Step> {
        let count = pieces.bounds.len() - 1;
        let segment = |number: usize| pieces.segment.wrapping_add(number.wrapping_mul(pieces.step));
        let start = |number: usize| self.start(pieces, segment(number), lane);
        let rows = |number: usize| pieces.bounds[number]..pieces.bounds[number + 1];
        // SAFETY: the caller's promise.
        unsafe {
            if let Some(results) = self.results.filter(|_| pieces.scans) {
                let limit = pieces.bounds[count];
                if !self.exclusive && self.initial.is_none() && pieces.carry.is_none() {
                    // Tiny segments leave no time for the choices below.
                    for ends in pieces.bounds.windows(2) {
                        self.scan_column(ends[0]..ends[1], limit, lane, None, results, 0);
                    }
                } else {
                    for number in (0..count).filter(|&number| !rows(number).is_empty()) {
                        let (rows, start, shift) =
                            (rows(number), start(number), self.exclusive as usize);
                        if self.exclusive {
                            results.write(self.index(rows.start, lane), self.shown(start));
                        }
                        let rows = rows.start..rows.end - shift;
                        self.scan_column(rows, limit - shift, lane, start, results, shift);
                    }
                }
            }
            if let Some(totals) = self.totals {
                for number in 0..count - usize::from(pieces.last != Last::Ends) {
                    let total = self.shown(self.fold_column(rows(number), lane, start(number)));
                    totals.write(segment(number) * self.channels + self.channel + lane, total);
                }
            }
            let last = count - 1;
            (pieces.last == Last::Folds).then(|| self.fold_column(rows(last), lane, start(last)))?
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
        let shift = shift.wrapping_mul(self.pitch);
        // SAFETY: the caller's promise, for the rows up to `limit`.
        let scan = |row: usize, count: usize, before: Option<R::Step>| unsafe {
            let (mut index, mut own, mut result) = (self.index(row, lane), None, before);
            for _ in 0..count {
                let step = self.after(own, self.step(index));
                (own, result) = (Some(step), Some(self.after(before, step)));
                results.write(index.wrapping_add(shift), self.shown(result));
                index = index.wrapping_add(self.pitch);
            }
            result
        };
        let mut row = rows.start;
        if R::CHEAP {
            if running.is_none() && row < rows.end && row + BLOCK <= limit {
                (running, row) = (scan(row, BLOCK, None), row + BLOCK);
            }
            while row < rows.end
                && row + BLOCK <= limit
                && let Some(before) = running
            {
                (running, row) = (scan(row, BLOCK, Some(before)), row + BLOCK);
            }
        }
        for row in row..rows.end {
            running = scan(row, 1, running);
        }
    }

    #[inline(always)]
    unsafe fn fold_column(
        &self,
        rows: Range<usize>,
        lane: usize,
        mut running: Option<R::Step>,
    ) -> Option<R::Step> {
        // SAFETY: the caller's promise.
        let step = |row| unsafe { self.step(self.index(row, lane)) };
        let pair = |row| self.rule.combine(step(row), step(row + 1));
        let four = |row| self.rule.combine(pair(row), pair(row + 2));
        let mut row = rows.start;
        while row + BLOCK <= rows.end {
            running = Some(self.after(running, self.rule.combine(four(row), four(row + 4))));
            row += BLOCK;
        }
        (row..rows.end).fold(running, |running, row| Some(self.after(running, step(row))))
    }

    /// Works along `width` channels, a row at a time. It returns as [`Self::column`] does.
    #[inline(always)]
    pub unsafe fn rows(self, pieces: &Pieces<'_, R::Step>, width: usize) -> Option<Vec<R::Step>> {
        let mut running = vec![self.rule.seed(self.identity); width];
        let results = self.results.filter(|_| pieces.scans);
        let (mut segment, mut started) = (pieces.segment, false);
        for (number, ends) in pieces.bounds.windows(2).enumerate() {
            let last = if number + 2 == pieces.bounds.len() { pieces.last } else { Last::Ends };
            let totals = self.totals.filter(|_| last == Last::Ends);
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
                            results.write(index, self.shown((!self.exclusive).then_some(*running)));
                        }
                    }
                }
                for row in rows {
                    self.advance(&mut running, self.index(row, 0), results);
                }
                if let Some(totals) = totals {
                    let first = segment * self.channels + self.channel;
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
        let lanes = running.iter_mut().zip(first..);
        // SAFETY: the caller's promise.
        unsafe {
            let Some(results) = results else {
                for (running, index) in lanes {
                    *running = self.rule.combine(*running, self.step(index));
                }
                return;
            };
            // A piece that is scanned has its segment's start behind it, so its gates are of no more use.
            for (running, index) in lanes {
                let before = self.rule.result(*running);
                let after = self.rule.result(self.rule.combine(*running, self.step(index)));
                results.write(index, if self.exclusive { before } else { after });
                *running = self.rule.seed(after);
            }
        }
    }
}
