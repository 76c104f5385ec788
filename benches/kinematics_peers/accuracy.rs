//! How the error of `f32` grows with the length of a chain.

use anyhow::Result;
use kinscan::cuda::{Device, Gpu};
use kinscan::kinematics::Plan;
use kinscan::protein::BuildOptions;

use crate::random::Random;
use crate::workloads::{Workload, deviation};

/// A regular chain repeats its rounding errors, which add up or cancel by chance. So one would say little.
const CHAINS: usize = 31;

/// Torsions from the middle of the β region.
fn strand(random: &mut Random) -> BuildOptions {
    let mut options = BuildOptions::default();
    options.phi = Some((-150.0 + 40.0 * random.unit()).to_radians());
    options.psi = Some((120.0 + 40.0 * random.unit()).to_radians());
    options
}

fn round_trip(chain: &Workload, device: &Device) -> Result<f64> {
    let mut plan = Plan::<f32>::new(&chain.batch, device)?;
    let mut positions = chain.positions();
    let mut internal = vec![[0.0; 4]; chain.batch.row_count()];
    plan.inverse(&positions, &mut internal)?;
    plan.forward(&internal, &mut positions)?;
    Ok(deviation(&positions, &chain.positions))
}

fn median_and_largest(mut values: Vec<f64>) -> (f64, f64) {
    values.sort_by(f64::total_cmp);
    (values[values.len() / 2], values[values.len() - 1])
}

pub fn by_length(gpu: Option<Gpu>) -> Result<()> {
    let devices: Vec<_> = [Device::Cpu].into_iter().chain(gpu.map(Device::Cuda)).collect();
    println!("The deviation of an f32 round trip, Å; median (worst) of {CHAINS} extended chains:");
    for residues in [10, 100, 1_000, 10_000, 100_000] {
        let mut random = Random(1);
        let (mut spans, mut errors) = (Vec::new(), vec![Vec::new(); devices.len()]);
        for _ in 0..CHAINS {
            let chain = Workload::chain(residues, &strand(&mut random))?;
            spans.push(deviation(&chain.positions[..1], &chain.positions[chain.atoms() - 1..]));
            for (device, own) in devices.iter().zip(&mut errors) {
                own.push(round_trip(&chain, device)?);
            }
        }
        print!("  {residues:6} residues, {:6.0} Å long:", median_and_largest(spans).0);
        for (device, own) in devices.iter().zip(errors) {
            let (median, worst) = median_and_largest(own);
            print!("  {median:.1e} ({worst:.1e}) on {device}");
        }
        println!();
    }
    Ok(())
}
