//! Whether two atoms that touch could be bonded: their valence and their elements.

use std::f64::consts::TAU;

use super::Search;
use crate::protein::chemistry::valence::{is_halogen, is_polar, is_sulfur_like, most_neighbours};
use crate::structure::Element;

/// How far a leaving atom of ideal geometry, such as an OXT, may be from the atom that has replaced it.
pub(super) const SAME_PLACE: f64 = 0.3;
/// An atom whose three bond angles come this near to a full turn, in degrees, is flat and has no more.
const FLATNESS: f64 = 6.0;
/// A shorter bond from carbon to oxygen is double, in ångströms. A carboxylate's are 1.25 Å.
const CARBONYL: f64 = 1.24;
/// How much longer than the sum of the covalent radii a bond within a residue usually is, at most.
const USUAL_SLACK: f64 = 0.1;
/// The most that a bond of a three-membered ring exceeds its atoms' radii. Two atoms with a common
/// neighbour that are further apart only span a tight angle.
const SMALL_RING_SLACK: f64 = 0.2;

impl Search<'_> {
    /// The atoms that `atom` would be bonded to beside `other`, in the conformer that has both.
    fn rivals(&self, atom: u32, other: u32) -> impl Iterator<Item = u32> + Clone {
        let neighbours = self.found.graph.neighbours(atom);
        let mut own = [other, atom].into_iter().chain(neighbours.clone());
        let altloc = own.find_map(|atom| self.atom(atom).altloc);
        neighbours.filter(move |&rival| {
            self.atom(rival).altloc.is_none_or(|own| Some(own) == altloc)
                && self.space.distance_squared(rival, other) > SAME_PLACE * SAME_PLACE
        })
    }

    pub(super) fn heavy_rivals(&self, atom: u32, other: u32) -> impl Iterator<Item = u32> + Clone {
        self.rivals(atom, other).filter(|&rival| !self.chemistry.is_hydrogen(rival))
    }

    /// Whether two heavy atoms of one residue that touch are bonded.
    ///
    /// At a bond's usual length only the heavy atoms count against it, since hydrogens are often
    /// misplaced. A longer contact, or one between two oxygens, is more likely a clash. The cages of boron
    /// follow no rule of valence.
    pub(super) fn may_bond_inside(&self, pair @ [first, second]: [u32; 2], excess: f64) -> bool {
        let is_boron = |atom: u32| self.atom(atom).element.atomic_number() == 5;
        let is_oxygen = |atom: u32| self.atom(atom).element == Element::O;
        let in_cage = |atom: u32| is_boron(atom) || self.found.graph.neighbours(atom).any(is_boron);
        let is_doubtful = excess > USUAL_SLACK || pair.into_iter().all(is_oxygen);
        let has_room = |atom: u32, other: u32| {
            let element = self.atom(atom).element;
            let mut bonds =
                self.heavy_rivals(atom, other).filter(|&it| is_boron(atom) || !is_boron(it));
            // A halogen other than iodine has several bonds only as the centre of an oxoanion.
            if is_halogen(element) && element.atomic_number() < 53 {
                return bonds.all(|rival| is_oxygen(rival) && is_oxygen(other));
            }
            bonds.count() < most_neighbours(element)
                && (!is_doubtful
                    || pair.into_iter().any(in_cage)
                    || self.has_room(atom, other, true))
        };
        let closes_triangle = || {
            let mut corners = self.heavy_rivals(first, second);
            corners.any(|it| !is_boron(it) && self.found.graph.has([second, it]))
        };
        has_room(first, second)
            && has_room(second, first)
            && (excess <= SMALL_RING_SLACK || pair.into_iter().any(is_boron) || !closes_triangle())
    }

    /// Whether `atom` has valence to spare for `other`.
    pub(super) fn has_room(&self, atom: u32, other: u32, counts_hydrogens: bool) -> bool {
        let element = self.atom(atom).element;
        let template = self.chemistry.standard_template(atom);
        let most = if template.is_some() && is_sulfur_like(element) {
            2
        } else {
            most_neighbours(element)
        };
        let capacity =
            template.map_or(most, |template| template.capacity(self.chemistry.slot(atom)));
        let rivals: Vec<u32> = self
            .rivals(atom, other)
            .filter(|&it| counts_hydrogens || !self.chemistry.is_hydrogen(it))
            .collect();
        let is_flat = |[a, b, c]: [u32; 3]| {
            let angles =
                [[a, b], [b, c], [c, a]].map(|[one, next]| self.space.angle([one, atom, next]));
            angles.iter().sum::<f64>() > TAU - FLATNESS.to_radians()
        };
        let is_double = |&rival: &u32| {
            self.atom(rival).element == Element::C && self.space.distance(atom, rival) < CARBONYL
        };
        self.heavy_rivals(atom, other).count() < capacity
            && !(element == Element::O && template.is_none() && rivals.iter().any(is_double))
            && rivals.len() < most
            && !(matches!(element.atomic_number(), 6 | 7)
                && rivals[..].try_into().is_ok_and(is_flat))
    }

    /// Whether these elements join residues. Between standard residues, other than by a disulfide, a
    /// link runs from a carbon or phosphorus to an atom of another kind.
    pub(super) fn elements_link(&self, pair: [u32; 2], are_standard: bool) -> bool {
        let elements = pair.map(|atom| self.atom(atom).element);
        let is_centre = |element: Element| element == Element::C || element == Element::P;
        let is_inert =
            |it: Element| is_halogen(it) || matches!(it.atomic_number(), 0 | 2 | 10 | 18 | 36 | 54);
        match are_standard {
            true => is_centre(elements[0]) != is_centre(elements[1]),
            false => !elements.into_iter().any(is_inert) && !elements.into_iter().all(is_polar),
        }
    }
}
