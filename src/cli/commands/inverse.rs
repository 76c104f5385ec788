//! `kinscan inverse`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use crate::cli::destinations::{SetOutput, with_suffix};
use crate::cli::engine::CPU_SECONDS_PER_ATOM;
use crate::cli::inputs::{Input, Kind, Paths};
use crate::cli::options::{Atoms, Machine};
use crate::cli::passes;
use crate::cli::stream::each_batch;
use crate::protein::{InternalCoordinates, Protein};

/// Write the internal coordinates of structures, as JSON
///
/// Each atom gets a bond length, an angle and a torsion, in a file that can be read and edited, and
/// that `kinscan forward` builds the structure from. In an output folder, 1ubq.pdb.gz becomes
/// 1ubq.pdb.json.
#[derive(Args)]
pub struct Inverse {
    #[command(flatten)]
    paths: Paths,
    #[command(flatten)]
    output: SetOutput,
    #[command(flatten)]
    atoms: Atoms,
}

impl Inverse {
    pub fn run(self, machine: &Machine) -> Result<()> {
        let inputs = self.paths.find(Kind::Structure)?;
        let engine = machine.engine(CPU_SECONDS_PER_ATOM * inputs.guess_all_atoms())?;
        let rename = |name| with_suffix(name, ".json");
        let outputs = self.output.plan(&inputs, Kind::InternalCoordinates, &rename)?;
        let load = |input: &Input| {
            outputs
                .claim(input)?
                .map(|target| Ok((self.atoms.read(&input.path)?, target)))
                .transpose()
        };
        let write = |protein: Protein, target: PathBuf, rows, _| {
            let internal = InternalCoordinates::new(&protein, rows)?;
            let mut output = outputs.create(&target)?;
            internal.write_to(&mut output)?;
            output.commit()
        };
        each_batch::<passes::Inverse, _, _>(&inputs, &engine, load, write, &mut |_, _| Ok(()))?
            .conclude()
    }
}
