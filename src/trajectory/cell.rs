//! A periodic box as its three edges, and as the lengths and angles of a cell.

use glam::{DMat3, DVec3};

use crate::structure::Cell;
use crate::{Error, Result};

/// The edges a, b and c of a periodic box, one in each row, in ångströms. All zeros is no box.
pub type BoxVectors<T> = [[T; 3]; 3];

impl Cell {
    /// In a narrower cell, such as the placeholder 1 × 1 × 1, a residue would meet its own image.
    pub(crate) const LEAST_BOX_WIDTH: f64 = 10.0;

    /// The cell's edges, with a along x and b in the xy plane. They are not finite if the angles
    /// make no cell.
    pub fn vectors(&self) -> BoxVectors<f64> {
        // The cosine of 90° in radians is not quite zero.
        let cosine = |degrees: f64| (90.0 - degrees).to_radians().sin();
        let ([a, b, c], [alpha, beta, gamma]) = (self.lengths, self.angles_in_degrees.map(cosine));
        let sine = self.angles_in_degrees[2].to_radians().sin();
        let y = (alpha - beta * gamma) / sine;
        let z = (1.0 - beta * beta - y * y).sqrt();
        [[a, 0.0, 0.0], [b * gamma, b * sine, 0.0], [c * beta, c * y, c * z]]
    }

    /// The cell with these [`vectors`](Self::vectors).
    ///
    /// # Errors
    /// Unless they enclose a volume, with a along x and b in the xy plane. Lengths and angles cannot
    /// hold any other orientation.
    pub fn from_vectors(vectors: BoxVectors<f64>) -> Result<Self> {
        let [a, b, c] = vectors.map(DVec3::from);
        let is_upright = [a.y, a.z, b.z].iter().all(|it| it.abs() <= 1e-6 * a.x);
        if !(is_upright && a.x > 0.0 && b.y > 0.0 && c.z > 0.0 && (a + b + c).is_finite()) {
            return Err(Error::Unrepresentable(format!(
                "the box {vectors:?} cannot be given as lengths and angles: its first edge must lie \
                 along x, its second in the xy plane, and its diagonal must be positive"
            )));
        }
        let angles = [(b, c), (a, c), (a, b)].map(|(u, v)| u.cross(v).length().atan2(u.dot(v)));
        Ok(Self::new([a, b, c].map(DVec3::length), angles.map(f64::to_degrees)))
    }

    /// The edges, if the cell is a periodic box: one whose symmetry does not show that it is a
    /// crystal's, and that is wide enough.
    pub(crate) fn periodic_box(&self) -> Option<BoxVectors<f64>> {
        let is_p1 = matches!(self.space_group.replace(' ', "").as_str(), "" | "P1");
        Some(self.vectors()).filter(|vectors| is_p1 && inverse(vectors).is_some())
    }
}

/// The matrix that takes a vector to fractions of the edges, if the box is wide enough to be one.
pub(crate) fn inverse(vectors: &BoxVectors<f64>) -> Option<DMat3> {
    let edges = DMat3::from_cols_array_2d(vectors);
    let inverse = edges.determinant().is_normal().then(|| edges.inverse())?;
    // Opposite faces are as far apart as the reciprocal of a row's length.
    (0..3)
        .all(|axis| inverse.row(axis).length().recip() >= Cell::LEAST_BOX_WIDTH)
        .then_some(inverse)
}
