//! What lies where in a plan's scratch.

use std::iter;

use super::CudaSegments;
use super::shape::Shape;
use super::source::Variant;
use crate::scan::scratch::state_words_for;
use crate::scan::{Carries, Partition, Scheduling, TileScratch};
use crate::{Error, Result};

/// Of the scratch and of each part of it: enough for any value.
pub(super) const ALIGNMENT: usize = 256;
const SPLIT_BYTES: usize = 16;

/// The ticket counter and the tile state come first. The other parts are given as byte offsets.
#[derive(Clone, Copy, Debug)]
pub(super) struct Layout {
    /// The most tiles that there is room for.
    pub tiles: usize,
    pub state_words: usize,
    pub splits: usize,
    pub pyramid: usize,
    /// The size of `Aggregate<Value>` in `kernels/scan/pyramid.cuh`.
    pub aggregate_bytes: usize,
    pub bytes: usize,
}

impl Layout {
    pub fn new(variant: &Variant, shape: &Shape, segments: &CudaSegments<'_>) -> Result<Self> {
        let tiles = tile_count(variant, shape, segments)?;
        let aggregate_bytes =
            (variant.value_bytes + 1).next_multiple_of(variant.value_alignment.max(16));
        let (state_words, aggregates) = match variant.strategy.carries {
            Carries::LookBack => (state_words_for(variant.value_bytes, tiles), 0),
            Carries::ReduceThenScan => (0, pyramid_levels(tiles, shape).sum()),
        };
        let split_count =
            if variant.strategy.scheduling == Scheduling::BlockPerTile { tiles + 1 } else { 0 };
        let splits = TileScratch::bytes(state_words).next_multiple_of(ALIGNMENT);
        let pyramid = (splits + split_count * SPLIT_BYTES).next_multiple_of(ALIGNMENT);
        Ok(Self {
            tiles,
            state_words,
            splits,
            pyramid,
            aggregate_bytes,
            bytes: pyramid + aggregates * aggregate_bytes,
        })
    }
}

/// The twin of `tile_count` in `kernels/scan/partition.cuh`.
pub(super) fn tile_count(
    variant: &Variant,
    shape: &Shape,
    segments: &CudaSegments<'_>,
) -> Result<usize> {
    let ends = if variant.strategy.partition == Partition::MergePath {
        segments.segment_count()
    } else {
        0
    };
    let tiles = segments.item_count().saturating_add(ends).div_ceil(shape.work()).max(1);
    if i32::try_from(tiles).is_err() {
        return Err(Error::InvalidInput(format!(
            "{} items are too many for one launch",
            segments.item_count()
        )));
    }
    Ok(tiles)
}

/// The entries of each level of the pyramid, from one a tile up to a level that one block scans.
pub(super) fn pyramid_levels(tiles: usize, shape: &Shape) -> impl Iterator<Item = usize> {
    iter::successors(Some(tiles), |&entries| {
        (entries > shape.threads).then(|| entries.div_ceil(shape.threads))
    })
}
