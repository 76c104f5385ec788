//! `kinscan edit`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{ArgGroup, Args};

use crate::cli::messages::say;
use crate::cli::options::{Atoms, Machine, TableInput, degrees};
use crate::cli::output::StructureOutput;
use crate::nalgebra::Isometry3;
use crate::protein::{self, Protein, TorsionId};

/// Change torsions, and move all that lies beyond them; or mutate residues
///
/// A torsion is named CHAIN:NUMBER[INSERTION]:NAME, as in A:30:psi, H:52A:chi1, or :12:phi for a blank
/// chain id. NAME may be any four bonded atoms, as in B:902:C1-C2-C3-C4. Hydrogens, alternate locations,
/// glycans and the chain past a gap all follow, in every model. The table is applied first, then each
/// --set, then each --turn, then each --pose.
///
/// A warning names each ring, disulfide, metal bond or other link that the change strains.
#[derive(Args)]
#[command(group = ArgGroup::new("changes").required(true).multiple(true))]
pub struct Edit {
    /// The structure
    file: PathBuf,
    /// Put another amino acid on a residue's backbone, before any other change: A:30=TRP. May be repeated
    #[arg(long, value_name = "RESIDUE=NAME", value_delimiter = ',', group = "changes")]
    mutate: Vec<protein::Mutation>,
    /// Give a torsion a value: A:30:psi=120. May be repeated
    #[arg(long, value_name = "TORSION=DEGREES", value_parser = change, group = "changes")]
    set: Vec<(TorsionId, f64)>,
    /// Turn a torsion by an amount: A:30:psi=-60. May be repeated
    #[arg(long, value_name = "TORSION=DEGREES", value_parser = change, group = "changes")]
    turn: Vec<(TorsionId, f64)>,
    /// Move a ligand or chain as one body: shift it by X,Y,Z ångströms, after turning it about its
    /// centroid by the rotation vector RX,RY,RZ in degrees: B:902=0,0,1.5,90,0,0. May be repeated
    #[arg(long, value_name = "RESIDUE=X,Y,Z[,RX,RY,RZ]", value_parser = pose, group = "changes")]
    pose: Vec<protein::Edit>,
    /// Take values from a table as `kinscan torsions` writes it; a blank cell changes nothing
    #[arg(long, value_name = "TABLE.csv", group = "changes")]
    torsions: Option<PathBuf>,
    #[command(flatten)]
    table: TableInput,
    /// Refuse a change that strains a ring, disulfide, metal bond or other link
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    output: StructureOutput,
    #[command(flatten)]
    atoms: Atoms,
}

fn change(text: &str) -> Result<(TorsionId, f64), String> {
    let (torsion, angle) =
        text.rsplit_once('=').ok_or("write the torsion and its angle, as in A:30:psi=120")?;
    Ok((torsion.parse().map_err(|error: crate::Error| error.to_string())?, degrees(angle)?))
}

fn pose(text: &str) -> Result<protein::Edit, String> {
    const FORM: &str = "write a residue and three or six numbers, as in B:902=0,0,1.5,90,0,0";
    let (residue, numbers) = text.rsplit_once('=').ok_or(FORM)?;
    let number =
        |text: &str| text.trim().replace('−', "-").parse().ok().filter(|it: &f64| it.is_finite());
    let numbers: Vec<f64> = numbers.split(',').map(number).collect::<Option<_>>().ok_or(FORM)?;
    let (shift, turn) = match *numbers.as_chunks().0 {
        [shift] if numbers.len() == 3 => (shift, [0.0; 3]),
        [shift, turn] if numbers.len() == 6 => (shift, turn),
        _ => return Err(FORM.into()),
    };
    let motion = Isometry3::new(shift.into(), turn.map(f64::to_radians).into());
    Ok(protein::Edit::Pose(
        residue.parse().map_err(|error: crate::Error| error.to_string())?,
        motion,
    ))
}

impl Edit {
    pub fn run(self, machine: &Machine) -> Result<()> {
        let format = self.output.format()?;
        machine.runs_on_the_cpu("edit")?;
        let output = self.output.create(self.torsions.iter().chain([&self.file]))?;
        let mut protein = self.atoms.read(&self.file)?;
        if !self.mutate.is_empty() {
            let mutant = protein.mutate(&self.mutate)?;
            mutant.warnings.iter().for_each(|text| say("warning", text));
            protein = mutant.protein;
        }
        let mut edits = match &self.torsions {
            Some(table) => self.edits_from(table, &protein)?,
            None => Vec::new(),
        };
        edits.extend(self.set.iter().map(|&(id, value)| protein::Edit::SetTorsion(id, value)));
        edits.extend(self.turn.iter().map(|&(id, turn)| protein::Edit::TurnTorsion(id, turn)));
        edits.extend(&self.pose);
        if edits.is_empty() && self.mutate.is_empty() {
            say("note", "the table's torsions are the structure's own, so nothing moves");
        }
        if self.strict {
            protein.edit_strictly(&edits)?;
        } else {
            let strains = protein.edit(&edits)?;
            protein.describe_strains(&strains).iter().for_each(|text| say("warning", text));
        }
        output.commit_structure(protein.structure(), format)
    }

    fn edits_from(&self, table: &Path, protein: &Protein) -> Result<Vec<protein::Edit>> {
        let table = self.table.read(table)?.for_file(&self.file)?;
        let edits = table.edits(protein)?;
        self.table.warn_of_renamed(table.renamed_residue_count(protein)?);
        Ok(edits)
    }
}
