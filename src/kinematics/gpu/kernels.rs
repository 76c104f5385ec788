//! Chooses the kernels' shapes for a card, and keeps those that have been compiled.

use std::sync::Arc;

use once_cell::race::OnceBox;

use super::programs::{Recipe, Schedule, main_passes, source};
use super::transposed::FAMILY_HALO;
use crate::Result;
use crate::cuda::{Gpu, Kernel, Memo, Module, Properties};
use crate::kinematics::Real;
use crate::kinematics::pass::Pass;

/// Numbers of shared memory that a node takes: a pose, a rotation with a sum, and a pose with a twist.
const FORWARD_NUMBERS: usize = 7;
const GRADIENT_NUMBERS: usize = 8;
pub(super) const TANGENT_NUMBERS: usize = 13;

/// Bytes of shared memory that a block takes besides its nodes': the scans' and the system's.
const BLOCK_OVERHEAD: usize = 1408;

/// Registers that a thread needs in `f32`; twice as many in `f64`.
const REGISTERS: usize = 64;

/// The threads and nodes of one block of the inverse pass.
const INVERSE_THREADS: usize = 256;
pub(super) const INVERSE_NODES: usize = 1024;

/// In `f32` these give a multiprocessor five of its blocks. On Hopper, six take no less time.
const INVERSE_REGISTERS: usize = 48;

/// These give it four blocks of the inverse pass's gradient. With five the kernel spills, and takes 17% longer.
const FAMILY_REGISTERS: usize = 56;

/// The threads of a block of the inverse pass's gradient, which takes its halo too in four rounds.
const FAMILY_THREADS: usize = (INVERSE_NODES + 2 * FAMILY_HALO) / 4;

/// The threads that take a block's listed nodes, of which most blocks have a few.
pub(super) const LISTED_THREADS: usize = 64;

/// The size of a tile, which is all that a part depends on of the card and the precision.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::kinematics) enum TileSize {
    Large,
    Medium,
    Small,
}

impl TileSize {
    pub const ALL: [Self; 3] = [Self::Large, Self::Medium, Self::Small];

    /// The most nodes in a tile. A step can number 1,024. With one warp's worth fewer, Hopper's shared
    /// memory holds one more block of each pass.
    pub(super) fn nodes(self) -> usize {
        [992, 512, 256][self as usize]
    }

    /// The threads of a block: two or four warps.
    pub(super) fn threads(self) -> usize {
        [128, 128, 64][self as usize]
    }
}

/// A block of one kernel.
#[derive(Clone, Copy)]
pub(super) struct BlockShape {
    pub threads: usize,
    pub shared_bytes: usize,
    /// Blocks that one multiprocessor should hold, which bounds their registers.
    pub resident: usize,
    /// How far ahead a block prefetches, in hundredths of the blocks on the card. That is about the
    /// part of its life that has passed by then, so the data arrives in time and still is in L2.
    pub lookahead_percent: usize,
}

/// The blocks of each kind of kernel, on one card and to one order.
#[derive(Clone, Copy)]
pub(super) struct Shapes {
    pub tile: TileSize,
    pub forward: BlockShape,
    pub gradient: BlockShape,
    pub tangent: BlockShape,
    pub inverse: BlockShape,
    /// The inverse pass's gradient.
    pub family: BlockShape,
}

impl Shapes {
    fn new<T: Real>(properties: &Properties) -> [Self; 2] {
        let per_block = properties.shared_memory_per_block + BLOCK_OVERHEAD;
        let shared_bytes = properties.shared_memory_per_multiprocessor.min(per_block);
        Self::fitting::<T>(shared_bytes, properties.threads_per_multiprocessor)
    }

    /// Those of the first order and of the second, whose numbers are twice as large. Both take the
    /// largest tile of which a multiprocessor holds three gradients, so that blocks hide each other's
    /// waits. It must also hold one block of the second-order tangent, which is the largest.
    pub fn fitting<T: Real>(shared_bytes: usize, resident_threads: usize) -> [Self; 2] {
        let with_tile = |tile: TileSize, number_bytes: usize| {
            let block = |threads: usize, own_bytes: usize, registers: usize, lookahead_percent| {
                let by_registers = (1 << 16) / (registers * number_bytes / 4);
                let resident = (shared_bytes / (own_bytes + BLOCK_OVERHEAD))
                    .min(by_registers.min(resident_threads) / threads);
                BlockShape {
                    threads,
                    shared_bytes: own_bytes,
                    resident: resident.clamp(1, 16),
                    lookahead_percent,
                }
            };
            let [forward, tangent] = [FORWARD_NUMBERS, TANGENT_NUMBERS]
                .map(|numbers| tile.nodes() * numbers * number_bytes);
            // A vector and a family, as `Passed` in `inverse_gradient.cuh` aligns them.
            let passed = if number_bytes == size_of::<T>() {
                4 * number_bytes
            } else {
                3 * number_bytes + size_of::<T>()
            };
            Self {
                tile,
                forward: block(tile.threads(), forward, REGISTERS, 53),
                gradient: block(
                    tile.threads(),
                    tile.nodes() * GRADIENT_NUMBERS * number_bytes,
                    REGISTERS,
                    53,
                ),
                tangent: block(tile.threads(), tangent, REGISTERS, 55),
                // On Hopper, a lookahead half as far takes 4% longer.
                inverse: block(INVERSE_THREADS, 0, INVERSE_REGISTERS, 55),
                family: block(FAMILY_THREADS, 4 * FAMILY_THREADS * passed, FAMILY_REGISTERS, 40),
            }
        };
        let is_roomy = |&tile: &TileSize| {
            with_tile(tile, size_of::<T>()).gradient.resident >= 3
                && with_tile(tile, 2 * size_of::<T>()).tangent.shared_bytes + 2 * BLOCK_OVERHEAD
                    <= shared_bytes
        };
        let tile = TileSize::ALL.into_iter().find(is_roomy).unwrap_or(TileSize::Small);
        [1, 2].map(|parts| with_tile(tile, parts * size_of::<T>()))
    }
}

/// Where the kernels take their rows from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Variant {
    Plain,
    Ensemble,
}

/// One pass's kernels.
pub(super) struct Program {
    pub schedule: Schedule,
    pub kernels: Vec<Kernel>,
    pub shape: BlockShape,
    /// How many blocks of the first kernel the card holds at once.
    pub capacity: usize,
}

/// The kernels of one precision and variant on one card.
pub(super) struct Kernels {
    shapes: [Shapes; 2],
    variant: Variant,
    source: fn(Pass, Variant, &Shapes) -> String,
    pub real_bytes: usize,
    pub multiprocessors: usize,
    pub join: Kernel,
    programs: [OnceBox<Program>; Pass::COUNT],
}

impl Kernels {
    /// Finding them in their module again would take longer than all else in joining a batch.
    pub fn shared<T: Real>(gpu: &Gpu, variant: Variant) -> Result<Arc<Self>> {
        static ALL: Memo<([usize; 3], Variant), Kernels> = Memo::new();
        let key = [gpu.ordinal(), gpu.properties().shared_memory_per_block, size_of::<T>()];
        ALL.get((key, variant), || Self::new::<T>(gpu, variant))
    }

    fn new<T: Real>(gpu: &Gpu, variant: Variant) -> Result<Self> {
        let shapes = Shapes::new::<T>(gpu.properties());
        let main = main_passes(variant);
        let module = gpu.compile(&source::<T>(main[0], variant, &shapes[0]))?;
        let kernels = Self {
            shapes,
            variant,
            source: source::<T>,
            real_bytes: size_of::<T>(),
            multiprocessors: gpu.properties().multiprocessors,
            join: module.kernel("join")?,
            programs: Default::default(),
        };
        for &pass in main {
            kernels.programs[pass.number()].get_or_try_init(|| kernels.find(&module, pass))?;
        }
        Ok(kernels)
    }

    pub fn tile(&self) -> TileSize {
        self.shapes[0].tile
    }

    /// `gpu` is the card that these were made for.
    pub fn program(&self, gpu: &Gpu, pass: Pass) -> Result<&Program> {
        self.programs[pass.number()].get_or_try_init(|| {
            let shapes = &self.shapes[usize::from(pass.second_order)];
            self.find(&gpu.compile(&(self.source)(pass, self.variant, shapes))?, pass)
        })
    }

    fn find(&self, module: &Module, pass: Pass) -> Result<Box<Program>> {
        let Recipe { schedule, kernels, shape, .. } =
            Recipe::of(pass, &self.shapes[usize::from(pass.second_order)]);
        let kernels = kernels.iter().map(|name| module.kernel(name)).collect::<Result<Vec<_>>>()?;
        let resident = kernels[0].blocks_per_multiprocessor(shape.threads, shape.shared_bytes)?;
        Ok(Box::new(Program {
            schedule,
            kernels,
            shape,
            capacity: resident * self.multiprocessors,
        }))
    }
}
