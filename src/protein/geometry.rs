//! Distances and angles between points, also across the faces of a simulation box.

use glam::DVec3;

pub(crate) use crate::kinematics::angles::{angle, dihedral, rotation_vector, wrap};
use crate::protein::periodic::Lattice;
use crate::structure::Atom;

/// No hydrogen bond, salt bridge or metal bond is longer, in ångströms. A record of one whose atoms are
/// further apart speaks of another model, or is out of date.
pub(in crate::protein) const LONGEST_LINK: f64 = 5.0;
/// How much longer than the sum of its atoms' covalent radii no bond can be, in ångströms. For carbon
/// and nitrogen that makes 3 Å, past the most strained peptide bond of any predictor.
const IMPOSSIBLE_EXCESS: f64 = 1.5;

/// The greatest distance at which two of `atoms` can be bonded.
pub(in crate::protein) fn longest_bond(atoms: &[Atom], pair: [u32; 2]) -> f64 {
    let radii = pair.iter().map(|&atom| atoms[atom as usize].element.covalent_radius());
    radii.sum::<f64>() + IMPOSSIBLE_EXCESS
}

/// A vector between two atoms as they are listed or, if they would be neighbours but for the box,
/// between those neighbours.
#[inline]
pub(in crate::protein) fn between_neighbours(vector: DVec3, lattice: Option<&Lattice>) -> DVec3 {
    /// Longer than any bond, the virtual ones between CAs among them.
    const NEIGHBOURS: f64 = 4.5;
    if let Some(lattice) = lattice
        && lattice.may_split(vector.length_squared())
    {
        let image = vector - lattice.translation(lattice.steps(vector));
        if image.length_squared() < NEIGHBOURS * NEIGHBOURS {
            return image;
        }
    }
    vector
}

/// Positions, and the box that they may be wrapped into.
#[derive(Clone, Copy)]
pub(in crate::protein) struct Space<'a> {
    pub positions: &'a [[f64; 3]],
    pub lattice: Option<&'a Lattice>,
}

impl Space<'_> {
    #[inline]
    pub fn at(&self, atom: u32) -> DVec3 {
        self.positions[atom as usize].into()
    }

    #[inline]
    pub fn vector(&self, from: u32, to: u32) -> DVec3 {
        between_neighbours(self.at(to) - self.at(from), self.lattice)
    }

    #[inline]
    pub fn distance_squared(&self, from: u32, to: u32) -> f64 {
        self.vector(from, to).length_squared()
    }

    pub fn distance(&self, from: u32, to: u32) -> f64 {
        self.vector(from, to).length()
    }

    /// Whether two atoms are neighbours only across a face of the box.
    #[inline]
    pub fn is_across_box(&self, from: u32, to: u32) -> bool {
        self.lattice.is_some()
            && self.vector(from, to).distance_squared(self.at(to) - self.at(from)) > 1.0
    }

    /// How much further apart two of `atoms` are than the sum of their covalent radii.
    #[inline]
    pub fn excess(&self, atoms: &[Atom], [first, second]: [u32; 2]) -> f64 {
        let radius = |atom: u32| atoms[atom as usize].element.covalent_radius();
        self.distance(first, second) - radius(first) - radius(second)
    }

    /// Whether two of `atoms` are too far apart for any bond.
    #[inline]
    pub fn is_too_long(&self, atoms: &[Atom], pair: [u32; 2]) -> bool {
        self.excess(atoms, pair) > IMPOSSIBLE_EXCESS
    }

    /// The one of `others` in the conformer of `atom` that is nearest to it, and its squared distance.
    /// There is none in a residue so large that comparing its atoms one by one would take too long.
    #[inline]
    pub fn nearest(&self, atoms: &[Atom], atom: u32, others: &[u32]) -> Option<(u32, f64)> {
        const SMALL_RESIDUE: usize = 256;
        let mut best = (atom, f64::INFINITY);
        for &other in if others.len() <= SMALL_RESIDUE { others } else { &[] } {
            let squared = self.distance_squared(atom, other);
            if squared < best.1
                && other != atom
                && atoms[atom as usize].coexists_with(&atoms[other as usize])
            {
                best = (other, squared);
            }
        }
        (best.0 != atom).then_some(best)
    }

    pub fn angle(&self, [first, middle, last]: [u32; 3]) -> f64 {
        angle(self.vector(middle, first), self.vector(middle, last))
    }

    pub fn dihedral(&self, atoms: [u32; 4]) -> f64 {
        dihedral([0, 1, 2].map(|bond| self.vector(atoms[bond], atoms[bond + 1])))
    }
}
