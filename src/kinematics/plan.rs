//! The passes on host slices.

use bytemuck::cast_slice_mut;

use super::pass::{Function, Pass, Subject};
use super::passes::Passes;
use super::{Batch, Forests, Frame, Real};
use crate::Result;
use crate::cuda::Device;

/// The passes over a [`Forest`](super::Forest) or a [`Batch`](super::Batch), for data in host memory.
///
/// On the CPU the passes run on rayon's current thread pool. On a GPU a call copies its slices
/// there and back, overlapped with the kernels, and waits; a [`CudaPlan`](super::CudaPlan) spares
/// those copies. The same input on the same device gives the same bits on every run, and a member
/// of a batch gets the same bits as it does alone.
pub struct Plan<T: Real> {
    batch: Batch,
    passes: Passes<T>,
}

impl<T: Real> Plan<T> {
    /// Plans the passes over `forests` on `device`.
    ///
    /// Each forest's nodes are gone through only once, and the forest keeps the result. If the
    /// forests have had a plan on this device before, the time depends only on how many they are.
    ///
    /// # Errors
    ///
    /// On a GPU: if the kernels cannot be compiled, or the plan does not fit in its memory.
    pub fn new(forests: &impl Forests, device: &Device) -> Result<Self> {
        let batch = forests.to_batch();
        Ok(Self { passes: Passes::new(Subject::Batch(batch.clone()), device)?, batch })
    }

    /// Computes every node's position.
    ///
    /// # Errors
    ///
    /// If a slice has the wrong length, or the GPU fails.
    pub fn forward(&mut self, internal: &[[T; 4]], positions: &mut [[T; 3]]) -> Result<()> {
        self.run(
            Pass::value(Function::Forward),
            &[internal.as_flattened()],
            cast_slice_mut(positions),
        )
    }

    /// Computes every node's frame.
    ///
    /// # Errors
    ///
    /// If a slice has the wrong length, or the GPU fails.
    pub fn frames(&mut self, internal: &[[T; 4]], frames: &mut [Frame<T>]) -> Result<()> {
        self.run(Pass::value(Function::Frames), &[internal.as_flattened()], cast_slice_mut(frames))
    }

    /// Computes the internal coordinates that [`Plan::forward`] turns back into `positions`.
    ///
    /// # Errors
    ///
    /// If a slice has the wrong length, or the GPU fails.
    pub fn inverse(&mut self, positions: &[[T; 3]], internal: &mut [[T; 4]]) -> Result<()> {
        self.run(
            Pass::value(Function::Inverse),
            &[positions.as_flattened()],
            cast_slice_mut(internal),
        )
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
        let inputs = [internal.as_flattened(), position_gradient.as_flattened()];
        self.run(Pass::gradient(Function::Forward), &inputs, internal_gradient.as_flattened_mut())
    }

    /// Computes every node's velocity, from the rates of the internal coordinates at `internal`.
    ///
    /// # Errors
    ///
    /// If a slice has the wrong length, or the GPU fails.
    pub fn tangent(
        &mut self,
        internal: &[[T; 4]],
        rates: &[[T; 4]],
        velocities: &mut [[T; 3]],
    ) -> Result<()> {
        let inputs = [internal, rates].map(<[_]>::as_flattened);
        self.run(Pass::tangent(Function::Forward), &inputs, velocities.as_flattened_mut())
    }

    /// For each member, the logarithm of the absolute determinant of the Jacobian of its positions
    /// with respect to its [independent numbers](super::Forest::independent_indices). A forest is one member.
    ///
    /// # Errors
    ///
    /// If `internal` has the wrong length, or the GPU fails.
    pub fn log_det(&mut self, internal: &[[T; 4]]) -> Result<Vec<T>> {
        let mut shares = vec![T::default(); self.batch.node_count()];
        self.run(Pass::value(Function::LogDet), &[internal.as_flattened()], &mut shares)?;
        let sum = |member| shares[self.batch.nodes(member)].iter().map(|own| own.to_f64()).sum();
        Ok((0..self.batch.len()).map(sum).map(T::from_f64).collect())
    }

    /// Runs any function, or any of its first or second derivatives. [`Pass`] lists the inputs that
    /// each takes. They and the output are flattened rows, positions or frames.
    ///
    /// ```
    /// use kinscan::cuda::Device;
    /// use kinscan::kinematics::{Dof, Forest, Function, Pass, Plan};
    ///
    /// // The gradient of one torsion with respect to the positions.
    /// let forest = Forest::from_parents([-1, 0, 1, 2])?;
    /// let positions = [[0.0, 1.0, 0.0], [0.0, 0.0, 0.0], [1.0, 0.0, 0.0], [1.0, 2.0, 0.0]];
    /// let mut chosen = vec![0.0_f64; 4 * forest.row_count()];
    /// chosen[forest.index(2, Dof::Torsion).expect("node 2 is bonded")] = 1.0;
    /// let mut gradient = [[0.0; 3]; 4];
    /// let (pass, inputs) = (Pass::gradient(Function::Inverse), [positions.as_flattened(), &chosen]);
    /// Plan::new(&forest, &Device::Cpu)?.run(pass, &inputs, gradient.as_flattened_mut())?;
    /// assert_eq!(gradient[3], [0.0, 0.0, 0.5]);
    /// # Ok::<(), kinscan::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If there are too many or too few inputs, a slice has the wrong length, or the GPU fails.
    pub fn run(&mut self, pass: Pass, inputs: &[&[T]], output: &mut [T]) -> Result<()> {
        self.passes.run(pass, Some(1), inputs, output)
    }
}
