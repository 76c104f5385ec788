//! Orients the nodes of a group's legs: the part that the forward, tangent and gradient passes
//! share.
//!
//! A bond turns its parent's frame by Rx(offset) · Rz(π − angle) · Rx(torsion). The torsion moves
//! only the node's children, whose offsets turn about the same axis. So a node hands its torsion
//! down as a number, and each child turns by the sum. That saves one sine and cosine in three.

use std::f64::consts::PI;

use fearless_simd::prelude::*;
use glam::DVec3;

use super::group::{Group, Turn};
use super::lanes::{Lanes, rarely, splat};
use super::rotation::Rotation;
use super::stack::{FEW_LEVELS, Stack};
use super::trigonometry::{
    bond_difference, half_bond_direction, half_direction, usual_bond_angle, wrapped_sum,
};
use super::walk::{LEVELS, Step};
use crate::kinematics::Real;
use crate::kinematics::angles::wrap;

/// Enough steps that a stage's results are ready when the next stage takes them.
const LAG: usize = 2;

/// One step's nodes.
#[derive(Clone, Copy)]
pub(super) struct Bond<S: Simd, T: Real> {
    /// The node's rotation before its torsion, in the frame that the leg hangs from. The bond
    /// lies along its x axis, and the angle bends about its z axis.
    pub bent: Rotation<S, T>,
    pub length: Lanes<S, T>,
}

/// Orients the legs, and then [visits](visit_bonds) their bonds. Returns the exits' rotations and
/// states. `prefetch` is called for each of four [turns](Group::turn) a step.
#[inline(always)]
pub(super) fn orient_and_visit<S: Simd, T: Real, const N: usize, const RECORD: usize>(
    group: &Group<S, T>,
    rows: &[[T; 4]],
    records: &mut [[Lanes<S, T>; RECORD]],
    start: [Lanes<S, T>; N],
    prefetch: impl Fn(Turn<4>) + Copy,
    visit: impl Fn(usize, Bond<S, T>, [Lanes<S, T>; N], &mut [Lanes<S, T>; RECORD]) -> [Lanes<S, T>; N],
) -> (Rotation<S, T>, [Lanes<S, T>; N]) {
    let rotations = orient(group, rows, records, prefetch);
    let states = visit_bonds(
        group,
        records,
        start,
        #[inline(always)]
        |index, bond, parent, record| {
            prefetch(group.turn(3, index));
            visit(index, bond, parent, record)
        },
    );
    (rotations, states)
}

/// Leaves each step's [`Bond`] in the first five numbers of its record, and returns the exits'
/// rotations. `prefetch` is called for the first three [turns](Group::turn) of each step.
#[inline(always)]
pub(super) fn orient<S: Simd, T: Real, const RECORD: usize, const TURNS: usize>(
    group: &Group<S, T>,
    rows: &[[T; 4]],
    records: &mut [[Lanes<S, T>; RECORD]],
    prefetch: impl Fn(Turn<TURNS>),
) -> Rotation<S, T> {
    if group.levels <= FEW_LEVELS {
        orient_with::<S, T, RECORD, TURNS, FEW_LEVELS>(group, rows, records, prefetch)
    } else {
        orient_with::<S, T, RECORD, TURNS, LEVELS>(group, rows, records, prefetch)
    }
}

/// One step's whole work is a longer chain of operations than the CPU looks ahead. So it is done in
/// three stages, each [`LAG`] steps behind the one before: reading the rows, the polynomials, and the
/// products. They share one loop, the last stage first, so that each fills the others' waits.
#[inline(always)]
fn orient_with<S: Simd, T: Real, const RECORD: usize, const TURNS: usize, const LEVELS: usize>(
    group: &Group<S, T>,
    rows: &[[T; 4]],
    records: &mut [[Lanes<S, T>; RECORD]],
    prefetch: impl Fn(Turn<TURNS>),
) -> Rotation<S, T> {
    let (zero, records) = (splat::<S, T>(group.simd, 0.0), &mut records[..group.steps.len()]);
    let mut torsions = Stack::<S, T, 1, LEVELS>::new([zero]);
    let mut rotations = Stack::<S, T, 4, LEVELS>::new(Rotation::<S, T>::identity(group.simd).0);
    for index in 0..records.len() + 2 * LAG {
        let last = index.wrapping_sub(2 * LAG);
        if let (Some(step), Some(record)) = (group.steps.get(last), records.get_mut(last)) {
            let parent = Rotation::<S, T>(rotations.parent(group, step));
            let bent = parent.twisted([record[1], record[2]]).bent([record[3], record[4]]);
            rotations.push(group, step, bent.0);
            record[1..5].copy_from_slice(&bent.0);
        }

        if let Some(record) = records.get_mut(index.wrapping_sub(LAG)) {
            let [a, b] = half_direction::<S, T>(wrapped_sum::<S, T>(record[3], record[2]));
            let [c, d] = half_bond_direction::<S, T>(record[1]);
            record[1..5].copy_from_slice(&[a, b, c, d]);
        }

        if let (Some(step), Some(record)) = (group.steps.get(index), records.get_mut(index)) {
            for turn in 0..3 {
                prefetch(group.turn(0, 3 * index + turn));
            }
            let [length, bend, torsion, offset] = bond_columns(group, step, rows);
            let [handed_down] = torsions.parent(group, step);
            torsions.push(group, step, [torsion]);
            record[..4].copy_from_slice(&[length, bend, offset, handed_down]);
        }
    }
    let last_twist = half_direction::<S, T>(wrapped_sum::<S, T>(torsions.trunk()[0], zero));
    Rotation(rotations.trunk()).twisted(last_twist)
}

/// Goes down [oriented](orient) legs with a state of `N` numbers, which is `start` at the node that
/// they hang from. Returns the exits' states.
///
/// `visit` takes a step's index, its bonds, the parents' states and the step's record, which it may
/// overwrite. It gives the nodes' own states.
#[inline(always)]
pub(super) fn visit_bonds<S: Simd, T: Real, const N: usize, const RECORD: usize>(
    group: &Group<S, T>,
    records: &mut [[Lanes<S, T>; RECORD]],
    start: [Lanes<S, T>; N],
    visit: impl FnMut(
        usize,
        Bond<S, T>,
        [Lanes<S, T>; N],
        &mut [Lanes<S, T>; RECORD],
    ) -> [Lanes<S, T>; N],
) -> [Lanes<S, T>; N] {
    if group.levels <= FEW_LEVELS {
        visit_with::<S, T, N, RECORD, FEW_LEVELS>(group, records, start, visit)
    } else {
        visit_with::<S, T, N, RECORD, LEVELS>(group, records, start, visit)
    }
}

#[inline(always)]
fn visit_with<S: Simd, T: Real, const N: usize, const RECORD: usize, const LEVELS: usize>(
    group: &Group<S, T>,
    records: &mut [[Lanes<S, T>; RECORD]],
    start: [Lanes<S, T>; N],
    mut visit: impl FnMut(
        usize,
        Bond<S, T>,
        [Lanes<S, T>; N],
        &mut [Lanes<S, T>; RECORD],
    ) -> [Lanes<S, T>; N],
) -> [Lanes<S, T>; N] {
    let mut states = Stack::<S, T, N, LEVELS>::new(start);
    for (index, (step, record)) in group.steps.iter().zip(records).enumerate() {
        let bent = Rotation([record[1], record[2], record[3], record[4]]);
        let state =
            visit(index, Bond { bent, length: record[0] }, states.parent(group, step), record);
        states.push(group, step, state);
    }
    states.trunk()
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

/// The columns of the step's rows, with the angle as a [`bond_difference`] in [−π, π], and the torsion
/// and the offset small enough that their sum loses no digit that matters.
#[inline(always)]
fn bond_columns<S: Simd, T: Real>(
    group: &Group<S, T>,
    step: &Step,
    rows: &[[T; 4]],
) -> [Lanes<S, T>; 4] {
    let [length, angle, torsion, offset] = group.gather(step, rows, |row| row);
    let (half_turn, most) = (splat::<S, T>(group.simd, PI), splat::<S, T>(group.simd, 8.0));
    let difference = bond_difference::<S, T>(angle);
    let inside = (difference * difference).simd_le(half_turn * half_turn)
        & torsion.mul_add(torsion, offset * offset).simd_le(most * most);
    if inside.all_true() {
        return [length, difference, torsion, offset];
    }
    // This stays inline, since a call would drive the callers' states out of their registers.
    rarely();
    let (mut columns, mut lanes) = ([difference, torsion, offset], (!inside).to_bitmask());
    while lanes != 0 {
        let lane = lanes.trailing_zeros() as usize;
        let difference = angle.as_slice()[lane].to_f64() - usual_bond_angle::<T>();
        columns[0].as_mut_slice()[lane] = T::from_f64(wrap(difference));
        for column in &mut columns[1..] {
            column.as_mut_slice()[lane] = wrap(column.as_slice()[lane]);
        }
        lanes &= lanes - 1;
    }
    [length, columns[0], columns[1], columns[2]]
}

/// The first three numbers of a row.
#[inline(always)]
pub(super) fn vector<T: Real>([x, y, z, _]: [T; 4]) -> DVec3 {
    DVec3::new(x.to_f64(), y.to_f64(), z.to_f64())
}
