//! Any pass over any subject, for data in host memory. Plans and ensembles are its typed faces.

use super::gpu::HostPasses;
use super::pass::{Pass, Sizes, Subject};
use super::{Real, cpu};
use crate::Result;
use crate::cuda::Device;

/// Threads may share it. On the CPU it has no state that changes, and so takes no lock.
pub struct Passes<T: Real> {
    subject: Subject<T>,
    gpu: Option<HostPasses<T>>,
}

impl<T: Real> Passes<T> {
    /// Plans those forests of `subject` that are not yet planned for `device`, and joins them.
    ///
    /// # Errors
    ///
    /// On a GPU: if the kernels cannot be compiled, or the plan does not fit in its memory.
    pub fn new(subject: Subject<T>, device: &Device) -> Result<Self> {
        let gpu = device.gpu().map(|gpu| HostPasses::new(&subject, gpu)).transpose()?;
        match &subject {
            _ if gpu.is_some() => {}
            Subject::Batch(batch) => batch.plan_for_cpu(),
            Subject::Ensemble(variation) => _ = variation.forest.cpu_part(),
        }
        Ok(Self { subject, gpu })
    }

    /// The size of one conformer.
    pub fn sizes(&self) -> Sizes {
        self.subject.sizes()
    }

    /// Runs `pass` on `count` conformers. The second input is empty if the pass has none.
    ///
    /// # Errors
    ///
    /// If a slice has the wrong length, or the GPU fails.
    pub fn run(&self, pass: Pass, count: usize, inputs: [&[T]; 2], output: &mut [T]) -> Result<()> {
        self.sizes().check(pass, count, [inputs[0].len(), inputs[1].len(), output.len()])?;
        match &self.gpu {
            _ if output.is_empty() => {}
            None => cpu::run(&self.subject, pass, count, inputs, output),
            Some(gpu) => gpu.run(pass, count, inputs, output)?,
        }
        Ok(())
    }
}
