//! The torsion table: a CSV file with a row for each residue and a column for each torsion.

mod apply;
mod columns;
mod frames;
mod long;
mod names;
mod read;
mod records;
mod write;

use std::collections::BTreeSet;
use std::f64::consts::TAU;
use std::path::PathBuf;

use crate::Error;
use crate::protein::{ResidueId, TorsionName};
pub use frames::FrameTable;

/// The columns before the torsions.
const LABELS: [&str; 6] =
    ["file", "model", "chain", "residue_number", "insertion_code", "residue_name"];

/// A spreadsheet takes a cell that starts with one of these for a formula, so we put an apostrophe
/// before it. The apostrophe is among them so that taking one off again loses nothing.
const FORMULA_STARTS: [char; 7] = ['=', '+', '-', '@', '\t', '\r', '\''];

/// Torsions by residue, in CSV: written by [`write_header`](Self::write_header) and
/// [`write_rows`](Self::write_rows), and read back to edit or build with.
///
/// ```
/// use kinscan::protein::{Protein, TorsionTable};
///
/// let mut protein = Protein::read("data/1ubq.pdb.gz")?;
/// let table = TorsionTable::from_csv("chain,residue_number,psi\nA,30,120\n")?;
/// protein.edit(&table.edits(&protein)?)?;
/// assert!((protein.torsion("A:30:psi".parse()?)?.value.to_degrees() - 120.0).abs() < 1e-9);
/// # Ok::<(), kinscan::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct TorsionTable {
    path: Option<PathBuf>,
    /// The distinct cells of the `file` column.
    files: Vec<String>,
    /// Without a `chain` column, rows are for a structure's only chain.
    has_chains: bool,
    /// The header cells that name no column of ours.
    unknown_columns: BTreeSet<String>,
    allows_other_residues: bool,
    rows: Vec<Row>,
}

#[derive(Clone, Debug)]
struct Row {
    line: usize,
    /// An index into the table's files.
    file: usize,
    model: Option<i32>,
    residue: ResidueId,
    residue_name: String,
    /// In radians.
    torsions: Vec<(TorsionName, f64)>,
}

impl TorsionTable {
    /// What may be a mistake, in words for the table's author: columns that are ignored, and angles
    /// that look like radians.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        if !self.unknown_columns.is_empty() {
            let names = self.unknown_columns.iter().map(|name| format!("{name:?}"));
            let names = names.collect::<Vec<_>>().join(", ");
            warnings.push(format!("ignoring the columns that are no label or torsion: {names}"));
        }
        let values = self.rows.iter().flat_map(|row| &row.torsions).map(|&(_, value)| value);
        let mut sizes = values.map(|value| value.to_degrees().abs()).filter(|&size| size > 0.0);
        if sizes.clone().count() > 1 && sizes.all(|size| size <= TAU) {
            warnings.push("the angles are read as degrees, but all look like radians".into());
        }
        warnings
    }

    fn fault(&self, line: Option<usize>, cause: impl ToString) -> Error {
        Error::Parse { path: self.path.clone(), line, cause: cause.to_string() }
    }
}
