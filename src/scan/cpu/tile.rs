//! One thread's work on one tile.

use fearless_simd::{Level, dispatch};

use super::tiling::{Piece, Tiling};
use crate::scan::operation::{Initial, Kind};
use crate::scan::operator::tabulate;
use crate::scan::{Operator, Position, Scan, Segments, Value};

/// A tile inside one long segment is worked on as this many stretches side by side, so that each
/// `combine` need not wait for the one before.
const LANES: usize = 4;

/// The items and ends of a tile: few enough to stay in the L2 cache between its two steps. A lane's
/// length is not a power of two, since all lanes would then compete for the same cache sets.
const fn work<T>() -> usize {
    let lane = match size_of::<T>() {
        0..=8 => 4096,
        size @ 9..=256 => 32768 / size,
        _ => 128,
    };
    LANES * (lane - lane / 32)
}

/// What is left of a tile until its carry is known: its part of a segment that began earlier.
pub(in crate::scan) struct Rest<T> {
    pub tile: usize,
    /// The tile in which the segment began.
    pub head_tile: usize,
    pub piece: Piece,
    /// The fold of each lane, if the piece fills the tile.
    pub lanes: Option<[T; LANES]>,
}

/// Hides the operator and the closures from the code that shares out tiles.
pub(in crate::scan) trait Tiles<T>: Sync {
    fn count(&self) -> usize;
    fn combine(&self, earlier: T, later: &T) -> T;
    /// Does all that needs no carry. Returns the tile's aggregate, if the next tile needs it.
    fn begin(&self, tile: usize) -> (Option<T>, Option<Rest<T>>);
    fn finish(&self, rest: &Rest<T>, carry: T);
}

pub(super) struct TileScan<'a, T, O, L, S, const REVERSED: bool> {
    /// Rust never fuses or reorders floating-point operations, so each level gives the same bits.
    level: Level,
    operator: &'a O,
    kind: Kind,
    initial: Initial<'a, T>,
    start: Option<T>,
    tiling: Tiling<'a, REVERSED>,
    load: L,
    store: S,
}

impl<'a, T, O, L, S, const REVERSED: bool> TileScan<'a, T, O, L, S, REVERSED>
where
    T: Value,
    O: Operator<T>,
    L: Fn(Position) -> T + Copy,
    S: Fn(Position, T) + Copy,
{
    pub fn new(
        scan: &'a Scan<'_, T, O>,
        segments: &Segments<'a>,
        start: Option<T>,
        load: L,
        store: S,
    ) -> Self {
        let &Scan { ref operator, kind, initial, .. } = scan;
        Self {
            level: Level::new(),
            operator,
            kind,
            initial,
            start,
            tiling: Tiling::new(*segments, work::<T>()),
            load,
            store,
        }
    }

    #[inline(always)]
    fn begin_tile(&self, tile: usize) -> (Option<T>, Option<Rest<T>>) {
        let (mut aggregate, mut rest) = (None, None);
        for piece in self.tiling.pieces(self.tiling.tile(tile)) {
            if piece.whole.start < piece.items.start {
                let lanes = (!piece.ends).then(
                    #[inline(always)]
                    || self.fold_lanes(&piece),
                );
                aggregate = lanes
                    .and_then(|lanes| lanes.into_iter().reduce(|a, b| self.operator.combine(a, b)));
                rest = Some(Rest { tile, head_tile: self.tiling.head_tile(&piece), piece, lanes });
            } else if piece.ends {
                self.scan_from_head(piece);
            } else if !piece.items.is_empty() {
                aggregate = self.scan_from_head(piece);
            }
        }
        (aggregate, rest)
    }

    #[inline(always)]
    fn finish_tile(&self, rest: &Rest<T>, carry: T) {
        match &rest.lanes {
            None => _ = self.scan_piece(&rest.piece, carry),
            Some(_) if self.kind == Kind::Reduce => {}
            Some(lanes) => self.scan_lanes(&rest.piece, lanes, carry),
        }
    }

    /// Returns the fold of the piece, after its initial value.
    #[inline(always)]
    fn scan_from_head(&self, mut piece: Piece) -> Option<T> {
        let first = match self.initial {
            Initial::One(value) => value,
            Initial::PerSegment(values) => values[self.tiling.callers_segment(&piece)],
            // An exclusive scan gives the identity as a result, but never combines with it: 0 + -0 is 0.
            Initial::None => match piece.items.next() {
                None => self.start?,
                Some(head) => {
                    let at = self.tiling.position(&piece, head);
                    let item = (self.load)(at);
                    if self.kind != Kind::Reduce {
                        (self.store)(at, self.start.unwrap_or(item));
                    }
                    item
                }
            },
        };
        Some(self.scan_piece(&piece, first))
    }

    #[inline(always)]
    fn scan_piece(&self, piece: &Piece, mut running: T) -> T {
        // Copies that the stores cannot alias, so that they stay in registers.
        let &Self { operator, tiling, load, store, .. } = self;
        let positions = piece.items.clone().map(|item| tiling.position(piece, item));
        match self.kind {
            Kind::Inclusive => {
                for at in positions {
                    running = operator.combine(running, load(at));
                    store(at, running);
                }
            }
            Kind::Exclusive => {
                for at in positions {
                    let item = load(at);
                    store(at, running);
                    running = operator.combine(running, item);
                }
            }
            Kind::Reduce => {
                for at in positions {
                    running = operator.combine(running, load(at));
                }
                if piece.ends {
                    let segment = tiling.callers_segment(piece);
                    store(Position { index: segment, segment, rank: 0 }, running);
                }
            }
        }
        running
    }

    #[inline(always)]
    fn lane_position(
        tiling: &Tiling<'_, REVERSED>,
        piece: &Piece,
        lane: usize,
        step: usize,
    ) -> Position {
        tiling.position(piece, piece.items.start + lane * (work::<T>() / LANES) + step)
    }

    #[inline(always)]
    fn fold_lanes(&self, piece: &Piece) -> [T; LANES] {
        let item = |lane, step| (self.load)(Self::lane_position(&self.tiling, piece, lane, step));
        let mut folds: [T; LANES] = tabulate(|lane| item(lane, 0));
        for step in 1..work::<T>() / LANES {
            for (lane, fold) in folds.iter_mut().enumerate() {
                *fold = self.operator.combine(*fold, item(lane, step));
            }
        }
        folds
    }

    #[inline(always)]
    fn scan_lanes(&self, piece: &Piece, folds: &[T; LANES], carry: T) {
        let &Self { operator, kind, tiling, load, store, .. } = self;
        let piece = piece.clone();
        let mut running = [carry; LANES];
        for lane in 1..LANES {
            running[lane] = operator.combine(running[lane - 1], folds[lane - 1]);
        }
        for step in 0..work::<T>() / LANES {
            for (lane, running) in running.iter_mut().enumerate() {
                let at = Self::lane_position(&tiling, &piece, lane, step);
                let before = *running;
                *running = operator.combine(before, load(at));
                if kind == Kind::Exclusive {
                    store(at, before);
                } else {
                    store(at, *running);
                }
            }
        }
    }
}

impl<T, O, L, S, const REVERSED: bool> Tiles<T> for TileScan<'_, T, O, L, S, REVERSED>
where
    T: Value,
    O: Operator<T>,
    L: Fn(Position) -> T + Sync + Copy,
    S: Fn(Position, T) + Sync + Copy,
{
    fn count(&self) -> usize {
        self.tiling.count()
    }

    fn combine(&self, earlier: T, later: &T) -> T {
        self.operator.combine(earlier, *later)
    }

    fn begin(&self, tile: usize) -> (Option<T>, Option<Rest<T>>) {
        dispatch!(self.level, _ => self.begin_tile(tile))
    }

    fn finish(&self, rest: &Rest<T>, carry: T) {
        dispatch!(self.level, _ => self.finish_tile(rest, carry));
    }
}
