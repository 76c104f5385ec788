//! Making an amino acid's atoms from its template, beside any that it already has.

use std::f64::consts::PI;

use glam::DVec3;

use super::build::place;
use crate::protein::chemistry::names::{AMINO_ACIDS, standard_residue};
use crate::protein::chemistry::templates::{Family, TEMPLATES, Template, amino};
use crate::protein::geometry::{angle, dihedral, wrap};
use crate::structure::{Atom, Name};

/// The length of a bond from carbon to selenium, in ångströms.
const SELENIUM_BOND: f64 = 1.95;

/// A kind of amino acid that can be built: a standard one, its D form, or one that differs from a
/// standard one only in its name or by selenium.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Monomer {
    pub name: Name,
    pub template: &'static Template,
    /// −1 for a D form, and otherwise 1.
    pub hand: f64,
}

impl Monomer {
    pub fn named(name: Name) -> Option<Self> {
        let template = TEMPLATES.get(Name::literal(standard_residue(&name)?))?;
        let is_mirrored = AMINO_ACIDS.iter().any(|&(_, l, d)| name == d && l != d);
        let hand = if is_mirrored { -1.0 } else { 1.0 };
        (template.family == Family::Amino).then_some(Self { name, template, hand })
    }

    pub fn is_hetero(&self) -> bool {
        self.hand < 0.0 || self.has_selenium()
    }

    fn has_selenium(&self) -> bool {
        self.name == "MSE" || self.name == "SEC"
    }

    fn is_selenium(&self, slot: usize) -> bool {
        self.has_selenium() && self.template.atoms[slot].name.starts_with('S')
    }

    /// The slot of OXT, which is the last.
    pub fn end_slot(&self) -> usize {
        self.template.atoms.len() - 1
    }

    /// A new atom. Its occupancy of 0 tells it from those that were observed.
    pub fn atom(&self, slot: usize) -> Atom {
        let own = self.template.atoms[slot].name;
        let (name, symbol) = if self.is_selenium(slot) { ("SE", "Se") } else { (&*own, &own[..1]) };
        let element = symbol.parse().expect("a template's names start with their elements");
        Atom { occupancy: 0.0, hetero: self.is_hetero(), ..Atom::new(Name::literal(name), element) }
    }

    /// N, CA, C and O after those first three of another residue, whose psi is given, over a trans peptide.
    pub fn backbone_after(&self, [n, ca, c]: [DVec3; 3], psi: f64) -> [DVec3; 4] {
        let put = |slot: u8, after, dihedral| {
            let atom = &self.template.atoms[usize::from(slot)];
            place(after, atom.length, atom.angle, dihedral)
        };
        let nitrogen = put(amino::N, [n, ca, c], psi);
        let alpha = put(amino::CA, [ca, c, nitrogen], PI);
        let carbon = put(amino::C, [c, nitrogen, alpha], self.hand * -68_f64.to_radians());
        [nitrogen, alpha, carbon, put(amino::O, [nitrogen, alpha, carbon], psi + PI)]
    }

    /// Every slot's position. Those that are `known`, which N, CA, C and O must be, stay. `before` is the
    /// C that N is bonded to.
    pub fn complete(&self, known: &[Option<DVec3>], before: Option<DVec3>) -> Vec<DVec3> {
        let atoms = &self.template.atoms;
        let mut positions: Vec<DVec3> = Vec::with_capacity(atoms.len());
        for (slot, atom) in atoms.iter().enumerate() {
            if let Some(position) = known.get(slot).copied().flatten() {
                positions.push(position);
                continue;
            }
            let at = |slot: Option<u8>| {
                positions[usize::from(slot.expect("the table places each atom after O"))]
            };
            let parent = usize::from(atom.parent.unwrap_or(0));
            // An atom that is there, and that the table measures from this one, decides where it goes.
            let sibling = (slot + 1..known.len()).find_map(|other| {
                let is_measured = atoms[other].from == Some(slot as u8);
                Some((known[other].filter(|_| is_measured)?, -atoms[other].dihedral))
                    .filter(|_| atoms[other].parent == atom.parent)
            });
            let (from, turn) = sibling.unwrap_or((at(atom.from), atom.dihedral));
            let is_long = self.is_selenium(slot) || self.is_selenium(parent);
            let length = if is_long { SELENIUM_BOND } else { atom.length };
            let after = [from, at(atoms[parent].parent), at(atom.parent)];
            positions.push(place(after, length, atom.angle, self.hand * turn));
        }
        if self.template.name == "PRO" {
            self.close_ring(&mut positions, known, before);
        }
        positions
    }

    /// Puts a proline's CD where N is nearest to flat, and CG in the pucker that then closes the ring.
    fn close_ring(&self, positions: &mut [DVec3], known: &[Option<DVec3>], before: Option<DVec3>) {
        /// Engh and Huber's N–CD, CA–N–CD and N–CD–CG, and the most that CD lies out of the ring's plane.
        const BOND: f64 = 1.473;
        const AT_N: f64 = 112.0 * PI / 180.0;
        const AT_CD: f64 = 103.2 * PI / 180.0;
        const TWIST: f64 = 15.0 * PI / 180.0;
        let [n, ca, cb] = [amino::N, amino::CA, amino::CB].map(|slot| positions[usize::from(slot)]);
        let [cg, cd] = [0, 1].map(|chi| usize::from(self.template.chis[chi]));
        let is_new = |slot: usize| known.get(slot).copied().flatten().is_none();
        if is_new(cd) {
            let flat = before.map_or(0.0, |c| wrap(dihedral([ca - cb, n - ca, c - n]) + PI));
            positions[cd] = place([cb, ca, n], BOND, AT_N, flat.clamp(-TWIST, TWIST));
        }
        let (gamma, delta) = (&self.template.atoms[cg], positions[cd]);
        let strain = |at: &DVec3| {
            let stretch = (at.distance(delta) - self.template.atoms[cd].length) / 0.01;
            stretch.powi(2) + ((angle(n - delta, at - delta) - AT_CD) / 0.03).powi(2)
        };
        let turns = (-250..=250).map(|step| (f64::from(step) / 5.0).to_radians());
        let places = turns.map(|chi| place([n, ca, cb], gamma.length, gamma.angle, chi));
        let best = places.min_by(|one, other| strain(one).total_cmp(&strain(other)));
        positions[cg] = best.filter(|_| is_new(cg)).unwrap_or(positions[cg]);
    }
}
