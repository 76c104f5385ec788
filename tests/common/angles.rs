//! Angles compared on the circle, apart from the library's own wrapping.

use std::f64::consts::{PI, TAU};

/// The shortest turn from `other` to `one`, in radians.
pub fn difference(one: f64, other: f64) -> f64 {
    (one - other + PI).rem_euclid(TAU) - PI
}
