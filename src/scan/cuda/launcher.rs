//! A plan's kernels, and the launches that make up one scan. Nothing here depends on the value type.

use super::launch_with;
use super::layout::Layout;
use super::segments::SegmentsArgument;
use super::shape::Shape;
use super::source::{LARGEST_VALUE, Variant};
use crate::Result;
use crate::cuda::{Argument, Gpu, Kernel, Launch, Stream, twin};
use crate::scan::{Carries, Scheduling, ScratchArgument};

twin! {
    pub(super) struct Parameters as "kinscan::detail::Parameters" {
        pub segments: SegmentsArgument,
        pub scratch: ScratchArgument,
        pub splits: u64,
        pub pyramid: u64,
        pub input: u64,
        pub output: u64,
        pub initial_values: u64,
        pub tiles: u32,
        pub prefetch_tiles: u32,
        pub prefetch_bytes: u64,
        pub initial: [u8; LARGEST_VALUE],
    }
}

#[derive(Debug)]
pub(super) struct Launcher {
    pub shape: Shape,
    pub layout: Layout,
    scheduling: Scheduling,
    /// How many blocks of `scan` the card holds at once.
    resident_blocks: usize,
    partition: Kernel,
    scan: Kernel,
    pyramid: Option<Pyramid>,
}

#[derive(Debug)]
struct Pyramid {
    upsweep: Kernel,
    up: Kernel,
    down: Kernel,
}

impl Launcher {
    pub fn new(gpu: &Gpu, variant: &Variant, shape: Shape, layout: Layout) -> Result<Self> {
        let card = gpu.properties();
        let hoped_for = shape.resident_blocks(
            card.shared_memory_per_multiprocessor,
            card.threads_per_multiprocessor,
        );
        let module = gpu.compile(&variant.source(&shape, hoped_for))?;
        let scan = module.kernel("kinscan_scan")?;
        let resident = scan.blocks_per_multiprocessor(shape.threads, shape.staging_bytes())?;
        let pyramid = match variant.strategy.carries {
            Carries::LookBack => None,
            Carries::ReduceThenScan => Some(Pyramid {
                upsweep: module.kernel("kinscan_upsweep")?,
                up: module.kernel("kinscan_pyramid_up")?,
                down: module.kernel("kinscan_pyramid_down")?,
            }),
        };
        Ok(Self {
            shape,
            layout,
            scheduling: variant.strategy.scheduling,
            resident_blocks: resident.max(1) * card.multiprocessors,
            partition: module.kernel("kinscan_partition")?,
            scan,
            pyramid,
        })
    }

    /// Whether a separate launch finds the tiles before the scan. If the card can hold all the tiles
    /// at once, it is faster for each block to search for its own.
    pub fn partitions_first(&self, tiles: usize) -> bool {
        self.scheduling == Scheduling::BlockPerTile && tiles > self.resident_blocks
    }

    /// Finds the tiles, unless the blocks do so themselves.
    ///
    /// # Safety
    /// `parameters` must hold valid segments, and live scratch of this layout with room for them.
    pub unsafe fn partition(&self, stream: &Stream, parameters: &Parameters) -> Result<()> {
        if parameters.splits == 0 {
            return Ok(());
        }
        let threads = 64;
        let blocks = (parameters.tiles as usize + 1).div_ceil(threads);
        // SAFETY: the caller's promise.
        unsafe { self.partition.launch(stream, Launch::new(blocks, threads), &[parameters]) }
    }

    /// # Safety
    /// As [`Self::partition`], which must have been queued for the same segments. The buffers in
    /// `parameters` must fit the segments, and `arguments` the fusion.
    pub unsafe fn scan(
        &self,
        stream: &Stream,
        parameters: &Parameters,
        arguments: &[&dyn Argument],
    ) -> Result<()> {
        let tiles = parameters.tiles as usize;
        let blocks = match self.scheduling {
            Scheduling::BlockPerTile => tiles,
            Scheduling::Persistent => tiles.min(self.resident_blocks),
        };
        let launch =
            Launch::new(blocks, self.shape.threads).with_shared_bytes(self.shape.staging_bytes());
        // SAFETY: the caller's promise.
        unsafe {
            if let Some(pyramid) = &self.pyramid {
                launch_with(&pyramid.upsweep, stream, launch, parameters, arguments)?;
                self.scan_pyramid(stream, pyramid, parameters.pyramid, tiles)?;
            }
            launch_with(&self.scan, stream, launch, parameters, arguments)
        }
    }

    /// # Safety
    /// `level` must point to `entries` aggregates, with room after them for the levels above.
    unsafe fn scan_pyramid(
        &self,
        stream: &Stream,
        pyramid: &Pyramid,
        level: u64,
        entries: usize,
    ) -> Result<()> {
        let threads = self.shape.threads;
        let launch = Launch::new(entries.div_ceil(threads), threads);
        let above = level + (entries * self.layout.aggregate_bytes) as u64;
        let arguments: [&dyn Argument; 3] = [&level, &(entries as u32), &above];
        // SAFETY: the caller's promise. One block alone does not touch `above`.
        unsafe {
            if launch.blocks > 1 {
                pyramid.up.launch(stream, launch, &arguments)?;
                self.scan_pyramid(stream, pyramid, above, launch.blocks)?;
            }
            pyramid.down.launch(stream, launch, &arguments)
        }
    }
}
