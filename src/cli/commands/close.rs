//! `kinscan close`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Args;
use kinscan::protein::{Protein, ResidueRange};
use kinscan::solve::{CloseOptions, Loop};
use kinscan::structure::{Altlocs, Selection};
use kinscan::trajectory::FrameWriter;

use crate::messages::{count, progress_bar, say};
use crate::options::{Atoms, Machine, Precision, residues};
use crate::output::{FrameOutput, excuse_closed_pipe};

/// About how long one CPU thread takes to close a loop.
const CPU_SECONDS_PER_LOOP: f64 = 5e-5;

/// The most conformations in memory at a time.
const BATCH: usize = 1 << 16;

/// The search ends once this many more conformations have stayed open than have closed.
const PATIENCE: usize = 100;

/// Closure takes up this many torsions.
const CLOSURE_TORSIONS: usize = 6;

/// Find conformations of a loop between fixed ends
///
/// Each starts from random phi and psi, and is closed to 0.01 Å by changing only those; proline's phi and
/// all atoms outside the loop stay put. Only closed ones are written, as models. A table gives each
/// model's closure error in ångströms, and its clashes: pairs of heavy atoms within 2.5 Å.
///
/// There is no energy function. The conformations are candidates to score, not predictions.
#[derive(Args)]
pub struct Close {
    /// The structure
    file: PathBuf,
    /// The residues that may move: A:20-31
    #[arg(long = "loop", value_name = "RANGE", value_parser = loop_residues)]
    residues: ResidueRange,
    /// How many conformations to find
    #[arg(short = 'n', long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    count: u32,
    /// The same seed gives the same conformations
    #[arg(long, value_name = "S", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    output: FrameOutput,
    #[command(flatten)]
    atoms: Atoms,
}

fn loop_residues(text: &str) -> Result<ResidueRange, String> {
    let range = Some(residues(text)?).filter(|range| range.ends().is_some());
    range.ok_or("give the loop's chain and its first and last residue, as in A:20-31".into())
}

impl Close {
    pub fn run(self, machine: &Machine) -> Result<()> {
        let format = self.output.format()?;
        let device = machine.device(CPU_SECONDS_PER_LOOP * f64::from(self.count))?;
        let output = self.output.create([&self.file])?;
        let (protein, stretch) = self.find_loop(self.atoms.read_one_model(&self.file)?)?;
        warn_about(&protein, &stretch);

        let mut writer = FrameWriter::new(protein.structure(), output, format, self.count)?;
        let mut positions = protein.positions().to_vec();
        let mut table = self.output.report();
        let mut options = CloseOptions::default();
        options.seed = self.seed;
        let (wanted, mut closed, mut open) = (self.count as usize, 0, 0);
        let mut nearest = f64::INFINITY;
        let bar = progress_bar(self.count.into(), "conformations");
        while closed < wanted && open < closed + PATIENCE {
            // Batches start small, since a conformation that cannot close costs the most.
            let size = (wanted - closed).min(PATIENCE + 10 * closed).min(BATCH);
            let found = match machine.precision {
                Precision::F64 => stretch.close::<f64>(size, &options, &device),
                Precision::F32 => stretch.close::<f32>(size, &options, &device),
            }?;
            options.first += size as u64;
            let mut rows = Vec::new();
            for conformation in found.iter() {
                nearest = nearest.min(conformation.closure_error);
                if !conformation.closed {
                    open += 1;
                    continue;
                }
                stretch.place(conformation.torsions, &mut positions)?;
                writer.write(&positions, &[])?;
                closed += 1;
                bar.inc(1);
                if closed == 1 {
                    writeln!(rows, "model,closure_error,clashes")?;
                }
                writeln!(
                    rows,
                    "{closed},{:.5},{}",
                    conformation.closure_error, conformation.clashes
                )?;
            }
            excuse_closed_pipe(
                bar.suspend(|| table.write_all(&rows).and_then(|()| table.flush())),
            )?;
        }
        drop(bar);

        let name = self.residues;
        if closed == 0 {
            bail!(
                "no conformation of {name} closed (the nearest missed by {nearest:.2} Å); take in more residues"
            );
        }
        writer.finish()?.commit()?;
        if closed < wanted {
            bail!(
                "only {closed} of the {wanted} conformations closed, and were written; take in more residues"
            );
        }
        if open > 0 {
            say(
                "note",
                format_args!("{} did not close, and others took their place", count(open, "start")),
            );
        }
        Ok(())
    }

    /// The loop, in the first altloc alone if its backbone has several.
    fn find_loop(&self, protein: Protein) -> Result<(Protein, Loop)> {
        if let Ok(stretch) = Loop::new(&protein, self.residues) {
            return Ok((protein, stretch));
        }
        let mut selection = Selection::default();
        selection.altlocs = Altlocs::First;
        let protein = Protein::new(protein.structure().select(&selection)?);
        let stretch = Loop::new(&protein, self.residues)?;
        let choice = "keeping only each residue's first (--altloc chooses another)";
        say("note", format_args!("the loop's backbone has alternate locations; {choice}"));
        Ok((protein, stretch))
    }
}

fn warn_about(protein: &Protein, stretch: &Loop) {
    if let free @ ..=CLOSURE_TORSIONS = stretch.torsions().len() {
        let cause = format!("the loop has only {}", count(free, "free torsion"));
        say("warning", format_args!("{cause}, so the same few conformations will repeat"));
    }
    for bond in stretch.broken_bonds() {
        let [first, second] = bond.map(|atom| protein.structure().describe_atom(atom));
        say("warning", format_args!("the conformations do not keep the bond {first} to {second}"));
    }
}
