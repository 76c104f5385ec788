//! The bonds within one residue that need no search: its template's, and those of its hydrogens.

use super::{HYDROGEN_REACH, Search};
use crate::protein::chemistry::members::Members;
use crate::protein::chemistry::templates::{Family, LOOSE, Template, amino};
use crate::protein::topology::graph::BondKind;

impl Search<'_> {
    pub(super) fn add_residue(&mut self, run: usize, members: &Members) {
        if !self.structure.residues()[run].is_water() {
            let template = self.chemistry.roles[run].template;
            let standard = template.filter(|template| !template.generic);
            match standard {
                Some(template) => self.follow_template(template, members),
                None => self.add_component(run, members),
            }
            if let Some(template) = template {
                self.join_first_type(run, template, members);
                self.join_unit_before(run, members);
            }
            for &atom in &members.heavy {
                let is_named = standard.is_some() && self.chemistry.slot(atom) != LOOSE;
                if !is_named && !self.atom(atom).element.is_metal() {
                    self.unplaced.push(atom);
                }
            }
        }
        self.add_hydrogens(members);
    }

    /// Makes the template's bonds. A standard residue has them however badly its atoms are placed.
    fn follow_template(&mut self, template: &Template, members: &Members) {
        for &atom in &members.heavy {
            let slot = self.chemistry.slot(atom);
            let Some(entry) = template.atoms.get(usize::from(slot)) else { continue };
            for slot in [entry.parent, entry.ring] {
                let Some(slot) = slot else { continue };
                for other in members.in_slot(slot) {
                    if self.coexist(atom, other) {
                        self.bond([other, atom]);
                    }
                }
            }
        }
        if self.complete {
            return;
        }
        for &(end, parent) in &template.leaving {
            // An OXT may lie where a link is, so the search has a look at every free end.
            let is_exit = parent == template.family.exit();
            if is_exit || members.first_in_slot(end).is_none_or(|it| self.atom(it).altloc.is_some())
            {
                members.in_slot(parent).for_each(|atom| {
                    if self.reactive.last() != Some(&atom) {
                        self.reactive.push(atom);
                    }
                });
            }
        }
        if template.name == "CYS" {
            self.reactive.extend(members.in_slot(amino::CB + 1));
        }
    }

    /// A further residue type may list only the atoms in which it differs from the first.
    fn join_first_type(&mut self, run: usize, template: &Template, members: &Members) {
        let role = &self.chemistry.roles[run];
        if !role.alternate || template.family != Family::Amino {
            return;
        }
        for &atom in &members.heavy {
            let entry = template.atoms.get(usize::from(self.chemistry.slot(atom)));
            let Some(slot) = entry.and_then(|it| it.parent).filter(|&it| it <= amino::CB) else {
                continue;
            };
            let mut shared =
                self.chemistry.atoms_in_slot(self.structure, role.first_type as usize, slot);
            if !members.in_slot(slot).any(|own| self.coexist(atom, own))
                && let Some(parent) = shared.find(|&other| self.coexist(atom, other))
            {
                self.bond([parent, atom]);
            }
        }
    }

    /// Bonds each hydrogen to the nearest heavy atom of its residue, whatever its name, unless the file
    /// has given it a partner.
    fn add_hydrogens(&mut self, members: &Members) {
        for &hydrogen in &members.hydrogens {
            if self.found.graph.neighbours(hydrogen).next().is_some() {
                continue;
            }
            match self.space.nearest(self.atoms, hydrogen, &members.heavy) {
                Some((heavy, squared)) if squared <= HYDROGEN_REACH * HYDROGEN_REACH => {
                    let is_real = self.atom(hydrogen).element.is_hydrogen();
                    let kind = if is_real { BondKind::Covalent } else { BondKind::Virtual };
                    self.found.graph.add([heavy, hydrogen], kind, None);
                }
                _ => self.unplaced.push(hydrogen),
            }
        }
    }
}
