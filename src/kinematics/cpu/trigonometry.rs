//! Sines, cosines and arctangents of whole vectors.

use std::f64::consts::{PI, SQRT_2};

use fearless_simd::prelude::*;

use super::lanes::{Lanes, dot, splat};
use crate::kinematics::Real;

#[inline(always)]
fn polynomial<S: Simd, T: Real>(coefficients: &[T], x: Lanes<S, T>) -> Lanes<S, T> {
    let mut sum = Lanes::<S, T>::splat(x.token(), coefficients[coefficients.len() - 1]);
    for &coefficient in coefficients[..coefficients.len() - 1].iter().rev() {
        sum = sum.mul_add(x, Lanes::<S, T>::splat(x.token(), coefficient));
    }
    sum
}

/// The sum of two angles of a few turns at most, within [−π, π]. Adding zero to an angle that is
/// already there changes no bit.
#[inline(always)]
pub(super) fn wrapped_sum<S: Simd, T: Real>(
    first: Lanes<S, T>,
    second: Lanes<S, T>,
) -> Lanes<S, T> {
    // A sum of this size has no bits left for a fraction, so it rounds to a whole number.
    let digits = if size_of::<T>() == size_of::<f32>() {
        f32::MANTISSA_DIGITS
    } else {
        f64::MANTISSA_DIGITS
    };
    let large = splat::<S, T>(first.token(), (3_u64 << (digits - 2)) as f64);
    let turns = (first + second).mul_add(T::from_f64(0.5 / PI), large) - large;
    let [coarse, fine] = [0, 1].map(|term| T::from_f64(-8.0 * T::QUARTER_PI[term].to_f64()));
    turns.mul_add(coarse, first) + turns.mul_add(fine, second)
}

/// The sine and cosine of half of `angle`, which lies in [−π, π], both times a number from 1 to 1.13.
/// A quaternion's length does not matter, and getting only the ratio right takes half of the terms.
#[inline(always)]
pub(super) fn half_direction<S: Simd, T: Real>(angle: Lanes<S, T>) -> [Lanes<S, T>; 2] {
    let [above, below] = T::HALF_TANGENT;
    // A peptide bond's torsion is near π, where a polynomial in the angle's square would find the
    // cosine by cancellation. This variable vanishes there, and is rounded only at its own size.
    let rest = (-angle).mul_add(angle, splat::<S, T>(angle.token(), PI * PI));
    let sine = angle.mul_add(above[0], angle * rest * polynomial(&above[1..], rest));
    [sine, polynomial(below, rest)]
}

/// The angle that [`half_bond_direction`] counts from.
///
/// Every bond's rounding adds to the error along a chain. So in `f32` the polynomials get only the
/// angle's difference from a backbone's usual 117°, and an exact turn does the rest. That leaves
/// little more than the rounding of the two results.
#[inline(always)]
pub(super) fn usual_bond_angle<T: Real>() -> f64 {
    if size_of::<T>() == size_of::<f32>() { 2.0382826885326994 } else { 0.0 }
}

/// A bond angle less the [usual](usual_bond_angle) one.
#[inline(always)]
pub(super) fn bond_difference<S: Simd, T: Real>(angle: Lanes<S, T>) -> Lanes<S, T> {
    let coarse = T::from_f64(usual_bond_angle::<T>());
    angle - coarse - T::from_f64(usual_bond_angle::<T>() - coarse.to_f64())
}

/// As [`half_direction`], for the bond angle that has this [`bond_difference`], and with a factor
/// from 0.96 to 1.13.
#[inline(always)]
pub(super) fn half_bond_direction<S: Simd, T: Real>(difference: Lanes<S, T>) -> [Lanes<S, T>; 2] {
    /// Half of the usual angle has the tangent `ALONG` / 0.5.
    const ALONG: f64 = 0.8125;
    let [sine, cosine] = half_direction::<S, T>(difference);
    if usual_bond_angle::<T>() == 0.0 {
        return [sine, cosine];
    }
    let number = |value: f64| splat::<S, T>(difference.token(), value);
    let (along, half) = (number(ALONG), number(0.5));
    [cosine.mul_add(along, sine * half), (-sine).mul_add(along, cosine * half)]
}

/// The sine and cosine of half of `angle`, which lies in [−π, π].
#[inline(always)]
pub(crate) fn half_sin_cos<S: Simd, T: Real>(angle: Lanes<S, T>) -> [Lanes<S, T>; 2] {
    let simd = angle.token();
    let square = angle * angle;
    let sine = (angle * square).mul_add(polynomial(T::HALF_SINE, square), angle * T::from_f64(0.5));
    [sine, square.mul_add(polynomial(T::HALF_COSINE, square), splat::<S, T>(simd, 1.0))]
}

/// The sine and cosine of `angle`, which lies in [−π, π].
#[inline(always)]
pub(crate) fn sin_cos<S: Simd, T: Real>(angle: Lanes<S, T>) -> [Lanes<S, T>; 2] {
    let [sine, cosine] = half_sin_cos::<S, T>(angle);
    [(sine + sine) * cosine, (cosine - sine) * (cosine + sine)]
}

/// The angle of the point (`x`, `y`), which is not the origin, in (−π, π].
#[inline(always)]
pub(crate) fn atan2<S: Simd, T: Real>(y: Lanes<S, T>, x: Lanes<S, T>) -> Lanes<S, T> {
    let simd = x.token();
    let zero = splat::<S, T>(simd, 0.0);
    let (x_size, y_size) = (x.abs(), y.abs());
    let (low, high) = (x_size.min(y_size), x_size.max(y_size));
    // The angle is a whole number of eighth turns, and a rest within a sixteenth either way.
    let diagonal = low.simd_gt(high * T::from_f64(SQRT_2 - 1.0));
    let ratio = (low - diagonal.select(high, zero)) / (high + diagonal.select(low, zero));
    let square = ratio * ratio;
    let rest = (ratio * square).mul_add(polynomial(T::ARCTANGENT, square), ratio);
    let eighths = diagonal.select(splat::<S, T>(simd, 1.0), zero);
    let (steep, behind) = (y_size.simd_gt(x_size), x.simd_lt(zero));
    let eighths = steep.select(splat::<S, T>(simd, 2.0) - eighths, eighths);
    let eighths = behind.select(splat::<S, T>(simd, 4.0) - eighths, eighths);
    let rest = (steep ^ behind).select(-rest, rest);
    let [coarse, fine] = T::QUARTER_PI;
    let rest = eighths.mul_add(Lanes::<S, T>::splat(simd, fine), rest);
    let angle = eighths.mul_add(Lanes::<S, T>::splat(simd, coarse), rest);
    (y.simd_lt(zero) & angle.simd_lt(splat::<S, T>(simd, PI))).select(-angle, angle)
}

/// The dihedral of three consecutive bonds, from the first bond, the length of the second, and the
/// cross products of the first with the second and of the second with the third.
#[inline(always)]
pub(crate) fn dihedral<S: Simd, T: Real>(
    first: [Lanes<S, T>; 3],
    length: Lanes<S, T>,
    [before, after]: [[Lanes<S, T>; 3]; 2],
) -> Lanes<S, T> {
    atan2::<S, T>(length * dot(first, after), dot(before, after))
}
