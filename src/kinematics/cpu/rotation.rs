//! Rotations as quaternions, with one in each lane.

use fearless_simd::prelude::*;

use super::lanes::{Lanes, splat};
use crate::kinematics::Real;

/// `[x, y, z, w]`, of any length. Along a leg the length grows by at most 28% a node, which
/// stays far from overflow.
#[derive(Clone, Copy)]
pub(super) struct Rotation<S: Simd, T: Real>(pub [Lanes<S, T>; 4]);

impl<S: Simd, T: Real> Rotation<S, T> {
    #[inline(always)]
    pub fn identity(simd: S) -> Self {
        let zero = splat::<S, T>(simd, 0.0);
        Self([zero, zero, zero, splat::<S, T>(simd, 1.0)])
    }

    /// Turned about its x axis. It takes the sine and cosine of half of the angle.
    #[inline(always)]
    pub fn twisted(self, [sine, cosine]: [Lanes<S, T>; 2]) -> Self {
        let [x, y, z, w] = self.0;
        // Of each pair of products only one is rounded, and along a backbone the cosine's is
        // usually smaller.
        Self([
            w.mul_add(sine, x * cosine),
            z.mul_add(sine, y * cosine),
            (-y).mul_add(sine, z * cosine),
            (-x).mul_add(sine, w * cosine),
        ])
    }

    /// Turned about its z axis by π less a bond angle. It takes the sine and cosine of half of that
    /// angle.
    #[inline(always)]
    pub fn bent(self, [sine, cosine]: [Lanes<S, T>; 2]) -> Self {
        let [x, y, z, w] = self.0;
        Self([
            x.mul_add(sine, y * cosine),
            y.mul_sub(sine, x * cosine),
            z.mul_add(sine, w * cosine),
            w.mul_sub(sine, z * cosine),
        ])
    }

    #[inline(always)]
    fn square(self) -> Lanes<S, T> {
        let [x, y, z, w] = self.0;
        w.mul_add(w, x.mul_add(x, y.mul_add(y, z * z)))
    }

    #[inline(always)]
    pub fn normalised(self) -> Self {
        let ([x, y, z, w], square) = (self.0, self.square());
        let scale = splat::<S, T>(square.token(), 1.0) / square.sqrt();
        Self([x * scale, y * scale, z * scale, w * scale])
    }

    /// Two over the square of its length: the factor of the products that make up its axes.
    #[inline(always)]
    pub fn scale(self) -> Lanes<S, T> {
        splat::<S, T>(self.0[0].token(), 2.0) / self.square()
    }

    /// The x, y and z axes, one after another.
    #[inline(always)]
    pub fn axes(self) -> [Lanes<S, T>; 9] {
        let ([x, y, z, w], scale) = (self.0, self.scale());
        // Renaming the axes in turn makes each of them x.
        let [_, b, c] = self.x_axis_by(scale);
        let [_, f, d] = Self([y, z, x, w]).x_axis_by(scale);
        let [_, g, h] = Self([z, x, y, w]).x_axis_by(scale);
        // These axes carry whole legs, so their diagonal takes a form that rounds less near −1.
        let half = scale * T::from_f64(0.5);
        let a = (w.mul_add(w, x * x) - y.mul_add(y, z * z)) * half;
        let e = (w.mul_add(w, y * y) - z.mul_add(z, x * x)) * half;
        let i = (w.mul_add(w, z * z) - x.mul_add(x, y * y)) * half;
        [a, b, c, d, e, f, g, h, i]
    }

    #[inline(always)]
    pub fn x_axis(self) -> [Lanes<S, T>; 3] {
        self.x_axis_by(self.scale())
    }

    #[inline(always)]
    pub fn z_axis(self) -> [Lanes<S, T>; 3] {
        self.z_axis_by(self.scale())
    }

    #[inline(always)]
    pub fn z_axis_by(self, scale: Lanes<S, T>) -> [Lanes<S, T>; 3] {
        let [x, y, z, w] = self.0;
        let [z, x, y] = Self([z, x, y, w]).x_axis_by(scale);
        [x, y, z]
    }

    #[inline(always)]
    pub fn x_axis_by(self, scale: Lanes<S, T>) -> [Lanes<S, T>; 3] {
        let [x, y, z, w] = self.0;
        [
            y.mul_add(y, z * z).mul_add(-scale, T::from_f64(1.0)),
            x.mul_add(y, w * z) * scale,
            x.mul_sub(z, w * y) * scale,
        ]
    }

    /// The point `length` along the x axis from `start`.
    #[inline(always)]
    pub fn advance(self, start: [Lanes<S, T>; 3], length: Lanes<S, T>) -> [Lanes<S, T>; 3] {
        let ([x, y, z, w], scale) = (self.0, (length + length) / self.square());
        [
            start[0] + y.mul_add(y, z * z).mul_add(-scale, length),
            x.mul_add(y, w * z).mul_add(scale, start[1]),
            x.mul_sub(z, w * y).mul_add(scale, start[2]),
        ]
    }
}
