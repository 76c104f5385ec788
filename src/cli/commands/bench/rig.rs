//! A batch that stays in one device's memory while its passes are timed.

use rayon::prelude::*;

use crate::Result;
use crate::cuda::{Buffer, Device, Stream};
use crate::kinematics::{CudaPlan, Forest, Plan, Real};

/// The bytes that one CPU thread copies at a time.
const COPY_CHUNK: usize = 256 << 10;

#[derive(Clone, Copy)]
pub enum Step {
    /// From the original positions.
    Inverse,
    Forward,
    /// The original positions stand for the forces.
    Gradient,
    /// Of this many bytes, at most half of what the gradient pass reads and writes.
    Copy(usize),
}

pub trait Rig<T> {
    /// Runs a step, and waits for it.
    fn run(&mut self, step: Step) -> Result<()>;

    /// The positions that the last forward pass gave.
    fn rebuilt(&self) -> Result<Vec<[T; 3]>>;

    /// The memory on a card that the forward pass needs, with its input and output.
    fn device_bytes(&self) -> Option<usize>;
}

pub fn new<T: Real>(
    forest: &Forest,
    original: Vec<[T; 3]>,
    device: &Device,
) -> Result<Box<dyn Rig<T>>> {
    let (rows, atoms) = (forest.row_count(), forest.node_count());
    let most_copied = rows * size_of::<[T; 4]>() + atoms * size_of::<[T; 3]>() / 2;
    Ok(match device.gpu() {
        None => Box::new(OnHost {
            plan: Plan::new(forest, device)?,
            original,
            rebuilt: vec![Default::default(); atoms],
            internal: vec![Default::default(); rows],
            gradient: vec![Default::default(); rows],
            // Not zeros, which would all be read from one page.
            source: vec![1; most_copied],
            target: vec![1; most_copied],
        }),
        Some(gpu) => {
            let stream = gpu.stream()?;
            Box::new(OnCard {
                plan: CudaPlan::new(forest, gpu)?,
                original: stream.upload(&original)?,
                rebuilt: stream.zeros(atoms)?,
                internal: stream.zeros(rows)?,
                gradient: stream.zeros(rows)?,
                source: stream.zeros(most_copied)?,
                target: stream.zeros(most_copied)?,
                stream,
            })
        }
    })
}

struct OnHost<T: Real> {
    plan: Plan<T>,
    original: Vec<[T; 3]>,
    rebuilt: Vec<[T; 3]>,
    internal: Vec<[T; 4]>,
    gradient: Vec<[T; 4]>,
    source: Vec<u8>,
    target: Vec<u8>,
}

impl<T: Real> Rig<T> for OnHost<T> {
    fn run(&mut self, step: Step) -> Result<()> {
        let Self { plan, original, rebuilt, internal, gradient, source, target } = self;
        match step {
            Step::Inverse => plan.inverse(original, internal),
            Step::Forward => plan.forward(internal, rebuilt),
            Step::Gradient => plan.gradient(internal, original, gradient),
            Step::Copy(bytes) => {
                let chunks = target[..bytes].par_chunks_mut(COPY_CHUNK);
                let pairs = chunks.zip(source[..bytes].par_chunks(COPY_CHUNK));
                pairs.for_each(|(target, source)| target.copy_from_slice(source));
                std::hint::black_box(target);
                Ok(())
            }
        }
    }

    fn rebuilt(&self) -> Result<Vec<[T; 3]>> {
        Ok(self.rebuilt.clone())
    }

    fn device_bytes(&self) -> Option<usize> {
        None
    }
}

struct OnCard<T: Real> {
    stream: Stream,
    plan: CudaPlan<T>,
    original: Buffer<[T; 3]>,
    rebuilt: Buffer<[T; 3]>,
    internal: Buffer<[T; 4]>,
    gradient: Buffer<[T; 4]>,
    source: Buffer<u8>,
    target: Buffer<u8>,
}

impl<T: Real> Rig<T> for OnCard<T> {
    fn run(&mut self, step: Step) -> Result<()> {
        let Self { stream, plan, original, rebuilt, internal, gradient, source, target } = self;
        match step {
            Step::Inverse => plan.inverse(stream, original.view(), internal.view_mut()),
            Step::Forward => plan.forward(stream, internal.view(), rebuilt.view_mut()),
            Step::Gradient => {
                plan.gradient(stream, internal.view(), original.view(), gradient.view_mut())
            }
            Step::Copy(bytes) => stream.copy(source.slice(..bytes)?, target.slice_mut(..bytes)?),
        }?;
        stream.synchronize()
    }

    fn rebuilt(&self) -> Result<Vec<[T; 3]>> {
        self.stream.download(self.rebuilt.view())
    }

    fn device_bytes(&self) -> Option<usize> {
        let rows = self.internal.len() * size_of::<[T; 4]>();
        Some(self.plan.device_bytes() + rows + self.rebuilt.len() * size_of::<[T; 3]>())
    }
}
