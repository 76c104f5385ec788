//! The size of a tile, from the size of a value and the card's shared memory.

use crate::{Error, Result};

/// The bytes of one access to shared or global memory.
const CHUNK: usize = 16;
const WARP: usize = 32;
/// The items of a thread's run, unless its values are tiny or large. Their heads fill one word.
const RUN: usize = 32;
const THREADS: usize = 128;
/// The most bytes of a run. Longer runs spread the block scan and the look-back over more items: on
/// an H100, 4×4 matrices in runs of 8 took 10% less time than in runs of 4.
const MOST_RUN_BYTES: usize = 512;
/// The fewest bytes of a run, where several values fill a chunk. Each thread has some fixed work, which
/// made one-byte values take 60% longer in runs of 32 than in runs of 128. Runs of 256 were no faster.
const FEWEST_RUN_BYTES: usize = 128;
/// A multiprocessor must hold this many tiles for some to load while the others wait.
const FEWEST_RESIDENT: usize = 3;

/// A tile is `threads` runs of `run` items, as `kernels/scan/staging.cuh` lays them out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Shape {
    pub threads: usize,
    pub run: usize,
    pub value_bytes: usize,
    numbers_segments: bool,
}

impl Shape {
    /// `shared_memory` is the most that a block can have, which is about a multiprocessor's.
    pub fn choose(
        value_bytes: usize,
        numbers_segments: bool,
        shared_memory: usize,
    ) -> Result<Self> {
        let mut shape = Self { threads: THREADS, run: 0, value_bytes, numbers_segments };
        let slot_bytes = value_bytes + if numbers_segments { size_of::<u32>() } else { 0 };
        shape.run = shape.usable_run((MOST_RUN_BYTES / slot_bytes).min(RUN));
        if shape.packet() > 1 && !numbers_segments {
            shape.run = shape.run.max(FEWEST_RUN_BYTES / value_bytes);
            // Tiles of small values are small too. On an H100, twice the threads saved up to 4% of
            // the time, except for single bytes, whose scan is limited by its instructions.
            let doubled = Self { threads: 2 * THREADS, ..shape };
            if value_bytes > 1 && doubled.shared_bytes() * FEWEST_RESIDENT <= shared_memory {
                shape = doubled;
            }
        }
        while shape.shared_bytes() * FEWEST_RESIDENT > shared_memory {
            let shorter = shape.usable_run(shape.run / 2);
            if shorter < shape.run {
                shape.run = shorter;
            } else if shape.threads > WARP {
                shape.threads /= 2;
            } else {
                break;
            }
        }
        if shape.shared_bytes() > shared_memory {
            return Err(Error::InvalidInput(format!(
                "a scan of {value_bytes}-byte values needs {} bytes of shared memory a block, but \
                 the limit is {shared_memory}",
                shape.shared_bytes()
            )));
        }
        Ok(shape)
    }

    /// Whether a chunk is a whole number of values, or a value a whole number of chunks.
    fn in_chunks(&self) -> bool {
        CHUNK.is_multiple_of(self.value_bytes) || self.value_bytes.is_multiple_of(CHUNK)
    }

    /// The items that a thread reads at once.
    fn packet(&self) -> usize {
        if self.in_chunks() { CHUNK.div_ceil(self.value_bytes) } else { 1 }
    }

    /// A run is a whole number of packets. Runs of values that do not fit the chunks cannot be padded,
    /// so they get an odd length instead, which also avoids bank conflicts.
    fn usable_run(&self, at_most: usize) -> usize {
        if self.in_chunks() {
            (at_most / self.packet()).max(1) * self.packet()
        } else {
            at_most.saturating_sub(1) | 1
        }
    }

    /// Runs that start an odd number of chunks apart fall in different banks.
    pub fn padding(&self) -> usize {
        let even = (self.run * self.value_bytes).is_multiple_of(2 * CHUNK);
        if self.in_chunks() && even { CHUNK } else { 0 }
    }

    /// The items and segment ends of a tile. One packet is kept spare, since the tile's first item may
    /// lie anywhere in its packet.
    pub fn work(&self) -> usize {
        self.threads * self.run - if self.packet() > 1 { self.packet() } else { 0 }
    }

    /// The dynamic shared memory: the items, which may start anywhere in their first chunk.
    pub fn staging_bytes(&self) -> usize {
        self.threads * (self.run * self.value_bytes + self.padding()) + 2 * CHUNK
    }

    /// An upper bound on all of a block's shared memory.
    fn shared_bytes(&self) -> usize {
        let slots = self.threads * self.run;
        let owners = if self.numbers_segments { slots * size_of::<u32>() } else { 0 };
        let values = (self.threads / WARP + 5) * self.value_bytes;
        self.staging_bytes() + owners + slots / 8 + values + 256
    }

    /// How many blocks the compiler should leave registers for: as many as shared memory holds,
    /// unless the values that a thread keeps would then spill. The tiles leave almost no L1 cache
    /// for spilled values, so on an H100 a spill of 72 bytes took 40% more time.
    pub fn resident_blocks(&self, shared_memory: usize, most_threads: usize) -> usize {
        const REGISTERS: usize = 65536;
        const RESERVED_BYTES: usize = 1024;
        let registers = (6 * self.value_bytes.div_ceil(4) + 32).min(256);
        let threads = most_threads.min(REGISTERS / registers);
        (shared_memory / (self.shared_bytes() + RESERVED_BYTES))
            .min(threads / self.threads)
            .clamp(1, 16)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_value_size_leaves_room_for_several_tiles_in_64_kb() -> Result<()> {
        for value_bytes in 1..=256 {
            for numbers_segments in [false, true] {
                let shape = Shape::choose(value_bytes, numbers_segments, 64 << 10)?;
                assert!(shape.shared_bytes() * FEWEST_RESIDENT <= 64 << 10, "{shape:?}");
                assert!(shape.run <= RUN || shape.run.is_multiple_of(RUN));
                assert!(shape.run.is_multiple_of(shape.packet()));
            }
        }
        Ok(())
    }

    #[test]
    fn too_little_shared_memory_is_an_error() {
        assert!(matches!(Shape::choose(256, false, 4096), Err(Error::InvalidInput(_))));
    }
}
