//! How far ahead of itself a tile asks for memory to be brought into the L2 cache.
//!
//! A prefetch that is too near comes late, and one that is too far is evicted before its use. What
//! evicts it is the traffic in between, so the distances are shares of the cache's size.

use super::CudaSegments;
use super::shape::Shape;

/// The tiles between an input's prefetch and its use read the cache's size divided by this. On an
/// H100, no prefetch took up to 12% more time, and a fifth of the cache up to 13% more.
const INPUT_DIVISOR: usize = 8;
/// Likewise where the segments are longer than tiles, so that tiles wait longer for their prefixes.
/// It saves matrices 3% there, and would cost as much in short segments.
const LONG_SEGMENTS_DIVISOR: usize = 6;
/// Likewise for the splits and the tile state. At ten times this distance, matrices took 9% longer.
const STATE_DIVISOR: usize = 16;

pub(super) struct Prefetch {
    /// The distance for the input.
    pub bytes: usize,
    /// The distance for the splits and the tile state.
    pub tiles: usize,
}

impl Prefetch {
    pub fn new(l2_cache: usize, shape: &Shape, segments: &CudaSegments<'_>) -> Self {
        let is_long = segments.item_count() / shape.work() > segments.segment_count();
        let reads = l2_cache / if is_long { LONG_SEGMENTS_DIVISOR } else { INPUT_DIVISOR };
        // The offsets pass through the cache too, and can be half of what is read.
        let input_bytes = segments.item_count() as f64 * shape.value_bytes as f64;
        let input_share = input_bytes / (input_bytes + segments.offset_bytes() as f64);
        Self {
            bytes: (reads as f64 * input_share) as usize,
            tiles: l2_cache / STATE_DIVISOR / (shape.work() * shape.value_bytes),
        }
    }
}
