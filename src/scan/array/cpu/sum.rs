//! The sum of a single channel, whose block of rows is a vector.

use bytemuck::cast;
use fearless_simd::prelude::*;
use fearless_simd::{f32x8, f64x8, u32x8, u64x8};

use super::pieces::{Arrays, Loops};
use super::rules::{BLOCK, Rows, Rule};
use crate::scan::Scalar;
use crate::scan::cpu::Slots;
use crate::scan::scalar::{Binary, Unary};

/// For units of one number. Its vectors have the same lanes in every instruction set, and so the
/// same bits.
#[derive(Clone, Copy)]
pub(super) struct VectorSum<I, const REVERSED: bool>(pub I);

impl<I, const REVERSED: bool> VectorSum<I, REVERSED> {
    /// The arrays must have one channel. The loops then know their steps as constants.
    #[inline(always)]
    pub fn on<S, const N: usize>(self, mut arrays: Arrays<'_, S, N>) -> Loops<'_, S, N, Self> {
        (arrays.channel, arrays.channels) = (0, 1);
        arrays.rows.pitch = if REVERSED { usize::MAX } else { 1 };
        Loops { rule: self, arrays }
    }

    /// Where the block that starts at `index` lies in memory.
    #[inline(always)]
    fn lowest(index: usize) -> usize {
        if REVERSED { index + 1 - BLOCK } else { index }
    }
}

/// Evaluates `$body` with `$vector` as the vector type that adds as `S` does.
macro_rules! with_vector {
    ($vector:ident => $body:expr) => {
        if S::IS_FLOAT && const { size_of::<S>() == 4 } {
            with_vector!($vector = f32x8 => $body)
        } else if S::IS_FLOAT {
            with_vector!($vector = f64x8 => $body)
        } else if const { size_of::<S>() == 4 } {
            with_vector!($vector = u32x8 => $body)
        } else {
            with_vector!($vector = u64x8 => $body)
        }
    };
    ($vector:ident = $type:ident => $body:expr) => {{
        use $type as $vector;
        $body
    }};
}

impl<S: Scalar, const N: usize, I: Simd, const REVERSED: bool> Rule<S, N>
    for VectorSum<I, REVERSED>
{
    type Step = [S; N];
    const CHEAP: bool = true;

    #[inline(always)]
    fn combine(self, earlier: [S; N], later: [S; N]) -> [S; N] {
        [S::apply_binary(Binary::Add, earlier[0], later[0]); N]
    }

    #[inline(always)]
    unsafe fn scan_block(
        self,
        rows: Rows<'_, S, N>,
        from: usize,
        before: Option<[S; N]>,
        (results, to): (Slots<'_, [S; N]>, usize),
    ) -> [S; N] {
        // Unlike 0, -0 changes no number that it is added to.
        let nothing = S::apply_unary(Unary::Neg, S::ZERO);
        // SAFETY: the caller's promise. A block's rows are neighbours in memory.
        with_vector!(Vector => unsafe {
            let mut sums = Vector::load_array(self.0, rows.values.read_as(Self::lowest(from)));
            if REVERSED {
                sums += sums.shift_elements_left::<1>(cast(nothing));
                sums += sums.shift_elements_left::<2>(cast(nothing));
                sums += sums.shift_elements_left::<4>(cast(nothing));
            } else {
                sums += sums.shift_elements_right::<1>(cast(nothing));
                sums += sums.shift_elements_right::<2>(cast(nothing));
                sums += sums.shift_elements_right::<4>(cast(nothing));
            }
            // To index `sums` itself would make the compiler load and store it in four parts.
            let rotated = if REVERSED { sums.rotate_elements_right::<1>() } else { sums.rotate_elements_right::<4>() };
            let mut after = cast(rotated[if REVERSED { 1 } else { 3 }]);
            if let Some(before) = before {
                sums += Vector::splat(self.0, cast(before));
                after = self.combine(before, after);
            }
            results.write_as(Self::lowest(to), sums.to_array());
            after
        })
    }

    #[inline(always)]
    unsafe fn fold_blocks(self, rows: Rows<'_, S, N>, from: usize, count: usize) -> [S; N] {
        let place = |number: usize| Self::lowest(rows.below(from, number * BLOCK));
        // SAFETY: as in `scan_block`.
        let [a, b, c, d, e, f, g, h]: [[S; N]; BLOCK] = with_vector!(Vector => unsafe {
            let mut sums = Vector::load_array(self.0, rows.values.read_as(place(0)));
            for number in 1..count {
                sums += Vector::load_array(self.0, rows.values.read_as(place(number)));
            }
            cast(sums.to_array())
        });
        let four = |a, b, c, d| self.combine(self.combine(a, b), self.combine(c, d));
        self.combine(four(a, c, e, g), four(b, d, f, h))
    }
}
