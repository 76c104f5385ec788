//! The operators on units. The twin of `kernels/scan/array/arithmetic.cuh`.

use bytemuck::cast;

use crate::scan::operator::tabulate;
use crate::scan::scalar::{Binary, Unary};
use crate::scan::{MatrixProduct, Operator, Scalar, Value};

/// An operator on `[S; N]`, with what it makes of a value and its gate.
pub(super) trait Rule<S, const N: usize>: Copy + Sync {
    /// What is scanned.
    type Step: Value;
    /// Whether a `combine` costs so much less than a mispredicted branch that some may be wasted.
    const CHEAP: bool;

    fn step(self, value: [S; N], gate: impl FnOnce() -> [S; N]) -> Self::Step;
    /// A step that only ever stands first in its segment.
    fn seed(self, unit: [S; N]) -> Self::Step;
    fn result(self, step: Self::Step) -> [S; N];
    fn combine(self, earlier: Self::Step, later: Self::Step) -> Self::Step;
}

/// A function of two units.
#[derive(Clone, Copy)]
pub(super) struct Plain<F, const CHEAP: bool>(pub F);

impl<S: Scalar, const N: usize, F, const CHEAP: bool> Rule<S, N> for Plain<F, CHEAP>
where
    F: Fn([S; N], [S; N]) -> [S; N] + Copy + Sync,
{
    type Step = [S; N];
    const CHEAP: bool = CHEAP;

    #[inline(always)]
    fn step(self, value: [S; N], _: impl FnOnce() -> [S; N]) -> [S; N] {
        value
    }

    #[inline(always)]
    fn seed(self, unit: [S; N]) -> [S; N] {
        unit
    }

    #[inline(always)]
    fn result(self, step: [S; N]) -> [S; N] {
        step
    }

    #[inline(always)]
    fn combine(self, earlier: [S; N], later: [S; N]) -> [S; N] {
        self.0(earlier, later)
    }
}

/// The recurrence, whose step is a state and the gate that an earlier state would pass. If `PULLS`,
/// a value passes its own gate too, as in the gradient of `kernels/scan/array/run.cuh`.
#[derive(Clone, Copy)]
pub(super) struct Gated<const PULLS: bool>;

impl<S: Scalar, const N: usize, const PULLS: bool> Rule<S, N> for Gated<PULLS> {
    type Step = [[S; N]; 2];
    const CHEAP: bool = N == 1;

    #[inline(always)]
    fn step(self, value: [S; N], gate: impl FnOnce() -> [S; N]) -> Self::Step {
        let gate = gate();
        [if PULLS { times(value, gate) } else { value }, gate]
    }

    #[inline(always)]
    fn seed(self, unit: [S; N]) -> Self::Step {
        [unit, [S::ZERO; N]]
    }

    #[inline(always)]
    fn result(self, step: Self::Step) -> [S; N] {
        step[0]
    }

    #[inline(always)]
    fn combine(self, [state, passed]: Self::Step, [value, gate]: Self::Step) -> Self::Step {
        let (state, passed) = (times(state, gate), times(passed, gate));
        // Gates above a half would hold their product at the least subnormal for ever, and many
        // processors take a hundred cycles for each operation on one.
        let flushed = |gate: S| {
            let size = S::apply_binary(Binary::Max, gate, S::apply_unary(Unary::Neg, gate));
            if size < S::LEAST_NORMAL { S::ZERO } else { gate }
        };
        [
            tabulate(|i| S::apply_binary(Binary::Add, state[i], value[i])),
            tabulate(|i| flushed(passed[i])),
        ]
    }
}

/// The product of two numbers, or of two matrices that go row by row. Twelve numbers are a matrix
/// without its last row, 0 0 0 1.
#[inline(always)]
pub(super) fn times<S: Scalar, const N: usize>(a: [S; N], b: [S; N]) -> [S; N] {
    let term = |left: usize, right: usize| S::apply_binary(Binary::Mul, a[left], b[right]);
    let plus = |a: S, b: S| S::apply_binary(Binary::Add, a, b);
    match N {
        1 => [term(0, 0); N],
        // `MatrixProduct` goes column by column, and so sees the transposes.
        16 => cast(MatrixProduct.combine(cast::<_, [S; 16]>(b), cast(a))),
        _ => tabulate(|i| {
            let (row, column) = (i / 4 * 4, i % 4);
            let sum = plus(term(row, column), term(row + 1, 4 + column));
            let turned = plus(sum, term(row + 2, 8 + column));
            if column == 3 { plus(turned, a[i]) } else { turned }
        }),
    }
}
