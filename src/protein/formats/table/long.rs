//! The table's long form, which has a row for each torsion and so can hold those with no IUPAC name.

use std::io::Write;

use super::write::{LabelledRows, as_text, format_degrees};
use super::{LABELS, TorsionTable};
use crate::protein::{Protein, Torsion};
use crate::{Error, Result};

/// The columns after the labels.
pub const COLUMNS: [&str; 2] = ["torsion", "degrees"];

impl TorsionTable {
    /// Writes the line of column names for [`write_list`](Self::write_list).
    ///
    /// # Errors
    /// If `output` fails.
    pub fn write_list_header(mut output: impl Write) -> Result<()> {
        let names = [&LABELS[..], &COLUMNS].concat().join(",");
        writeln!(output, "{names}").map_err(|cause| Error::Io { path: None, cause })
    }

    /// Writes a row for each of `torsions`, with its residue's labels, its name and its value in degrees.
    ///
    /// # Errors
    /// If `output` fails.
    pub fn write_list(
        mut output: impl Write,
        file: &str,
        protein: &Protein,
        torsions: impl IntoIterator<Item = Torsion>,
    ) -> Result<()> {
        let mut rows = LabelledRows::new(&mut output, file, protein);
        let written = torsions.into_iter().try_for_each(|torsion| {
            let mut cells = [protein.torsion_id(&torsion).to_string(), String::new()];
            format_degrees(torsion.value, &mut cells[1]);
            cells[0] = as_text(&cells[0]).into_owned();
            rows.write(torsion.residue, &cells)
        });
        written.and_then(|()| rows.flush()).map_err(|cause| Error::Io { path: None, cause })
    }
}
