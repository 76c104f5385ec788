//! Joins a group's pieces to one another, which is all of a pass that goes from one thing to the
//! next.
//!
//! Here a vector holds the four numbers of one piece. They are in `f64` whatever the precision of the
//! pass, so that their own rounding does not build up along a chain.

use fearless_simd::f64x4;
use fearless_simd::prelude::*;

use super::Rows;
use super::group::Group;
use super::lanes::{Lanes, MOST_LANES, narrow_vector, permuted, splat, widen};
use super::orient::vector;
use super::rotation::Rotation;
use super::transpose::{load_columns, store_columns};
use super::walk::Kind;
use crate::kinematics::Real;
use crate::kinematics::frame::rotation_from_vector;
use crate::kinematics::index::Numbered;

/// A row for each lane of a group, on its way between the vectors and the joining of the pieces.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct ByLane<S, T> {
    rows: [[T; 4]; MOST_LANES],
    simd: S,
}

impl<S: Simd, T: Real> ByLane<S, T> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        Self { rows: [[T::default(); 4]; MOST_LANES], simd }
    }

    #[inline(always)]
    pub fn of([x, y, z]: [Lanes<S, T>; 3]) -> Self {
        let mut own = Self::new(x.token());
        store_columns([x, y, z, splat::<S, T>(own.simd, 0.0)], &mut own.rows);
        own
    }

    /// The first three columns.
    #[inline(always)]
    pub fn vectors(&self) -> [Lanes<S, T>; 3] {
        let [x, y, z, _] = load_columns(self.simd, &self.rows);
        [x, y, z]
    }

    /// `lane` is counted in the bundle.
    #[inline(always)]
    pub fn get(&self, lane: u8) -> f64x4<S> {
        widen(self.simd, self.rows[usize::from(lane) % Lanes::<S, T>::LEN])
    }

    #[inline(always)]
    pub fn set(&mut self, lane: u8, row: f64x4<S>) {
        self.rows[usize::from(lane) % Lanes::<S, T>::LEN] = narrow_vector(row);
    }
}

/// Gives the slot of each of the group's pieces its rotation, as a quaternion of nearly unit
/// length. `exits` are those of the legs in their own frames. Returns the axes of the nodes
/// that the legs hang from.
#[inline(always)]
pub(super) fn join_rotations<S: Simd, T: Real>(
    group: &Group<S, T>,
    exits: Rotation<S, T>,
    internal: Rows<T>,
    slots: &mut [[f64; 4]],
) -> [Lanes<S, T>; 9] {
    let (simd, mut lanes) = (group.simd, ByLane::<S, T>::new(group.simd));
    store_columns(exits.normalised().0, &mut lanes.rows);
    let mut latest = widen(simd, slots[group.slot_before()]);
    for (slot, piece) in group.pieces() {
        // Most pieces hang from the one before, whose rotation is still in a register.
        if piece.parent.index() != slot - 1 {
            latest = widen(simd, slots[piece.parent.index()]);
        }
        let own = match piece.kind {
            Kind::Jump(_, row) => {
                widen(simd, rotation_from_vector(vector(internal.rotations[row.index()])).into())
            }
            Kind::Leg(lane) => {
                let own = lanes.get(lane);
                lanes.set(lane, latest);
                own
            }
        };
        latest = product(latest, own);
        slots[slot] = *latest;
    }
    Rotation::<S, T>(load_columns(simd, &lanes.rows)).axes()
}

/// The product of two quaternions, each `[x, y, z, w]`.
#[inline(always)]
fn product<S: Simd>(earlier: f64x4<S>, later: f64x4<S>) -> f64x4<S> {
    let [x, y, z, w] = *earlier;
    let simd = later.simd;
    let by_x = permuted(later, [3, 2, 1, 0]) * widen(simd, [1.0, -1.0, 1.0, -1.0]);
    let by_y = permuted(later, [2, 3, 0, 1]) * widen(simd, [1.0, 1.0, -1.0, -1.0]);
    let by_z = permuted(later, [1, 0, 3, 2]) * widen(simd, [-1.0, 1.0, 1.0, -1.0]);
    by_x.mul_add(x, by_y * y) + by_z.mul_add(z, later * w)
}

/// The cross product.
#[inline(always)]
pub(super) fn moment<S: Simd>(arm: f64x4<S>, force: f64x4<S>) -> f64x4<S> {
    cycled(arm.mul_sub(cycled(force), cycled(arm) * force))
}

/// (y, z, x) for (x, y, z). Three of these make a cross product.
#[inline(always)]
fn cycled<S: Simd>(vector: f64x4<S>) -> f64x4<S> {
    permuted(vector, [1, 2, 0, 3])
}
