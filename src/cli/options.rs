//! The options that several commands share.

use std::path::Path;

use anyhow::{Result, anyhow};
use clap::{Args, ValueEnum};
use kinscan::protein::{Protein, ResidueRange, TorsionTable};
use kinscan::structure::{Altlocs, Name, Selection, Structure};

use crate::messages::{about, count, say, usage};

#[derive(Args)]
#[command(next_help_heading = "Computing", next_display_order = 900)]
pub struct Machine {
    /// Where to compute. `auto` takes a GPU when the work repays starting it; `cuda` never falls back
    #[arg(long, global = true, value_enum, ignore_case = true, default_value = "auto")]
    pub device: DeviceChoice,
    /// The floating-point precision to compute in
    #[arg(long, global = true, value_enum, ignore_case = true, default_value = "f64")]
    pub precision: Precision,
    /// How many CPU threads to use [default: all that this process is allowed]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    pub threads: Option<u16>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum DeviceChoice {
    Auto,
    Cpu,
    Cuda,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Precision {
    F64,
    F32,
}

#[derive(Args)]
#[command(next_help_heading = "Choosing atoms (the default keeps all)")]
pub struct Atoms {
    /// Keep only these models, by number: 1,3
    #[arg(long, value_name = "NUMBERS", value_delimiter = ',')]
    model: Vec<i32>,
    /// Keep only these chains: A,B, or '' for a blank id
    #[arg(long, value_name = "IDS", value_delimiter = ',', value_parser = chain)]
    chain: Vec<Name>,
    /// Keep one alternate location a residue: `first`, or a letter (the first where it is absent)
    #[arg(long, value_name = "WHICH")]
    altloc: Option<Altlocs>,
    /// Leave out waters
    #[arg(long)]
    no_waters: bool,
    /// Leave out hydrogen and deuterium
    #[arg(long)]
    no_hydrogens: bool,
}

impl Atoms {
    /// The chosen atoms of a file.
    pub fn read(&self, path: &Path) -> Result<Protein> {
        self.read_structure(path).map(|structure| checked(path, structure))
    }

    /// As `read`, for the commands that make many models of one.
    pub fn read_one_model(&self, path: &Path) -> Result<Protein> {
        let mut structure = self.read_structure(path)?;
        if let [first, _, ..] = structure.models() {
            let (path, count, number) = (path.display(), structure.models().len(), first.number);
            let choice = format!("using model {number} (--model chooses another)");
            say("note", format_args!("{path} has {count} models; {choice}"));
            let mut selection = Selection::default();
            selection.models = vec![number];
            structure = structure.select(&selection)?;
        }
        Ok(checked(path, structure))
    }

    /// As `read`, with no bonds found.
    pub fn read_structure(&self, path: &Path) -> Result<Structure> {
        if path == Path::new("-") {
            return Err(usage("a structure on standard input is /dev/stdin"));
        }
        let mut selection = Selection::default();
        selection.models.clone_from(&self.model);
        selection.chains.clone_from(&self.chain);
        selection.altlocs = self.altloc.unwrap_or_default();
        selection.waters = !self.no_waters;
        selection.hydrogens = !self.no_hydrogens;
        let structure = Structure::read(path)?;
        structure
            .warnings()
            .iter()
            .for_each(|text| say("warning", format_args!("{}: {text}", path.display())));
        if selection == Selection::default() {
            return Ok(structure);
        }
        structure.select(&selection).map_err(|error| anyhow!(about(path, error)))
    }
}

/// The structure's protein, after a warning if it has impossible bonds.
pub fn checked(path: &Path, structure: Structure) -> Protein {
    let protein = Protein::new(structure);
    if let Some(warning) = protein.warning() {
        say("warning", format_args!("{}: {warning}", path.display()));
    }
    protein
}

fn chain(text: &str) -> kinscan::Result<Name> {
    Name::new(text.trim())
}

/// How a torsion table is taken.
#[derive(Args)]
pub struct TableInput {
    /// Apply the table even if its residue names mostly differ, as for another sequence's backbone
    #[arg(long, requires = "torsions")]
    allow_other_residues: bool,
}

impl TableInput {
    /// Reads a table, and warns of what looks wrong in it.
    pub fn read(&self, path: &Path) -> Result<TorsionTable> {
        let table = TorsionTable::read(path)?;
        for warning in table.warnings() {
            say("warning", format_args!("{}: {warning}", path.display()));
        }
        Ok(if self.allow_other_residues { table.allow_other_residues() } else { table })
    }

    pub fn warn_of_renamed(&self, residues: usize) {
        if residues > 0 && !self.allow_other_residues {
            let residues = count(residues, "residue");
            let advice = "check its numbering";
            say("warning", format_args!("the table has another name for {residues}; {advice}"));
        }
    }
}

/// Reads a range of residues, and does not take `10-20` for a chain's id.
pub fn residues(text: &str) -> Result<ResidueRange, String> {
    if text.split_once('-').is_some_and(|(first, _)| first.trim().parse::<u32>().is_ok()) {
        return Err(format!("name the chain too, as in A:{text}, or :{text} for a blank chain id"));
    }
    text.parse().map_err(|error: kinscan::Error| error.to_string())
}

/// Reads degrees, also as pasted from a paper (`−57°`), and gives radians.
pub fn degrees(text: &str) -> Result<f64, String> {
    let number = text.trim().trim_end_matches('°').replace(['−', '–'], "-").parse::<f64>();
    let finite = number.ok().filter(|number| number.is_finite());
    finite.map(f64::to_radians).ok_or(format!("{text:?} is not an angle in degrees, such as -57.5"))
}
