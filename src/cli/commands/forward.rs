//! `kinscan forward`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use crate::cli::destinations::{SetOutput, structure_name, with_suffix};
use crate::cli::engine::CPU_SECONDS_PER_ATOM;
use crate::cli::inputs::{Input, Kind, Paths, without};
use crate::cli::options::Machine;
use crate::cli::output::{FormatChoice, structure_format};
use crate::cli::passes;
use crate::cli::stream::each_batch;
use crate::protein::InternalCoordinates;
use crate::structure::Format;

/// Build structures from the internal coordinates that `kinscan inverse` writes
///
/// In an output folder, 1ubq.pdb.json becomes 1ubq.pdb, and a name that gives neither PDB nor mmCIF becomes mmCIF.
#[derive(Args)]
pub struct Forward {
    #[command(flatten)]
    paths: Paths,
    #[command(flatten)]
    output: SetOutput,
    /// The format of the files in an output folder, or of standard output
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<FormatChoice>,
}

impl Forward {
    pub fn run(self, machine: &Machine) -> Result<()> {
        let inputs = self.paths.find(Kind::InternalCoordinates)?;
        let engine = machine.engine(CPU_SECONDS_PER_ATOM * inputs.guess_all_atoms())?;
        let rename = |name: PathBuf| {
            let name = without(&without(&name, "json"), "gz");
            // The file does not hold what these two formats need.
            let is_lost = matches!(Format::of_path(&name), Some(Format::Gro | Format::Pqr));
            structure_name(if is_lost { with_suffix(name, ".cif") } else { name }, self.format)
        };
        let outputs = self.output.plan(&inputs, Kind::Structure, &rename)?;
        outputs.only_file().map(|path| structure_format(path, self.format)).transpose()?;
        let load = |input: &Input| {
            let target = outputs.claim(input)?;
            target.map(|target| Ok((InternalCoordinates::read(&input.path)?, target))).transpose()
        };
        let write = |internal: InternalCoordinates, target: PathBuf, positions, _| {
            let structure = internal.structure_with_positions(positions)?;
            let format = structure_format(&target, self.format)?;
            outputs.create(&target)?.commit_structure(&structure, format)
        };
        each_batch::<passes::Forward, _, _>(&inputs, &engine, load, write, &mut |_, _| Ok(()))?
            .conclude()
    }
}
