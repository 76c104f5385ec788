//! What each atom and residue of a structure is, whatever bonds and tree are laid over it.

mod classify;
pub(super) mod members;
pub(crate) mod names;
pub(crate) mod priors;
pub(crate) mod rotamers;
pub(crate) mod templates;
pub(super) mod valence;

use crate::protein::chemistry::templates::{Family, HYDROGEN, LOOSE, Slot, Template};
use crate::protein::topology::tree::NONE;
use crate::structure::Structure;

/// What a run of [`Structure::residues`] is. A residue's later runs have no template.
///
/// A *unit* is an amino acid or nucleotide, together with any further residue types at its position.
#[derive(Clone, Copy, Debug)]
pub(in crate::protein) struct Role {
    /// Amino acids and nucleotides have one, also modified ones.
    pub template: Option<&'static Template>,
    /// Whether it is part of a chain, and not a ligand. This follows from the bonds, so it is set when
    /// the tree is made.
    pub polymer: bool,
    /// Whether it is a further residue type at the position of an earlier residue.
    pub alternate: bool,
    /// The first and the next residue type at its position: itself and `NONE` if there is only one.
    pub first_type: u32,
    pub next_type: u32,
    /// For a unit, the unit that its model lists before it, or `NONE`.
    pub before: u32,
    /// For a unit, the backbone atoms that are nearest to its two ends.
    pub head: u32,
    pub tail: u32,
    /// The count of residue positions before it, to tell which follow each other.
    pub ordinal: u32,
    /// An index into the structure's chains.
    pub chain: u32,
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

    /// The first run of an atom's residue.
    #[inline]
    pub fn residue(&self, atom: u32) -> usize {
        self.residue_of[atom as usize] as usize
    }

    #[inline]
    pub fn slot(&self, atom: u32) -> Slot {
        self.slots[atom as usize]
    }

    /// The role of an atom's residue.
    #[inline]
    pub fn role_of(&self, atom: u32) -> &Role {
        &self.roles[self.residue(atom)]
    }

    /// Whether a run is the first of its residue.
    pub fn is_first_run(&self, structure: &Structure, run: usize) -> bool {
        self.residue_of[structure.residues()[run].atoms().start] as usize == run
    }

    /// The residue types at the position of `residue`: itself, then its alternates.
    pub fn with_alternates(&self, residue: usize) -> impl Iterator<Item = usize> {
        let next = |&run: &usize| Some(self.roles[run].next_type).filter(|&next| next != NONE);
        std::iter::successors(Some(residue), move |run| next(run).map(|next| next as usize))
    }

    /// Whether an atom is a hydrogen, or a virtual site of a water.
    #[inline]
    pub fn is_hydrogen(&self, atom: u32) -> bool {
        self.slot(atom) == HYDROGEN
    }

    /// The template of a standard residue, if it names this atom and so has all of its bonds there.
    #[inline]
    pub fn standard_template(&self, atom: u32) -> Option<&'static Template> {
        self.role_of(atom).template.filter(|template| self.slot(atom) < LOOSE && !template.generic)
    }

    /// Whether an atom has this slot in an amino acid or a nucleotide, as `family` says.
    #[inline]
    pub fn has_slot(&self, atom: u32, family: Family, slot: Slot) -> bool {
        self.slot(atom) == slot && self.role_of(atom).template.is_some_and(|it| it.family == family)
    }

    /// Whether an atom is one by which a backbone goes on to a neighbouring residue.
    pub fn is_backbone_end(&self, atom: u32) -> bool {
        let slot = self.slot(atom);
        self.role_of(atom).template.is_some_and(|Template { family, .. }| {
            [Family::ENTRY, family.exit()].contains(&slot)
                || (*family == Family::Nucleic && slot == templates::nucleic::O5)
        })
    }

    /// Whether two atoms of different residues are the ends of a peptide or phosphodiester bond.
    pub fn is_backbone_bond(&self, [first, second]: [u32; 2]) -> bool {
        self.role_of(first).template.is_some_and(|&Template { family, .. }| {
            let joins = |exit, entry| {
                self.has_slot(exit, family, family.exit())
                    && self.has_slot(entry, family, Family::ENTRY)
            };
            joins(first, second) || joins(second, first)
        })
    }

    /// Whether the file lists the residues of two atoms one after the other.
    pub fn are_adjacent(&self, [first, second]: [u32; 2]) -> bool {
        self.role_of(first).ordinal.abs_diff(self.role_of(second).ordinal) == 1
    }

    /// Whether the residues of two atoms have one chain id and segment id.
    pub fn share_labels(&self, structure: &Structure, atoms: [u32; 2]) -> bool {
        let [one, other] = atoms.map(|atom| &structure.chains()[self.role_of(atom).chain as usize]);
        (one.id, one.segment_id) == (other.id, other.segment_id)
    }

    /// Whether a bond may be the chain's own way into a cap, or into a residue such as a chromophore.
    pub fn leads_into_link(&self, atoms @ [first, second]: [u32; 2]) -> bool {
        let leads =
            |end, other| self.is_backbone_end(end) && self.standard_template(other).is_none();
        self.are_adjacent(atoms) && (leads(first, second) || leads(second, first))
    }
}
