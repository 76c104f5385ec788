//! Turns rows of four numbers into vectors that hold one row in each lane, and back.
//!
//! Rows move in parts of 128 bits, straight between memory and their place in a vector. What
//! remains is to transpose within those parts, where shuffles are cheapest.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{u8x16, u8x32, u8x64};

use super::lanes::Lanes;
use crate::kinematics::Real;

/// The columns of the rows that `row` gives for each lane.
#[inline(always)]
pub(crate) fn gather<'a, S: Simd, T: Real>(
    simd: S,
    row: impl Fn(usize) -> &'a [T; 4] + Copy,
) -> [Lanes<S, T>; 4] {
    transposed([
        gather_parts(simd, 0, row),
        gather_parts(simd, 1, row),
        gather_parts(simd, 2, row),
        gather_parts(simd, 3, row),
    ])
}

/// The columns of the first vector's worth of `rows`.
#[inline(always)]
pub(super) fn load_columns<S: Simd, T: Real>(simd: S, rows: &[[T; 4]]) -> [Lanes<S, T>; 4] {
    let rows = &rows[..Lanes::<S, T>::LEN];
    gather(simd, |lane| &rows[lane])
}

/// The reverse of [`load_columns`].
#[inline(always)]
pub(super) fn store_columns<S: Simd, T: Real>(columns: [Lanes<S, T>; 4], rows: &mut [[T; 4]]) {
    let rows = &mut rows[..Lanes::<S, T>::LEN];
    scatter(
        columns,
        #[inline(always)]
        |lane, row| rows[lane] = row,
    );
}

/// The reverse of [`gather`]. `write` takes a lane and its row, from the last lane to the first.
#[inline(always)]
pub(super) fn scatter<S: Simd, T: Real>(
    columns: [Lanes<S, T>; 4],
    mut write: impl FnMut(usize, [T; 4]),
) {
    let [a, b, c, d] = transposed(columns);
    let vectors = [parts(a), parts(b), parts(c), parts(d)];
    let width = 16 / size_of::<T>();
    for lane in (0..Lanes::<S, T>::LEN).rev() {
        let mut row = [T::default(); 4];
        for column in (0..4).step_by(width) {
            let numbers = bytemuck::cast_slice_mut(&mut row[column..][..width]);
            vectors[column + lane % width][lane / width].store_slice(numbers);
        }
        write(lane, row);
    }
}

/// The lane and the columns that `part` of vector number `index` holds before it is transposed.
#[inline(always)]
fn origin<T>(index: usize, part: usize) -> (usize, Range<usize>) {
    let width = 16 / size_of::<T>();
    let column = index / width * width;
    (part * width + index % width, column..column + width)
}

#[inline(always)]
fn gather_parts<'a, S: Simd, T: Real>(
    simd: S,
    index: usize,
    row: impl Fn(usize) -> &'a [T; 4] + Copy,
) -> Lanes<S, T> {
    let first = load_part(simd, index, 0, row);
    if size_of::<Lanes<S, T>>() == 16 {
        return recast(first);
    }
    let half = first.combine(load_part(simd, index, 1, row));
    if size_of::<Lanes<S, T>>() == 32 {
        return recast(half);
    }
    let third = load_part(simd, index, 2, row);
    recast(half.combine(third.combine(load_part(simd, index, 3, row))))
}

#[inline(always)]
fn load_part<'a, S: Simd, T: Real>(
    simd: S,
    index: usize,
    part: usize,
    row: impl Fn(usize) -> &'a [T; 4],
) -> u8x16<S> {
    let (lane, columns) = origin::<T>(index, part);
    u8x16::from_slice(simd, bytemuck::cast_slice(&row(lane)[columns]))
}

/// A vector's parts, repeated if it has fewer than four.
#[inline(always)]
fn parts<S: Simd>(vector: impl SimdBase<S>) -> [u8x16<S>; 4] {
    let (low, high): (u8x32<S>, u8x32<S>) = match size_of_val(&vector) {
        16 => return [recast(vector); 4],
        32 => (recast(vector), recast(vector)),
        _ => recast::<S, u8x64<S>>(vector).split(),
    };
    [low.split().0, low.split().1, high.split().0, high.split().1]
}

/// The same bits as another vector of the same size.
#[inline(always)]
pub(super) fn recast<S: Simd, To: SimdBase<S>>(vector: impl SimdBase<S>) -> To {
    To::from_bytes(To::ByteVector::from_slice(vector.token(), vector.to_bytes().as_slice()))
}

/// Transposes each square of parts: one of four vectors in `f32`, two of two in `f64`.
#[inline(always)]
fn transposed<S: Simd, V: SimdBase<S>>([mut a, mut b, mut c, mut d]: [V; 4]) -> [V; 4] {
    if size_of::<V::Element>() == 4 {
        ((a, c), (b, d)) = (interleave_parts(a, c), interleave_parts(b, d));
        (b, c) = (c, b);
        ((a, b), (c, d)) = (interleave_parts(a, c), interleave_parts(b, d));
    } else {
        ((a, b), (c, d)) = (interleave_parts(a, b), interleave_parts(c, d));
    }
    [a, b, c, d]
}

/// Interleaves each part of `a` with that of `b`: their low halves, and their high halves.
#[inline(always)]
fn interleave_parts<S: Simd, V: SimdBase<S>>(a: V, b: V) -> (V, V) {
    // The portable operation works across parts, and compilers do not find these by themselves.
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    {
        #[cfg(target_arch = "x86")]
        use std::arch::x86::*;
        #[cfg(target_arch = "x86_64")]
        use std::arch::x86_64::*;

        use fearless_simd::{f32x8, f32x16, f64x4, f64x8};

        macro_rules! unpack {
            ($level:ident, $vector:ident, $low:ident, $high:ident) => {
                let simd = a.token();
                if (size_of::<V>(), V::LEN) == (size_of::<$vector<S>>(), $vector::<S>::LEN)
                    && simd.level().$level().is_some()
                {
                    let (a, b) = (recast::<S, $vector<S>>(a), recast::<S, $vector<S>>(b));
                    let (a, b) = (a.into(), b.into());
                    // SAFETY: the level proves that the CPU has these instructions.
                    let (low, high) = unsafe { ($low(a, b), $high(a, b)) };
                    return (
                        recast($vector::simd_from(simd, low)),
                        recast($vector::simd_from(simd, high)),
                    );
                }
            };
        }
        unpack!(as_avx2, f32x8, _mm256_unpacklo_ps, _mm256_unpackhi_ps);
        unpack!(as_avx2, f64x4, _mm256_unpacklo_pd, _mm256_unpackhi_pd);
        unpack!(as_avx512, f32x16, _mm512_unpacklo_ps, _mm512_unpackhi_ps);
        unpack!(as_avx512, f64x8, _mm512_unpacklo_pd, _mm512_unpackhi_pd);
    }
    assert_eq!(size_of::<V>(), 16, "every other instruction set has vectors of one part");
    a.interleave(b)
}
