//! `kinscan rotamers`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use crate::cli::messages::{fixed, say};
use crate::cli::options::Atoms;
use crate::cli::output::TableOutput;
use crate::protein::{Mutation, ResidueId};

/// List the rotamers that a side chain could take, as CSV, those that clash least first
///
/// Each row has the rotamer's name, how common it is, its chi angles in degrees, its clashes and its score.
/// `edit --mutate A:30=TRP/m100` builds one by its name.
#[derive(Args)]
pub struct Rotamers {
    /// The structure
    file: PathBuf,
    /// The residue: A:30, or A:30=TRP for another amino acid in its place
    #[arg(value_parser = site)]
    residue: (ResidueId, Option<Mutation>),
    #[command(flatten)]
    output: TableOutput,
    #[command(flatten)]
    atoms: Atoms,
}

fn site(text: &str) -> crate::Result<(ResidueId, Option<Mutation>)> {
    if !text.contains('=') {
        return Ok((text.parse()?, None));
    }
    let mutation: Mutation = text.parse()?;
    Ok((mutation.residue, Some(mutation)))
}

impl Rotamers {
    pub fn run(self) -> Result<()> {
        let mut output = self.output.create([&self.file])?;
        let (mut protein, (residue, mutation)) =
            (self.atoms.read_one_model(&self.file)?, self.residue);
        if let Some(mutation) = mutation {
            protein = protein.mutate(&[mutation])?.protein;
        }
        let rotamers = protein.rotamers(residue)?;
        if rotamers.is_empty() {
            say(
                "note",
                "glycine, alanine, proline and modified residues have no rotamers to choose among",
            );
        }
        writeln!(output, "rotamer,percent,chi1,chi2,chi3,chi4,clashes,score")?;
        for own in rotamers {
            let chi = |index: usize| own.chis.get(index).map(|chi| fixed(chi.to_degrees(), 1));
            let chis = [0, 1, 2, 3].map(|index| chi(index).unwrap_or_default()).join(",");
            writeln!(
                output,
                "{},{:.2},{chis},{},{}",
                own.name,
                100.0 * own.share,
                own.clashes,
                fixed(own.score, 2)
            )?;
        }
        output.commit()
    }
}
