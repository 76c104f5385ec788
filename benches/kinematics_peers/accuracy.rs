//! How the error of `f32` grows with the length of a chain.

use anyhow::Result;
use kinscan::cuda::{Device, Gpu};
use kinscan::kinematics::Plan;

use crate::workloads::{Workload, deviation};

pub fn by_length(gpu: Option<Gpu>) -> Result<()> {
    let devices: Vec<_> = [Device::Cpu].into_iter().chain(gpu.map(Device::Cuda)).collect();
    println!("The largest deviation of an f32 round trip, Å, on an extended chain:");
    for residues in [10, 100, 1_000, 10_000, 100_000] {
        let chain = Workload::chain(residues)?;
        let span = deviation(&chain.positions[..1], &chain.positions[chain.atoms() - 1..]);
        print!("  {residues:6} residues, {span:6.0} Å long:");
        for device in &devices {
            let mut plan = Plan::<f32>::new(&chain.batch, device)?;
            let (mut positions, mut internal) =
                (chain.positions(), vec![[0.0; 4]; chain.batch.row_count()]);
            plan.inverse(&positions, &mut internal)?;
            plan.forward(&internal, &mut positions)?;
            print!("  {:.1e} on {device}", deviation(&positions, &chain.positions));
        }
        println!();
    }
    Ok(())
}
