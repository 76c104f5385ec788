//! One thread's working memory, and what passes between tiles.

use std::cell::RefCell;

use fearless_simd::prelude::*;
use glam::{DQuat, DVec3};

use super::lanes::Lanes;
use super::walk::Walk;
use crate::kinematics::Real;
use crate::kinematics::index::{Numbered, Slot};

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

/// What is known of each slot, and the records of a pass's stages. It grows to what the largest
/// tile so far has needed.
#[derive(Default)]
pub(super) struct Scratch {
    /// Quaternions, of nearly unit length.
    pub rotations: Vec<[f64; 4]>,
    pub positions: Vec<[f64; 4]>,
    /// A force and a torque, or a spin and a velocity.
    pub screws: Vec<[[f64; 4]; 2]>,
    pub records: Records,
    pub more_records: Records,
}

impl Scratch {
    /// Lends this thread's scratch to `work`, which must not wait for the thread pool.
    pub fn with<R>(work: impl FnOnce(&mut Self) -> R) -> R {
        thread_local!(static SCRATCH: RefCell<Scratch> = RefCell::default());
        SCRATCH.with_borrow_mut(work)
    }

    /// Makes room for the slots of `walk`, and fills those before its own from `entries`.
    pub fn enter(&mut self, walk: &Walk, entries: impl Iterator<Item = Pose>) {
        let count = walk.own_slots().end;
        if self.rotations.len() < count {
            self.rotations.resize(count, [0.0; 4]);
            self.positions.resize(count, [0.0; 4]);
            self.screws.resize(count, [[0.0; 4]; 2]);
        }
        for (slot, pose) in entries.enumerate() {
            self.rotations[slot] = pose.rotation.into();
            self.positions[slot] = pose.position.extend(0.0).into();
        }
    }

    pub fn pose(&self, slot: Slot) -> Pose {
        let position = DVec3::from_slice(&self.positions[slot.index()]);
        Pose { rotation: unit(self.rotations[slot.index()]), position }
    }

    pub fn wrench(&self, slot: Slot) -> Wrench {
        let [force, torque] = &self.screws[slot.index()];
        Wrench { force: DVec3::from_slice(force), torque: DVec3::from_slice(torque) }
    }

    pub fn add_wrench(&mut self, slot: Slot, other: Wrench) {
        let Wrench { force, torque } = self.wrench(slot);
        self.screws[slot.index()] =
            [force + other.force, torque + other.torque].map(|sum| sum.extend(0.0).into());
    }
}

/// One of [`Scratch::rotations`], with the length that rounding has changed put right.
#[inline(always)]
pub(super) fn unit(rotation: [f64; 4]) -> DQuat {
    DQuat::from_array(rotation).normalize()
}

/// Memory for what one stage of a pass leaves for the next. It holds whatever was last written there.
#[derive(Default)]
pub(super) struct Records(Vec<Line>);

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
struct Line([u8; 64]);

impl Records {
    /// Room for `count` plain values.
    #[inline(always)]
    pub fn values<U: bytemuck::Pod>(&mut self, count: usize) -> &mut [U] {
        let bytes = count * size_of::<U>();
        if size_of_val(&*self.0) < bytes {
            self.0.resize(bytes.div_ceil(size_of::<Line>()), bytemuck::Zeroable::zeroed());
        }
        bytemuck::cast_slice_mut(&mut bytemuck::cast_slice_mut::<_, u8>(&mut self.0)[..bytes])
    }

    /// Room for `count` records of `N` vectors.
    #[inline(always)]
    pub fn take<S: Simd, T: Real, const N: usize>(
        &mut self,
        _: S,
        count: usize,
    ) -> &mut [[Lanes<S, T>; N]] {
        const { assert!(align_of::<Lanes<S, T>>() <= align_of::<Line>()) };
        let bytes = self.values::<u8>(count * size_of::<[Lanes<S, T>; N]>());
        // SAFETY: the bytes are as many as the records need, and start on a line. A vector is plain
        // numbers and an empty token, and the caller has shown that the token may exist.
        unsafe { std::slice::from_raw_parts_mut(bytes.as_mut_ptr().cast(), count) }
    }
}
