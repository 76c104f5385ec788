//! Telling the formats apart. A frame is read in two steps: its bytes are taken from the file in
//! order, and are then decoded by any thread.

use super::source::{Fault, Source, damaged};
use super::{BoxVectors, dcd, xtc};

/// The reader of one file.
pub(super) enum Reader {
    Xtc(xtc::Reader),
    Dcd(dcd::Reader),
}

/// One frame, with its positions still as the file has them.
pub(super) struct RawFrame {
    pub vectors: BoxVectors<f32>,
    pub time: f64,
}

impl Reader {
    pub fn new(source: &mut Source) -> Result<Self, Fault> {
        if source.is_at_end()? {
            return damaged("the file is empty");
        }
        let start: [u8; 8] = source.array()?;
        if let Some(reader) = xtc::Reader::recognise(start) {
            return reader.map(Self::Xtc);
        }
        if let Some(markers) = dcd::Markers::recognise(start) {
            return dcd::Reader::new(markers, start, source).map(Self::Dcd);
        }
        damaged(match start {
            [0x1f, 0x8b, ..] => "the file is gzipped; unzip it first",
            [0, 0, 0x07, 0xc9, ..] => "this is a TRR file; convert it to XTC or DCD",
            [b'C', b'D', b'F', ..] | [0x89, b'H', b'D', b'F', ..] => {
                "this is a NetCDF or HDF5 file; convert it to XTC or DCD"
            }
            _ => "this is neither an XTC nor a DCD file",
        })
    }

    pub fn atom_count(&self) -> usize {
        match self {
            Self::Xtc(reader) => reader.atom_count,
            Self::Dcd(reader) => reader.atom_count,
        }
    }

    /// Appends to `bytes` what `decode` needs for the next frame's first `atoms`, which may be none.
    pub fn next(
        &mut self,
        source: &mut Source,
        atoms: usize,
        bytes: &mut Vec<u8>,
    ) -> Result<Option<RawFrame>, Fault> {
        match self {
            Self::Xtc(reader) => reader.next(source, atoms, bytes),
            Self::Dcd(reader) => reader.next(source, atoms, bytes),
        }
    }

    /// For a file that has ended.
    pub fn warning(&self) -> Option<String> {
        match self {
            Self::Xtc(_) => None,
            Self::Dcd(reader) => reader.warning(),
        }
    }

    pub fn decode(&self, bytes: &[u8], positions: &mut [[f32; 3]]) -> Result<(), Fault> {
        match self {
            Self::Xtc(reader) => reader.decode(bytes, positions),
            Self::Dcd(reader) => {
                reader.decode(bytes, positions);
                Ok(())
            }
        }
    }
}

pub(super) fn other_count(found: usize, expected: usize) -> Fault {
    Fault::Damaged(format!("has {found} atoms, but those before it have {expected}"))
}
