//! One thread's working memory, and what passes between tiles.

use std::cell::RefCell;

use glam::{DQuat, DVec3};

use super::prefetch::CACHE_LINE;
use crate::kinematics::Real;
use crate::kinematics::index::{Numbered, Slot};

const SLOTS: usize = 1 << 16;

/// An entry for every [`Slot`], so that indexing by slot needs no bounds check.
pub(super) type BySlot<T> = [T; SLOTS];

/// A rigid transform.
#[derive(Clone, Copy, Default)]
pub(super) struct Pose {
    pub rotation: DQuat,
    pub position: DVec3,
}

/// A subtree's total force, and its torque about the node that it hangs from.
#[derive(Clone, Copy, Default)]
pub(super) struct Wrench {
    pub force: DVec3,
    pub torque: DVec3,
}

/// What builds up along a chain. The sums are in `f64` whatever the precision of the pass, so
/// that their own rounding does not build up too.
pub(super) struct Scratch<'a, T> {
    /// Quaternions, of nearly unit length.
    pub rotations: &'a mut BySlot<[T; 4]>,
    pub positions: &'a mut BySlot<[f64; 4]>,
    /// A force and a torque.
    pub wrenches: &'a mut BySlot<[[f64; 4]; 2]>,
}

impl<T: Real> Scratch<'_, T> {
    /// Lends this thread's scratch to `work`, which must not wait for the thread pool.
    pub fn with<R>(work: impl FnOnce(&mut Scratch<T>) -> R) -> R {
        thread_local! {
            // The system commits only the pages that a tile touches.
            static MEMORY: RefCell<Vec<f64>> = RefCell::new(vec![0.0; 16 * SLOTS + CACHE_LINE]);
        }
        fn by_slot<U: bytemuck::Pod>(memory: &mut [f64]) -> &mut BySlot<U> {
            bytemuck::cast_slice_mut(memory).first_chunk_mut().expect("there is room for `f64`")
        }
        MEMORY.with_borrow_mut(|memory| {
            let misaligned = memory.as_ptr().align_offset(CACHE_LINE);
            let (rotations, rest) = memory[misaligned..][..16 * SLOTS].split_at_mut(4 * SLOTS);
            let (positions, wrenches) = rest.split_at_mut(4 * SLOTS);
            work(&mut Scratch {
                rotations: by_slot(rotations),
                positions: by_slot(positions),
                wrenches: by_slot(wrenches),
            })
        })
    }

    #[inline(always)]
    pub fn rotation(&self, slot: Slot) -> DQuat {
        DQuat::from_array(self.rotations[slot.index()].map(T::to_f64)).normalize()
    }

    #[inline(always)]
    pub fn pose(&self, slot: Slot) -> Pose {
        let position = DVec3::from_slice(&self.positions[slot.index()]);
        Pose { rotation: self.rotation(slot), position }
    }

    #[inline(always)]
    pub fn wrench(&self, slot: Slot) -> Wrench {
        let [force, torque] = &self.wrenches[slot.index()];
        Wrench { force: DVec3::from_slice(force), torque: DVec3::from_slice(torque) }
    }

    pub fn add_wrench(&mut self, slot: Slot, other: Wrench) {
        let Wrench { force, torque } = self.wrench(slot);
        self.wrenches[slot.index()] =
            [force + other.force, torque + other.torque].map(|sum| sum.extend(0.0).into());
    }
}
