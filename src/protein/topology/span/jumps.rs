//! The jumps that hold a chain together across its gaps, and a residue where it lacks bonds.

use foldhash::HashMap;

use super::{Edge, Rank, Spanner};
use crate::protein::chemistry::Role;
use crate::protein::chemistry::members::Members;
use crate::protein::chemistry::templates::{LOOSE, MAX_SLOTS, Slot};
use crate::protein::periodic::Boxes;
use crate::protein::topology::tree::{NONE, Sets};
use crate::structure::{Model, Name};

impl Spanner<'_> {
    fn propose_jump(&mut self, atoms: [u32; 2], rank: Rank) {
        self.edges.push(Edge { atoms, rank, closure: None });
    }

    /// The first residue type of each of a model's units.
    fn units(&self, model: &Model) -> Vec<usize> {
        let is_unit = |role: &Role| role.template.is_some() && !role.alternate;
        model.residues().filter(|&run| is_unit(&self.chemistry.roles[run])).collect()
    }

    /// A unit is part of a chain if it is standard and no HETATM, or has a backbone bond to another, or
    /// is listed between two such.
    pub(super) fn mark_polymers(&mut self) {
        let mut bonded = self.linked.clone();
        let far_bonds = self
            .edges
            .iter()
            .filter(|it| it.rank == Rank::Sequence && self.chemistry.is_backbone_bond(it.atoms));
        for atom in far_bonds.flat_map(|edge| edge.atoms) {
            bonded[self.chemistry.role_of(atom).first_type as usize] = true;
        }
        for model in self.structure.models() {
            let (units, roles) = (self.units(model), &mut self.chemistry.roles);
            let mut last_certain: Option<usize> = None;
            for (index, &unit) in units.iter().enumerate() {
                let Role { template, head, chain, .. } = roles[unit];
                let is_standard = template.is_some_and(|template| !template.generic);
                if !(bonded[unit]
                    || units.get(index + 1).is_some_and(|&next| self.linked[next])
                    || (is_standard && !self.structure.atoms()[head as usize].hetero))
                {
                    continue;
                }
                let in_chain =
                    last_certain.replace(index).filter(|&last| roles[units[last]].chain == chain);
                for &unit in &units[in_chain.map_or(index, |last| last + 1)..=index] {
                    let mut run = unit;
                    while let Some(role) = roles.get_mut(run) {
                        (role.polymer, run) = (true, role.next_type as usize);
                    }
                }
            }
        }
    }

    /// Lets each atom whose parent is missing, and each stretch of a chain, jump from what is before it.
    pub(super) fn add_gaps(&mut self) {
        for run in 0..self.chemistry.roles.len() {
            if let Role { alternate: true, first_type, head, .. } = self.chemistry.roles[run] {
                self.propose_jump(
                    [self.chemistry.roles[first_type as usize].head, head],
                    Rank::Gap,
                );
            }
        }
        let (mut members, mut loaded) = (Members::default(), None);
        for atom in 0..self.tree.parents.len() as u32 {
            if self.tree.parents[atom as usize] == NONE && self.chemistry.slot(atom) < LOOSE {
                let residue = self.chemistry.residue(atom);
                if loaded.replace(residue) != Some(residue) {
                    members.load(self.structure, self.chemistry, residue);
                }
                self.adopt_orphan(atom, &members);
            }
        }
        self.structure.models().iter().for_each(|model| self.join_stretches(model));
    }

    /// Lets an atom jump from the nearest atom above it in its template that is there.
    fn adopt_orphan(&mut self, atom: u32, members: &Members) {
        let role = self.chemistry.role_of(atom);
        let above = |slot: &Slot| role.template?.atoms[usize::from(*slot)].parent;
        let own = &self.structure.atoms()[atom as usize];
        let coexists = |&other: &u32| own.coexists_with(&self.structure.atoms()[other as usize]);
        let ancestor = std::iter::successors(above(&self.chemistry.slot(atom)), above)
            .find_map(|slot| members.in_slot(slot).find(coexists).or(members.first_in_slot(slot)));
        let top = || (0..MAX_SLOTS as Slot).find_map(|slot| members.first_in_slot(slot));
        if let Some(parent) = ancestor.or_else(top).filter(|&parent| parent != atom) {
            self.propose_jump([parent, atom], if role.polymer { Rank::Gap } else { Rank::Orphan });
        }
    }

    fn join_stretches(&mut self, model: &Model) {
        let units = self.units(model);
        let labels = |unit: usize| {
            let chain = &self.structure.chains()[self.chemistry.roles[unit].chain as usize];
            (chain.id, chain.segment_id)
        };
        // Where a backbone runs from one segment into the next, segment ids do not name molecules.
        let crosses =
            |pair: &[usize]| self.linked[pair[1]] && labels(pair[0]).1 != labels(pair[1]).1;
        let has_segments = !units.windows(2).any(crosses);
        let molecule =
            |unit| (labels(unit).0, if has_segments { labels(unit).1 } else { Name::default() });
        let (mut ends, mut jumps) = (HashMap::default(), Vec::new());
        for stretch in units.chunk_by(|_, &later| self.linked[later]) {
            let (first, last) = (stretch[0], stretch[stretch.len() - 1]);
            if !self.chemistry.roles[first].polymer {
                continue;
            }
            if let Some(&before) = ends.get(&molecule(first))
                && self.continues(before, stretch, molecule(first) != Default::default())
            {
                jumps.push([self.chemistry.roles[before].tail, self.chemistry.roles[first].head]);
            }
            ends.insert(molecule(last), last);
        }
        jumps.into_iter().for_each(|atoms| self.propose_jump(atoms, Rank::Gap));
    }

    /// Whether `stretch` is more of the molecule that the unit `before` is in, and not another of the
    /// same labels. Those are `named` unless they are blank.
    fn continues(&self, before: usize, stretch: &[usize], named: bool) -> bool {
        let [earlier, later] = [before, stretch[0]].map(|unit| &self.chemistry.roles[unit]);
        let residues = self.structure.residues();
        let rises = residues[stretch[0]].number >= residues[before].number;
        let oxygen =
            earlier.template.and_then(|template| template.slot_named(Name::literal("OXT")));
        let is_capped = oxygen.is_some_and(|slot| {
            self.chemistry.atoms_in_slot(self.structure, before, slot).next().is_some()
        });
        if earlier.template.map(|it| it.family) != later.template.map(|it| it.family) {
            false
        } else if earlier.chain == later.chain && !is_capped {
            named || rises
        } else {
            // Some tools end each stretch with TER or OXT, and ligands follow a TER too.
            named
                && rises
                && stretch.len() > 1
                && !self.structure.atoms()[later.head as usize].hetero
        }
    }

    /// Sees to it that the atoms which no template names stay with their residue, whatever their bonds.
    pub(super) fn add_memberships(&mut self, sets: &mut Sets, boxes: &Boxes) {
        let (structure, mut members) = (self.structure, Members::default());
        for run in 0..structure.residues().len() {
            let is_free = |atom: u32| {
                self.chemistry.slot(atom) >= LOOSE && self.tree.parents[atom as usize] == NONE
            };
            // The first heavy atom of a ligand or water has nothing to stay with.
            let skipped = usize::from(
                self.chemistry.roles[run].template.is_none()
                    && self.chemistry.slots[structure.residues()[run].atoms().start] == LOOSE,
            );
            if !self.chemistry.is_first_run(structure, run)
                || !self.chemistry.atoms_of(structure, run).skip(skipped).any(is_free)
            {
                continue;
            }
            members.load(structure, self.chemistry, run);
            let centre = self.chemistry.roles[run]
                .template
                .and_then(|it| members.first_in_slot(it.family.centre()));
            let Some(anchor) = centre.or(members.heavy.first().copied()) else { continue };
            let space = boxes.space(structure, structure.positions(), anchor);
            let nearest =
                |atom| space.nearest(structure.atoms(), atom, &members.heavy).map(|it| it.0);
            // A water's altlocs are waters of their own.
            for &atom in members.heavy.iter().filter(|_| !structure.residues()[run].is_water()) {
                if structure.atoms()[atom as usize].element.is_metal()
                    && let Some(nearest) = nearest(atom)
                {
                    self.propose_jump([nearest, atom], Rank::Coordination);
                }
                if self.chemistry.slot(atom) == LOOSE && sets.find(atom) != sets.find(anchor) {
                    self.propose_jump([anchor, atom], Rank::Membership);
                }
            }
            for &hydrogen in &members.hydrogens {
                if self.tree.parents[hydrogen as usize] == NONE {
                    self.propose_jump(
                        [nearest(hydrogen).unwrap_or(members.heavy[0]), hydrogen],
                        Rank::Membership,
                    );
                }
            }
        }
    }
}
