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
        pub spine: u64,
        pub input: u64,
        pub output: u64,
        pub initial_values: u64,
        pub tiles: u64,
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
    spine: Option<Spine>,
}

#[derive(Debug)]
struct Spine {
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
        let spine = match variant.strategy.carries {
            Carries::LookBack => None,
            Carries::ReduceThenScan => Some(Spine {
                upsweep: module.kernel("kinscan_upsweep")?,
                up: module.kernel("kinscan_spine_up")?,
                down: module.kernel("kinscan_spine_down")?,
            }),
        };
        Ok(Self {
            shape,
            layout,
            scheduling: variant.strategy.scheduling,
            resident_blocks: resident.max(1) * card.multiprocessors,
            partition: module.kernel("kinscan_partition")?,
            scan,
            spine,
        })
    }

    /// Whether a launch of its own finds the tiles. If the card holds them all at once, the
    /// blocks' own searches take less time than that launch.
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
            if let Some(spine) = &self.spine {
                launch_with(&spine.upsweep, stream, launch, parameters, arguments)?;
                self.scan_spine(stream, spine, parameters.spine, tiles)?;
            }
            launch_with(&self.scan, stream, launch, parameters, arguments)
        }
    }

    /// # Safety
    /// `level` must point to `entries` partials, with room after them for the levels above.
    unsafe fn scan_spine(
        &self,
        stream: &Stream,
        spine: &Spine,
        level: u64,
        entries: usize,
    ) -> Result<()> {
        let threads = self.shape.threads;
        let launch = Launch::new(entries.div_ceil(threads), threads);
        let above = level + (entries * self.layout.partial_bytes) as u64;
        let arguments: [&dyn Argument; 3] = [&level, &(entries as u32), &above];
        // SAFETY: the caller's promise. One block alone does not touch `above`.
        unsafe {
            if launch.blocks > 1 {
                spine.up.launch(stream, launch, &arguments)?;
                self.scan_spine(stream, spine, above, launch.blocks)?;
            }
            spine.down.launch(stream, launch, &arguments)
        }
    }
}
