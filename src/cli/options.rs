//! The options that several commands share.

use std::path::Path;

use anyhow::{Result, anyhow, bail};
use clap::{Args, ValueEnum};

use crate::cli::inputs::has_extension;
use crate::cli::messages::{about, count, say, usage};
use crate::protein::{Protein, ResidueRange, TorsionTable};
use crate::structure::{Altlocs, Name, Selection, Structure};
use crate::trajectory::FrameFormat;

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
    #[arg(long, value_name = "IDS", value_delimiter = ',', value_parser = name)]
    pub chain: Vec<Name>,
    /// Keep only the residues with these names, such as a ligand's: MK1
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = name)]
    residue_name: Vec<Name>,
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
        Ok(checked(path, first_model(path, self.read_structure(path)?)?))
    }

    /// As `read_one_model`. Also gives each chosen atom's index in that model of the file, and the
    /// number of atoms there.
    pub fn read_topology(&self, path: &Path) -> Result<(Protein, Vec<usize>, usize)> {
        let whole = read_whole(path)?;
        // Each atom takes its index through the selection, in place of its position.
        let marks = (0..whole.atoms().len()).map(|atom| [atom as f64; 3]);
        let chosen = first_model(path, self.select(path, whole.with_positions(marks.collect())?)?)?;
        let atoms = Vec::from_iter(chosen.positions().iter().map(|mark| mark[0] as usize));
        let model = whole.models()[whole.model_of(atoms[0])].atoms();
        let chosen =
            chosen.with_positions(atoms.iter().map(|&it| whole.positions()[it]).collect())?;
        Ok((
            checked(path, chosen),
            atoms.iter().map(|atom| atom - model.start).collect(),
            model.len(),
        ))
    }

    /// As `read`, with no bonds found.
    pub fn read_structure(&self, path: &Path) -> Result<Structure> {
        self.select(path, read_whole(path)?)
    }

    fn select(&self, path: &Path, structure: Structure) -> Result<Structure> {
        let mut selection = Selection::default();
        selection.models.clone_from(&self.model);
        selection.chains.clone_from(&self.chain);
        selection.residue_names.clone_from(&self.residue_name);
        selection.altlocs = self.altloc.unwrap_or_default();
        selection.waters = !self.no_waters;
        selection.hydrogens = !self.no_hydrogens;
        if selection == Selection::default() {
            return Ok(structure);
        }
        structure.select(&selection).map_err(|error| anyhow!(about(path, error)))
    }
}

fn read_whole(path: &Path) -> Result<Structure> {
    if path == Path::new("-") {
        return Err(usage("a structure on standard input is /dev/stdin"));
    }
    if let Some(FrameFormat::Xtc | FrameFormat::Dcd) = FrameFormat::of_path(path) {
        let advice = "`kinscan torsions STRUCTURE --trajectory FILE` measures one";
        bail!("{}: a trajectory does not name its atoms; {advice}", path.display());
    }
    if ["psf", "prmtop", "parm7", "tpr"].iter().any(|it| has_extension(path, it)) {
        let advice = "give a PDB, mmCIF or GRO file of the same atoms";
        bail!("{}: kinscan does not read this kind of topology; {advice}", path.display());
    }
    let structure = Structure::read(path)?;
    for text in structure.warnings() {
        say("warning", format_args!("{}: {text}", path.display()));
    }
    Ok(structure)
}

/// The first model, after a note if there are others.
fn first_model(path: &Path, structure: Structure) -> Result<Structure> {
    let [first, _, ..] = structure.models() else { return Ok(structure) };
    let (path, count, number) = (path.display(), structure.models().len(), first.number);
    let choice = format!("using model {number} (--model chooses another)");
    say("note", format_args!("{path} has {count} models; {choice}"));
    let mut selection = Selection::default();
    selection.models = vec![number];
    Ok(structure.select(&selection)?)
}

/// The structure's protein, after a warning if it has impossible bonds.
pub fn checked(path: &Path, structure: Structure) -> Protein {
    let protein = Protein::new(structure);
    if let Some(warning) = protein.warning() {
        say("warning", format_args!("{}: {warning}", path.display()));
    }
    protein
}

fn name(text: &str) -> crate::Result<Name> {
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
    text.parse().map_err(|error: crate::Error| error.to_string())
}

/// Reads degrees, also as pasted from a paper (`−57°`), and gives radians.
pub fn degrees(text: &str) -> Result<f64, String> {
    let number = text.trim().trim_end_matches('°').replace(['−', '–'], "-").parse::<f64>();
    let finite = number.ok().filter(|number| number.is_finite());
    finite.map(f64::to_radians).ok_or(format!("{text:?} is not an angle in degrees, such as -57.5"))
}
