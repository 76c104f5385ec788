//! Dual numbers, which carry a derivative along with each value. The twin of `dual.cuh`.
//!
//! A second-order pass is a first-order one, run on dual numbers.

use std::ops::{Add, Mul, Neg, Sub};

use super::number::{Number, Scalar};

#[derive(Clone, Copy, Default)]
pub(super) struct Dual<N> {
    pub value: N,
    pub rate: N,
}

impl<N: Scalar> Dual<N> {
    /// A function of this number, from its value and its slope here.
    #[inline(always)]
    fn through(self, value: N, slope: N) -> Self {
        Self { value, rate: slope * self.rate }
    }
}

impl<N: Scalar> Add for Dual<N> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self { value: self.value + other.value, rate: self.rate + other.rate }
    }
}

impl<N: Scalar> Sub for Dual<N> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self { value: self.value - other.value, rate: self.rate - other.rate }
    }
}

impl<N: Scalar> Neg for Dual<N> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self { value: -self.value, rate: -self.rate }
    }
}

impl<N: Scalar> Mul for Dual<N> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        let rate = self.rate * other.value + self.value * other.rate;
        Self { value: self.value * other.value, rate }
    }
}

impl<N: Scalar> Number for Dual<N> {
    #[inline(always)]
    fn inverse_root(self, least: f64) -> Self {
        let root = self.value.inverse_root(least);
        self.through(root, N::new(-0.5) * root * root * root)
    }
}

impl<N: Scalar> Scalar for Dual<N> {
    #[inline(always)]
    fn new(value: f64) -> Self {
        Self { value: N::new(value), rate: N::default() }
    }

    #[inline(always)]
    fn moving(value: f64, rate: impl FnOnce() -> f64) -> Self {
        Self { value: N::new(value), rate: N::new(rate()) }
    }

    #[inline(always)]
    fn value(self) -> f64 {
        self.value.value()
    }

    #[inline(always)]
    fn result(self) -> f64 {
        self.rate.value()
    }

    fn recip(self) -> Self {
        let inverse = self.value.recip();
        self.through(inverse, -inverse * inverse)
    }

    fn log_size(self) -> Self {
        self.through(self.value.log_size(), self.value.recip())
    }

    #[inline(always)]
    fn sin_cos(self) -> [Self; 2] {
        let [sine, cosine] = self.value.sin_cos();
        [self.through(sine, cosine), self.through(cosine, -sine)]
    }

    fn atan2(self, x: Self) -> Self {
        let square = x.value * x.value + self.value * self.value;
        let rate = (x.value * self.rate - self.value * x.rate) * square.recip();
        Self { value: self.value.atan2(x.value), rate }
    }
}
