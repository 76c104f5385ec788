//! Forward kinematics on a set of proteins as one batch, on the GPU if there is one.
//!
//! `cargo run --release --example batch_forward [FILE]...`

use std::io::{BufWriter, Write};
use std::path::PathBuf;

use anyhow::Result;
use kinscan::cuda::Device;
use kinscan::kinematics::{Batch, Plan};
use kinscan::protein::Protein;
use kinscan::structure::rmsd;

fn main() -> Result<()> {
    let mut paths: Vec<PathBuf> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    if paths.is_empty() {
        paths.extend(
            ["data/1crn.cif.gz", "data/1l2y.pdb.gz", "data/1tii.pdb.gz"].map(PathBuf::from),
        );
    }
    let proteins = paths.iter().map(Protein::read).collect::<Result<Vec<_>, _>>()?;

    // Each forest is planned once. Any later batch of these forests is joined in microseconds.
    let batch = Batch::new(proteins.iter().map(Protein::forest))?;
    let mut plan = Plan::new(&batch, &Device::auto())?;

    let internal = batch.join(proteins.iter().map(Protein::internal))?;
    let mut positions = vec![[0.0; 3]; batch.node_count()];
    plan.forward(&internal, &mut positions)?;

    let mut out = BufWriter::new(std::io::stdout());
    for (member, (path, protein)) in paths.iter().zip(&proteins).enumerate() {
        let rebuilt = &positions[batch.nodes(member)];
        let deviation = rmsd(rebuilt, protein.positions())?;
        writeln!(
            out,
            "{}: {} atoms rebuilt to {deviation:.1e} Å RMSD",
            path.display(),
            rebuilt.len()
        )?;
    }
    Ok(out.flush()?)
}
