//! Writing the torsion table.

use std::borrow::Cow;
use std::io::{self, Write};

use super::{FORMULA_STARTS, LABELS, TorsionTable};
use crate::protein::{Protein, TorsionName};
use crate::{Error, Result};

pub(super) fn as_text(cell: &str) -> Cow<'_, str> {
    if cell.starts_with(FORMULA_STARTS) { format!("'{cell}").into() } else { cell.into() }
}

/// Degrees to three decimals, in (−180, 180] also after rounding, and with no minus sign on zero.
pub(super) fn format_degrees(radians: f64, cell: &mut String) {
    let thousandths = match (radians.to_degrees() * 1000.0).round() as i32 {
        -180_000 => 180_000,
        other => other,
    };
    // A trajectory has millions of these, and `write!` would take most of its time.
    let size = thousandths.unsigned_abs();
    let digit = |unit: u32| char::from(b'0' + (size / unit % 10) as u8);
    cell.extend((thousandths < 0).then_some('-'));
    cell.extend([100_000, 10_000].into_iter().filter(|&unit| size >= unit).map(digit));
    cell.extend([digit(1000), '.', digit(100), digit(10), digit(1)]);
}

impl TorsionTable {
    /// Writes the line of column names.
    ///
    /// # Errors
    /// If `output` fails.
    pub fn write_header(mut output: impl Write) -> Result<()> {
        let torsions = TorsionName::ALL.iter().map(|name| name.as_str());
        let names: Vec<&str> = LABELS.into_iter().chain(torsions).collect();
        writeln!(output, "{}", names.join(",")).map_err(|cause| Error::Io { path: None, cause })
    }

    /// Writes a row for each of the protein's [`monomers`](Protein::monomers), with `file` in the
    /// first column. Torsions are in degrees, at their first altloc, and blank where undefined.
    ///
    /// # Errors
    /// If `output` fails.
    pub fn write_rows(mut output: impl Write, file: &str, protein: &Protein) -> Result<()> {
        write_rows(&mut output, file, protein).map_err(|cause| Error::Io { path: None, cause })
    }
}

fn write_rows(output: &mut dyn Write, file: &str, protein: &Protein) -> io::Result<()> {
    let mut rows = LabelledRows::new(output, file, protein);
    let mut cells = vec![String::new(); TorsionName::ALL.len()];
    for residue in protein.monomers() {
        cells.iter_mut().for_each(String::clear);
        for torsion in protein.torsions_of(residue) {
            let column = torsion.name.column().expect("these torsions have IUPAC names");
            format_degrees(torsion.value, &mut cells[column]);
        }
        rows.write(residue, &cells)?;
    }
    rows.flush()
}

/// Rows that start with a residue's labels.
pub struct LabelledRows<'a> {
    writer: csv::Writer<&'a mut dyn Write>,
    file: Cow<'a, str>,
    protein: &'a Protein,
}

impl<'a> LabelledRows<'a> {
    pub fn new(output: &'a mut dyn Write, file: &'a str, protein: &'a Protein) -> Self {
        Self { writer: csv::Writer::from_writer(output), file: as_text(file), protein }
    }

    pub fn write(&mut self, residue: usize, cells: &[String]) -> io::Result<()> {
        let (structure, id) = (self.protein.structure(), self.protein.residue_id(residue));
        let code = id.insertion_code.map(String::from).unwrap_or_default();
        let labels: [&str; LABELS.len()] = [
            &self.file,
            &structure.models()[self.protein.model_of(residue)].number.to_string(),
            &as_text(&id.chain),
            &id.number.to_string(),
            &as_text(&code),
            &as_text(&structure.residues()[residue].name),
        ];
        let written =
            self.writer.write_record(labels.into_iter().chain(cells.iter().map(String::as_str)));
        // Keeps the operating system's own error, so that callers can tell a closed pipe.
        written.map_err(|error| match error.into_kind() {
            csv::ErrorKind::Io(cause) => cause,
            other => io::Error::other(format!("{other:?}")),
        })
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}
