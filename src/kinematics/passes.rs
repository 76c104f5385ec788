//! Runs any pass over a batch or an ensemble, for data in host memory. `Plan` and `Ensemble` wrap
//! it with typed slices.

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

    fn sizes(&self) -> Sizes {
        self.subject.sizes()
    }

    /// Runs `pass` on `count` conformers, or with `None` on as many as an ensemble's slices hold.
    ///
    /// # Errors
    ///
    /// If there are too many or too few inputs, a slice has the wrong length, or the GPU fails.
    pub fn run(
        &self,
        pass: Pass,
        count: Option<usize>,
        inputs: &[&[T]],
        output: &mut [T],
    ) -> Result<()> {
        let inputs = pass.all_inputs(inputs, &[])?;
        let lengths = [inputs[0], inputs[1], inputs[2], output].map(<[T]>::len);
        let count = self.sizes().check(pass, count, lengths)?;
        match &self.gpu {
            _ if output.is_empty() => {}
            None => cpu::run(&self.subject, pass, count, inputs, output),
            Some(gpu) => gpu.run(pass, count, inputs, output)?,
        }
        Ok(())
    }
}
