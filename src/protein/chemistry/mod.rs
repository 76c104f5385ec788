//! What each atom and residue of a structure is, whatever tree is laid over it.

pub(crate) mod names;
pub(crate) mod templates;

use crate::protein::chemistry::templates::{Slot, Template};
use crate::protein::topology::tree::NONE;
use crate::structure::Structure;

/// What a run of [`Structure::residues`] is. A residue's later runs keep the default.
#[derive(Clone, Copy, Debug, Default)]
pub(in crate::protein) struct Role {
    /// Amino acids and nucleotides have one, also modified ones.
    pub template: Option<&'static Template>,
    /// Whether it is part of a chain, and not a ligand.
    pub polymer: bool,
    /// Whether it is a further residue type at the position of the residue before.
    pub alternate: bool,
}

#[derive(Clone, Debug)]
pub(in crate::protein) struct Chemistry {
    /// For each atom, its slot in its residue's template, or `LOOSE` or `HYDROGEN`.
    pub slots: Vec<Slot>,
    /// For each atom, the first run of its residue.
    pub residue_of: Vec<u32>,
    /// For each run.
    pub roles: Vec<Role>,
    /// For each run, the next run of its residue. Empty if no residue is listed in pieces.
    pub next_runs: Vec<u32>,
}

impl Chemistry {
    /// The atoms of the residue whose first run is `residue`.
    pub fn atoms_of(
        &self,
        structure: &Structure,
        residue: usize,
    ) -> impl Iterator<Item = u32> + Clone {
        let next = |&run: &usize| {
            self.next_runs.get(run).filter(|&&next| next != NONE).map(|&next| next as usize)
        };
        let runs = std::iter::successors(Some(residue), next);
        runs.flat_map(|run| structure.residues()[run].atoms()).map(|atom| atom as u32)
    }

    /// The residue's atoms in one slot: one for each altloc.
    pub fn atoms_in_slot(
        &self,
        structure: &Structure,
        residue: usize,
        slot: Slot,
    ) -> impl Iterator<Item = u32> {
        self.atoms_of(structure, residue).filter(move |&atom| self.slots[atom as usize] == slot)
    }

    /// The role of an atom's residue.
    #[inline]
    pub fn role_of(&self, atom: u32) -> Role {
        self.roles[self.residue_of[atom as usize] as usize]
    }

    /// The residue types at the position of `residue`: itself, then its alternates.
    pub fn with_alternates(&self, residue: usize) -> impl Iterator<Item = usize> {
        let later = (residue + 1..self.roles.len()).take_while(|&run| self.roles[run].alternate);
        std::iter::once(residue).chain(later)
    }
}
