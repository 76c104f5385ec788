//! `kinscan close`.

use std::collections::{HashMap, HashSet};
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Args;

use crate::cli::loops::Searching;
use crate::cli::messages::{count, fixed, say};
use crate::cli::options::{Atoms, Machine, residues};
use crate::cli::output::excuse_closed_pipe;
use crate::protein::{Protein, ResidueRange, TorsionName};
use crate::solve::Loop;
use crate::structure::Selection;

/// A loop of this many residues has no torsions to spare, once it is closed.
const SHORTEST: usize = 3;

/// Find conformations of a loop between fixed ends that could be real
///
/// Phi and psi stay in the allowed regions, side chains take rotamers, and disulfides stay closed. Bond
/// lengths and angles, and all atoms outside the loop, stay as they are. Many more conformations are tried
/// than are written; those are the best that differ, and come best first. A table gives each one's closure
/// error in ångströms, and its clashes: pairs of heavy atoms within 2.5 Å.
///
/// The score is no force field. The conformations are candidates to refine, not predictions.
#[derive(Args)]
pub struct Close {
    /// The structure
    file: PathBuf,
    /// The residues that may move: A:20-31. In a ring, also all of it, or across its junction: A:12-3
    #[arg(long = "loop", value_name = "RANGE", value_parser = loop_residues)]
    residues: ResidueRange,
    /// How many conformations to find
    #[arg(short = 'n', long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    count: u32,
    /// Add each conformation's score to the table; lower is better
    #[arg(long)]
    scores: bool,
    #[command(flatten)]
    searching: Searching,
    #[command(flatten)]
    atoms: Atoms,
}

fn loop_residues(text: &str) -> Result<ResidueRange, String> {
    let range = Some(residues(text)?).filter(|range| range.ends().is_some());
    range.ok_or("give the loop's chain and its first and last residue, as in A:20-31".into())
}

impl Close {
    pub fn run(self, machine: &Machine) -> Result<()> {
        let (wanted, name) = (self.count as usize, self.residues);
        let (output, device) = self.searching.start([&self.file], wanted, machine)?;
        let (protein, stretch) = self.find_loop(self.atoms.read_one_model(&self.file)?)?;
        warn_about(&protein, &stretch);
        let found =
            self.searching.run(|options| stretch.close::<f32>(wanted, &options, &device))?;
        let closed: Vec<_> = found.closed().collect();
        if closed.is_empty() {
            let nearest = found.closure_errors().iter().copied().fold(f64::INFINITY, f64::min);
            bail!(
                "no conformation of {name} closed with allowed torsions (the nearest missed by {nearest:.2} Å); take in more residues"
            );
        }
        let positions = closed.iter().map(|conformation| stretch.positions(conformation.torsions));
        self.searching.write(output, &protein, stretch.atoms(), positions)?;

        let mut rows = Vec::new();
        writeln!(rows, "model,closure_error,clashes{}", if self.scores { ",score" } else { "" })?;
        for (model, own) in (1..).zip(&closed) {
            let score =
                if self.scores { format!(",{}", fixed(own.score, 2)) } else { String::new() };
            writeln!(rows, "{model},{:.5},{}{score}", own.closure_error, own.clashes)?;
        }
        let mut table = self.searching.output.report();
        excuse_closed_pipe(table.write_all(&rows).and_then(|()| table.flush()))?;
        let sound = closed.iter().filter(|conformation| conformation.clashes == 0).count();
        if sound < closed.len() {
            let (all, advice) =
                (count(closed.len(), "conformation"), "raise --effort, or take in more residues");
            say("warning", format_args!("only {sound} of the {all} have no clash; {advice}"));
        }
        if closed.len() < wanted {
            let closed = closed.len();
            bail!(
                "only {closed} of the {wanted} conformations closed, and were written; take in more residues"
            );
        }
        Ok(())
    }

    /// The loop, in the first altloc alone if its backbone has several.
    fn find_loop(&self, protein: Protein) -> Result<(Protein, Loop)> {
        let stretch = Loop::new(&protein, self.residues)?;
        if !stretch.has_backbone_altlocs() {
            return Ok((protein, stretch));
        }
        let mut selection = Selection::default();
        let (atoms, mut firsts) = (protein.structure().atoms(), HashMap::new());
        let id = |atom: usize| protein.residue_id(protein.structure().residue_of(atom));
        let in_loop: HashSet<_> = stretch.atoms().iter().map(|&atom| id(atom)).collect();
        let is_kept = |&atom: &usize| {
            let altloc = atoms[atom].altloc.filter(|_| in_loop.contains(&id(atom)));
            altloc.is_none_or(|own| own == *firsts.entry(id(atom)).or_insert(own))
        };
        selection.atoms = Some((0..atoms.len()).filter(is_kept).collect());
        let protein = Protein::new(protein.structure().select(&selection)?);
        let stretch = Loop::new(&protein, self.residues)?;
        let choice = "keeping only the first of each of its residues (--altloc chooses another)";
        say("note", format_args!("the loop's backbone has alternate locations; {choice}"));
        Ok((protein, stretch))
    }
}

fn warn_about(protein: &Protein, stretch: &Loop) {
    let psis = stretch.torsions().iter().filter(|it| it.name == TorsionName::Psi);
    if let len @ ..=SHORTEST = psis.count() {
        let cause = format!("the loop has only {}", count(len, "residue"));
        say("warning", format_args!("{cause}, so nearly the same few conformations will repeat"));
    }
    for bond in stretch.broken_bonds() {
        let [first, second] = bond.map(|atom| protein.structure().describe_atom(atom));
        say("warning", format_args!("the conformations do not keep the bond {first} to {second}"));
    }
}
