//! Reading the torsion table, as we write it or as a spreadsheet saves it.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use super::TorsionTable;
use super::columns::{Columns, FILE, is_key, number};
use super::records::{DELIMITERS, Record, records};
use crate::Result;

const NO_HEADER: &str = "no line is a header with the column residue_number: the table must be UTF-8 \
                         CSV with the columns that `torsions` writes";

impl TorsionTable {
    /// Reads a CSV file.
    ///
    /// # Errors
    /// If it cannot be read, or as [`from_csv`](Self::from_csv).
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let table = crate::text::parse_file(path.as_ref(), Self::from_csv)?;
        Ok(Self { path: Some(path.as_ref().into()), ..table })
    }

    /// Reads CSV text. It needs the column `residue_number` and one torsion's; the others may be
    /// missing, in any order, or unknown. Cells may be parted by commas, semicolons or tabs, numbers
    /// may have decimal commas, and lines above the header are skipped.
    ///
    /// # Errors
    /// If there is no header, a cell is malformed, or a row would be lost: to a quote that is not
    /// closed, to another delimiter, or by standing above the header.
    pub fn from_csv(text: &str) -> Result<Self> {
        let mut table = Self {
            path: None,
            files: Vec::new(),
            has_chains: false,
            unknown_columns: BTreeSet::new(),
            allows_other_residues: false,
            rows: Vec::new(),
        };
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        let delimiter = text.lines().find_map(|line| {
            DELIMITERS.into_iter().find(|&delimiter| line.split(delimiter).any(is_key))
        });
        let delimiter = delimiter.ok_or_else(|| table.fault(None, NO_HEADER))?;
        let (mut columns, mut files, mut above) = (None, HashMap::new(), Vec::<Record>::new());
        // In the long form, the row that gathers each residue's torsions.
        let mut gathered = HashMap::new();
        for record in records(&text, delimiter) {
            let record = record?;
            let cells = record.cells();
            let fault = |cause| crate::text::fault(Some(record.line), cause);
            // Tables that were joined end to end have several headers.
            if cells.iter().any(|cell| is_key(cell)) {
                let header = Columns::new(&cells).map_err(fault)?;
                let is_row = |it: &Record| matches!(header.row(&it.cells(), 0), Ok(Some(row)) if !row.torsions.is_empty());
                if let Some(row) = std::mem::take(&mut above).into_iter().find(is_row) {
                    let cause = "this row stands above the header: move the header to the top";
                    return Err(table.fault(Some(row.line), cause));
                }
                table.has_chains |= header.has_chains();
                for (place, &cell) in cells.iter().enumerate() {
                    if !cell.is_empty() && !header.has(place) {
                        table.unknown_columns.insert(cell.into());
                    }
                }
                columns = Some(header);
                continue;
            }
            let Some(columns) = &columns else {
                above.push(record);
                continue;
            };
            let file = columns.label(&cells, FILE);
            let row = columns.row(&cells, record.line);
            let is_remark = matches!(row, Ok(None));
            if is_pasted(file, true) || (is_remark && is_pasted(&cells.join(" "), false)) {
                return Err(fault(format!(
                    "this looks like a row, but its cells are not parted by {delimiter:?} and lined \
                     up as the header's are; start it with # if it is a remark"
                )));
            }
            if let Some(mut row) = row.map_err(fault)? {
                row.file = files.get(file).copied().unwrap_or_else(|| {
                    files.insert(file.to_owned(), table.files.len());
                    table.files.push(file.to_owned());
                    table.files.len() - 1
                });
                let first = columns.is_long().then(|| {
                    let key = (row.file, row.model, row.residue, row.residue_name.clone());
                    *gathered.entry(key).or_insert(table.rows.len())
                });
                match first.and_then(|first| table.rows.get_mut(first)) {
                    None => table.rows.push(row),
                    Some(first) => {
                        let is_known =
                            |own: &&(_, _)| first.torsions.iter().any(|it| it.0 == own.0);
                        if let Some((name, _)) = row.torsions.iter().find(is_known) {
                            return Err(fault(format!(
                                "{}:{name} is on an earlier line too",
                                row.residue
                            )));
                        }
                        first.torsions.extend(row.torsions);
                    }
                }
            }
        }
        if table.rows.is_empty() {
            return Err(table.fault(None, if columns.is_some() { "no rows" } else { NO_HEADER }));
        }
        Ok(table)
    }
}

/// Whether `text` holds a row with some other delimiter: a residue number and an angle at least. A
/// file's name may well have numbers between its spaces and commas.
fn is_pasted(text: &str, is_file_name: bool) -> bool {
    let parts: &[char] = if is_file_name { &[';', '\t'] } else { &[';', '\t', ',', '|', ' '] };
    !text.starts_with('#') && text.split(parts).filter_map(number).nth(1).is_some()
}
