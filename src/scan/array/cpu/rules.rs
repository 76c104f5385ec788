//! The operators on units. The twin of `kernels/scan/array/arithmetic.cuh`.

use bytemuck::cast;

use crate::scan::cpu::Slots;
use crate::scan::operator::tabulate;
use crate::scan::scalar::{Binary, Unary};
use crate::scan::{MatrixProduct, Operator, Scalar, Value};

/// Going down one channel, a cheap operator takes a block of this many rows at a time. The block is
/// scanned by itself, so only one `combine` has to wait for the rows before it. A shorter segment
/// takes a whole block too, which saves a branch on its length. Later segments overwrite the excess.
pub(super) const BLOCK: usize = 8;

/// What is scanned, as units.
#[derive(Clone, Copy)]
pub(super) struct Rows<'a, S, const N: usize> {
    pub values: Slots<'a, [S; N]>,
    pub gates: Slots<'a, [S; N]>,
    /// The units from a row to the next in the scan's order. It wraps, and so can go backwards.
    pub pitch: usize,
}

impl<S, const N: usize> Rows<'_, S, N> {
    #[inline(always)]
    pub fn below(&self, index: usize, rows: usize) -> usize {
        index.wrapping_add(rows.wrapping_mul(self.pitch))
    }
}

/// What is scanned for one channel: a unit alone, or a unit and its gate.
pub(super) trait Step<S, const N: usize>: Value {
    fn new(value: [S; N], gate: impl FnOnce() -> [S; N]) -> Self;
    /// A step that only ever stands first in its segment, so that its gate does not matter.
    fn seed(unit: [S; N]) -> Self;
    fn result(self) -> [S; N];
}

impl<S: Scalar, const N: usize> Step<S, N> for [S; N] {
    #[inline(always)]
    fn new(value: Self, _: impl FnOnce() -> Self) -> Self {
        value
    }

    #[inline(always)]
    fn seed(unit: Self) -> Self {
        unit
    }

    #[inline(always)]
    fn result(self) -> Self {
        self
    }
}

impl<S: Scalar, const N: usize> Step<S, N> for [[S; N]; 2] {
    #[inline(always)]
    fn new(value: [S; N], gate: impl FnOnce() -> [S; N]) -> Self {
        [value, gate()]
    }

    #[inline(always)]
    fn seed(unit: [S; N]) -> Self {
        [unit, [S::ZERO; N]]
    }

    #[inline(always)]
    fn result(self) -> [S; N] {
        self[0]
    }
}

/// An operator on units of `N` numbers.
pub(super) trait Rule<S: Scalar, const N: usize>: Copy + Sync {
    type Step: Step<S, N>;
    /// Whether a `combine` costs so much less than a mispredicted branch that some may be wasted.
    const CHEAP: bool;
    /// Whether it is addition, which has a faster way for a single channel.
    const ADDS: bool = false;

    fn combine(self, earlier: Self::Step, later: Self::Step) -> Self::Step;

    /// Replaces subnormal gates by zero during a long fold, for a rule that has gates.
    #[inline(always)]
    fn flushed(self, step: Self::Step) -> Self::Step {
        step
    }

    /// # Safety
    /// The unit must exist.
    #[inline(always)]
    unsafe fn read(self, rows: Rows<'_, S, N>, index: usize) -> Self::Step {
        // SAFETY: the caller's promise. Only a rule that has gates reads them.
        unsafe { Step::new(rows.values.read(index), || rows.gates.read(index)) }
    }

    /// Writes the inclusive results of the block that starts at `from` down the rows from `to`, and
    /// returns what comes before the next block.
    ///
    /// # Safety
    /// Both blocks must exist, and no other thread may be using the results'.
    #[inline(always)]
    unsafe fn scan_block(
        self,
        rows: Rows<'_, S, N>,
        from: usize,
        before: Option<Self::Step>,
        (results, to): (Slots<'_, [S; N]>, usize),
    ) -> Self::Step {
        let after = |own| before.map_or(own, |before| self.combine(before, own));
        // SAFETY: the caller's promise.
        unsafe {
            let mut own = self.read(rows, from);
            results.write(to, after(own).result());
            for rank in 1..BLOCK {
                own = self.combine(own, self.read(rows, rows.below(from, rank)));
                results.write(rows.below(to, rank), after(own).result());
            }
            after(own)
        }
    }

    /// The fold of one or more blocks.
    ///
    /// # Safety
    /// They must exist.
    #[inline(always)]
    unsafe fn fold_blocks(self, rows: Rows<'_, S, N>, from: usize, count: usize) -> Self::Step {
        // SAFETY: the caller's promise.
        let step = |row| unsafe { self.read(rows, rows.below(from, row)) };
        let pair = |row| self.combine(step(row), step(row + 1));
        let four = |row| self.combine(pair(row), pair(row + 2));
        let block = |number| self.combine(four(number * BLOCK), four(number * BLOCK + 4));
        (1..count)
            .fold(block(0), |folded, number| self.flushed(self.combine(folded, block(number))))
    }
}

/// A function of two units.
#[derive(Clone, Copy)]
pub(super) struct Plain<F, const CHEAP: bool, const ADDS: bool = false>(pub F);

impl<S: Scalar, const N: usize, F, const CHEAP: bool, const ADDS: bool> Rule<S, N>
    for Plain<F, CHEAP, ADDS>
where
    F: Fn([S; N], [S; N]) -> [S; N] + Copy + Sync,
{
    type Step = [S; N];
    const CHEAP: bool = CHEAP;
    const ADDS: bool = ADDS;

    #[inline(always)]
    fn combine(self, earlier: [S; N], later: [S; N]) -> [S; N] {
        self.0(earlier, later)
    }
}

/// The recurrence. Its step is a state and the product of the gates so far, by which an earlier state
/// is multiplied. If `PULLS`, each value is first multiplied by its own gate, as the gradient in
/// `kernels/scan/array/run.cuh` needs.
#[derive(Clone, Copy)]
pub(super) struct Gated<const PULLS: bool>;

impl<S: Scalar, const N: usize, const PULLS: bool> Rule<S, N> for Gated<PULLS> {
    type Step = [[S; N]; 2];
    const CHEAP: bool = N == 1;

    #[inline(always)]
    unsafe fn read(self, rows: Rows<'_, S, N>, index: usize) -> Self::Step {
        // SAFETY: the caller's promise.
        let (value, gate) = unsafe { (rows.values.read(index), rows.gates.read(index)) };
        [if PULLS { times(value, gate) } else { value }, gate]
    }

    #[inline(always)]
    fn combine(self, [state, passed]: Self::Step, [value, gate]: Self::Step) -> Self::Step {
        let (state, passed) = (times(state, gate), times(passed, gate));
        [tabulate(|i| S::apply_binary(Binary::Add, state[i], value[i])), passed]
    }

    /// The least subnormal times a gate above a half rounds to itself, so the product would never
    /// reach zero. Many processors take a hundred cycles for each operation on a subnormal.
    #[inline(always)]
    fn flushed(self, [state, passed]: Self::Step) -> Self::Step {
        let size = |gate: S| S::apply_binary(Binary::Max, gate, S::apply_unary(Unary::Neg, gate));
        [state, tabulate(|i| if size(passed[i]) < S::LEAST_NORMAL { S::ZERO } else { passed[i] })]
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
