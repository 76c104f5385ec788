//! Formulas for angles that several layers need.

use std::f64::consts::{PI, TAU};

use glam::{DQuat, DVec3};

use super::Real;

/// The same angle in (−π, π].
#[inline]
pub(crate) fn wrap<T: Real>(angle: T) -> T {
    let (least, most) = (T::from_f64(-PI), T::from_f64(PI));
    if angle > least && angle <= most {
        return angle;
    }
    let turns = (angle.to_f64() / TAU).round_ties_even();
    // Only an angle whose last digit exceeds a turn can still be out of range.
    let angle = T::from_f64((angle.to_f64() - turns * TAU).clamp(-PI, PI));
    if angle == least { most } else { angle }
}

/// The angle between two vectors, accurate also near 0 and π.
pub(crate) fn angle(first: DVec3, second: DVec3) -> f64 {
    first.cross(second).length().atan2(first.dot(second))
}

/// The IUPAC dihedral of three consecutive bond vectors.
#[cfg(feature = "protein")]
pub(crate) fn dihedral(bonds @ [first, middle, last]: [DVec3; 3]) -> f64 {
    let [sine, cosine] = dihedral_direction(bonds, [first.cross(middle), middle.cross(last)]);
    wrap(sine.atan2(cosine))
}

/// A dihedral's sine and cosine, times the lengths of the normals of its two planes.
#[cfg(feature = "protein")]
#[inline(always)]
pub(crate) fn dihedral_direction(
    [first, middle, _]: [DVec3; 3],
    [before, after]: [DVec3; 2],
) -> [f64; 2] {
    [middle.length() * first.dot(after), before.dot(after)]
}

/// The axis times the angle, which is at most π. Unlike glam's, it is accurate for the least turns.
pub(crate) fn rotation_vector(rotation: DQuat) -> DVec3 {
    let sine = rotation.xyz().length();
    let scale = if sine > 0.0 { 2.0 * sine.atan2(rotation.w.abs()) / sine } else { 0.0 };
    rotation.xyz() * scale.copysign(rotation.w)
}
