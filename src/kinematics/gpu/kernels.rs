//! Chooses the kernels' shapes for a card, and writes the source that fixes them.

use crate::Result;
use crate::cuda::{Gpu, Module, Properties};
use crate::kinematics::real::{Real, cuda_prelude};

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
    /// The most nodes in a tile: no more than a step can number.
    pub tile: usize,
    /// The threads of a block: two or four warps.
    pub threads: usize,
    pub forward: BlockShape,
    pub gradient: BlockShape,
    /// Blocks of the inverse pass that one multiprocessor should hold.
    pub inverse_resident: usize,
}

impl Shapes {
    pub fn new<T: Real>(properties: &Properties) -> Self {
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
        let threads = |tile: usize| (tile / 4).min(128);
        let with_tile = |tile: usize| Self {
            tile,
            threads: threads(tile),
            // The positions have room to shift into line with the output.
            forward: block(threads(tile), tile * FORWARD_NUMBERS + 4, 82),
            gradient: block(threads(tile), tile * GRADIENT_NUMBERS, 60),
            inverse_resident: (INVERSE_BLOCKS * 4 / size_of::<T>())
                .min(resident_threads / INVERSE_THREADS),
        };
        let roomy = [1024, 512].map(with_tile).into_iter().find(|own| own.gradient.resident >= 4);
        roomy.unwrap_or(with_tile(256))
    }
}

/// Where the forward and gradient kernels take their rows from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Variant {
    Plain,
    Ensemble,
}

pub(super) fn compile<T: Real>(gpu: &Gpu, shape: Shapes, variant: Variant) -> Result<Module> {
    gpu.compile(&source::<T>(shape, variant))
}

fn source<T: Real>(shape: Shapes, variant: Variant) -> String {
    let Shapes { tile, forward, gradient, inverse_resident, .. } = shape;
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
#if !KINSCAN_ENSEMBLE
#include <kinscan/kinematics/inverse.cuh>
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
