//! The bonds within one residue: by its template, and its hydrogens by distance.

use super::{BOND_SLACK, Evidence, Search};
use crate::protein::chemistry::names;
use crate::protein::chemistry::templates::{
    Family, HYDROGEN, LOOSE, MAX_SLOTS, Slot, TEMPLATES, Template, amino, nucleic,
};
use crate::protein::topology::closure::ClosureKind;
use crate::protein::topology::tree::NONE;
use crate::structure::{Element, Name, Structure};

/// The most heavy atoms that are compared one by one. Larger residues are left to the grid.
pub(super) const SMALL_RESIDUE: usize = 256;
/// The longest bond to a hydrogen (Se–H is 1.46 Å).
pub(super) const HYDROGEN_REACH: f64 = 1.6;

/// The atoms of the residue in hand.
#[derive(Default)]
pub(super) struct Members {
    pub heavy: Vec<u32>,
    hydrogens: Vec<u32>,
    /// For each slot, where in `heavy` its first altloc is.
    first: [u32; MAX_SLOTS],
    /// For each of `heavy`, where the next altloc of its slot is.
    next: Vec<u32>,
}

impl Members {
    /// The atoms in a slot, in file order.
    #[inline]
    pub fn in_slot(&self, slot: Slot) -> impl Iterator<Item = u32> {
        let mut place = self.first[usize::from(slot)];
        std::iter::from_fn(move || {
            let atom = *self.heavy.get(place as usize)?;
            place = self.next[place as usize];
            Some(atom)
        })
    }

    #[inline]
    pub fn first_in_slot(&self, slot: Slot) -> Option<u32> {
        self.in_slot(slot).next()
    }
}

/// For each run, the next run of its residue; or nothing, if no run looks like a piece.
pub(super) fn next_runs(structure: &Structure) -> Vec<u32> {
    const N: Name = Name::literal("N");
    const CA: Name = Name::literal("CA");
    // Matching runs costs a hash each, so it is done only if some run has no atom that a whole
    // residue would be sure to have.
    let is_piece = |run: &crate::structure::Residue| {
        let atoms = &structure.atoms()[run.atoms()];
        if atoms.iter().any(|atom| atom.name == CA) {
            return false;
        }
        atoms.iter().all(|atom| atom.element.is_hydrogen())
            || atoms[0].name == N
            || (!run.is_water()
                && standard_template(run.name).is_some_and(|(template, _)| {
                    template.family == Family::Amino || atoms[0].name != "P"
                }))
    };
    if !structure.residues().iter().any(is_piece) {
        return Vec::new();
    }
    let first_runs = structure.first_runs();
    let mut next_runs = vec![NONE; first_runs.len()];
    for (run, &first) in first_runs.iter().enumerate().rev().filter(|(run, first)| run != *first) {
        next_runs[run] = std::mem::replace(&mut next_runs[first], run as u32);
    }
    next_runs
}

/// The template that a residue's name suggests, and whether the name is the wwPDB's own for it.
fn standard_template(name: Name) -> Option<(&'static Template, bool)> {
    if let Some(template) = TEMPLATES.get(name) {
        return Some((template, true));
    }
    let template = TEMPLATES.get(Name::literal(names::standard_residue(&name)?))?;
    Some((template, matches!(name.as_str(), "DA" | "DC" | "DG")))
}

impl Search<'_> {
    pub(super) fn add_residue(&mut self, run: usize) {
        let mut members = std::mem::take(&mut self.members);
        let water = self.structure.residues()[run].is_water();
        self.gather(run, water, &mut members);
        if !water {
            let template = self.choose_template(run, &mut members);
            self.chemistry.roles[run].template = template;
            if let Some(template) = template {
                self.add_unit(run, template, &members);
                self.follow_template(run, template, &members);
            }
            self.add_loose_atoms(template, &members);
        }
        self.add_hydrogens(&members);
        self.members = members;
    }

    fn gather(&mut self, run: usize, water: bool, members: &mut Members) {
        members.heavy.clear();
        members.hydrogens.clear();
        let mut part = run;
        while let Some(residue) = self.structure.residues().get(part) {
            self.chemistry.residue_of[residue.atoms()].fill(run as u32);
            for atom in residue.atoms() {
                let element = self.atoms[atom].element;
                // A water model's virtual sites hang from its oxygen as its hydrogens do.
                if element.is_hydrogen() || (water && element != Element::O) {
                    self.chemistry.slots[atom] = HYDROGEN;
                    members.hydrogens.push(atom as u32);
                } else {
                    members.heavy.push(atom as u32);
                }
            }
            part = *self.chemistry.next_runs.get(part).unwrap_or(&NONE) as usize;
        }
    }

    /// Finds the residue's template, and leaves its atoms in that template's slots.
    fn choose_template(&mut self, run: usize, members: &mut Members) -> Option<&'static Template> {
        if let Some((template, certain)) = standard_template(self.structure.residues()[run].name) {
            let placed = self.fill_slots(template, members);
            if placed > 0 && (certain || placed == members.heavy.len()) {
                return Some(template);
            }
        }
        self.fill_slots(&TEMPLATES.amino, members);
        let has = |members: &Members, slot| members.first_in_slot(slot).is_some();
        if members.first_in_slot(amino::CA).is_some_and(|ca| self.atom(ca).element == Element::C)
            && (has(members, amino::N) || has(members, amino::C) || members.heavy.len() == 1)
        {
            return Some(&TEMPLATES.amino);
        }
        // The first of these to have its base bonded to the sugar, or else the last.
        for template in &TEMPLATES.nucleotides {
            self.fill_slots(template, members);
            if !(has(members, nucleic::C4) && has(members, nucleic::C3)) {
                members.heavy.iter().for_each(|&atom| self.chemistry.slots[atom as usize] = LOOSE);
                return None;
            }
            if let Some(sugar) = members.first_in_slot(nucleic::C1)
                && members.in_slot(nucleic::BASE).any(|base| self.touch(sugar, base, BOND_SLACK))
            {
                return Some(template);
            }
        }
        TEMPLATES.nucleotides.last()
    }

    /// Gives each heavy atom its slot, and returns how many have one. Of atoms with one name and
    /// altloc only the first does.
    fn fill_slots(&mut self, template: &Template, members: &mut Members) -> usize {
        members.first = [NONE; MAX_SLOTS];
        members.next.clear();
        members.next.resize(members.heavy.len(), NONE);
        let (mut placed, mut guess) = (0, 0);
        'atoms: for (place, &atom) in members.heavy.iter().enumerate() {
            self.chemistry.slots[atom as usize] = LOOSE;
            let Some(slot) = template.slot_of(self.atom(atom).name, guess) else { continue };
            let mut end = &mut members.first[usize::from(slot)];
            while *end != NONE {
                let earlier = *end as usize;
                if self.atom(members.heavy[earlier]).altloc == self.atom(atom).altloc {
                    continue 'atoms;
                }
                end = &mut members.next[earlier];
            }
            *end = place as u32;
            self.chemistry.slots[atom as usize] = slot;
            (placed, guess) = (placed + 1, slot + 1);
        }
        placed
    }

    /// Makes the template's bonds. A standard residue has them however badly its atoms are placed.
    fn follow_template(&mut self, run: usize, template: &Template, members: &Members) {
        let bonded = |search: &Self, atom, other| {
            search.coexist(atom, other)
                && (!template.generic || search.touch(atom, other, BOND_SLACK))
        };
        for &atom in &members.heavy {
            let slot = self.chemistry.slots[atom as usize];
            let Some(entry) = template.atoms.get(usize::from(slot)) else { continue };
            if let Some(slot) = entry.parent {
                for parent in members.in_slot(slot) {
                    if bonded(self, atom, parent) {
                        self.attach(atom, parent);
                    }
                }
            }
            if let Some(slot) = entry.ring {
                for other in members.in_slot(slot) {
                    if bonded(self, atom, other) {
                        self.propose_bond([other, atom], Evidence::Template, ClosureKind::Ring);
                    }
                }
            }
            if self.tree.parents[atom as usize] == NONE {
                self.adopt_orphan(run, template, members, atom);
            }
            if template.family == Family::Amino && slot == amino::CB + 1 && template.name == "CYS" {
                self.reactive.push(atom);
            }
        }
    }

    /// Lets an atom whose parent is missing jump from the nearest atom above it that is there.
    #[cold]
    fn adopt_orphan(&mut self, run: usize, template: &Template, members: &Members, atom: u32) {
        let above = |slot: &Slot| template.atoms[usize::from(*slot)].parent;
        let parent_slot = above(&self.chemistry.slots[atom as usize]);
        // A second residue type may list only the atoms in which it differs from the first.
        if self.chemistry.roles[run].alternate
            && let Some(slot) = parent_slot.filter(|&slot| slot <= amino::CB)
        {
            let shared = (self.chemistry.atoms_in_slot(self.structure, run - 1, slot))
                .find(|&other| self.coexist(atom, other));
            if let Some(parent) = shared {
                return self.attach(atom, parent);
            }
        }
        let ancestor = std::iter::successors(parent_slot, above).find_map(|slot| {
            let own = members.in_slot(slot).find(|&other| self.coexist(atom, other));
            own.or(members.first_in_slot(slot))
        });
        let top = || (0..MAX_SLOTS as Slot).find_map(|slot| members.first_in_slot(slot));
        if let Some(parent) = ancestor.or_else(top).filter(|&parent| parent != atom) {
            self.propose_jump([parent, atom], Evidence::Gap);
        }
    }

    /// Leaves the atoms that no template vouches for to the search by distance, and sees to it that
    /// they stay with their residue whatever that finds.
    fn add_loose_atoms(&mut self, template: Option<&Template>, members: &Members) {
        let centre = template.and_then(|template| members.first_in_slot(template.family.centre()));
        let Some(anchor) = centre.or(members.heavy.first().copied()) else { return };
        let unplaced_before = self.unplaced.len();
        for &atom in &members.heavy {
            let loose = self.chemistry.slots[atom as usize] == LOOSE;
            if !loose && template.is_some_and(|template| !template.generic) {
                continue;
            }
            if !self.atom(atom).element.is_metal() {
                self.unplaced.push(atom);
            } else if let Some((nearest, _)) = self.nearest(atom, &members.heavy) {
                self.propose_jump([nearest, atom], Evidence::Coordination);
            }
            if loose && atom != anchor {
                self.propose_jump([anchor, atom], Evidence::Membership);
            }
        }
        if self.unplaced.len() > unplaced_before {
            self.add_contacts_across_box(&members.heavy);
        }
    }

    /// Hangs each hydrogen from the nearest heavy atom of its residue, whatever its name.
    fn add_hydrogens(&mut self, members: &Members) {
        for &hydrogen in &members.hydrogens {
            match self.nearest(hydrogen, &members.heavy) {
                Some((heavy, squared)) if squared <= HYDROGEN_REACH * HYDROGEN_REACH => {
                    self.tree.parents[hydrogen as usize] = heavy;
                }
                far => {
                    self.unplaced.push(hydrogen);
                    let anchor = far.map(|(heavy, _)| heavy).or(members.heavy.first().copied());
                    if let Some(anchor) = anchor {
                        self.propose_jump([anchor, hydrogen], Evidence::Membership);
                    }
                }
            }
        }
    }

    /// The other atom of a small residue that is nearest to `atom`, and its squared distance.
    #[inline]
    fn nearest(&self, atom: u32, heavy: &[u32]) -> Option<(u32, f64)> {
        if heavy.len() > SMALL_RESIDUE {
            return None;
        }
        let mut best = (NONE, f64::INFINITY);
        for &other in heavy {
            let squared = self.space.distance_squared(atom, other);
            if squared < best.1 && other != atom && self.coexist(atom, other) {
                best = (other, squared);
            }
        }
        (best.0 != NONE).then_some(best)
    }
}
