//! Tests of `kinscan::cuda`.

mod discovery;
#[cfg(target_os = "linux")]
mod drivers;
mod launches;
mod memory;
mod streams;

use anyhow::Result;
use kinscan::cuda::{Gpu, Kernel, Launch, Stream, ViewMut};

/// Each step is `3 * value + addend`, so the result shows how often and in which order it ran.
const STEP: &str = r#"
extern "C" __global__ void step(unsigned* values, unsigned long long count, unsigned addend) {
    const unsigned long long index = 1ull * blockIdx.x * blockDim.x + threadIdx.x;
    if (index < count) values[index] = 3 * values[index] + addend;
}"#;

fn stream() -> Result<Stream> {
    Ok(Gpu::new(0)?.stream()?)
}

struct Step(Kernel);

impl Step {
    fn new(gpu: &Gpu) -> kinscan::Result<Self> {
        gpu.compile(STEP)?.kernel("step").map(Self)
    }

    fn queue(&self, stream: &Stream, values: ViewMut<u32>, addend: u32) -> kinscan::Result<()> {
        let launch = Launch::new(values.len().div_ceil(128), 128);
        // SAFETY: the arguments match `STEP`, which stays within `count`.
        unsafe { self.0.launch(stream, launch, &[&values, &(values.len() as u64), &addend]) }
    }
}

/// The message of an `Error::InvalidInput`; anything else fails the test.
#[track_caller]
fn refusal<T: std::fmt::Debug>(result: kinscan::Result<T>) -> String {
    match result {
        Err(kinscan::Error::InvalidInput(message)) => message,
        other => panic!("expected invalid input, got {other:?}"),
    }
}
