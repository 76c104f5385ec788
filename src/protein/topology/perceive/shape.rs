//! Whether a contact between two residues has the length and the angles of a bond.

use super::Search;
use crate::protein::chemistry::valence::is_polar;
use crate::structure::Element;

/// How far a bond between residues may be from the ideal.
#[derive(Clone, Copy)]
pub(super) struct Tolerance {
    /// How much shorter and how much longer than the sum of the covalent radii, in ångströms.
    excess: [f64; 2],
    /// How much longer, if it is from carbon to nitrogen or oxygen. These bonds vary least.
    polar_excess: f64,
    /// The least and the greatest angle to another bond, in degrees.
    angles: [f64; 2],
}

/// What a model at low resolution keeps to.
pub(super) const LOOSE: Tolerance =
    Tolerance { excess: [-0.3, 0.4], polar_excess: 0.2, angles: [90.0, 145.0] };
/// What a refined model keeps to. A double bond is 0.2 Å shorter than the radii.
pub(super) const PLAIN: Tolerance =
    Tolerance { excess: [-0.25, 0.2], polar_excess: 0.08, angles: [100.0, 135.0] };
/// How much tighter, in degrees, the angles are at sulfur, phosphorus and other large atoms.
const LARGE_ATOM_ALLOWANCE: f64 = 10.0;
/// A bond this much shorter than the radii, in ångströms, is aromatic, conjugated or double.
const CONJUGATED: f64 = -0.08;
/// A bond this much shorter is triple.
const TRIPLE: f64 = -0.27;
/// How much smaller the radius of an atom with a conjugated bond is.
const CONJUGATED_SHRINKAGE: f64 = 0.03;
/// The least sum of the three angles at an aromatic atom, in degrees: a bond 40° out of its plane.
const IN_PLANE: f64 = 345.0;
/// Heavy atoms three or more bonds apart are no nearer than this, in ångströms.
const CLEARANCE: f64 = 2.4;

impl Search<'_> {
    /// Whether a contact has the length of a bond, and the angles of one to the heavy atoms at its ends.
    pub(super) fn is_shaped_as_bond(
        &self,
        pair @ [first, second]: [u32; 2],
        tolerance: Tolerance,
    ) -> bool {
        (tolerance.excess[0]..=tolerance.excess[1]).contains(&self.excess(pair))
            && self.has_bond_angles(first, second, tolerance)
            && self.has_bond_angles(second, first, tolerance)
    }

    fn has_bond_angles(&self, corner: u32, other: u32, tolerance: Tolerance) -> bool {
        let element = |atom: u32| self.atom(atom).element;
        let is_large = |atom: u32| element(atom).atomic_number() > 10;
        let angle = |one: u32, next: u32| self.space.angle([one, corner, next]).to_degrees();
        let rivals: Vec<u32> = self.heavy_rivals(corner, other).collect();
        let least = tolerance.angles[0] - if is_large(corner) { LARGE_ATOM_ALLOWANCE } else { 0.0 };
        // Bonds can be in line at phosphorus, at the oxygen between two such atoms, and in an alkyne.
        let may_be_straight = |rival: u32| match element(corner) {
            Element::O => is_large(rival) && is_large(other),
            Element::C => rivals.len() == 1 && self.excess([corner, rival]) < TRIPLE,
            own => is_large(corner) && own != Element::S,
        };
        let is_in_ring = |it: u32| {
            matches!(element(it), Element::C | Element::N) && self.excess([corner, it]) < CONJUGATED
        };
        let leaves_plane = matches!(rivals[..], [one, next]
            if !is_large(corner) && is_in_ring(one) && is_in_ring(next)
                && angle(one, next) + angle(one, other) + angle(next, other) < IN_PLANE);
        !leaves_plane
            && rivals.iter().all(|&rival| {
                let angle = angle(rival, other);
                angle >= least && (angle <= tolerance.angles[1] || may_be_straight(rival))
            })
    }

    /// The contact with its carbon first, if it is from carbon to nitrogen or oxygen.
    fn carbon_to_polar(&self, [first, second]: [u32; 2]) -> Option<[u32; 2]> {
        [[first, second], [second, first]].into_iter().find(|&[carbon, polar]| {
            self.atom(carbon).element == Element::C && is_polar(self.atom(polar).element)
        })
    }

    /// Whether a contact is too long for the amine, amide, ether or ester that it would make.
    pub(super) fn is_long_for_its_group(&self, pair: [u32; 2], tolerance: Tolerance) -> bool {
        let Some([carbon, polar]) = self.carbon_to_polar(pair) else { return false };
        let shrinkage = |atom: u32, other: u32| {
            let mut rivals = self.heavy_rivals(atom, other);
            CONJUGATED_SHRINKAGE * f64::from(rivals.any(|it| self.excess([atom, it]) < CONJUGATED))
        };
        self.excess(pair) + shrinkage(carbon, polar) + shrinkage(polar, carbon)
            > tolerance.polar_excess
    }

    /// Whether a nitrogen or oxygen touches a carbon that bears no oxygen. Their usual partners, the
    /// carbons of acyl groups and sugars, all do, while most of a ligand's surface does not.
    pub(super) fn is_at_unreactive_carbon(&self, pair: [u32; 2]) -> bool {
        self.carbon_to_polar(pair).is_some_and(|[carbon, polar]| {
            !self.heavy_rivals(carbon, polar).any(|it| self.atom(it).element == Element::O)
        })
    }

    /// Whether the atoms up to two bonds behind a contact's ends run into each other.
    pub(super) fn is_cramped(&self, [first, second]: [u32; 2]) -> bool {
        let behind = |end: u32, other: u32| {
            let mut atoms = vec![(end, 0)];
            for near in self.heavy_rivals(end, other) {
                atoms.push((near, 1));
                atoms.extend(self.heavy_rivals(near, end).map(|far| (far, 2)));
            }
            atoms
        };
        let others = behind(second, first);
        behind(first, second).into_iter().any(|(one, depth)| {
            others.iter().any(|&(other, other_depth)| {
                depth + other_depth >= 2
                    && self.coexist(one, other)
                    && self.space.distance(one, other) < CLEARANCE
            })
        })
    }
}
