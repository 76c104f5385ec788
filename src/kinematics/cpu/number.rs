//! What the derivatives' formulas need of a number, so that each is written once for vectors of
//! nodes, for `f64` and for dual numbers.

use std::ops::{Add, Mul, Neg, Sub};

use fearless_simd::prelude::*;

use super::lanes::{Lanes, splat};
use crate::kinematics::Real;

pub(super) trait Number:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Neg<Output = Self>
{
    /// One over the square root, or zero unless the number is above `least`.
    fn inverse_root(self, least: f64) -> Self;
}

/// One number: `f64` to first order, and a dual number to second.
pub(super) trait Scalar: Number + Default + Send + Sync {
    fn new(value: f64) -> Self;
    /// A number of the input, with its share of the direction. To first order that is not read.
    fn moving(value: f64, rate: impl FnOnce() -> f64) -> Self;
    fn value(self) -> f64;
    /// What a pass stores of a result: to second order, its derivative along the direction.
    fn result(self) -> f64;
    fn recip(self) -> Self;
    /// The logarithm of the absolute value.
    fn log_size(self) -> Self;
    fn sin_cos(self) -> [Self; 2];
    fn atan2(self, x: Self) -> Self;

    /// Lowest power first.
    fn polynomial(self, coefficients: &[f64]) -> Self {
        coefficients.iter().rev().fold(Self::default(), |sum, &own| sum * self + Self::new(own))
    }
}

impl Number for f64 {
    #[inline(always)]
    fn inverse_root(self, least: f64) -> Self {
        if self > least { self.sqrt().recip() } else { 0.0 }
    }
}

impl Scalar for f64 {
    #[inline(always)]
    fn new(value: f64) -> Self {
        value
    }

    #[inline(always)]
    fn moving(value: f64, _: impl FnOnce() -> f64) -> Self {
        value
    }

    #[inline(always)]
    fn value(self) -> f64 {
        self
    }

    #[inline(always)]
    fn result(self) -> f64 {
        self
    }

    fn recip(self) -> Self {
        1.0 / self
    }

    fn log_size(self) -> Self {
        self.abs().ln()
    }

    #[inline(always)]
    fn sin_cos(self) -> [Self; 2] {
        f64::sin_cos(self).into()
    }

    fn atan2(self, x: Self) -> Self {
        f64::atan2(self, x)
    }
}

/// A number for each node of a vector.
#[derive(Clone, Copy)]
pub(super) struct Wide<S: Simd, T: Real>(pub Lanes<S, T>);

impl<S: Simd, T: Real> Number for Wide<S, T> {
    #[inline(always)]
    fn inverse_root(self, least: f64) -> Self {
        let simd = self.0.token();
        let root = splat::<S, T>(simd, 1.0) / self.0.sqrt();
        Self(self.0.simd_gt(splat::<S, T>(simd, least)).select(root, splat::<S, T>(simd, 0.0)))
    }
}

impl<S: Simd, T: Real> Neg for Wide<S, T> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self(-self.0)
    }
}

macro_rules! wide_operators {
    ($($name:ident $method:ident)*) => {$(
        impl<S: Simd, T: Real> $name for Wide<S, T> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self($name::$method(self.0, other.0))
            }
        }
    )*};
}

wide_operators!(Add add Sub sub Mul mul);

#[derive(Clone, Copy, Default)]
pub(super) struct Vector<N>(pub N, pub N, pub N);

impl<N: Number> Vector<N> {
    #[inline(always)]
    pub fn dot(self, other: Self) -> N {
        self.0 * other.0 + self.1 * other.1 + self.2 * other.2
    }

    #[inline(always)]
    pub fn cross(self, Self(x, y, z): Self) -> Self {
        Self(self.1 * z - self.2 * y, self.2 * x - self.0 * z, self.0 * y - self.1 * x)
    }
}

impl<N: Scalar> Vector<N> {
    /// The unit vector along x, y or z.
    pub fn unit(axis: usize) -> Self {
        [0, 1, 2].map(|own| N::new(f64::from(own == axis))).into()
    }

    #[inline(always)]
    pub fn of_row([x, y, z, _]: [N; 4]) -> Self {
        Self(x, y, z)
    }

    #[inline(always)]
    pub fn row(self) -> [N; 4] {
        [self.0, self.1, self.2, N::default()]
    }
}

impl<N> From<[N; 3]> for Vector<N> {
    #[inline(always)]
    fn from([x, y, z]: [N; 3]) -> Self {
        Self(x, y, z)
    }
}

impl<N: Number> Add for Vector<N> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0, self.1 + other.1, self.2 + other.2)
    }
}

impl<N: Number> Sub for Vector<N> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self(self.0 - other.0, self.1 - other.1, self.2 - other.2)
    }
}

impl<N: Number> Neg for Vector<N> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self(-self.0, -self.1, -self.2)
    }
}

impl<N: Number> Mul<N> for Vector<N> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, scale: N) -> Self {
        Self(self.0 * scale, self.1 * scale, self.2 * scale)
    }
}
