//! The lines of a PDB file that are not atoms, kept as they came.

use std::collections::HashMap;

use super::columns::{field, padded};
use crate::structure::source::Tensor;
use crate::structure::{ChainSequence, Name, text};

/// The records before the atoms, in the format's order. Rosetta, Reduce and old entries add a few.
#[rustfmt::skip]
const HEADER_RECORDS: [&[u8; 6]; 47] = [
    b"HEADER", b"OBSLTE", b"TITLE ", b"SPLIT ", b"CAVEAT", b"COMPND", b"SOURCE", b"KEYWDS", b"EXPDTA",
    b"NUMMDL", b"MDLTYP", b"AUTHOR", b"REVDAT", b"SPRSDE", b"JRNL  ", b"USER  ", b"REMARK", b"DBREF ",
    b"DBREF1", b"DBREF2", b"SEQADV", b"SEQRES", b"MODRES", b"FTNOTE", b"HET   ", b"HETNAM", b"HETSYN",
    b"FORMUL", b"HELIX ", b"SHEET ", b"TURN  ", b"SSBOND", b"LINK  ", b"LINKR ", b"HYDBND", b"SLTBRG",
    b"CISPEP", b"SITE  ", b"CRYST1", b"ORIGX1", b"ORIGX2", b"ORIGX3", b"SCALE1", b"SCALE2", b"SCALE3",
    b"MTRIX1", b"TVECT ",
];

/// Where a record belongs in a header, or `None` if the line is no such record.
pub fn rank(line: &[u8]) -> Option<(usize, i32)> {
    let record = padded(line);
    // The three rows of each operator stay together.
    let name = if record.starts_with(b"MTRIX") { *b"MTRIX1" } else { field(&record, 0) };
    let number = text::integer(&record[6..10]).filter(|_| name == *b"REMARK");
    Some((HEADER_RECORDS.iter().position(|own| **own == name)?, number.unwrap_or_default()))
}

/// Where lines stand, with respect to a model.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    /// After one of its atoms, and before its ENDMDL.
    Within,
    /// Before its MODEL record, or at the end of the file.
    Before,
    /// Between its MODEL record and its first atom.
    Opening,
}

#[derive(Default)]
pub struct Carried {
    /// Lines, each with its line break.
    text: Vec<u8>,
    /// Each run of lines at one place: the number of atoms before it, and where it starts in `text`.
    sections: Vec<(usize, Place, usize)>,
    /// Columns 29-70 of each ANISOU record, and its atom.
    pub(super) anisou: Vec<(u32, [u8; 42])>,
    /// In a PQR file, each atom's partial charge and radius.
    pub charges: Vec<[f32; 2]>,
    pub has_master: bool,
}

impl Carried {
    /// Makes room for a usual header.
    pub fn with_capacity(expected_atoms: usize) -> Self {
        Self { text: Vec::with_capacity((80 * expected_atoms).min(60 << 10)), ..Self::default() }
    }

    pub fn is_pqr(&self) -> bool {
        !self.charges.is_empty()
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty() && self.anisou.is_empty()
    }

    pub fn size(&self) -> usize {
        self.text.len() + size_of_val(&*self.anisou) + size_of_val(&*self.sections)
    }

    #[inline]
    pub fn push(&mut self, atoms: usize, place: Place, line: &[u8]) {
        if self.sections.last().is_none_or(|last| (last.0, last.1) != (atoms, place)) {
            self.sections.push((atoms, place, self.text.len()));
        }
        self.text.extend_from_slice(line);
        self.text.push(b'\n');
    }

    #[inline]
    pub fn push_anisou(&mut self, atom: usize, record: &[u8]) {
        self.anisou
            .extend(record.get(28..).and_then(<[u8]>::first_chunk).map(|it| (atom as u32, *it)));
    }

    /// The lines that come after so many atoms, each with its place.
    pub fn lines(
        &self,
        atoms: std::ops::RangeInclusive<usize>,
    ) -> impl Iterator<Item = (Place, &[u8])> + use<'_> {
        let first = self.sections.partition_point(|section| section.0 < *atoms.start());
        let end = self.sections.partition_point(|section| section.0 <= *atoms.end());
        (first..end).flat_map(|index| {
            let (_, place, start) = self.sections[index];
            let end = self.sections.get(index + 1).map_or(self.text.len(), |next| next.2);
            self.text[start..end - 1].split(|&byte| byte == b'\n').map(move |line| (place, line))
        })
    }

    fn header(&self, name: &'static [u8]) -> impl Iterator<Item = [u8; 80]> {
        self.lines(0..=0).filter(move |own| own.1.starts_with(name)).map(|own| padded(own.1))
    }

    pub fn sequences(&self) -> Vec<ChainSequence> {
        let mut sequences: Vec<ChainSequence> = Vec::new();
        for record in self.header(b"SEQRES") {
            let Some(chain) = Name::from_bytes(&record[10..12]) else { continue };
            if sequences.last().is_none_or(|last| last.chain != chain) {
                sequences.push(ChainSequence::new(chain, Vec::new()));
            }
            let words = record[18..71].split(|&byte| byte == b' ').filter(|word| !word.is_empty());
            let last = sequences.len() - 1;
            sequences[last].residues.extend(words.filter_map(Name::from_bytes));
        }
        sequences
    }

    /// The standard residue that each modified one comes from.
    pub fn parents(&self) -> HashMap<Name, Name> {
        let pair = |record: [u8; 80]| {
            Name::from_bytes(&record[12..15]).zip(Name::from_bytes(&record[24..27]))
        };
        self.header(b"MODRES").filter_map(pair).collect()
    }

    /// By the atoms' indices in the file. A record that is malformed gives none.
    pub fn tensors(&self) -> Vec<(usize, Tensor)> {
        let tensor = |&(atom, ref columns): &(u32, [u8; 42])| {
            let mut tensor = Tensor::default();
            for (value, field) in tensor.iter_mut().zip(columns.chunks(7)) {
                *value = f64::from(text::integer(field)?) / 1e4;
            }
            Some((atom as usize, tensor))
        };
        self.anisou.iter().filter_map(tensor).collect()
    }
}
