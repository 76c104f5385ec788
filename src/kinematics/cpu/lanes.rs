//! Vectors that hold one node in each lane, and their arithmetic.
//!
//! Whatever takes or returns a vector is `#[inline(always)]`, closures included: only so is it
//! compiled for the instruction set that `dispatch!` chose. `mul_add` rounds once where the CPU
//! can fuse it and twice elsewhere, so the last bits can differ between kinds of CPU.

use std::ops::{Deref, DerefMut};

use fearless_simd::prelude::*;
use fearless_simd::{SimdFloatElement, f64x4};

use super::BLOCK;
use crate::kinematics::Real;

/// The widest vector of `T` that the instruction set `S` has.
pub(crate) type Lanes<S, T> = <T as SimdFloatElement>::Native<S>;
pub(crate) type Mask<S, T> = <Lanes<S, T> as SimdBase<S>>::Mask;

/// The most lanes of any instruction set and precision.
pub(crate) const MOST_LANES: usize = 16;

/// An entry for each node of a block, aligned so that no vector straddles two cache lines.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(crate) struct Block<U>([U; BLOCK]);

impl<U: Copy + Default> Default for Block<U> {
    #[inline(always)]
    fn default() -> Self {
        Self([U::default(); BLOCK])
    }
}

impl<U> Deref for Block<U> {
    type Target = [U; BLOCK];

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<U> DerefMut for Block<U> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

/// The first index of each vector that covers `count` entries of a block. The last vector may
/// run past them, into lanes whose results mean nothing.
#[inline(always)]
pub(crate) fn vectors<S: Simd, T: Real>(count: usize) -> impl Iterator<Item = usize> {
    const { assert!(Lanes::<S, T>::LEN <= MOST_LANES) };
    let lanes = Lanes::<S, T>::LEN;
    (0..count.min(BLOCK).div_ceil(lanes)).map(move |vector| vector * lanes)
}

#[inline(always)]
pub(crate) fn splat<S: Simd, T: Real>(simd: S, value: f64) -> Lanes<S, T> {
    Lanes::<S, T>::splat(simd, T::from_f64(value))
}

/// The first vector's worth of `values`.
#[cfg(feature = "protein")]
#[inline(always)]
pub(crate) fn load<S: Simd, T: Real>(simd: S, values: &[T]) -> Lanes<S, T> {
    Lanes::<S, T>::from_slice(simd, &values[..Lanes::<S, T>::LEN])
}

#[cfg(feature = "protein")]
#[inline(always)]
pub(crate) fn store<S: Simd, T: Real>(vector: Lanes<S, T>, values: &mut [T]) {
    vector.store_slice(&mut values[..Lanes::<S, T>::LEN]);
}

/// One row as one vector, for the loops that go from node to node.
#[inline(always)]
pub(crate) fn widen<S: Simd, T: Real>(simd: S, [x, y, z, w]: [T; 4]) -> f64x4<S> {
    [x.to_f64(), y.to_f64(), z.to_f64(), w.to_f64()].simd_into(simd)
}

#[inline(always)]
pub(crate) fn narrow<T: Real>([x, y, z, w]: [f64; 4]) -> [T; 4] {
    [T::from_f64(x), T::from_f64(y), T::from_f64(z), T::from_f64(w)]
}

/// As [`narrow`], but sure to take one instruction. Given scalar conversions in a loop, the
/// compiler may take several rows at once, by gathers that are far slower.
#[inline(always)]
pub(crate) fn narrow_vector<S: Simd, T: Real>(vector: f64x4<S>) -> [T; 4] {
    if size_of::<T>() == size_of::<f64>() {
        return bytemuck::cast(*vector);
    }
    bytemuck::cast(*vector.narrow(vector).split().0)
}

/// The lanes of `vector` in a constant `order`, which compiles to one shuffle.
#[inline(always)]
pub(super) fn permuted<S: Simd>(vector: f64x4<S>, [a, b, c, d]: [usize; 4]) -> f64x4<S> {
    [vector[a], vector[b], vector[c], vector[d]].simd_into(vector.simd)
}

/// `chosen` in the lanes of `mask`, and `other` in the rest.
#[inline(always)]
pub(super) fn select<S: Simd, V: SimdFloat<S>, const N: usize>(
    mask: V::Mask,
    chosen: [V; N],
    mut other: [V; N],
) -> [V; N] {
    for at in 0..N {
        other[at] = mask.select(chosen[at], other[at]);
    }
    other
}

/// `sums`, with `terms` added in the lanes of `mask`.
#[inline(always)]
pub(super) fn add_where<S: Simd, V: SimdFloat<S>, const N: usize>(
    mask: V::Mask,
    mut sums: [V; N],
    terms: [V; N],
) -> [V; N] {
    for at in 0..N {
        // AVX-512 adds under a mask. Elsewhere, clearing bits is cheaper than choosing between vectors.
        sums[at] = if size_of::<V>() == 64 {
            mask.select(sums[at] + terms[at], sums[at])
        } else {
            sums[at] + mask.select(terms[at], V::splat(terms[at].token(), V::Element::default()))
        };
    }
    sums
}

#[inline(always)]
pub(crate) fn dot<S: Simd, V: SimdFloat<S>>(a: [V; 3], b: [V; 3]) -> V {
    a[0].mul_add(b[0], a[1].mul_add(b[1], a[2] * b[2]))
}

#[inline(always)]
pub(crate) fn cross<S: Simd, V: SimdFloat<S>>(a: [V; 3], b: [V; 3]) -> [V; 3] {
    [
        a[1].mul_sub(b[2], a[2] * b[1]),
        a[2].mul_sub(b[0], a[0] * b[2]),
        a[0].mul_sub(b[1], a[1] * b[0]),
    ]
}

/// `sum + a × b`.
#[inline(always)]
pub(super) fn add_cross<S: Simd, V: SimdFloat<S>>(sum: [V; 3], a: [V; 3], b: [V; 3]) -> [V; 3] {
    [
        a[1].mul_add(b[2], (-a[2]).mul_add(b[1], sum[0])),
        a[2].mul_add(b[0], (-a[0]).mul_add(b[2], sum[1])),
        a[0].mul_add(b[1], (-a[1]).mul_add(b[0], sum[2])),
    ]
}

#[inline(always)]
pub(super) fn scaled<S: Simd, V: SimdFloat<S>>([x, y, z]: [V; 3], scale: V) -> [V; 3] {
    [x * scale, y * scale, z * scale]
}

/// `sum + a · scale`.
#[inline(always)]
pub(super) fn add_scaled<S: Simd, V: SimdFloat<S>>(sum: [V; 3], a: [V; 3], scale: V) -> [V; 3] {
    [a[0].mul_add(scale, sum[0]), a[1].mul_add(scale, sum[1]), a[2].mul_add(scale, sum[2])]
}

/// The vector that has these components along three axes, whose numbers stand one axis after another.
#[inline(always)]
pub(super) fn compose<S: Simd, V: SimdFloat<S>>(
    [a, b, c, d, e, f, g, h, i]: [V; 9],
    [x, y, z]: [V; 3],
) -> [V; 3] {
    add_scaled(add_scaled(scaled([a, b, c], x), [d, e, f], y), [g, h, i], z)
}

/// The reverse of [`compose`]: a vector's components along the axes.
#[inline(always)]
pub(super) fn resolve<S: Simd, V: SimdFloat<S>>(
    [a, b, c, d, e, f, g, h, i]: [V; 9],
    vector: [V; 3],
) -> [V; 3] {
    [dot([a, b, c], vector), dot([d, e, f], vector), dot([g, h, i], vector)]
}

/// Marks a branch that is seldom taken.
#[cold]
#[inline]
pub(super) fn rarely() {}
