//! The passes on buffers that stay on a GPU.

use super::CudaPasses;
use crate::Result;
use crate::cuda::{Gpu, Stream, View, ViewMut};
use crate::kinematics::pass::{Function, Pass, Subject};
use crate::kinematics::{Forests, Frame, Real};

/// The passes of a [`Plan`](crate::kinematics::Plan), for data that stays on a GPU.
///
/// A call only queues kernels on the caller's stream: it allocates nothing, copies nothing and
/// does not wait. It can be captured in a graph, which then gets scratch memory of its own. Other
/// calls share the plan's scratch, so on the card each waits for the one before, on whichever
/// stream that was. For two at once, make two plans. Rows and frames must be aligned to 16 bytes.
///
/// Neither making nor dropping a plan waits for the card, so each step of a program can have a
/// plan for a new [`Batch`](crate::kinematics::Batch).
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
pub struct CudaPlan<T: Real>(CudaPasses<T>);

impl<T: Real> CudaPlan<T> {
    /// Plans the passes over `forests` on `gpu`.
    ///
    /// A forest is planned and copied to the card once, and keeps that copy. For forests that have
    /// had a plan on this card in this precision, the time goes only with their number.
    ///
    /// # Errors
    ///
    /// If the kernels cannot be compiled, or the plan does not fit in the card's memory.
    pub fn new(forests: &impl Forests, gpu: &Gpu) -> Result<Self> {
        CudaPasses::new(&Subject::Batch(forests.to_batch()), gpu, 1).map(Self)
    }

    /// The device memory that the plan uses for all its passes, in bytes. What it shares with
    /// other plans, or among its members, is counted as if it did not.
    pub fn device_bytes(&self) -> usize {
        self.0.device_bytes()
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
        self.run(stream, Pass::value(Function::Forward), &[internal.cast()?], positions.cast()?)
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
        self.run(stream, Pass::value(Function::Frames), &[internal.cast()?], frames.cast()?)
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
        self.run(stream, Pass::value(Function::Inverse), &[positions.cast()?], internal.cast()?)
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
        let inputs = [internal.cast()?, position_gradient.cast()?];
        self.run(stream, Pass::gradient(Function::Forward), &inputs, internal_gradient.cast()?)
    }

    /// Queues the computation of every node's velocity, from the rates of the internal coordinates.
    ///
    /// # Errors
    ///
    /// As [`CudaPlan::run`].
    pub fn tangent(
        &mut self,
        stream: &Stream,
        internal: View<[T; 4]>,
        rates: View<[T; 4]>,
        velocities: ViewMut<[T; 3]>,
    ) -> Result<()> {
        let inputs = [internal.cast()?, rates.cast()?];
        self.run(stream, Pass::tangent(Function::Forward), &inputs, velocities.cast()?)
    }

    /// Queues any pass, as [`Plan::run`](crate::kinematics::Plan::run) runs it.
    ///
    /// A new plan has the kernels of `forward`, `frames`, `inverse` and `gradient`. Any other pass
    /// compiles its own when a process first uses it.
    ///
    /// # Errors
    ///
    /// If there are too many or too few inputs, or the kernels cannot be compiled. Otherwise as
    /// [`CudaPlan::forward`].
    pub fn run(
        &mut self,
        stream: &Stream,
        pass: Pass,
        inputs: &[View<T>],
        output: ViewMut<T>,
    ) -> Result<()> {
        self.0.queue(stream, pass, Some(1), inputs, output)
    }
}
