//! Every figure of the kinematics passes in docs/performance.md, beside tmol's in the same run.
//!
//! `cargo bench --bench kinematics_peers -- [--peers DIR] [--only SECTION]... [PATH]...`

#[path = "../../tests/common/random.rs"]
mod random;

mod accuracy;
mod chains;
mod derivatives;
mod host;
mod joining;
mod resident;
mod timing;
mod tmol;
mod workloads;

use std::path::PathBuf;

use anyhow::Result;
use clap::{Parser, ValueEnum};
use kinscan::cuda::Gpu;
use kinscan::kinematics::Forest;

use tmol::Tmol;
use workloads::Workload;

#[derive(Parser)]
struct Arguments {
    /// Structure files, or folders of them. Together they are the small workload. Without any, it is
    /// the published one, whose chains are first written into target/chains.
    paths: Vec<PathBuf>,
    /// The large workload is as many separate copies as have about this many atoms.
    #[arg(long, default_value_t = 16_000_000)]
    atoms: usize,
    /// A folder that benches/peers/prepare.sh has filled. Without it, tmol is left out.
    #[arg(long)]
    peers: Option<PathBuf>,
    /// Runs only these sections.
    #[arg(long, value_delimiter = ',')]
    only: Vec<Section>,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Section {
    /// Only the making of the workload, for the benchmarks that read it from target/chains.
    Chains,
    /// The passes on the GPU.
    Gpu,
    /// Every derivative, on both devices.
    Derivatives,
    /// Planning, and new batches of planned forests, on both devices.
    Joining,
    /// Conformers of ubiquitin from their torsions.
    Ensemble,
    /// Batches of other shapes.
    Shapes,
    /// From host memory through the GPU and back.
    Transfers,
    /// The passes on one CPU thread, and on all.
    Cpu,
    /// The f32 error against the chain's length.
    Accuracy,
}

fn main() -> Result<()> {
    let mut arguments = Arguments::parse();
    if arguments.paths.is_empty() {
        arguments.paths.push("target/chains".into());
        chains::write(&arguments.paths[0])?;
    }
    let wanted = |section| arguments.only.is_empty() || arguments.only.contains(&section);
    let small = Workload::read(&arguments.paths)?;
    let mut sizes: Vec<_> = small.batch.members().iter().map(Forest::node_count).collect();
    sizes.sort_unstable();
    let [least, median, most] = [0, sizes.len() / 2, sizes.len() - 1].map(|rank| sizes[rank]);
    println!(
        "small: {} atoms in {} files of {least} to {most}, {median} at the median",
        small.atoms(),
        sizes.len()
    );
    if arguments.only == [Section::Chains] {
        return Ok(());
    }
    let copies = arguments.atoms.div_ceil(small.atoms());
    let large = small.repeated(copies)?;
    println!("large: {copies} copies, {} atoms", large.atoms());
    let tmol = Tmol::new(arguments.peers.clone(), &small)?;

    let gpu = Gpu::new(0).inspect_err(|error| println!("no GPU sections: {error}")).ok();
    if let Some(gpu) = &gpu {
        let theirs =
            if wanted(Section::Gpu) { tmol.time("cuda", &[1, copies])? } else { Vec::new() };
        if wanted(Section::Gpu) {
            resident::passes(gpu, [&small, &large], &theirs)?;
        }
        if wanted(Section::Ensemble) {
            let rate = theirs.get(2).map(|times| large.atoms() as f64 / times[0]);
            resident::ensemble(gpu, rate)?;
        }
        if wanted(Section::Derivatives) {
            derivatives::gpu::<f32>(gpu, &large)?;
            derivatives::gpu::<f64>(gpu, &large)?;
        }
        if wanted(Section::Shapes) {
            resident::shapes(gpu, &large)?;
        }
        if wanted(Section::Transfers) {
            host::transfers(gpu, &large)?;
        }
    }
    if wanted(Section::Joining) {
        gpu.iter().try_for_each(|gpu| joining::gpu(gpu, &small))?;
        joining::cpu(&small)?;
    }
    if wanted(Section::Derivatives) {
        derivatives::cpu(&small)?;
    }
    if wanted(Section::Cpu) {
        host::cpu([&small, &large], &tmol.time("cpu", &[1])?)?;
    }
    if wanted(Section::Accuracy) {
        accuracy::by_length(gpu)?;
    }
    Ok(())
}
