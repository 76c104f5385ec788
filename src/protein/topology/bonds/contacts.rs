//! The bonds that no template has: found by distance, or declared by the file.

use super::neighbours::Grid;
use super::residue::{HYDROGEN_REACH, SMALL_RESIDUE};
use super::{BOND_SLACK, Evidence, Search};
use crate::protein::chemistry::templates::{Family, HYDROGEN, LOOSE, amino, nucleic};
use crate::protein::topology::closure::ClosureKind;
use crate::protein::topology::tree::NONE;
use crate::structure::{Element, LinkKind, Model};

/// Heavy atoms nearer than this, in ångströms, overlap and are not bonded (C≡O is 1.13 Å).
const OVERLAP: f64 = 0.9;
/// How far an OXT of ideal geometry may be from the N of a peptide bond at the same carbon.
const SAME_PLACE: f64 = 0.3;
/// The most bonds that distances may give an atom; with altlocs it has each partner several times.
const MAX_BONDS: usize = 12;
/// The slack of a bond that the file declares. It is wide, but leaves out hydrogen bonds.
const DECLARED_SLACK: f64 = 1.0;
/// Up to this many reactive atoms, comparing all pairs is quicker than a grid, and sees across a box.
const FEW: usize = 96;

impl Search<'_> {
    /// Finds disulfides, and bonds between free backbone ends.
    pub(super) fn add_reactive_pairs(&mut self) {
        let reactive = std::mem::take(&mut self.reactive);
        if reactive.len() <= FEW {
            for (index, &atom) in reactive.iter().enumerate() {
                reactive[..index].iter().for_each(|&other| self.add_reactive_pair(other, atom));
            }
        } else {
            let grid = Grid::new(self.space, &reactive);
            for &atom in &reactive {
                for (other, _) in grid.near(self.space, atom).take(MAX_BONDS) {
                    if other < atom {
                        self.add_reactive_pair(other, atom);
                    }
                }
            }
        }
        self.reactive = reactive;
    }

    fn add_reactive_pair(&mut self, first: u32, second: u32) {
        let [one, other] = [first, second].map(|atom| self.residue_of(atom));
        if one != other
            && self.in_contact(first, second)
            && (self.is_disulfide(first, second)
                || (self.is_backbone_bond(first, second)
                    && self.same_chain(one, other)
                    && !self.is_closed_to(first, second)
                    && !self.is_closed_to(second, first)))
        {
            self.add_bond(first, second);
        }
    }

    /// Whether `end` is a carboxylate's carbon, which has no bond to spare for `other`. An OXT in
    /// the very place of `other` does not count: some tools add one to a cyclic peptide.
    fn is_closed_to(&self, end: u32, other: u32) -> bool {
        self.family_and_slot(end) == Some((Family::Amino, amino::C))
            && self.terminal_oxygens(self.residue_of(end)).any(|oxygen| {
                self.coexist(oxygen, other)
                    && self.space.distance_squared(oxygen, other) > SAME_PLACE * SAME_PLACE
            })
    }

    /// Bonds the unplaced atoms to whatever they touch.
    pub(super) fn add_contacts(&mut self, model: &Model) {
        if self.unplaced.is_empty() {
            return;
        }
        let grid = Grid::new(self.space, &self.unplaced);
        let mut hydrogen_bonds = Vec::new();
        for atom in model.atoms().map(|atom| atom as u32) {
            if self.chemistry.slots[atom as usize] == HYDROGEN {
                continue;
            }
            let mut bonds = 0;
            for (unplaced, squared) in grid.near(self.space, atom) {
                if self.chemistry.slots[unplaced as usize] == HYDROGEN {
                    if squared > HYDROGEN_REACH.powi(2) || !self.may_hold(atom, unplaced) {
                        continue;
                    }
                    hydrogen_bonds.push((unplaced, squared, atom));
                } else if self.in_contact(atom, unplaced) && self.may_bond(atom, unplaced) {
                    // Two unplaced atoms find each other, and are bonded once.
                    if atom < unplaced || self.is_vouched_for(atom) {
                        self.add_bond(atom, unplaced);
                    }
                } else {
                    continue;
                }
                bonds += 1;
                if bonds == MAX_BONDS {
                    break;
                }
            }
        }
        hydrogen_bonds.sort_by(|one, other| one.1.total_cmp(&other.1));
        for (hydrogen, _, heavy) in hydrogen_bonds {
            if self.tree.parents[hydrogen as usize] == NONE {
                self.tree.parents[hydrogen as usize] = heavy;
            }
        }
    }

    /// Bonds the halves of a residue that lies across a face of the box.
    pub(super) fn add_contacts_across_box(&mut self, heavy: &[u32]) {
        let Some(lattice) = self.space.lattice.filter(|_| heavy.len() <= SMALL_RESIDUE) else {
            return;
        };
        let space = self.space;
        let far = |one, other| lattice.may_split(space.at(one).distance_squared(space.at(other)));
        if !heavy.windows(2).any(|pair| far(pair[0], pair[1])) {
            return;
        }
        for (index, &atom) in heavy.iter().enumerate() {
            for &other in &heavy[..index] {
                if far(other, atom) && self.in_contact(other, atom) {
                    self.add_bond(other, atom);
                }
            }
        }
    }

    /// Adds the covalent bonds among the file's link records.
    pub(super) fn add_declared_links(&mut self, model: &Model) {
        for link in &self.structure.links()[model.links()] {
            let [first, second] = link.atoms.map(|atom| atom as u32);
            let covalent = match link.kind {
                // One that an edit has stretched is still a disulfide.
                LinkKind::Disulfide => true,
                LinkKind::Covalent | LinkKind::Unspecified => {
                    self.touch(first, second, DECLARED_SLACK)
                }
                _ => false,
            };
            let eligible = |atom: u32| {
                self.chemistry.slots[atom as usize] != HYDROGEN
                    && !self.atom(atom).element.is_metal()
                    && !self.is_in_water(atom)
            };
            if covalent
                && link.symmetry.is_none()
                && self.coexist(first, second)
                && eligible(first)
                && eligible(second)
            {
                self.add_bond(first, second);
            }
        }
    }

    /// Proposes a bond between heavy atoms, with the evidence and kind that their residues imply.
    fn add_bond(&mut self, first: u32, second: u32) {
        if self.tree.child_of_bond(first, second).is_some() {
            return;
        }
        let [one, other] = [first, second].map(|atom| self.residue_of(atom));
        let rejoins = self.atom(first).altloc != self.atom(second).altloc;
        let (evidence, kind) = if one == other {
            (Evidence::Contact, if rejoins { ClosureKind::Altloc } else { ClosureKind::Ring })
        } else if self.is_disulfide(first, second) {
            (Evidence::Link, ClosureKind::Disulfide)
        } else if self.continues_chain(first, second) {
            (Evidence::Sequence, ClosureKind::Link)
        } else {
            (Evidence::Link, ClosureKind::Link)
        };
        self.propose_bond([first, second], evidence, kind);
    }

    /// Whether a bond between two residues is part of a backbone: to a cap or a chromophore, say.
    fn continues_chain(&self, first: u32, second: u32) -> bool {
        let [one, other] = [first, second].map(|atom| self.residue_of(atom));
        let adjacent = self.ordinals[one].abs_diff(self.ordinals[other]) == 1;
        let open = |atom| !self.is_vouched_for(atom) || self.is_backbone_end(atom);
        self.same_chain(one, other)
            && (self.is_backbone_bond(first, second) || (adjacent && open(first) && open(second)))
    }

    fn residue_of(&self, atom: u32) -> usize {
        self.chemistry.residue_of[atom as usize] as usize
    }

    fn is_in_water(&self, atom: u32) -> bool {
        self.structure.residues()[self.residue_of(atom)].is_water()
    }

    /// Whether a standard residue's template has all of the atom's bonds within that residue.
    fn is_vouched_for(&self, atom: u32) -> bool {
        self.chemistry.slots[atom as usize] < LOOSE
            && self.chemistry.role_of(atom).template.is_some_and(|template| !template.generic)
    }

    fn family_and_slot(&self, atom: u32) -> Option<(Family, u8)> {
        Some((self.chemistry.role_of(atom).template?.family, self.chemistry.slots[atom as usize]))
    }

    fn is_backbone_end(&self, atom: u32) -> bool {
        matches!(
            self.family_and_slot(atom),
            Some((Family::Amino, amino::N | amino::C))
                | Some((Family::Nucleic, nucleic::P | nucleic::O5 | nucleic::O3))
        )
    }

    fn is_backbone_bond(&self, first: u32, second: u32) -> bool {
        let (Some(one), Some(other)) = (self.family_and_slot(first), self.family_and_slot(second))
        else {
            return false;
        };
        one.0 == other.0
            && [one.1.min(other.1), one.1.max(other.1)] == [Family::ENTRY, one.0.exit()]
    }

    fn is_disulfide(&self, first: u32, second: u32) -> bool {
        // Selenium makes the same bridges.
        [first, second]
            .iter()
            .all(|&atom| matches!(self.atom(atom).element.atomic_number(), 16 | 34))
    }

    /// Whether two heavy non-metals of one conformer are a bond's length apart.
    fn in_contact(&self, first: u32, second: u32) -> bool {
        self.touch(first, second, BOND_SLACK)
            && self.space.distance_squared(first, second) >= OVERLAP * OVERLAP
            && self.coexist(first, second)
            && !(self.atom(first).element.is_metal() || self.atom(second).element.is_metal())
    }

    /// Whether `atom` can bond to an unplaced atom that it touches. A ligand that touches a water, or
    /// a standard residue's carbon or carbonyl oxygen, merely clashes with it.
    fn may_bond(&self, atom: u32, unplaced: u32) -> bool {
        if self.residue_of(atom) == self.residue_of(unplaced) {
            true
        } else if self.is_vouched_for(atom) {
            self.is_backbone_end(atom)
                || (self.atom(atom).element != Element::C
                    && self.family_and_slot(atom) != Some((Family::Amino, amino::O)))
        } else {
            !self.is_in_water(atom)
        }
    }

    /// Whether a hydrogen that is far from its residue's atoms belongs to a heavy atom that it touches.
    /// In a standard residue it is just badly placed.
    fn may_hold(&self, heavy: u32, hydrogen: u32) -> bool {
        self.coexist(heavy, hydrogen)
            && (self.residue_of(heavy) == self.residue_of(hydrogen)
                || self.chemistry.role_of(hydrogen).template.is_none())
    }
}
