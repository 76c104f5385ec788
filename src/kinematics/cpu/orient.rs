//! Orients the nodes of a group's legs: the part that the forward, tangent and gradient passes
//! share.
//!
//! A bond turns its parent's frame by Rx(offset) · Rz(π − angle) · Rx(torsion). The torsion moves
//! only the node's children, whose offsets turn about the same axis. So a node hands its torsion
//! down as a number, and each child turns by the sum. That saves one sine and cosine in three.

use std::f64::consts::PI;

use fearless_simd::prelude::*;
use glam::DVec3;

use super::group::Group;
use super::lanes::{Lanes, splat};
use super::rotation::Rotation;
use super::stack::{FEW_LEVELS, Stack};
use super::trigonometry::{half_bond_direction, half_direction, wrapped_sum};
use super::walk::{LEVELS, Step};
use crate::kinematics::Real;
use crate::kinematics::angles::wrap;

/// One step's nodes.
#[derive(Clone, Copy)]
pub(super) struct Bond<S: Simd, T: Real> {
    /// The node's rotation before its torsion, in the frame that the leg hangs from. The bond
    /// lies along its x axis, and the angle bends about its z axis.
    pub bent: Rotation<S, T>,
    pub length: Lanes<S, T>,
}

/// Goes down the legs with a state of `N` numbers, which is `start` at the node that they hang
/// from. Returns the exits' rotations and states.
///
/// `visit` takes a step's index, its bonds and the parents' states. It fills the step's record, and
/// gives the nodes' own states. Until then, five numbers of each record hold what one stage leaves
/// for the next. `prefetch` is called at each [turn](Group::turn).
#[inline(always)]
pub(super) fn orient<S: Simd, T: Real, const N: usize, const RECORD: usize>(
    group: &Group<S, T>,
    rows: &[[T; 4]],
    records: &mut [[Lanes<S, T>; RECORD]],
    start: [Lanes<S, T>; N],
    prefetch: impl Fn(usize),
    visit: impl Fn(usize, Bond<S, T>, [Lanes<S, T>; N], &mut [Lanes<S, T>; RECORD]) -> [Lanes<S, T>; N],
) -> (Rotation<S, T>, [Lanes<S, T>; N]) {
    if group.levels <= FEW_LEVELS {
        orient_with::<S, T, N, RECORD, FEW_LEVELS>(group, rows, records, start, prefetch, visit)
    } else {
        orient_with::<S, T, N, RECORD, LEVELS>(group, rows, records, start, prefetch, visit)
    }
}

/// One step's whole work is a longer chain of operations than the CPU looks ahead, and needs more
/// registers than it has. So it is done in four loops, in each of which several steps overlap.
#[inline(always)]
fn orient_with<S: Simd, T: Real, const N: usize, const RECORD: usize, const LEVELS: usize>(
    group: &Group<S, T>,
    rows: &[[T; 4]],
    records: &mut [[Lanes<S, T>; RECORD]],
    start: [Lanes<S, T>; N],
    prefetch: impl Fn(usize),
    visit: impl Fn(usize, Bond<S, T>, [Lanes<S, T>; N], &mut [Lanes<S, T>; RECORD]) -> [Lanes<S, T>; N],
) -> (Rotation<S, T>, [Lanes<S, T>; N]) {
    let (zero, records) = (splat::<S, T>(group.simd, 0.0), &mut records[..group.steps.len()]);
    let mut torsions = Stack::<S, T, 1, LEVELS>::new([zero]);
    for (index, (step, record)) in group.steps.iter().zip(&mut *records).enumerate() {
        prefetch(group.turn(0, index));
        let [length, angle, torsion, offset] = bond_columns(group, step, rows);
        let [handed_down] = torsions.parent(group, step);
        torsions.push(group, step, [torsion]);
        record[..4].copy_from_slice(&[length, angle, offset, handed_down]);
    }

    for (index, record) in records.iter_mut().enumerate() {
        prefetch(group.turn(1, index));
        let [a, b] = half_direction::<S, T>(wrapped_sum::<S, T>(record[3], record[2]));
        let [c, d] = half_bond_direction::<S, T>(record[1]);
        record[1..5].copy_from_slice(&[a, b, c, d]);
    }

    let mut rotations = Stack::<S, T, 4, LEVELS>::new(Rotation::<S, T>::identity(group.simd).0);
    for (index, (step, record)) in group.steps.iter().zip(&mut *records).enumerate() {
        prefetch(group.turn(2, index));
        let parent = Rotation::<S, T>(rotations.parent(group, step));
        let bent = parent.twisted([record[1], record[2]]).bent([record[3], record[4]]);
        rotations.push(group, step, bent.0);
        record[1..5].copy_from_slice(&bent.0);
    }
    let last_twist = half_direction::<S, T>(wrapped_sum::<S, T>(torsions.trunk()[0], zero));
    let exits = Rotation(rotations.trunk()).twisted(last_twist);

    let mut states = Stack::<S, T, N, LEVELS>::new(start);
    for (index, (step, record)) in group.steps.iter().zip(records).enumerate() {
        prefetch(group.turn(3, index));
        let bent = Rotation([record[1], record[2], record[3], record[4]]);
        let state =
            visit(index, Bond { bent, length: record[0] }, states.parent(group, step), record);
        states.push(group, step, state);
    }
    (exits, states.trunk())
}

/// The torsions of a step's nodes, in [−π, π]. Only a whole frame needs them by themselves.
#[inline(always)]
pub(super) fn torsions<S: Simd, T: Real>(
    group: &Group<S, T>,
    step: &Step,
    rows: &[[T; 4]],
) -> Lanes<S, T> {
    let [_, _, torsion, _] = bond_columns(group, step, rows);
    wrapped_sum::<S, T>(torsion, splat::<S, T>(group.simd, 0.0))
}

/// The columns of the step's rows, with the angle in [−π, π], and the torsion and the offset
/// small enough that their sum loses no digit that matters.
#[inline(always)]
fn bond_columns<S: Simd, T: Real>(
    group: &Group<S, T>,
    step: &Step,
    rows: &[[T; 4]],
) -> [Lanes<S, T>; 4] {
    let [length, angle, torsion, offset] = group.gather(step, rows, |row| row);
    let (half_turn, most) = (splat::<S, T>(group.simd, PI), splat::<S, T>(group.simd, 8.0));
    let inside = (angle * angle).simd_le(half_turn * half_turn)
        & torsion.mul_add(torsion, offset * offset).simd_le(most * most);
    if inside.all_true() {
        return [length, angle, torsion, offset];
    }
    let mut angles = [angle, torsion, offset];
    for column in &mut angles {
        wrap_lanes(column.as_mut_slice(), (!inside).to_bitmask());
    }
    [length, angles[0], angles[1], angles[2]]
}

#[cold]
fn wrap_lanes<T: Real>(angles: &mut [T], lanes: u64) {
    for (_, angle) in angles.iter_mut().enumerate().filter(|(lane, _)| lanes >> lane & 1 == 1) {
        *angle = wrap(*angle);
    }
}

/// The first three numbers of a row.
#[inline(always)]
pub(super) fn vector<T: Real>([x, y, z, _]: [T; 4]) -> DVec3 {
    DVec3::new(x.to_f64(), y.to_f64(), z.to_f64())
}
