//! Merge-path tiles on the CPU: the twin of `kernels/scan/partition.cuh`.

use std::ops::Range;

use crate::scan::{Position, Segments};

/// Items and segment ends, cut into tiles of `work` together.
///
/// Items and segments are numbered here in the scan's order, so from the end if `REVERSED`. Only
/// [`Position`]s have the caller's numbers.
#[derive(Clone, Copy)]
pub(in crate::scan) struct Tiling<'a, const REVERSED: bool> {
    segments: Segments<'a>,
    work: usize,
}

/// A cut: the numbers of items and of segment ends before it.
#[derive(Clone, Copy)]
pub(in crate::scan) struct Split {
    item: usize,
    segment: usize,
}

/// The part of one segment that lies in one tile. It may be empty.
#[derive(Clone)]
pub(in crate::scan) struct Piece {
    pub items: Range<usize>,
    /// The items of the whole segment.
    pub whole: Range<usize>,
    pub segment: usize,
    /// Whether the segment's end belongs to this tile.
    pub ends: bool,
}

/// A tile's pieces, in a form that is quick to go through when they are tiny.
pub(in crate::scan) struct Stretch {
    /// Each piece's first item, and then the end of the last.
    pub bounds: Vec<usize>,
    /// The first piece's segment.
    pub first: usize,
    /// The first piece, if its segment began in an earlier tile, and that tile.
    pub continued: Option<(Piece, usize)>,
    /// Whether the last piece's segment ends in this tile.
    pub ends: bool,
}

impl<'a, const REVERSED: bool> Tiling<'a, REVERSED> {
    pub fn new(segments: Segments<'a>, work: usize) -> Self {
        Self { segments, work }
    }

    pub fn count(&self) -> usize {
        self.total().div_ceil(self.work)
    }

    pub fn tile(&self, number: usize) -> Range<Split> {
        self.split(number)..self.split(number + 1)
    }

    /// The tile that holds the first item of the piece's segment.
    pub fn head_tile(&self, piece: &Piece) -> usize {
        (piece.whole.start + piece.segment) / self.work
    }

    #[inline(always)]
    pub fn pieces(self, tile: Range<Split>) -> impl Iterator<Item = Piece> {
        let Range { start, end } = tile;
        let mut offset = self.offset(start.segment);
        (start.segment..self.segments.segment_count().min(end.segment + 1)).map(move |segment| {
            let whole = offset..self.offset(segment + 1);
            offset = whole.end;
            let items = whole.start.max(start.item)..whole.end.min(end.item);
            Piece { items, whole, segment, ends: segment < end.segment }
        })
    }

    pub fn stretch(&self, number: usize) -> Stretch {
        let tile @ Range { start, end } = self.tile(number);
        let ends = end.segment == self.segments.segment_count();
        let mut bounds = Vec::with_capacity(end.segment - start.segment + 2);
        bounds.push(start.item);
        if REVERSED {
            let (count, items) = (self.segments.segment_count(), self.segments.item_count());
            self.segments.append_offsets(count - end.segment..count - start.segment, &mut bounds);
            bounds[1..].reverse();
            bounds[1..].iter_mut().for_each(|bound| *bound = items - *bound);
        } else {
            self.segments.append_offsets(start.segment + 1..end.segment + 1, &mut bounds);
        }
        bounds.extend((!ends).then_some(end.item));
        let continued = self.pieces(tile).next().filter(|own| own.whole.start < own.items.start);
        let continued = continued.map(|piece| (piece.clone(), self.head_tile(&piece)));
        Stretch { bounds, first: start.segment, continued, ends }
    }

    #[inline(always)]
    pub fn position(&self, piece: &Piece, item: usize) -> Position {
        let (index, rank) = if REVERSED {
            (self.segments.item_count() - 1 - item, piece.whole.end - 1 - item)
        } else {
            (item, item - piece.whole.start)
        };
        Position { index, segment: self.callers_segment(piece), rank }
    }

    #[inline(always)]
    pub fn callers_segment(&self, piece: &Piece) -> usize {
        if REVERSED { self.segments.segment_count() - 1 - piece.segment } else { piece.segment }
    }

    fn total(&self) -> usize {
        self.segments.item_count().saturating_add(self.segments.segment_count())
    }

    #[inline(always)]
    fn offset(&self, i: usize) -> usize {
        if REVERSED {
            self.segments.item_count() - self.segments.offset(self.segments.segment_count() - i)
        } else {
            self.segments.offset(i)
        }
    }

    fn split(&self, tile: usize) -> Split {
        let position = tile.saturating_mul(self.work).min(self.total());
        let mut low = position.saturating_sub(self.segments.item_count());
        let mut high = position.min(self.segments.segment_count());
        while low < high {
            let middle = low.midpoint(high);
            if self.offset(middle + 1) + middle < position {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        Split { item: position - low, segment: low }
    }
}
