//! `kinscan build`.

use std::path::{self, PathBuf};

use anyhow::Result;
use clap::Args;

use crate::cli::messages::say;
use crate::cli::options::{Machine, TableInput, degrees};
use crate::cli::output::StructureOutput;
use crate::protein::{BuildOptions, Protein, Sequence};

/// Build the heavy atoms of a sequence from ideal geometry
///
/// Chains are called A, B and so on, and numbered from 1. A torsion that is not given is that of an
/// extended strand with trans peptides. For an α helix, use --phi -57 --psi -47.
#[derive(Args)]
pub struct Build {
    /// One-letter codes, or a FASTA file. A D-residue goes in brackets, as in 'AG(DAL)K', and a colon
    /// or a further record starts another chain
    #[arg(value_name = "SEQUENCE|FASTA")]
    sequence: PathBuf,
    /// The phi of every residue but proline
    #[arg(long, value_name = "DEGREES", value_parser = degrees, allow_negative_numbers = true)]
    phi: Option<f64>,
    /// The psi of every residue
    #[arg(long, value_name = "DEGREES", value_parser = degrees, allow_negative_numbers = true)]
    psi: Option<f64>,
    /// Take single torsions from a table as `kinscan torsions` writes it
    #[arg(long, value_name = "TABLE.csv")]
    torsions: Option<PathBuf>,
    #[command(flatten)]
    table: TableInput,
    /// Refuse a proline phi that strains its ring
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    output: StructureOutput,
}

impl Build {
    pub fn run(self, machine: &Machine) -> Result<()> {
        let format = self.output.format()?;
        machine.runs_on_the_cpu("build")?;
        let output = self.output.create(self.torsions.iter().chain([&self.sequence]))?;
        let chains = self.chains()?;
        let mut options = BuildOptions::default();
        (options.phi, options.psi, options.strict) = (self.phi, self.psi, self.strict);
        if let Some(table) = &self.torsions {
            let table = self.table.read(table)?;
            options.torsions = table.torsions_for(&chains)?;
            self.table.warn_of_renamed(table.renamed_residue_count_for(&chains));
        }
        let built = Protein::build(&chains, &options)?;
        options.strains(&built)?.iter().for_each(|strain| say("warning", strain));
        output.commit_structure(built.structure(), format)
    }

    fn chains(&self) -> crate::Result<Vec<Sequence>> {
        let text = self.sequence.to_string_lossy();
        // No sequence has a dot or a slash, so a mistyped file name is reported as that.
        if self.sequence.is_file() || text.contains(|it| it == '.' || path::is_separator(it)) {
            return Sequence::read_fasta(&self.sequence);
        }
        text.split(':').map(str::parse).collect()
    }
}
