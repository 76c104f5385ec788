//! CSV text as records, of which no stray quote has swallowed any.

use csv::StringRecord;

use super::columns::{number, unquote};
use crate::Result;
use crate::text::fault;

pub const DELIMITERS: [char; 3] = [',', ';', '\t'];

pub struct Record {
    /// The line that it starts on, from 1.
    pub line: usize,
    cells: StringRecord,
}

impl Record {
    pub fn cells(&self) -> Vec<&str> {
        self.cells.iter().map(|cell| unquote(cell.trim())).collect()
    }
}

/// The records of `text`, whose lines end in LF.
pub fn records(text: &str, delimiter: char) -> impl Iterator<Item = Result<Record>> {
    // The CSV reader closes a quote at the end of the text without a word. A last line of our own
    // shows that, by ending up inside the cell.
    const END: &str = "\n\0";
    let reader = csv::ReaderBuilder::new()
        .delimiter(delimiter as u8)
        .has_headers(false)
        .flexible(true)
        .from_reader(std::io::Read::chain(text.as_bytes(), END.as_bytes()));
    let is_row = move |line: &str| {
        line.contains(delimiter) && line.split(delimiter).any(|cell| number(cell).is_some())
    };
    reader
        .into_records()
        .filter(|cells| !cells.as_ref().is_ok_and(|it| it.as_slice() == &END[1..]))
        .map(move |cells| {
            let cells = cells.map_err(|error| fault(None, error.to_string()))?;
            // The reader counts a record from the empty lines before it.
            let line = cells.position().map_or(0, |position| {
                let ahead = text.as_bytes().iter().skip(position.byte() as usize);
                position.line() as usize + ahead.take_while(|&&byte| byte == b'\n').count()
            });
            // A note may have several lines, but none that is a row.
            if cells.iter().any(|cell| cell.ends_with(END) || cell.split('\n').skip(1).any(is_row))
            {
                let cause =
                    "a quote is not closed on this line, and would swallow the rows after it";
                return Err(fault(Some(line), cause));
            }
            Ok(Record { line, cells })
        })
}
