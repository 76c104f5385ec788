//! Fortran's records, in either byte order.

use crate::trajectory::source::{Fault, Source, damaged};

/// The length that stands before and after each record.
#[derive(Clone, Copy)]
pub(in crate::trajectory) struct Markers {
    is_big_endian: bool,
    /// Some 64-bit compilers give it eight bytes.
    pub is_wide: bool,
}

impl Markers {
    pub fn recognise(start: [u8; 8]) -> Option<Self> {
        let (is_big_endian, is_wide) = match start {
            [84, 0, 0, 0, 0, 0, 0, 0] => (false, true),
            [0, 0, 0, 0, 0, 0, 0, 84] => (true, true),
            [84, 0, 0, 0, ..] => (false, false),
            [0, 0, 0, 84, ..] => (true, false),
            _ => return None,
        };
        Some(Self { is_big_endian, is_wide })
    }

    #[inline(always)]
    pub fn word(self, bytes: [u8; 4]) -> u32 {
        if self.is_big_endian { u32::from_be_bytes(bytes) } else { u32::from_le_bytes(bytes) }
    }

    pub fn wide_word(self, bytes: [u8; 8]) -> u64 {
        if self.is_big_endian { u64::from_be_bytes(bytes) } else { u64::from_le_bytes(bytes) }
    }

    fn read(self, source: &mut Source) -> Result<u64, Fault> {
        Ok(match self.is_wide {
            true => self.wide_word(source.array()?),
            false => self.word(source.array()?).into(),
        })
    }

    pub fn expect(self, source: &mut Source, length: u64) -> Result<(), Fault> {
        match self.read(source)? {
            found if found == length => Ok(()),
            found => damaged(format!("is damaged: a record has {found} bytes, and not {length}")),
        }
    }

    /// Reads a record of `length` bytes, and appends the first `kept` of them.
    pub fn record(
        self,
        source: &mut Source,
        [length, kept]: [u64; 2],
        bytes: &mut Vec<u8>,
    ) -> Result<(), Fault> {
        self.expect(source, length)?;
        source.append(kept, bytes)?;
        source.skip(length - kept)?;
        self.expect(source, length)
    }

    /// The title is its number of lines, and then 80 bytes for each.
    pub fn skip_title(self, source: &mut Source) -> Result<(), Fault> {
        let (length, lines) = (self.read(source)?, self.word(source.array()?));
        // Older versions of MDAnalysis wrote three lines between the markers of two.
        source.skip(if (length, lines) == (164, 3) { 240 } else { length.saturating_sub(4) })?;
        self.expect(source, length)
    }

    /// Passes over a record of any length.
    pub fn skip_record(self, source: &mut Source) -> Result<(), Fault> {
        let length = self.read(source)?;
        source.skip(length)?;
        self.expect(source, length)
    }
}
