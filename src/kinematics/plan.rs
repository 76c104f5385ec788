//! The passes on host slices.

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::pass::{Pass, Subject};
use super::passes::Passes;
use super::{Forests, Frame, Real};
use crate::Result;
use crate::cuda::Device;

/// The passes over a [`Forest`](super::Forest) or a [`Batch`](super::Batch), for data in host memory.
///
/// On the CPU the passes run on rayon's current thread pool. On a GPU a call copies its slices
/// there and back, overlapped with the kernels, and waits; a [`CudaPlan`](super::CudaPlan) spares
/// those copies. The same input on the same device gives the same bits on every run, and a member
/// of a batch gets the same bits as it does alone.
pub struct Plan<T: Real>(Passes<T>);

impl<T: Real> Plan<T> {
    /// Plans the passes over `forests` on `device`.
    ///
    /// The work that goes with a forest's nodes is done once, and the forest keeps the result. For
    /// forests that have had a plan on this device, the time goes only with their number.
    ///
    /// # Errors
    ///
    /// On a GPU: if the kernels cannot be compiled, or the plan does not fit in its memory.
    pub fn new(forests: &impl Forests, device: &Device) -> Result<Self> {
        Passes::new(Subject::Batch(forests.to_batch()), device).map(Self)
    }

    /// Computes every node's position.
    ///
    /// # Errors
    ///
    /// If a slice has the wrong length, or the GPU fails.
    pub fn forward(&mut self, internal: &[[T; 4]], positions: &mut [[T; 3]]) -> Result<()> {
        self.run(Pass::Forward, internal, &[], positions)
    }

    /// Computes every node's frame.
    ///
    /// # Errors
    ///
    /// If a slice has the wrong length, or the GPU fails.
    pub fn frames(&mut self, internal: &[[T; 4]], frames: &mut [Frame<T>]) -> Result<()> {
        self.run(Pass::Frames, internal, &[], frames)
    }

    /// Computes the internal coordinates that [`Plan::forward`] turns back into `positions`.
    ///
    /// # Errors
    ///
    /// If a slice has the wrong length, or the GPU fails.
    pub fn inverse(&mut self, positions: &[[T; 3]], internal: &mut [[T; 4]]) -> Result<()> {
        self.run(Pass::Inverse, positions, &[], internal)
    }

    /// Turns a function's gradient with respect to the positions at `internal` into its gradient
    /// with respect to `internal`.
    ///
    /// # Errors
    ///
    /// If a slice has the wrong length, or the GPU fails.
    pub fn gradient(
        &mut self,
        internal: &[[T; 4]],
        position_gradient: &[[T; 3]],
        internal_gradient: &mut [[T; 4]],
    ) -> Result<()> {
        self.run(Pass::Gradient, internal, position_gradient, internal_gradient)
    }

    fn run(
        &self,
        pass: Pass,
        input: &[impl Pod],
        forces: &[[T; 3]],
        output: &mut [impl Pod],
    ) -> Result<()> {
        self.0.run(pass, 1, [cast_slice(input), forces.as_flattened()], cast_slice_mut(output))
    }
}
