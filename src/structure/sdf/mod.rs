//! MDL's formats for small molecules: a MOL file is one connection table, in V2000 or V3000, and an SDF
//! file is many, each with its data items.

mod molecule;
mod read;
mod record;
mod v2000;
mod v3000;
mod write;

pub use read::{Reader, is_counts};
pub use write::Writer;

/// An SDF file's text. The writer parses a record again, and so keeps what a structure has no place for.
#[derive(Default)]
pub struct Carried {
    /// Lines, each with its line break.
    text: Vec<u8>,
    /// Each record's first atom, and where it starts in `text`. It ends where the next one starts.
    records: Vec<(usize, usize)>,
}

impl Carried {
    /// The first atom and the lines of the record that has `atom`.
    fn record_of(&self, atom: usize) -> (usize, impl Iterator<Item = &[u8]>) {
        let next = self.records.partition_point(|record| record.0 <= atom);
        let end = self.records.get(next).map_or(self.text.len(), |record| record.1);
        let (first_atom, start) = self.records[next - 1];
        (first_atom, self.text[start..end - 1].split(|&byte| byte == b'\n'))
    }
}
