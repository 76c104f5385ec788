//! The torsions of a trajectory as CSV.

use std::fmt::Write as _;
use std::io::Write;

use super::LABELS;
use super::write::{as_text, format_degrees};
use crate::error::check_length;
use crate::protein::{Protein, Torsion, TorsionName};
use crate::trajectory::{Dihedrals, Frames};
use crate::{Error, Result};

/// A table of torsions with the same rows for each frame: what to measure, and how to write it.
///
/// Each row starts with the columns `file`, `frame` and `time`, which is in picoseconds. Torsions are
/// in degrees to three decimals, and blank where undefined.
#[derive(Debug)]
pub struct FrameTable {
    dihedrals: Dihedrals,
    /// The columns after the time, as CSV.
    header: String,
    /// For each of a frame's rows, its cells between the time and the torsions, each after a comma.
    labels: Vec<String>,
}

/// Each cell after a comma, safe from spreadsheets and quoted if it must be.
fn cells(texts: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut writer = csv::Writer::from_writer(Vec::new());
    let texts = texts.into_iter().map(|text| as_text(text.as_ref()).into_owned());
    writer.write_record([String::new()].into_iter().chain(texts)).expect("memory takes any text");
    let line = writer.into_inner().expect("memory takes any text");
    String::from_utf8_lossy(&line[..line.len() - 1]).into()
}

impl FrameTable {
    /// A row for each of the protein's [`monomers`](Protein::monomers), and a column for each name.
    ///
    /// # Errors
    /// If there is no monomer or no name.
    pub fn of_residues(protein: &Protein, names: &[TorsionName]) -> Result<Self> {
        let label = |residue: usize| {
            let (id, name) =
                (protein.residue_id(residue), protein.structure().residues()[residue].name);
            let code = id.insertion_code.map(String::from).unwrap_or_default();
            format!("{},{}{}", cells([&*id.chain]), id.number, cells([&*code, &*name]))
        };
        let labels: Vec<String> = protein.monomers().map(label).collect();
        if labels.is_empty() {
            return Err(Error::InvalidInput("there is no amino acid or nucleotide; name the torsions, or ask for the rotatable ones".into()));
        }
        let atoms = (protein.monomers())
            .flat_map(|residue| names.iter().map(move |&it| protein.torsion_atoms(residue, it)));
        let header = cells(&LABELS[2..]) + &cells(names.iter().map(TorsionName::to_string));
        Self::new(protein.dihedrals(atoms)?, header, labels)
    }

    /// One row for a frame, and a column for each torsion, named as in `A:30:psi`.
    ///
    /// # Errors
    /// If there is no torsion.
    pub fn of_torsions(protein: &Protein, torsions: &[Torsion]) -> Result<Self> {
        let id = |it: &Torsion| protein.torsion_id(it).to_string();
        let dihedrals = protein.dihedrals(torsions.iter().map(|torsion| torsion.atoms))?;
        Self::new(dihedrals, cells(torsions.iter().map(id)), vec![String::new()])
    }

    fn new(dihedrals: Dihedrals, header: String, labels: Vec<String>) -> Result<Self> {
        match dihedrals.is_empty() {
            true => Err(Error::InvalidInput("there is no torsion to measure".into())),
            false => Ok(Self { dihedrals, header, labels }),
        }
    }

    /// The torsions of a frame, row by row.
    pub fn dihedrals(&self) -> &Dihedrals {
        &self.dihedrals
    }

    /// A frame's rows, and the torsions in a row.
    pub fn shape(&self) -> [usize; 2] {
        [self.labels.len(), self.dihedrals.len() / self.labels.len()]
    }

    /// Writes the line of column names.
    ///
    /// # Errors
    /// If `output` fails.
    pub fn write_header(&self, mut output: impl Write) -> Result<()> {
        writeln!(output, "file,frame,time{}", self.header)
            .map_err(|cause| Error::Io { path: None, cause })
    }

    /// Writes the rows of `frames`, whose `angles` the [`dihedrals`](Self::dihedrals) gave.
    ///
    /// # Errors
    /// Unless there are angles for each frame, or if `output` fails.
    pub fn write_rows(
        &self,
        mut output: impl Write,
        file: &str,
        frames: &Frames,
        angles: &[f32],
    ) -> Result<()> {
        let (count, [_, columns]) = (self.dihedrals.len(), self.shape());
        check_length("angles", angles.len(), frames.numbers.len() * count)?;
        let (file, mut start, mut text) = (cells([file]), String::new(), String::new());
        for ((number, time), angles) in
            frames.numbers.iter().zip(&frames.times).zip(angles.chunks(count))
        {
            start.clear();
            write!(start, "{},{number},{time:.3}", &file[1..]).expect("a string takes any text");
            text.clear();
            for (label, row) in self.labels.iter().zip(angles.chunks(columns)) {
                text.push_str(&start);
                text.push_str(label);
                for &angle in row {
                    text.push(',');
                    if !angle.is_nan() {
                        format_degrees(angle.into(), &mut text);
                    }
                }
                text.push('\n');
            }
            output.write_all(text.as_bytes()).map_err(|cause| Error::Io { path: None, cause })?;
        }
        Ok(())
    }
}
