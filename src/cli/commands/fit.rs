//! `kinscan fit`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, anyhow, bail};
use clap::Args;
use serde::Serialize;

use crate::cli::masks::MaskRules;
use crate::cli::messages::{about, count, say};
use crate::cli::options::{Atoms, Machine, Precision, checked};
use crate::cli::output::StructureOutput;
use crate::protein::Protein;
use crate::solve::{self, FitOptions, FitReport, Outcome, PairBy, Pairing, Target};
use crate::structure::{Name, Selection, Structure};

/// Move a structure onto a target by its torsions and placement alone
///
/// Bond lengths and angles stay as they are, and rings and disulfides are held closed. A ligand's rotatable
/// bonds turn too, and --free and --fix change what moves. The target may
/// have only some of the atoms: a ligand, ion or water that it lacks rides with the residues around it.
/// Prints the RMSD before and after, and how the fit ended: `converged`,
/// `unreachable` (it settled more than 0.5 Å away) or `iteration limit`. The best fit is always written.
#[derive(Args)]
pub struct Fit {
    /// The structure to move
    file: PathBuf,
    /// The structure to move it onto
    #[arg(long, value_name = "TARGET")]
    to: PathBuf,
    /// Take only these models of the target, by number
    #[arg(long, value_name = "NUMBERS", value_delimiter = ',')]
    to_model: Vec<i32>,
    /// Take only these chains of the target. With as many in --chain, the two lists pair in order
    #[arg(long, value_name = "IDS", value_delimiter = ',')]
    to_chain: Vec<Name>,
    /// Fit only the atoms with these names: CA, or N,CA,C [default: all that the target has]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    atom_names: Vec<String>,
    /// How to pair residues with the target's: by `label` (chain, number and insertion code), in `order`,
    /// which suits what `kinscan build` has numbered from 1, or by `sequence`, which suits homologues
    #[arg(long, value_name = "WHAT", default_value = "label")]
    pair_by: PairBy,
    #[command(flatten)]
    mask: MaskRules,
    /// The most steps to take
    #[arg(long, value_name = "N", default_value_t = FitOptions::default().max_iterations)]
    max_iterations: usize,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    output: StructureOutput,
    #[command(flatten)]
    atoms: Atoms,
}

#[derive(Serialize)]
struct Report {
    atoms: usize,
    rmsd_before: f64,
    rmsd_after: f64,
    max_deviation: f64,
    closure_stretch: f64,
    iterations: usize,
    outcome: &'static str,
}

impl Fit {
    pub fn run(self, machine: &Machine) -> Result<()> {
        let format = self.output.format()?;
        // Solving for a step takes most of the time, and that is the CPU's work on either device.
        let device = machine.device(0.0)?;
        let output = self.output.create([&self.file, &self.to])?;
        let start = self.atoms.read(&self.file)?;
        let mut proteins = [start.clone()];
        let targets = [self.target(&start).map_err(|error| anyhow!(about(&self.to, error)))?];
        let mut options = FitOptions::default();
        options.mask = self.mask.after(options.mask);
        options.max_iterations = self.max_iterations;
        let report = match machine.precision {
            Precision::F64 => solve::fit::<f64>(&mut proteins, &targets, &options, &device),
            Precision::F32 => solve::fit::<f32>(&mut proteins, &targets, &options, &device),
        }?[0];
        output.commit_structure(proteins[0].structure(), format)?;
        let strains = targets[0].strained_links(&start, &proteins[0])?;
        start.describe_strains(&strains).iter().for_each(|text| say("warning", text));
        match report.outcome {
            Outcome::Converged => {}
            Outcome::IterationLimit => {
                say("warning", "the fit had not settled; allow it more --max-iterations");
            }
            _ => {
                let cause = "the target is unreachable by torsions and placement";
                say(
                    "warning",
                    format_args!("{cause}: the RMSD stays at {:.2} Å", report.rmsd_after),
                );
            }
        }
        self.print(report, targets[0].atoms().len())
    }

    fn target(&self, protein: &Protein) -> Result<Target> {
        let mut selection = Selection::default();
        selection.models.clone_from(&self.to_model);
        selection.chains.clone_from(&self.to_chain);
        let goal = checked(&self.to, Structure::read(&self.to)?.select(&selection)?);
        if let ([_], [first, _, ..]) = (protein.structure().models(), goal.structure().models()) {
            let (path, count) = (self.to.display(), goal.structure().models().len());
            let choice = format!("using model {} (--to-model chooses another)", first.number);
            say("note", format_args!("{path} has {count} models; {choice}"));
        }
        const ADVICE: &str =
            "if the two are numbered differently, use --pair-by order or --pair-by sequence";
        let mut pairing = Pairing::default();
        pairing.by = self.pair_by;
        if self.atoms.chain.len() == self.to_chain.len() {
            pairing
                .chains
                .extend(self.atoms.chain.iter().zip(&self.to_chain).map(|(&a, &b)| [a, b]));
        }
        let target =
            Target::paired(protein, &goal, &pairing).map_err(|error| match self.pair_by {
                PairBy::Label => anyhow!("{error}; {ADVICE}"),
                _ => error.into(),
            })?;
        if let (renamed @ 1.., false) =
            (target.renamed_residue_count(), self.pair_by == PairBy::Sequence)
        {
            let advice = if self.pair_by == PairBy::Label { ADVICE } else { "check the sequences" };
            let residues = count(renamed, "residue");
            say("warning", format_args!("the target has another name for {residues}; {advice}"));
        }
        target.describe_unpaired_ligands(protein).iter().for_each(|text| say("warning", text));
        if self.atom_names.is_empty() {
            return Ok(target);
        }
        let has_name = |atom: usize, name: &String| {
            protein.structure().atoms()[atom].name.eq_ignore_ascii_case(name.trim())
        };
        let is_paired = |name| target.atoms().iter().any(|&atom| has_name(atom, name));
        if let Some(name) = self.atom_names.iter().find(|&name| !is_paired(name)) {
            bail!("no atom called {name} is in both structures");
        }
        let is_chosen = |atom| self.atom_names.iter().any(|name| has_name(atom, name));
        Ok(target.weighted(|atom| is_chosen(atom).into())?)
    }

    fn print(&self, report: FitReport, atoms: usize) -> Result<()> {
        let FitReport {
            rmsd_before,
            rmsd_after,
            max_deviation,
            closure_stretch,
            iterations,
            outcome,
            ..
        } = report;
        let text = match self.json {
            true => serde_json::to_string(&Report {
                atoms,
                rmsd_before,
                rmsd_after,
                max_deviation,
                closure_stretch,
                iterations,
                outcome: outcome.as_str(),
            })?,
            false => format!(
                "Target atoms         {atoms}\n\
                 RMSD before          {rmsd_before:.3} Å\n\
                 RMSD after           {rmsd_after:.3} Å\n\
                 Largest deviation    {max_deviation:.3} Å\n\
                 Worst closure bond   {closure_stretch:.3} Å\n\
                 Iterations           {iterations}\n\
                 Outcome              {outcome}"
            ),
        };
        let mut output = self.output.report();
        writeln!(output, "{text}")?;
        Ok(output.flush()?)
    }
}
