//! The lanes of a bundle that one vector holds, and how their numbers come from memory and go back.

use std::marker::PhantomData;

use fearless_simd::prelude::*;
use fearless_simd::u32x8;

use super::lanes::{Lanes, MOST_LANES, Mask, rarely};
use super::prefetch::{Cache, prefetch};
use super::scatter::Scatter;
use super::transpose::{gather, recast, scatter};
use super::walk::{Piece, Set, Step, Walk};
use crate::kinematics::Real;
use crate::kinematics::index::Numbered;

/// A little more than the longest leg: how many steps ahead a pass asks for memory.
const LEAD: usize = 72;

/// How far a pass has come in its work on a group, which takes `TURNS` turns for each step.
#[derive(Clone, Copy)]
pub(super) struct Turn<const TURNS: usize>(usize);

/// As many lanes of a bundle as a vector of `T` has, and their pieces. A pass finishes one group
/// before the next, while its numbers are in the L1 cache. No lane sees another, so the grouping
/// changes no bit.
#[derive(Clone, Copy)]
pub(super) struct Group<'a, S, T> {
    pub simd: S,
    pub steps: &'a [Step],
    /// How many levels of the stack are in use.
    pub levels: usize,
    walk: &'a Walk,
    /// The walk's, which the compiler would otherwise read again after each store.
    node_count: usize,
    first_lane: usize,
    first_node: usize,
    pieces: [u16; 2],
    precision: PhantomData<T>,
}

impl Walk {
    /// Each group's pieces hang from its own or from those of earlier groups.
    #[inline(always)]
    pub fn groups<S: Simd, T: Real>(
        &self,
        simd: S,
    ) -> impl DoubleEndedIterator<Item = Group<'_, S, T>> {
        let width = Lanes::<S, T>::LEN;
        let places = (0..self.bundles.len() * MOST_LANES / width).map(move |index| index * width);
        places.filter_map(
            #[inline(always)]
            move |place| {
                let (bundle, first_lane) = (&self.bundles[place / MOST_LANES], place % MOST_LANES);
                let len =
                    bundle.lens[first_lane..][..width].iter().fold(0, |most, &len| len.max(most));
                let steps = &self.steps[bundle.first_step as usize..][..len.into()];
                let pieces = [bundle.pieces[first_lane], bundle.pieces[first_lane + width]];
                (pieces[0] < pieces[1]).then_some(Group {
                    simd,
                    steps,
                    levels: bundle.levels.into(),
                    walk: self,
                    node_count: self.node_count,
                    first_lane,
                    first_node: steps.first().map_or(0, |step| step.nodes[first_lane].index()),
                    pieces,
                    precision: PhantomData,
                })
            },
        )
    }
}

impl<'a, S: Simd, T: Real> Group<'a, S, T> {
    const LEN: usize = Lanes::<S, T>::LEN;

    /// The mask changes nothing, but shows the compiler that all the group's lanes are within the
    /// bundle.
    #[inline(always)]
    fn first_lane(&self) -> usize {
        self.first_lane & (MOST_LANES - Self::LEN)
    }

    /// Each piece after its slot.
    #[inline(always)]
    pub fn pieces(&self) -> impl DoubleEndedIterator<Item = (usize, Piece)> + use<'a, S, T> {
        self.walk.slotted(self.pieces[0]..self.pieces[1])
    }

    /// The slot before those of its pieces.
    #[inline(always)]
    pub fn slot_before(&self) -> usize {
        self.walk.own_slots().start + usize::from(self.pieces[0]) - 1
    }

    #[inline(always)]
    pub fn mask(&self, step: &Step, set: Set) -> Mask<S, T> {
        let first = self.first_lane();
        if size_of::<Lanes<S, T>>() == size_of::<u32x8<S>>() {
            // AVX2 chooses between vectors by their sign bits. It loads four bytes into all lanes
            // for nothing, and one shift then puts each lane's bit in that place. The set is the
            // upper two bytes. Were it the lower two, the compiler would load only those, and take
            // two more instructions to spread them.
            let shifts =
                u32x8::from_fn(self.simd, |word| (15 - word * Self::LEN / 8) as u32) - first as u32;
            let bytes = bytemuck::cast([step.sets[set.0 - 1], step.sets[set.0]]);
            let bits = u32x8::splat(self.simd, u32::from_le_bytes(bytes));
            return recast::<S, Lanes<S, T>>(bits << shifts).is_sign_negative();
        }
        let bits = match Self::LEN {
            MOST_LANES => step.lanes(set),
            _ => u16::from(step.sets[set.0][first / 8] >> (first % 8)),
        };
        Mask::<S, T>::from_bitmask(self.simd, bits.into())
    }

    /// Asks the first cache for one step's share of the group's items of an array by node. Which those are
    /// is a guess, and it is right if the nodes are in the usual order, residue by residue.
    #[inline(always)]
    pub fn prefetch<U>(&self, array: *const U, step: usize) {
        prefetch(
            array.wrapping_add(self.first_node + Self::LEN * step),
            Self::LEN * size_of::<U>(),
            Cache::First,
        );
    }

    /// Asks the second cache for the same items, a share at each [turn](Self::turn). One core can
    /// fetch only so much at a time, so the requests are spread evenly over all the turns.
    #[inline(always)]
    pub fn prefetch_slowly<U, const TURNS: usize>(&self, array: *const U, Turn(turn): Turn<TURNS>) {
        let share = (Self::LEN * size_of::<U>()).div_ceil(TURNS);
        prefetch(
            array.wrapping_add(self.first_node).wrapping_byte_add(share * turn),
            share,
            Cache::Second,
        );
    }

    /// `array` moved on, so that the group's items are those of the groups that come next.
    #[inline(always)]
    pub fn ahead<U>(&self, array: *const U) -> *const U {
        array.wrapping_add(Self::LEN * LEAD)
    }

    /// The turn that comes `index` turns after `rounds` turns for each of the steps.
    #[inline(always)]
    pub fn turn<const TURNS: usize>(&self, rounds: usize, index: usize) -> Turn<TURNS> {
        Turn(rounds * self.steps.len() + index)
    }

    #[inline(always)]
    fn node(&self, step: &Step, lane: usize) -> usize {
        step.nodes[self.first_lane() + lane].index()
    }

    /// The columns of the step's rows. `row` finds a row in an item of `items`, which is by node.
    #[inline(always)]
    pub fn gather<U>(
        &self,
        step: &Step,
        items: &[U],
        row: impl Fn(&U) -> &[T; 4] + Copy,
    ) -> [Lanes<S, T>; 4] {
        assert!(self.node_count <= items.len());
        // SAFETY: every node is within `items`, as asserted.
        gather(self.simd, |lane| row(unsafe { items.get_unchecked(self.node(step, lane)) }))
    }

    /// Likewise of items of three numbers, which are read four at a time where there is a fourth.
    #[inline(always)]
    pub fn gather_points(&self, step: &Step, points: &[[T; 3]]) -> [Lanes<S, T>; 3] {
        assert!(self.node_count <= points.len());
        let [x, y, z, _] = if step.lanes(Set::LAST_NODE) != 0 {
            rarely();
            let mut rows = [[T::default(); 4]; MOST_LANES];
            for (lane, row) in rows[..Self::LEN].iter_mut().enumerate() {
                row[..3].copy_from_slice(&points[self.node(step, lane)]);
            }
            gather(self.simd, |lane| &rows[lane])
        } else {
            // SAFETY: every node is within `points`, as asserted, and so is the next after it.
            gather(self.simd, |lane| unsafe {
                &*points.as_ptr().add(self.node(step, lane)).cast::<[T; 4]>()
            })
        };
        [x, y, z]
    }

    /// Writes row number `row` of each node's item of `output`. The first step must be written
    /// last: see [`Step::nodes`].
    ///
    /// # Safety
    ///
    /// No other thread may use the items of the walk's nodes.
    #[inline(always)]
    pub unsafe fn scatter<const ROWS: usize>(
        &self,
        step: &Step,
        columns: [Lanes<S, T>; 4],
        output: Scatter<[[T; 4]; ROWS]>,
        row: usize,
    ) {
        let start = output.start_of(self.node_count);
        // SAFETY: every node is within `output`, its item is this thread's, and one row is borrowed
        // at a time.
        scatter(
            columns,
            #[inline(always)]
            |lane, numbers| unsafe {
                (*start.add(self.node(step, lane)))[row] = numbers;
            },
        );
    }

    /// Writes the point that `point` makes of each step's record, and spoils the records.
    ///
    /// # Safety
    ///
    /// As [`Self::scatter`].
    #[inline(always)]
    pub unsafe fn scatter_points<const N: usize>(
        &self,
        records: &mut [[Lanes<S, T>; N]],
        output: Scatter<[T; 3]>,
        point: impl Fn(&[Lanes<S, T>; N]) -> [Lanes<S, T>; 3],
    ) {
        let start = output.start_of(self.node_count);
        let records = &mut records[..self.steps.len()];
        // Each point is stored as vectors, and read back lane by lane two turns later. That leaves
        // the work of taking the lanes apart to the load ports, which run beside the arithmetic.
        for index in (0..records.len() + 2).rev() {
            if let Some(record) = records.get_mut(index.wrapping_sub(2)) {
                let [x, y, z] = point(record);
                ((record[0], record[1]), record[2]) = (x.interleave(y), z);
            }
            let (Some(step), Some(record)) = (self.steps.get(index), records.get(index)) else {
                continue;
            };
            for lane in (0..Self::LEN).rev() {
                let pairs = record[2 * lane / Self::LEN].as_slice();
                // SAFETY: every node is within `output`, and its item is this thread's.
                let target = unsafe { &mut *start.add(self.node(step, lane)) };
                target[..2].copy_from_slice(&pairs[2 * lane % Self::LEN..][..2]);
                target[2] = record[2].as_slice()[lane];
            }
        }
    }
}
