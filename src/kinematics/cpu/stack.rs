//! How a lane finds a node's parent on the way down a leg, and its siblings on the way up.

use fearless_simd::prelude::*;

use super::group::Group;
use super::lanes::{Lanes, add_where, select};
use super::walk::{Set, Step};
use crate::kinematics::Real;

/// The levels that a protein without hydrogens needs. The passes are compiled for this many and for
/// all, so that the usual stack fits in registers.
pub(super) const FEW_LEVELS: usize = 2;

/// A state of `N` numbers for each lane, at each of `LEVELS` levels.
pub(super) struct Stack<S: Simd, T: Real, const N: usize, const LEVELS: usize> {
    /// That of the latest step.
    pub latest: [Lanes<S, T>; N],
    saved: [[Lanes<S, T>; N]; LEVELS],
}

impl<S: Simd, T: Real, const N: usize, const LEVELS: usize> Stack<S, T, N, LEVELS> {
    #[inline(always)]
    pub fn new(state: [Lanes<S, T>; N]) -> Self {
        Self { latest: state, saved: [state; LEVELS] }
    }

    /// On the way down: the state of each node's parent.
    #[inline(always)]
    pub fn parent(&self, group: &Group<S, T>, step: &Step) -> [Lanes<S, T>; N] {
        let mut state = self.latest;
        for level in 0..LEVELS {
            state = select(group.mask(step, Set::follows(level)), self.saved[level], state);
        }
        state
    }

    /// On the way down: takes the nodes' own states.
    #[inline(always)]
    pub fn push(&mut self, group: &Group<S, T>, step: &Step, state: [Lanes<S, T>; N]) {
        self.latest = state;
        for level in 0..LEVELS {
            self.saved[level] =
                select(group.mask(step, Set::saved(level)), state, self.saved[level]);
        }
    }

    /// On the way down: the state of the latest node of the trunk.
    #[inline(always)]
    pub fn trunk(&self) -> [Lanes<S, T>; N] {
        self.saved[0]
    }

    /// On the way up: the nodes' `own` terms, and the sums of all their children.
    #[inline(always)]
    pub fn with_children(
        &self,
        group: &Group<S, T>,
        step: &Step,
        own: [Lanes<S, T>; N],
    ) -> [Lanes<S, T>; N] {
        add_where(group.mask(step, Set::PARENTS), own, self.latest)
    }

    /// On the way up: takes what each node passes to its parent, and adds that of its later siblings.
    /// A first child thus ends with the sum of all its parent's children.
    #[inline(always)]
    pub fn pass_up(&mut self, group: &Group<S, T>, step: &Step, mut sum: [Lanes<S, T>; N]) {
        for level in 0..LEVELS {
            sum = add_where(group.mask(step, Set::precedes(level)), sum, self.saved[level]);
            self.saved[level] =
                select(group.mask(step, Set::follows(level)), sum, self.saved[level]);
        }
        self.latest = sum;
    }
}
