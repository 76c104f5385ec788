//! Frames as three axes and an origin, and the three moves that lead from one to the next. The twin of
//! `frame.cuh`.
//!
//! Every move is linear in the frame. So a caller's frame need not be exactly rigid, and its gradient
//! is still exact.

use fearless_simd::f64x4;
use fearless_simd::prelude::*;
use glam::DMat4;

use crate::kinematics::Real;
use crate::kinematics::cpu::lanes::widen;
use crate::residues::kinds::Turn;

/// The columns of a 4×4 matrix.
#[derive(Clone, Copy)]
pub(super) struct Frame<S: Simd> {
    pub x: f64x4<S>,
    pub y: f64x4<S>,
    pub z: f64x4<S>,
    pub origin: f64x4<S>,
}

impl<S: Simd> Frame<S> {
    #[inline(always)]
    pub fn new(simd: S, matrix: DMat4) -> Self {
        let [x, y, z, origin] = matrix.to_cols_array_2d();
        Self {
            x: widen(simd, x),
            y: widen(simd, y),
            z: widen(simd, z),
            origin: widen(simd, origin),
        }
    }

    #[inline(always)]
    pub fn matrix(self) -> DMat4 {
        DMat4::from_cols_array_2d(&[*self.x, *self.y, *self.z, *self.origin])
    }

    /// From the first three rows of matrix `number`. The last row is left as zeros.
    #[inline(always)]
    pub fn load<T: Real>(simd: S, matrices: &[T], number: usize) -> Self {
        let (rows, zero) = (&matrices[16 * number..][..12], T::default());
        Self {
            x: widen(simd, [rows[0], rows[4], rows[8], zero]),
            y: widen(simd, [rows[1], rows[5], rows[9], zero]),
            z: widen(simd, [rows[2], rows[6], rows[10], zero]),
            origin: widen(simd, [rows[3], rows[7], rows[11], zero]),
        }
    }

    /// As matrix `number`, row by row. `corner` is 1 in a frame, and 0 in a gradient.
    #[inline(always)]
    pub fn store<T: Real>(self, matrices: &mut [T], number: usize, corner: f64) {
        let mut rows = self.matrix().transpose().to_cols_array();
        rows[12..].copy_from_slice(&[0.0, 0.0, 0.0, corner]);
        for (target, value) in matrices[16 * number..][..16].iter_mut().zip(rows) {
            *target = T::from_f64(value);
        }
    }

    #[inline(always)]
    pub fn plus(self, other: Self) -> Self {
        let origin = self.origin + other.origin;
        Self { x: self.x + other.x, y: self.y + other.y, z: self.z + other.z, origin }
    }

    /// About x: a torsion.
    #[inline(always)]
    pub fn twisted(self, turn: Turn) -> Self {
        let (y, z) = turned(self.y, self.z, turn);
        Self { y, z, ..self }
    }

    /// About z: the supplement of a bond angle.
    #[inline(always)]
    pub fn bent(self, turn: Turn) -> Self {
        let (x, y) = turned(self.x, self.y, turn);
        Self { x, y, ..self }
    }

    /// Along x: a bond.
    #[inline(always)]
    pub fn advanced(self, length: f64) -> Self {
        Self { origin: self.x.mul_add(length, self.origin), ..self }
    }

    #[inline(always)]
    pub fn point(self, [x, y, z]: [f64; 3]) -> f64x4<S> {
        self.x.mul_add(x, self.y.mul_add(y, self.z.mul_add(z, self.origin)))
    }
}

#[inline(always)]
fn turned<S: Simd>(from: f64x4<S>, toward: f64x4<S>, turn: Turn) -> (f64x4<S>, f64x4<S>) {
    (from.mul_add(turn.cosine, toward * turn.sine), toward.mul_sub(turn.cosine, from * turn.sine))
}

#[inline(always)]
fn sum<S: Simd>(vector: f64x4<S>) -> f64 {
    vector[0] + vector[1] + vector[2]
}

/// A frame and a function's gradient with respect to it, taken back through the moves that made the
/// frame. Undoing a move gives the derivative with respect to its angle or length. The frame's origin is
/// not needed, and not kept up.
#[derive(Clone, Copy)]
pub(super) struct Pullback<S: Simd> {
    pub frame: Frame<S>,
    pub gradient: Frame<S>,
}

impl<S: Simd> Pullback<S> {
    #[inline(always)]
    pub fn new(frame: Frame<S>) -> Self {
        Self { frame, gradient: Frame::new(frame.x.token(), DMat4::ZERO) }
    }

    /// Adds the gradient with respect to `frame.point(local)`.
    #[inline(always)]
    pub fn add(&mut self, local: [f64; 3], force: f64x4<S>) {
        let Frame { x, y, z, origin } = self.gradient;
        self.gradient = Frame {
            x: force.mul_add(local[0], x),
            y: force.mul_add(local[1], y),
            z: force.mul_add(local[2], z),
            origin: origin + force,
        };
    }

    #[inline(always)]
    pub fn untwist(&mut self, turn: Turn) -> f64 {
        let Self { frame, gradient } = *self;
        *self = Self { frame: frame.twisted(-turn), gradient: gradient.twisted(-turn) };
        sum(gradient.y.mul_sub(frame.z, gradient.z * frame.y))
    }

    #[inline(always)]
    pub fn unbend(&mut self, turn: Turn) -> f64 {
        let Self { frame, gradient } = *self;
        *self = Self { frame: frame.bent(-turn), gradient: gradient.bent(-turn) };
        sum(gradient.x.mul_sub(frame.y, gradient.y * frame.x))
    }

    #[inline(always)]
    pub fn retreat(&mut self, length: f64) -> f64 {
        self.gradient.x = self.gradient.origin.mul_add(length, self.gradient.x);
        sum(self.gradient.origin * self.frame.x)
    }
}
