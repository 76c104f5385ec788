//! Stepping along a backbone, and random numbers. The twin of `frame.cuh`.

use std::f32::consts::TAU;

use glam::{Affine3A, DAffine3, Vec3A};

use crate::splitmix::{self, mix};

/// A backbone atom's [frame](super::body).
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Frame {
    pub x: Vec3A,
    pub y: Vec3A,
    pub z: Vec3A,
    pub origin: Vec3A,
}

/// The cosine and the sine of an angle.
pub(super) type Turn = [f32; 2];

/// `angle` less the nearest multiple of `period`, for an angle of a few turns.
///
/// Unlike [`wrap`](crate::protein::geometry::wrap) it has no branch, so a compiler can vectorise it.
#[inline(always)]
pub(super) fn remainder(angle: f32, period: f32) -> f32 {
    // Adding this rounds to a whole number. Without SSE4.1, `round` is a call.
    const SHIFT: f32 = 1.5 * (1 << 23) as f32;
    angle - period * ((angle / period + SHIFT) - SHIFT)
}

/// By the series of half the angle, which a compiler can vectorise.
#[inline(always)]
pub(super) fn turn(angle: f32) -> Turn {
    let half = 0.5 * remainder(angle, TAU);
    let series = |divisors: [f32; 5]| {
        divisors.iter().fold(1.0, |sum, it| 1.0 - sum * half * half * it.recip())
    };
    let sine = half * series([110.0, 72.0, 42.0, 20.0, 6.0]);
    [1.0 - 2.0 * sine * sine, 2.0 * sine * series([90.0, 56.0, 30.0, 12.0, 2.0])]
}

/// Two axes, turned from the first towards the second.
#[inline(always)]
fn rotated(first: Vec3A, second: Vec3A, [cosine, sine]: Turn) -> (Vec3A, Vec3A) {
    (first * cosine + second * sine, second * cosine - first * sine)
}

impl Frame {
    pub fn of(frame: DAffine3) -> Self {
        let [x, y, z, origin] = frame.to_cols_array_2d().map(|it| glam::DVec3::from(it).as_vec3a());
        Self { x, y, z, origin }
    }

    pub fn affine(&self) -> Affine3A {
        Affine3A::from_cols(self.x, self.y, self.z, self.origin)
    }

    #[inline(always)]
    pub fn vector(&self, [x, y, z]: [f32; 3]) -> Vec3A {
        self.x * x + self.y * y + self.z * z
    }

    #[inline(always)]
    pub fn point(&self, local: [f32; 3]) -> Vec3A {
        self.origin + self.vector(local)
    }

    /// The next atom's frame.
    #[inline(always)]
    pub fn next(&self, torsion: Turn, length: f32, bend: Turn) -> Self {
        let (y, z) = rotated(self.y, self.z, torsion);
        let (x, y) = rotated(self.x, y, bend);
        Self { x, y, z, origin: self.origin + self.x * length }
    }

    /// The inverse of [`next`](Self::next).
    #[inline(always)]
    pub fn previous(&self, torsion: Turn, length: f32, bend: Turn) -> Self {
        let (y, x) = rotated(self.y, self.x, bend);
        let (z, y) = rotated(self.z, y, torsion);
        Self { x, y, z, origin: self.origin - x * length }
    }
}

/// A stream of seeded draws.
#[derive(Clone, Copy)]
pub(super) struct Random(pub u64);

impl Random {
    /// The generator that a seed and some numbers decide.
    pub fn of(seed: u64, numbers: &[u64]) -> Self {
        Self(numbers.iter().fold(mix(seed), |state, number| mix(state ^ number)))
    }

    #[inline(always)]
    pub fn bits(&mut self) -> u64 {
        splitmix::next(&mut self.0)
    }

    /// From 0 up to 1.
    #[inline(always)]
    pub fn uniform(&mut self) -> f32 {
        (self.bits() >> 40) as u32 as f32 / (1 << 24) as f32
    }

    /// From 0 up to `count`.
    #[inline(always)]
    pub fn below(&mut self, count: usize) -> usize {
        (((self.bits() >> 32) * count as u64) >> 32) as usize
    }
}
