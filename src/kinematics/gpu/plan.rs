//! The passes on buffers that stay on a GPU.

use bytemuck::Pod;

use super::inverse::Inverse;
use super::kernels::{Shapes, Variant, compile};
use super::layout::Layout;
use super::sweeps::{Buffers, Sweep, Sweeps, address_of};
use crate::Result;
use crate::cuda::{Gpu, Stream, View, ViewMut};
use crate::error::check_length;
use crate::kinematics::stencil::Stencils;
use crate::kinematics::{Forest, Frame, Real};

/// The passes of a [`Plan`](crate::kinematics::Plan), for data that stays on a GPU.
///
/// A call only queues kernels on the caller's stream: it allocates nothing, copies nothing and
/// does not wait, so it can be captured in a graph. The plan owns scratch memory, so one call's
/// work must end before the next one's starts. That is so on one stream; between streams use an
/// [`Event`](crate::cuda::Event), or a plan for each. Rows and frames must be aligned to 16 bytes.
///
/// ```no_run
/// use kinscan::cuda::Gpu;
/// use kinscan::kinematics::{CudaPlan, Forest};
///
/// let forest = Forest::from_parents([-1, 0, 1, 2])?;
/// let gpu = Gpu::new(0)?;
/// let stream = gpu.stream()?;
/// let mut plan = CudaPlan::<f32>::new(&forest, &gpu)?;
/// let internal = stream.upload(&vec![[1.5, 2.0, 3.0, 0.0]; forest.row_count()])?;
/// let mut positions = stream.zeros(forest.node_count())?;
/// plan.forward(&stream, internal.view(), positions.view_mut())?;
/// println!("{:?}", stream.download(positions.view())?);
/// # Ok::<(), kinscan::Error>(())
/// ```
pub struct CudaPlan<T: Real> {
    node_count: usize,
    row_count: usize,
    sweeps: Sweeps<T>,
    forward: Sweep,
    frames: Sweep,
    inverse: Inverse,
}

impl<T: Real> CudaPlan<T> {
    /// Plans the passes over `forest` on `gpu`, and waits until the plan is there.
    ///
    /// # Errors
    ///
    /// If the kernels cannot be compiled, or the plan does not fit in the card's memory.
    pub fn new(forest: &Forest, gpu: &Gpu) -> Result<Self> {
        let shape = Shapes::new::<T>(gpu.properties());
        let (module, stream) = (compile::<T>(gpu, shape, Variant::Plain)?, gpu.stream()?);
        let (layout, stencils) =
            rayon::join(|| Layout::new(forest, shape), || Stencils::new(forest));
        Ok(Self {
            node_count: forest.node_count(),
            row_count: forest.row_count(),
            sweeps: Sweeps::new(&stream, &module, shape, layout, 1)?,
            forward: Sweep::new(&module, "forward", shape.forward)?,
            frames: Sweep::new(&module, "frames", shape.forward)?,
            inverse: Inverse::new(&stream, &module, shape, &stencils)?,
        })
    }

    /// The device memory that the plan holds for all its passes, in bytes.
    pub fn device_bytes(&self) -> usize {
        self.sweeps.device_bytes() + self.inverse.device_bytes()
    }

    /// How many plans like this one may run at once.
    pub(super) fn side_by_side(&self) -> usize {
        self.sweeps.side_by_side
    }

    /// Queues the computation of every node's position.
    ///
    /// # Errors
    ///
    /// If a buffer has the wrong length or alignment, a buffer or the stream is on another card,
    /// or the launch fails.
    pub fn forward(
        &mut self,
        stream: &Stream,
        internal: View<[T; 4]>,
        positions: ViewMut<[T; 3]>,
    ) -> Result<()> {
        let buffers = Buffers {
            rows: checked(stream, "internal", internal, self.row_count)?,
            output: checked(stream, "positions", positions.view(), self.node_count)?,
            ..Buffers::default()
        };
        // SAFETY: the buffers were just checked against the forest.
        unsafe { self.sweeps.forward(stream, &self.forward, buffers) }
    }

    /// Queues the computation of every node's frame.
    ///
    /// # Errors
    ///
    /// As [`CudaPlan::forward`].
    pub fn frames(
        &mut self,
        stream: &Stream,
        internal: View<[T; 4]>,
        frames: ViewMut<Frame<T>>,
    ) -> Result<()> {
        let buffers = Buffers {
            rows: checked(stream, "internal", internal, self.row_count)?,
            output: checked(stream, "frames", frames.view(), self.node_count)?,
            ..Buffers::default()
        };
        // SAFETY: the buffers were just checked against the forest.
        unsafe { self.sweeps.forward(stream, &self.frames, buffers) }
    }

    /// Queues the computation of the internal coordinates that [`CudaPlan::forward`] turns back
    /// into `positions`.
    ///
    /// # Errors
    ///
    /// As [`CudaPlan::forward`].
    pub fn inverse(
        &mut self,
        stream: &Stream,
        positions: View<[T; 3]>,
        internal: ViewMut<[T; 4]>,
    ) -> Result<()> {
        let positions = checked(stream, "positions", positions, self.node_count)?;
        let rows = checked(stream, "internal", internal.view(), self.row_count)?;
        // SAFETY: the buffers were just checked against the forest.
        unsafe { self.inverse.launch(stream, positions, rows) }
    }

    /// Queues turning a function's gradient with respect to the positions at `internal` into its
    /// gradient with respect to `internal`.
    ///
    /// # Errors
    ///
    /// As [`CudaPlan::forward`].
    pub fn gradient(
        &mut self,
        stream: &Stream,
        internal: View<[T; 4]>,
        position_gradient: View<[T; 3]>,
        internal_gradient: ViewMut<[T; 4]>,
    ) -> Result<()> {
        let buffers = Buffers {
            rows: checked(stream, "internal", internal, self.row_count)?,
            forces: checked(stream, "position_gradient", position_gradient, self.node_count)?,
            output: checked(stream, "internal_gradient", internal_gradient.view(), self.row_count)?,
            ..Buffers::default()
        };
        // SAFETY: the buffers were just checked against the forest.
        unsafe { self.sweeps.gradient(stream, buffers) }
    }
}

fn checked<V: Pod>(stream: &Stream, name: &str, view: View<V>, len: usize) -> Result<u64> {
    check_length(name, view.len(), len)?;
    address_of(stream, name, view)
}
