//! `kinscan fill`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;

use crate::cli::loops::Searching;
use crate::cli::messages::{count, fixed, say};
use crate::cli::options::{Atoms, Machine, residues};
use crate::cli::output::excuse_closed_pipe;
use crate::protein::{ResidueRange, Sequence};
use crate::solve::{FillOptions, fill};

/// Build missing side-chain atoms and missing loops
///
/// What is missing follows from the sequence that the file states, or from --sequence. The atoms that are
/// there do not move. New ones are heavy atoms of ideal geometry, and have an occupancy of 0. Loops are
/// searched as `close` searches them, and come best first. A table gives each model's clashes, which are
/// pairs of heavy atoms within 2.5 Å, and its score.
#[derive(Args)]
pub struct Fill {
    /// The structure
    file: PathBuf,
    /// Build only here: A:20-31,B [default: everywhere]
    #[arg(long, value_name = "RANGES", value_delimiter = ',', value_parser = residues)]
    residues: Vec<ResidueRange>,
    /// A FASTA file, or one-letter codes: of whole chains, or of the one range that --residues gives
    #[arg(long, value_name = "FASTA")]
    sequence: Option<PathBuf>,
    /// Also build the residues that are missing before and after each chain
    #[arg(long)]
    tails: bool,
    /// End each chain with OXT, as force fields need, even if its sequence goes on
    #[arg(long)]
    termini: bool,
    /// How many conformations to make
    #[arg(short = 'n', long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    count: u32,
    #[command(flatten)]
    searching: Searching,
    #[command(flatten)]
    atoms: Atoms,
}

impl Fill {
    pub fn run(self, machine: &Machine) -> Result<()> {
        let inputs = self.sequence.iter().chain([&self.file]);
        let (output, device) = self.searching.start(inputs, self.count as usize, machine)?;
        let mut options = FillOptions::default();
        (options.residues, options.tails, options.count) =
            (self.residues, self.tails, self.count as usize);
        options.termini = self.termini;
        if let Some(path) = &self.sequence {
            let codes = path.to_str().filter(|text| !path.exists() && !text.contains(['.', '/']));
            options.sequences =
                codes.map_or_else(|| Sequence::read_fasta(path), Sequence::from_fasta)?;
        }
        let protein = self.atoms.read_one_model(&self.file)?;
        let filled = self.searching.run(|search| {
            options.search = search;
            fill(&protein, &options, &device)
        })?;
        filled.warnings.iter().for_each(|warning| say("warning", warning));
        let (new, atoms) = (&filled.protein, &filled.new_atoms);
        if atoms.is_empty() {
            let outcome =
                if filled.warnings.is_empty() { "nothing is missing" } else { "nothing was built" };
            ensure!(!self.searching.loop_only, "{outcome}, so --loop-only has no atoms to write");
            say("note", outcome);
        } else {
            let residues = atoms
                .chunk_by(|&a, &b| new.structure().residue_of(a) == new.structure().residue_of(b));
            say(
                "note",
                format_args!(
                    "built {} in {}",
                    count(atoms.len(), "atom"),
                    count(residues.count(), "residue")
                ),
            );
        }
        if filled.scores.len() == 1 {
            self.searching.write_one(output, new, atoms)?;
        } else {
            let positions = filled.positions.chunks(atoms.len()).map(|own| Ok(own.to_vec()));
            self.searching.write(output, new, atoms, positions)?;
        }
        let mut rows = b"model,clashes,score\n".to_vec();
        for (model, (clashes, score)) in (1..).zip(filled.clashes.iter().zip(&filled.scores)) {
            writeln!(rows, "{model},{clashes},{}", fixed(*score, 2))?;
        }
        let mut table = self.searching.output.report();
        excuse_closed_pipe(table.write_all(&rows).and_then(|()| table.flush()))
    }
}
