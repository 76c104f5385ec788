//! Prints the figures of `fit`, on the CPU's threads and on a GPU if there is one.
//!
//! Every time is the wall time of whole calls, from host memory to host memory. An argument keeps
//! only the part whose name has it: `fit`, `growth` or `disulfides`.

use std::hint::black_box;
use std::time::Instant;

use anyhow::Result;
use kinscan::cuda::Device;
use kinscan::protein::{Bond, BuildOptions, Protein};
use kinscan::solve::{FitOptions, Target, fit};

const BACKBONE: [&str; 3] = ["N", "CA", "C"];

type Part = fn(&[Device]) -> Result<()>;

fn main() -> Result<()> {
    let filter = std::env::args().skip(1).find(|it| !it.starts_with('-')).unwrap_or_default();
    let mut devices = vec![Device::Cpu];
    println!("cpu: {} threads", rayon::current_num_threads());
    if let device @ Device::Cuda(gpu) = &Device::auto() {
        println!("{device}: {}", gpu.properties().name);
        devices.push(device.clone());
    }
    let parts: [(&str, Part); 3] = [("fit", fits), ("growth", growth), ("disulfides", disulfides)];
    parts.iter().filter(|part| part.0.contains(&filter)).try_for_each(|part| part.1(&devices))
}

fn timed<R>(work: impl FnOnce() -> kinscan::Result<R>) -> Result<(R, f64)> {
    let start = Instant::now();
    Ok((black_box(work()?), start.elapsed().as_secs_f64()))
}

fn only(target: Target, protein: &Protein, names: &[&str]) -> Result<Target> {
    let named = |atom: usize| names.contains(&protein.structure().atoms()[atom].name.as_str());
    Ok(target.weighted(|atom| f64::from(named(atom)))?)
}

fn fits(devices: &[Device]) -> Result<()> {
    println!("\nIdeal ubiquitin onto the crystal's N, CA and C, in f64. The best of three.");
    println!("device  batch  steps  RMSD, Å        ms");
    let crystal = Protein::read("data/1ubq.pdb.gz")?;
    let name = |residue: usize| format!("({})", crystal.structure().residues()[residue].name);
    let sequence = crystal.monomers().map(name).collect::<String>().parse()?;
    let built = Protein::build(&[sequence], &BuildOptions::default())?;
    let target = only(Target::in_order(&built, &crystal)?, &built, &BACKBONE)?;
    for device in devices {
        for count in [1, 256] {
            print!("{:7} {count:5}", device.to_string());
            time_fit(&vec![built.clone(); count], &vec![target.clone(); count], device)?;
        }
    }
    Ok(())
}

fn growth(_: &[Device]) -> Result<()> {
    println!(
        "\nOne straight strand onto the N, CA and C of itself with every bond 1% longer or shorter."
    );
    println!("     residues  steps  RMSD, Å        ms");
    for repeats in [10, 100, 1000] {
        let sequence = "AGSVKDFLTE".repeat(repeats).parse()?;
        let built = Protein::build(&[sequence], &BuildOptions::default())?;
        let (mut goal, mut internal) = (built.clone(), built.internal());
        for (node, row) in internal[1..built.positions().len()].iter_mut().enumerate() {
            row[0] *= 1.0 + 0.01 * (node as f64).powi(2).sin().signum();
        }
        goal.set_internal(&internal)?;
        let target = only(Target::by_label(&built, goal.structure())?, &built, &BACKBONE)?;
        print!("{:13}", 10 * repeats);
        time_fit(&[built], &[target], &Device::Cpu)?;
    }
    Ok(())
}

fn disulfides(_: &[Device]) -> Result<()> {
    const STEPS: usize = 20;
    println!(
        "\nA step of a fit, in ms, on a chain with a cysteine in every other residue. The best of three."
    );
    println!("disulfides    nested  parallel");
    for count in [50, 100, 150, 300] {
        let chain = Protein::build(&["CA".repeat(2 * count).parse()?], &BuildOptions::default())?;
        let atoms = chain.structure().atoms();
        let sulfurs = Vec::from_iter((0..atoms.len()).filter(|&atom| atoms[atom].name == "SG"));
        print!("{count:10}");
        for is_nested in [true, false] {
            let partner = |own| if is_nested { 2 * count - 1 - own } else { count + own };
            let bridges = (0..count).map(|own| Bond::new([sulfurs[own], sulfurs[partner(own)]]));
            let ladder =
                Protein::from_bonds(chain.structure().clone(), chain.bonds().chain(bridges))?;
            let (targets, mut options) =
                ([Target::by_label(&ladder, chain.structure())?], FitOptions::default());
            options.max_iterations = STEPS;
            let mut best = f64::MAX;
            for mut batch in vec![[ladder]; 3] {
                let (reports, seconds) =
                    timed(|| fit::<f64>(&mut batch, &targets, &options, &Device::Cpu))?;
                best = best.min(seconds / reports[0].iterations as f64);
            }
            print!("{:10.1}", best * 1e3);
        }
        println!();
    }
    Ok(())
}

fn time_fit(proteins: &[Protein], targets: &[Target], device: &Device) -> Result<()> {
    let mut runs = Vec::new();
    for mut batch in vec![proteins.to_vec(); 3] {
        runs.push(timed(|| fit::<f64>(&mut batch, targets, &FitOptions::default(), device))?);
    }
    let (report, best) = (runs[0].0[0], runs.iter().map(|run| run.1).fold(f64::MAX, f64::min));
    println!(" {:6} {:8.3} {:9.1}", report.iterations, report.rmsd_after, best * 1e3);
    Ok(())
}
