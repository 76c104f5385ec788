//! Every function's derivatives, on data that stays on the GPU and on one CPU thread.

use anyhow::Result;
use kinscan::cuda::{Device, Gpu};
use kinscan::kinematics::{CudaPlan, Function, Pass, Plan, Real};

use crate::timing::median;
use crate::workloads::Workload;

/// Prints a row for each function. `time` takes a pass, its inputs and the length of its output.
fn table<T: Real>(
    workload: &Workload,
    mut time: impl FnMut(Pass, &[&[T]], usize) -> Result<String>,
) -> Result<()> {
    let (rows, positions) =
        (workload.internal::<T>()?.into_flattened(), workload.positions().into_flattened());
    let noise = Vec::from_iter(
        (0..16 * workload.atoms()).map(|at| T::from_f64((at % 997) as f64 / 500.0 - 1.0)),
    );
    println!(
        "  {:10}{:>14}{:>14}{:>14}{:>14}{:>14}",
        "", "value", "tangent", "gradient", "2nd tangent", "Hessian"
    );
    for (function, given, outputs) in [
        (Function::Forward, &rows, positions.len()),
        (Function::Frames, &rows, noise.len()),
        (Function::Inverse, &positions, rows.len()),
        (Function::LogDet, &rows, workload.atoms()),
    ] {
        let (rates, direction, pull) =
            (&noise[..given.len()], &noise[noise.len() - given.len()..], &noise[..outputs]);
        let times = [
            time(Pass::value(function), &[given], outputs)?,
            time(Pass::tangent(function), &[given, rates], outputs)?,
            time(Pass::gradient(function), &[given, pull], given.len())?,
            time(Pass::second_tangent(function), &[given, rates, direction], outputs)?,
            time(Pass::hessian_product(function), &[given, pull, direction], given.len())?,
        ];
        println!(
            "  {:10}{}",
            format!("{function:?}"),
            times.map(|own| format!("{own:>14}")).concat()
        );
    }
    Ok(())
}

pub fn gpu<T: Real>(gpu: &Gpu, workload: &Workload) -> Result<()> {
    let bits = 8 * size_of::<T>();
    println!(
        "Derivatives, large, f{bits}: µs, and the share of the speed of a copy of the pass's bytes"
    );
    let (stream, mut plan) = (&gpu.stream()?, CudaPlan::<T>::new(workload.batch.forest(), gpu)?);
    table(workload, |pass, inputs, outputs| {
        let buffers = inputs.iter().map(|own| stream.upload(own)).collect::<Result<Vec<_>, _>>()?;
        let (views, mut output) =
            (Vec::from_iter(buffers.iter().map(|own| own.view())), stream.zeros(outputs)?);
        let time = median(|| {
            plan.run(stream, pass, &views, output.view_mut()).and_then(|()| stream.synchronize())
        })?;
        // A copy reads each byte and writes it.
        let half = inputs.iter().fold(outputs, |sum, own| sum + own.len()) / 2;
        let (source, mut target) = (stream.zeros::<T>(half)?, stream.zeros(half)?);
        let copy = median(|| {
            stream.copy(source.view(), target.view_mut()).and_then(|()| stream.synchronize())
        })?;
        Ok(format!("{time:.0} ({:.0}%)", 100.0 * copy / time))
    })
}

pub fn cpu(workload: &Workload) -> Result<()> {
    println!("Derivatives, small, f32, one CPU thread: µs");
    let mut plan = Plan::<f32>::new(&workload.batch, &Device::Cpu)?;
    rayon::ThreadPoolBuilder::new().num_threads(1).build()?.install(|| {
        table(workload, |pass, inputs, outputs| {
            let mut output = vec![0.0; outputs];
            Ok(format!("{:.0}", median(|| plan.run(pass, inputs, &mut output))?))
        })
    })
}
