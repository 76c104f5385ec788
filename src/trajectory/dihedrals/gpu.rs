//! A list of torsions on one card.

use std::sync::Arc;

use super::{Dihedrals, Quadruple, REACH, SHORTEST_BOND};
use crate::Result;
use crate::cuda::{Gpu, Kernel, Launch, Setup, Stream, View, ViewMut, Workspace, twin};
use crate::kinematics::Real;
use crate::kinematics::real::cuda_prelude;
use crate::trajectory::BoxVectors;

const THREADS: usize = 256;

/// The frames that a thread takes in turn, with its torsion in registers. On an H100, 2 is up to 9%
/// slower, and 8 or 16 are within 4% either way.
const FRAMES_PER_THREAD: usize = 4;

twin! {
    /// `dihedrals.cuh` explains the fields.
    struct Stack as "kinscan::trajectory::Stack" {
        list: u64,
        positions: u64,
        boxes: u64,
        angles: u64,
        frames: u64,
        count: u64,
        atoms: u32,
        box_stride: u32,
    }
}

fn source<T: Real>() -> String {
    format!(
        "{}namespace kinscan::trajectory {{
constexpr unsigned THREADS = {THREADS}, FRAMES_PER_THREAD = {FRAMES_PER_THREAD};
constexpr double SHORTEST_BOND = {SHORTEST_BOND}, REACH = {REACH};
}}
#include <kinscan/trajectory/dihedrals.cuh>
{}{}",
        cuda_prelude::<T>(),
        Quadruple::twin_checks(),
        Stack::twin_checks(),
    )
}

pub(super) struct OnCard {
    pub ordinal: usize,
    /// For `f32` and `f64`.
    kernels: [Option<Kernel>; 2],
    /// All but what a call brings.
    stack: Stack,
    workspace: Workspace,
}

impl OnCard {
    /// The list is not empty.
    pub fn new(gpu: &Gpu, dihedrals: &Dihedrals) -> Result<Self> {
        let mut setup = Setup::new(gpu)?;
        let list = setup.allocate(0, &dihedrals.list)?;
        let stack = Stack {
            list: list.address(),
            count: dihedrals.len() as u64,
            atoms: dihedrals.atom_count as u32,
            ..bytemuck::Zeroable::zeroed()
        };
        let workspace = Workspace::new(setup, Arc::clone(&list), 0)?;
        Ok(Self { ordinal: gpu.ordinal(), kernels: [None, None], stack, workspace })
    }

    /// # Safety
    ///
    /// The buffers must have the lengths that the list needs, and `boxes` must not be empty.
    pub unsafe fn queue<T: Real>(
        &mut self,
        stream: &Stream,
        positions: View<'_, [T; 3]>,
        boxes: Option<View<'_, BoxVectors<T>>>,
        angles: ViewMut<'_, T>,
    ) -> Result<()> {
        let gpu = stream.gpu();
        gpu.check_same("the positions", positions.ordinal())?;
        gpu.check_same("the boxes", boxes.map_or(gpu.ordinal(), |it| it.ordinal()))?;
        gpu.check_same("the angles", angles.ordinal())?;
        let kernel = match &mut self.kernels[size_of::<T>() / 8] {
            Some(kernel) => kernel,
            empty => empty.insert(gpu.compile(&source::<T>())?.kernel("dihedrals")?),
        };
        let frames = positions.len() / self.stack.atoms as usize;
        let stack = Stack {
            positions: positions.address(),
            boxes: boxes.map_or(0, |it| it.address()),
            box_stride: boxes.is_some_and(|it| it.len() > 1).into(),
            angles: angles.address(),
            frames: frames as u64,
            ..self.stack
        };
        let threads = frames.div_ceil(FRAMES_PER_THREAD) * stack.count as usize;
        let launch = Launch::new(threads.div_ceil(THREADS), THREADS);
        // SAFETY: the list's atoms are within a frame, and the caller vouches for the buffers.
        self.workspace.queue(stream, |_| unsafe { kernel.launch(stream, launch, &[&stack]) })
    }
}

#[cfg(test)]
mod tests {
    #[test]
    #[ignore = "needs NVRTC"]
    fn nvrtc_compiles_the_dihedrals() -> crate::Result<()> {
        for source in [super::source::<f32>(), super::source::<f64>()] {
            for architecture in [75, 90] {
                assert!(!crate::cuda::compile_for(&source, architecture)?.is_empty());
            }
        }
        Ok(())
    }
}
