//! A forest's stencils on a card, and the launch of the inverse kernel.

use super::kernels::{INVERSE_NODES, INVERSE_THREADS, Shapes};
use super::sweeps::bytes;
use crate::Result;
use crate::cuda::{Buffer, Kernel, Launch, Module, Stream};
use crate::kinematics::stencil::{JumpStencil, NearStencil, Stencil, Stencils};

pub(super) struct Inverse {
    kernel: Kernel,
    near: Buffer<NearStencil>,
    far: Buffer<Stencil>,
    jumps: Buffer<JumpStencil>,
    jump_parents: Buffer<Stencil>,
    /// How many entries of `far` and of `jumps` come before each block, and the totals last.
    listed: Buffer<[u32; 2]>,
    lookahead: u32,
}

impl Inverse {
    pub fn new(
        stream: &Stream,
        module: &Module,
        shape: Shapes,
        stencils: &Stencils,
    ) -> Result<Self> {
        let listed: Vec<_> = (0..=stencils.near.len().div_ceil(INVERSE_NODES))
            .map(|block| stencils.listed_before(block * INVERSE_NODES).map(|count| count as u32))
            .collect();
        let resident = shape.inverse_resident * stream.gpu().properties().multiprocessors;
        Ok(Self {
            kernel: module.kernel("inverse")?,
            near: stream.upload(&stencils.near)?,
            far: stream.upload(&stencils.far)?,
            jumps: stream.upload(&stencils.jumps)?,
            jump_parents: stream.upload(&stencils.jump_parents)?,
            listed: stream.upload(&listed)?,
            // On Hopper, half or twice as far takes 1 to 2% longer.
            lookahead: (resident * 2 / 5) as u32,
        })
    }

    pub fn device_bytes(&self) -> usize {
        let lists = bytes(&self.far) + bytes(&self.jumps) + bytes(&self.jump_parents);
        bytes(&self.near) + lists + bytes(&self.listed)
    }

    /// # Safety
    ///
    /// The addresses must be those of all the forest's positions and rows, on this card.
    pub unsafe fn launch(&self, stream: &Stream, positions: u64, rows: u64) -> Result<()> {
        let stencils = [
            self.near.address(),
            self.far.address(),
            self.jumps.address(),
            self.jump_parents.address(),
            self.listed.address(),
            bytemuck::cast([self.near.len() as u32, self.lookahead]),
        ];
        let launch =
            Launch { blocks: self.listed.len() - 1, threads: INVERSE_THREADS, shared_bytes: 0 };
        // SAFETY: `stencils` is the twin of `Stencils` in `inverse.cuh`, and names only the
        // forest's nodes. The caller vouches for the rest.
        unsafe { self.kernel.launch(stream, launch, &[&stencils, &positions, &rows]) }
    }
}
