//! Chooses the kernels' shapes for a card, and writes the source that fixes them.

use std::sync::{Arc, Mutex, PoisonError};

use super::launch::{Buffers, StencilBlocks, Sweep};
use super::layout::{Anchor, Export, Tile};
use super::members::{Assignment, Member, Table};
use super::part::StencilBlock;
use crate::Result;
use crate::cuda::{Gpu, Kernel, Properties};
use crate::kinematics::real::{Real, cuda_prelude};
use crate::kinematics::topology::stencil::{JumpStencil, Stencil};

/// Numbers of shared memory that a node takes: a pose, and a rotation with a sum.
const FORWARD_NUMBERS: usize = 7;
const GRADIENT_NUMBERS: usize = 8;

/// Bytes of shared memory that a block takes besides its nodes': the scans' and the system's.
const BLOCK_OVERHEAD: usize = 1536;

/// Registers that a thread needs in `f32`; twice as many in `f64`.
const REGISTERS: usize = 64;

/// The threads and nodes of one block of the inverse pass.
pub(super) const INVERSE_THREADS: usize = 256;
pub(super) const INVERSE_NODES: usize = 1024;

/// Its blocks to a multiprocessor in `f32`. On Hopper, 4 take 2% longer and 6 take 5%.
const INVERSE_BLOCKS: usize = 5;

/// The size of a tile, which is all that a part depends on of the card and the precision.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::kinematics) enum TileSize {
    Large,
    Medium,
    Small,
}

impl TileSize {
    pub const ALL: [Self; 3] = [Self::Large, Self::Medium, Self::Small];

    /// The most nodes in a tile: no more than a step can number.
    pub(super) fn nodes(self) -> usize {
        1024 >> self as usize
    }

    /// The threads of a block: two or four warps.
    pub(super) fn threads(self) -> usize {
        (self.nodes() / 4).min(128)
    }
}

/// A block of a kernel that takes a tile.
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

/// The sizes of the forward and gradient passes on one card.
#[derive(Clone, Copy)]
pub(super) struct Shapes {
    pub tile: TileSize,
    pub forward: BlockShape,
    pub gradient: BlockShape,
    /// Blocks of the inverse pass that one multiprocessor should hold.
    pub inverse_resident: usize,
}

impl Shapes {
    fn new<T: Real>(properties: &Properties) -> Self {
        let per_block = properties.shared_memory_per_block + BLOCK_OVERHEAD;
        let shared_bytes = properties.shared_memory_per_multiprocessor.min(per_block);
        Self::fitting::<T>(shared_bytes, properties.threads_per_multiprocessor)
    }

    /// The largest tile of which a multiprocessor holds four, so that blocks hide each other's waits.
    fn fitting<T: Real>(shared_bytes: usize, resident_threads: usize) -> Self {
        let block = |threads: usize, numbers: usize, lookahead_percent: usize| {
            let own_bytes = numbers * size_of::<T>();
            let by_registers = (1 << 16) / (REGISTERS * size_of::<T>() / 4);
            let resident = (shared_bytes / (own_bytes + BLOCK_OVERHEAD))
                .min(by_registers.min(resident_threads) / threads);
            BlockShape {
                threads,
                shared_bytes: own_bytes,
                resident: resident.clamp(1, 16),
                lookahead_percent,
            }
        };
        let with_tile = |tile: TileSize| Self {
            tile,
            // The positions have room to shift into line with the output.
            forward: block(tile.threads(), tile.nodes() * FORWARD_NUMBERS + 4, 82),
            gradient: block(tile.threads(), tile.nodes() * GRADIENT_NUMBERS, 60),
            inverse_resident: (INVERSE_BLOCKS * 4 / size_of::<T>())
                .min(resident_threads / INVERSE_THREADS),
        };
        let roomy = TileSize::ALL.map(with_tile).into_iter().find(|own| own.gradient.resident >= 4);
        roomy.unwrap_or(with_tile(TileSize::Small))
    }
}

/// Where the forward and gradient kernels take their rows from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Variant {
    Plain,
    Ensemble,
}

/// The kernels of one precision and variant on one card.
pub(super) struct Kernels {
    pub shapes: Shapes,
    pub real_bytes: usize,
    pub multiprocessors: usize,
    /// How many blocks of `gradient` the card holds at once.
    pub gradient_capacity: usize,
    pub join: Kernel,
    pub forward: Kernel,
    pub gradient: Kernel,
    pub orient: Kernel,
    pub oriented_gradient: Kernel,
    pub plain: Option<PlainKernels>,
}

/// Those that an ensemble lacks.
pub(super) struct PlainKernels {
    pub frames: Kernel,
    pub inverse: Kernel,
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
        let module = gpu.compile(&source::<T>(shapes, variant))?;
        let (gradient, multiprocessors) =
            (module.kernel("gradient")?, gpu.properties().multiprocessors);
        let BlockShape { threads, shared_bytes, .. } = shapes.gradient;
        let plain = || -> Result<_> {
            Ok(PlainKernels {
                frames: module.kernel("frames")?,
                inverse: module.kernel("inverse")?,
            })
        };
        Ok(Self {
            shapes,
            real_bytes: size_of::<T>(),
            multiprocessors,
            gradient_capacity: gradient.blocks_per_multiprocessor(threads, shared_bytes)?
                * multiprocessors,
            join: module.kernel("join")?,
            forward: module.kernel("forward")?,
            gradient,
            orient: module.kernel("orient")?,
            oriented_gradient: module.kernel("oriented_gradient")?,
            plain: (variant == Variant::Plain).then(plain).transpose()?,
        })
    }
}

/// A few values that last as long as the process. No lock is held while one is made.
pub(super) struct Memo<K, V>(Mutex<Vec<(K, Arc<V>)>>);

impl<K: PartialEq, V> Memo<K, V> {
    pub const fn new() -> Self {
        Self(Mutex::new(Vec::new()))
    }

    pub fn get(&self, key: K, make: impl FnOnce() -> Result<V>) -> Result<Arc<V>> {
        let entries = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, value)) = entries().iter().find(|(own, _)| *own == key) {
            return Ok(value.clone());
        }
        let value = Arc::new(make()?);
        entries().push((key, value.clone()));
        Ok(value)
    }
}

fn source<T: Real>(shape: Shapes, variant: Variant) -> String {
    let Shapes { forward, gradient, inverse_resident, .. } = shape;
    let twins = [
        Anchor::twin_checks,
        Assignment::twin_checks,
        Buffers::twin_checks,
        Export::twin_checks,
        JumpStencil::twin_checks,
        Member::twin_checks,
        Stencil::twin_checks,
        StencilBlock::twin_checks,
        Sweep::twin_checks,
        Table::twin_checks,
        Tile::twin_checks,
    ];
    let (tile, checks) = (shape.tile.nodes(), twins.map(|checks| checks()).concat());
    let inverse_checks = StencilBlocks::twin_checks();
    format!(
        "{}#define KINSCAN_ENSEMBLE {ensemble}
namespace kinscan::kinematics {{
constexpr bool ENSEMBLE = KINSCAN_ENSEMBLE;
constexpr unsigned TILE = {tile};
constexpr unsigned FORWARD_THREADS = {}, FORWARD_BLOCKS = {};
constexpr unsigned GRADIENT_THREADS = {}, GRADIENT_BLOCKS = {};
constexpr unsigned INVERSE_THREADS = {INVERSE_THREADS}, INVERSE_NODES = {INVERSE_NODES};
constexpr unsigned INVERSE_BLOCKS = {inverse_resident};
}}
#include <kinscan/kinematics/forward.cuh>
#include <kinscan/kinematics/gradient.cuh>
#include <kinscan/kinematics/members.cuh>
{checks}
#if !KINSCAN_ENSEMBLE
#include <kinscan/kinematics/inverse.cuh>
{inverse_checks}
#endif
",
        cuda_prelude::<T>(),
        forward.threads,
        forward.resident,
        gradient.threads,
        gradient.resident,
        ensemble = u8::from(variant == Variant::Ensemble),
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cuda::compile_for;

    fn compile_variants<T: Real>() -> Result<()> {
        // Each architecture with its own shared memory, and so with its own shape.
        for (architecture, shared_kib, threads) in
            [(75, 64, 1024), (90, 228, 2048), (100, 228, 2048)]
        {
            let shape = Shapes::fitting::<T>(shared_kib << 10, threads);
            assert!(shape.gradient.shared_bytes + BLOCK_OVERHEAD <= shared_kib << 10);
            for variant in [Variant::Plain, Variant::Ensemble] {
                assert!(!compile_for(&source::<T>(shape, variant), architecture)?.is_empty());
            }
        }
        Ok(())
    }

    #[test]
    #[ignore = "needs NVRTC"]
    fn nvrtc_compiles_the_f32_kernels() -> Result<()> {
        compile_variants::<f32>()
    }

    #[test]
    #[ignore = "needs NVRTC"]
    fn nvrtc_compiles_the_f64_kernels() -> Result<()> {
        compile_variants::<f64>()
    }
}
