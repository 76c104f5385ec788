//! What a file holds besides its atoms, links and cell.
//!
//! The readers keep it as text, and understand none of it. Only a writer parses it, and only as far as
//! it must to mend or leave out the records that a selection or a move has made false. It learns what
//! has changed by comparing the structure with a copy of it as it was read.

mod anisotropy;
mod changes;

use std::fmt;
use std::panic::RefUnwindSafe;
use std::sync::{Arc, OnceLock};

pub(super) use anisotropy::Tensor;
pub(super) use changes::{Changes, Claim};

use super::{ChainSequence, Format, Link, Structure, gro, mmcif, pdb, sdf};
use crate::Result;
use crate::error::check_length;

/// The records of one file. Atoms are counted in the file's order.
#[derive(Default)]
pub(super) struct Source {
    pub records: Records,
    /// Where a second entry starts, in files that were joined. The header speaks of the first alone.
    pub second_entry: Option<usize>,
    pub warnings: Vec<String>,
    /// Sequences that outrank the records': given in code, or since residues were built or exchanged.
    pub sequences: Vec<ChainSequence>,
    /// Copied when an atom first moves or is left out. Until then every structure that shares this
    /// source is as it was read.
    as_read: OnceLock<Structure>,
}

#[derive(Default)]
pub(super) enum Records {
    #[default]
    None,
    /// Of a PDB or PQR file.
    Pdb(pdb::Carried),
    Mmcif(mmcif::Carried),
    Gro(gro::Carried),
    Sdf(sdf::Carried),
}

/// Gives every bond of a structure, ordered by its atoms. The layer that finds bonds supplies it, for
/// the formats that have to list them all.
pub(crate) type BondFinder = Arc<dyn Fn(&Structure) -> Vec<Link> + Send + Sync + RefUnwindSafe>;

/// A structure's way back to its source. It takes no part in comparing structures.
#[derive(Clone, Default)]
pub(super) struct Provenance {
    source: Option<Arc<Source>>,
    /// Each atom's index in the file, unless that is its own.
    atoms: Option<Arc<[u32]>>,
    /// That of the protein that has or had these atoms.
    bonds: Option<BondFinder>,
}

impl PartialEq for Provenance {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl fmt::Debug for Provenance {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("..")
    }
}

impl Source {
    pub fn new(records: Records) -> Self {
        Self { records, ..Self::default() }
    }
}

impl Structure {
    /// The format of the file that this was read from, in which writing keeps that file's other records.
    pub fn format(&self) -> Option<Format> {
        match self.records() {
            Records::None => None,
            Records::Pdb(carried) if carried.is_pqr() => Some(Format::Pqr),
            Records::Pdb(_) => Some(Format::Pdb),
            Records::Mmcif(_) => Some(Format::Mmcif),
            Records::Gro(_) => Some(Format::Gro),
            Records::Sdf(_) => Some(Format::Sdf),
        }
    }

    /// What the reader left out of the file, in words for a user.
    pub fn warnings(&self) -> &[String] {
        self.provenance.source.as_ref().map_or(&[], |source| &source.warnings)
    }

    /// Takes over the other records of the file that `other` was read from, such as its remarks and
    /// assemblies. The two must list the same atoms; these count as moved from where `other` has them.
    ///
    /// # Errors
    /// If the numbers of atoms differ.
    #[doc(hidden)]
    pub fn adopt_records(&mut self, other: &Self) -> Result<()> {
        check_length("the other structure", other.atoms().len(), self.atoms().len())?;
        other.remember();
        self.provenance =
            Provenance { bonds: self.provenance.bonds.take(), ..other.provenance.clone() };
        Ok(())
    }

    pub(super) fn set_source(&mut self, source: Source) {
        self.provenance = Provenance { source: Some(Arc::new(source)), ..Provenance::default() };
    }

    #[cfg(feature = "protein")]
    pub(crate) fn set_bond_finder(&mut self, finder: BondFinder) {
        self.provenance.bonds = Some(finder);
    }

    /// Every bond, if the structure is a protein's.
    pub(super) fn all_bonds(&self) -> Option<Vec<Link>> {
        self.provenance.bonds.as_ref().map(|finder| finder(self))
    }

    /// Makes this the atoms `chosen` of `whole`.
    pub(super) fn descend_from(&mut self, whole: &Self, chosen: impl Iterator<Item = usize>) {
        whole.remember();
        let atoms = chosen.map(|atom| whole.index_in_file(atom) as u32).collect();
        self.provenance =
            Provenance { source: whole.provenance.source.clone(), atoms: Some(atoms), bonds: None };
    }

    /// Must come before any change of positions or atoms.
    pub(super) fn remember(&self) {
        if let Some(source) = self.provenance.source.as_ref().filter(|it| it.records.can_go_stale())
        {
            let copy = || Self { provenance: Provenance::default(), ..self.clone() };
            source.as_read.get_or_init(copy);
        }
    }

    pub(super) fn as_read(&self) -> &Self {
        self.provenance.source.as_ref().and_then(|source| source.as_read.get()).unwrap_or(self)
    }

    #[inline]
    pub(super) fn index_in_file(&self, atom: usize) -> usize {
        self.provenance.atoms.as_ref().map_or(atom, |atoms| atoms[atom] as usize)
    }

    pub(super) fn given_sequences(&self) -> &[ChainSequence] {
        self.provenance.source.as_ref().map_or(&[], |source| &source.sequences)
    }

    pub(super) fn records(&self) -> &Records {
        self.provenance.source.as_ref().map_or(&Records::None, |source| &source.records)
    }

    /// Whether the file's header speaks of all these atoms.
    pub(super) fn has_header(&self) -> bool {
        let second_entry = self.provenance.source.as_ref().and_then(|source| source.second_entry);
        second_entry.is_none_or(|start| self.index_in_file(self.atoms().len() - 1) < start)
    }
}

impl Records {
    /// A bare trajectory has nothing that a change makes false, and is spared the copy.
    fn can_go_stale(&self) -> bool {
        match self {
            Self::None | Self::Sdf(_) => false,
            Self::Pdb(carried) => !carried.is_empty(),
            Self::Mmcif(_) => true,
            Self::Gro(carried) => carried.has_velocities(),
        }
    }
}
