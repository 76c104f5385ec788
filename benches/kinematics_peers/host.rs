//! The passes on data in host memory: through the GPU, and on CPU threads.

use anyhow::Result;
use kinscan::cuda::{Device, Gpu, PinnedBuffer};
use kinscan::kinematics::{Plan, Real};

use crate::timing::{Times, median, print_row};
use crate::workloads::Workload;

fn time<T: Real>(workload: &Workload, device: &Device) -> Result<Times> {
    let mut plan = Plan::<T>::new(&workload.unshared()?, device)?;
    let (given, internal) = (workload.positions(), workload.internal()?);
    let (mut built, mut rows) = (given.clone(), internal.clone());
    Ok([
        median(|| plan.forward(&internal, &mut built))?,
        median(|| plan.inverse(&given, &mut rows))?,
        median(|| plan.gradient(&internal, &given, &mut rows))?,
    ])
}

fn pinned_copy<V: bytemuck::Pod>(gpu: &Gpu, values: &[V]) -> Result<PinnedBuffer<V>> {
    let mut buffer = PinnedBuffer::zeros(gpu, values.len())?;
    buffer.copy_from_slice(values);
    Ok(buffer)
}

pub fn transfers(gpu: &Gpu, large: &Workload) -> Result<()> {
    let (stream, atoms) = (gpu.stream()?, large.atoms());
    let (mut host, mut device) =
        (PinnedBuffer::<u8>::zeros(gpu, 28 * atoms)?, stream.zeros(28 * atoms)?);
    let mut pinned = |up: usize, down: usize| {
        median(|| {
            stream.copy_to_device(&host[..up * atoms], device.slice_mut(..up * atoms)?)?;
            stream.copy_to_host(device.slice(..down * atoms)?, &mut host[..down * atoms])
        })
    };
    let copies = [pinned(16, 12)?, pinned(12, 16)?, pinned(28, 16)?];
    println!("From host memory and back, µs, against pinned copies there and then back:");
    let times = time::<f32>(large, &Device::Cuda(gpu.clone()))?;
    print_row("large, f32, ordinary memory", times, Some(("as fast as the copies'", copies)));

    let mut plan = Plan::<f32>::new(&large.unshared()?, &Device::Cuda(gpu.clone()))?;
    let (mut positions, mut internal) =
        (pinned_copy(gpu, &large.positions())?, pinned_copy(gpu, &large.internal()?)?);
    let mut gradient = pinned_copy(gpu, &internal)?;
    let times = [
        median(|| plan.forward(&internal, &mut positions))?,
        median(|| plan.inverse(&positions, &mut internal))?,
        median(|| plan.gradient(&internal, &positions, &mut gradient))?,
    ];
    print_row("large, f32, pinned memory", times, Some(("as fast as the copies'", copies)));
    Ok(())
}

pub fn cpu([small, large]: [&Workload; 2], tmol: &[Times]) -> Result<()> {
    let one_thread = rayon::ThreadPoolBuilder::new().num_threads(1).build()?;
    let theirs = |row: usize| tmol.get(row).map(|&times| ("as fast as tmol's", times));
    println!("On the CPU, µs:");
    print_row(
        "small, f32, one thread",
        one_thread.install(|| time::<f32>(small, &Device::Cpu))?,
        theirs(0),
    );
    print_row(
        "small, f64, one thread",
        one_thread.install(|| time::<f64>(small, &Device::Cpu))?,
        theirs(1),
    );
    let alone = one_thread.install(|| time::<f32>(large, &Device::Cpu))?;
    let label = format!("large, f32, {} threads", rayon::current_num_threads());
    print_row(&label, time::<f32>(large, &Device::Cpu)?, Some(("as fast as one thread's", alone)));
    Ok(())
}
