//! Distances and angles between points, also across the faces of a simulation box.

use std::f64::consts::{PI, TAU};

use glam::{DMat3, DVec3};

use crate::structure::Cell;

/// The same angle in (−π, π].
pub(in crate::protein) fn wrap(angle: f64) -> f64 {
    if angle > -PI && angle <= PI { angle } else { PI - (PI - angle).rem_euclid(TAU) }
}

/// The IUPAC dihedral of three consecutive bond vectors.
pub(in crate::protein) fn dihedral([first, middle, last]: [DVec3; 3]) -> f64 {
    let normal = middle.cross(last);
    wrap((middle.length() * first.dot(normal)).atan2(first.cross(middle).dot(normal)))
}

/// The angle between two vectors, accurate also near 0 and π.
pub(in crate::protein) fn angle(first: DVec3, second: DVec3) -> f64 {
    first.cross(second).length().atan2(first.dot(second))
}

/// A periodic box, across which a simulation may have split its molecules.
#[derive(Clone, Copy, Debug)]
pub(in crate::protein) struct Lattice {
    edges: DMat3,
    inverse: DMat3,
    /// Half the least distance between opposite faces. A shorter vector is its own nearest image.
    reach: f64,
}

impl Lattice {
    /// In a narrower cell, such as the placeholder 1 × 1 × 1, a residue would meet its own image.
    const LEAST_WIDTH: f64 = 10.0;

    /// The cell as a box, unless its symmetry shows that it is a crystal's.
    pub fn new(cell: &Cell) -> Option<Self> {
        if !matches!(cell.space_group.replace(' ', "").as_str(), "" | "P1") {
            return None;
        }
        let [a, b, c] = cell.lengths;
        let [alpha, beta, gamma] = cell.angles_in_degrees.map(f64::to_radians);
        let (x, y) = (beta.cos(), (alpha.cos() - beta.cos() * gamma.cos()) / gamma.sin());
        let edges = DMat3::from_cols(
            a * DVec3::X,
            b * DVec3::new(gamma.cos(), gamma.sin(), 0.0),
            c * DVec3::new(x, y, (1.0 - x * x - y * y).sqrt()),
        );
        if !edges.determinant().is_normal() {
            return None;
        }
        let inverse = edges.inverse();
        let width = (0..3).map(|axis| inverse.row(axis).length().recip()).fold(f64::MAX, f64::min);
        (width >= Self::LEAST_WIDTH).then_some(Self { edges, inverse, reach: width / 2.0 })
    }

    /// Whether two atoms this far apart may be nearer across a face.
    pub fn may_split(&self, distance_squared: f64) -> bool {
        distance_squared > self.reach * self.reach
    }

    /// The whole number of box edges in a vector.
    pub fn shift(&self, vector: DVec3) -> DVec3 {
        self.edges * (self.inverse * vector).round()
    }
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

    /// The vector between two atoms as they are listed or, if they would be neighbours but for the
    /// box, between those neighbours.
    #[inline]
    pub fn vector(&self, from: u32, to: u32) -> DVec3 {
        /// Longer than any bond, the virtual ones between CAs among them.
        const NEIGHBOURS: f64 = 4.5;
        let vector = self.at(to) - self.at(from);
        if let Some(lattice) = self.lattice
            && lattice.may_split(vector.length_squared())
        {
            let image = vector - lattice.shift(vector);
            if image.length_squared() < NEIGHBOURS * NEIGHBOURS {
                return image;
            }
        }
        vector
    }

    #[inline]
    pub fn distance_squared(&self, from: u32, to: u32) -> f64 {
        self.vector(from, to).length_squared()
    }

    pub fn distance(&self, from: u32, to: u32) -> f64 {
        self.vector(from, to).length()
    }

    pub fn angle(&self, [first, middle, last]: [u32; 3]) -> f64 {
        angle(self.vector(middle, first), self.vector(middle, last))
    }

    pub fn dihedral(&self, atoms: [u32; 4]) -> f64 {
        dihedral([0, 1, 2].map(|bond| self.vector(atoms[bond], atoms[bond + 1])))
    }
}
