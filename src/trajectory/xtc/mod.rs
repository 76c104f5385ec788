//! XTC, the compressed format of GROMACS. Each frame is a header and packed integers, big-endian and
//! in nanometres. The crate molly packs and unpacks the integers.

mod packing;
mod write;

use molly::Magic;

use super::format::{RawFrame, other_count};
use super::source::{Fault, Source, damaged};
use packing::{PRELUDE_BYTES, Packing};
pub(super) use write::write_frame;

const ANGSTROMS_PER_NANOMETRE: f32 = 10.0;

/// A frame with no more atoms than this holds plain numbers.
const MOST_PLAIN_ATOMS: usize = 9;

pub(super) struct Reader {
    pub atom_count: usize,
    /// The first frame's magic number and atom count, which were read to tell the format.
    start: Option<[u8; 8]>,
}

fn magic_and_atoms(start: [u8; 8]) -> Option<(Magic, usize)> {
    let [magic, atoms] = bytemuck::cast::<_, [[u8; 4]; 2]>(start).map(i32::from_be_bytes);
    Some((magic.try_into().ok()?, atoms.try_into().ok()?))
}

fn float(source: &mut Source) -> Result<f32, Fault> {
    source.array().map(f32::from_be_bytes)
}

impl Reader {
    pub fn recognise(start: [u8; 8]) -> Option<Result<Self, Fault>> {
        Some(match magic_and_atoms(start)? {
            (_, 0) => damaged("frame 0 has no atoms"),
            (_, atom_count) => Ok(Self { atom_count, start: Some(start) }),
        })
    }

    pub fn next(
        &mut self,
        source: &mut Source,
        atoms: usize,
        bytes: &mut Vec<u8>,
    ) -> Result<Option<RawFrame>, Fault> {
        let start = match self.start.take() {
            Some(start) => start,
            None if source.is_at_end()? => return Ok(None),
            None => source.array()?,
        };
        let Some((magic, atom_count)) = magic_and_atoms(start) else {
            return damaged("does not start as an XTC frame does; the one before may be cut short");
        };
        if atom_count != self.atom_count {
            return Err(other_count(atom_count, self.atom_count));
        }
        let (_step, time) = (source.array::<4>()?, float(source)?.into());
        let mut vectors = [[0.0; 3]; 3];
        for along in vectors.as_flattened_mut() {
            *along = ANGSTROMS_PER_NANOMETRE * float(source)?;
        }
        if u32::from_be_bytes(source.array()?) as usize != atom_count {
            return damaged("is damaged: it gives two different numbers of atoms");
        }

        let (length, needed) = if atom_count <= MOST_PLAIN_ATOMS {
            (12 * atom_count as u64, 12 * atoms as u64)
        } else {
            source.append(PRELUDE_BYTES as u64, bytes)?;
            let length = match magic {
                Magic::Xtc1995 => u32::from_be_bytes(source.array()?).into(),
                Magic::Xtc2023 => u64::from_be_bytes(source.array()?),
            };
            if !packing::lengths(atom_count).contains(&length) {
                return damaged(format!("is damaged: {length} bytes cannot hold its atoms"));
            }
            if atoms == 0 {
                bytes.truncate(bytes.len() - PRELUDE_BYTES);
            }
            let needed = if atoms == 0 { 0 } else { length.min(*packing::lengths(atoms).end()) };
            (length.next_multiple_of(4), needed)
        };
        source.append(needed, bytes)?;
        source.skip(length - needed)?;
        Ok(Some(RawFrame { vectors, time }))
    }

    pub fn decode(&self, bytes: &[u8], positions: &mut [[f32; 3]]) -> Result<(), Fault> {
        if self.atom_count > MOST_PLAIN_ATOMS {
            return Packing::new(bytes)?.unpack(self.atom_count, positions);
        }
        for (along, &bytes) in positions.as_flattened_mut().iter_mut().zip(bytes.as_chunks().0) {
            *along = ANGSTROMS_PER_NANOMETRE * f32::from_be_bytes(bytes);
        }
        Ok(())
    }
}
