//! The gradient pass within one walk.
//!
//! A force can be resolved along a leg's own axes only once all earlier pieces are oriented,
//! and a leg's nodes bear the wrenches of all later ones. So the walk is first oriented from
//! the top. Then each group, from the last to the first, goes through three stages:
//!
//! 1. Each lane sums the wrenches within its leg, from the leaves up.
//! 2. The pieces pass their totals up to one another, in `f64`.
//! 3. Each lane adds what hangs from its exit to its trunk, and resolves the wrenches into derivatives.

use fearless_simd::prelude::*;
use glam::{DQuat, DVec3};

use super::gradient::Pulls;
use super::join::{ByLane, join_rotations, moment};
use super::lanes::{Lanes, narrow, resolve, splat, widen};
use super::orient::{orient, vector};
use super::prefetch::{Cache, prefetch};
use super::project::{Oriented, project, sum_legs};
use super::scratch::{Scratch, Wrench, unit};
use super::walk::{Kind, Piece, Walk};
use super::{Rows, RowsOut};
use crate::kinematics::Real;

use crate::kinematics::index::{Node, Numbered, RotationRow};

/// Takes from `scratch` the rotations of the slots before the walk's own, and the wrenches that
/// hang from any slot outside the walk. Leaves there the total wrench of each slot before its own.
#[inline(always)]
pub(super) fn sum_wrenches<S: Simd, T: Real>(
    simd: S,
    walk: &Walk,
    inputs @ (internal, _): (Rows<T>, Pulls<T>),
    scratch: &mut Scratch,
    output: Option<RowsOut<T>>,
) {
    let Scratch { rotations, screws: wrenches, records, more_records, .. } = scratch;
    let count = walk.groups::<S, T>(simd).map(|group| group.steps.len() + 1).sum();
    let mut records = records.take::<S, T, 10>(simd, count);
    let written = output.map_or(internal.nodes.as_ptr(), |[rows, _]| rows.as_ptr());
    orient_walk(simd, walk, inputs, rotations, records, written);

    for group in walk.groups::<S, T>(simd).rev() {
        let own;
        (records, own) = records.split_at_mut(records.len() - group.steps.len() - 1);
        let (oriented, [axes @ .., _]) = (&own[..group.steps.len()], own[group.steps.len()]);
        let sums = more_records.take::<S, T, 6>(simd, group.steps.len());
        // The group before is written next. In a batch, the next member's rows come after this one's.
        let before = written.wrapping_sub(Lanes::<S, T>::LEN * group.steps.len());
        let ahead = [before, internal.nodes.as_ptr().wrapping_add(walk.node_count)];
        let [a, b, c] = sum_legs(&group, inputs, axes, oriented, sums, (ahead, written));
        let totals = [ByLane::<S, T>::of(a), ByLane::of(b), ByLane::of(c)];

        let mut carries = [ByLane::<S, T>::new(simd); 2];
        for (slot, Piece { parent, kind }) in group.pieces().rev() {
            let [force, torque] = wrenches[slot];
            let (force, torque) = (widen(simd, force), widen(simd, torque));
            let [own_force, own_torque, step] = match kind {
                Kind::Jump(node, row) => {
                    let frames = [rotations[parent.index()], rotations[slot]];
                    let [a, b, c] = sum_jump((node, row), inputs, frames, wrenches[slot], output);
                    [widen(simd, a), widen(simd, b), widen(simd, c)]
                }
                Kind::Leg(lane) => {
                    carries[0].set(lane, force);
                    carries[1].set(lane, torque);
                    [totals[0].get(lane), totals[1].get(lane), totals[2].get(lane)]
                }
            };
            let [forces, torques] = &mut wrenches[parent.index()];
            *forces = *(widen(simd, *forces) + own_force + force);
            *torques = *(widen(simd, *torques) + own_torque + moment(step, force) + torque);
        }

        let Some([rows, _]) = output else { continue };
        let carry = [resolve(axes, carries[0].vectors()), resolve(axes, carries[1].vectors())];
        project(&group, oriented, sums, carry, rows, ahead);
    }
}

/// Gives each piece's slot its rotation. For each group it makes a record of each step's bonds, and
/// then one of the axes that the legs hang from.
#[inline(always)]
fn orient_walk<S: Simd, T: Real>(
    simd: S,
    walk: &Walk,
    (internal, pulls): (Rows<T>, Pulls<T>),
    rotations: &mut [[f64; 4]],
    mut rest: &mut [Oriented<S, T>],
    written: *const [T; 4],
) {
    let zero = splat::<S, T>(simd, 0.0);
    let x_axis: [Lanes<S, T>; 3] = [splat::<S, T>(simd, 1.0), zero, zero];
    for group in walk.groups::<S, T>(simd) {
        let records;
        (records, rest) = rest.split_at_mut(group.steps.len() + 1);
        let first_record = records.as_ptr();
        // The last group is the first to be written, and needs no more rows.
        let ahead = if rest.is_empty() { written } else { group.ahead(internal.nodes.as_ptr()) };
        let (exits, _) = orient(
            &group,
            internal.nodes,
            records,
            x_axis,
            #[inline(always)]
            |turn| {
                group.prefetch_slowly(ahead, turn);
                match pulls {
                    Pulls::Positions(forces) => group.prefetch_slowly(forces.as_ptr(), turn),
                    Pulls::Frames(frames) => group.prefetch_slowly(frames.as_ptr(), turn),
                }
            },
            #[inline(always)]
            |step, bond, [g, h, i], record| {
                // The first half of each record is in the cache, and the second is soon written.
                let second_half =
                    first_record.wrapping_add(step + 4).cast::<[Lanes<S, T>; 5]>().wrapping_add(1);
                prefetch(second_half, size_of::<[Lanes<S, T>; 5]>(), Cache::First);
                let ([a, b, c], [d, e, f]) = (bond.bent.x_axis(), bond.bent.z_axis());
                *record = [bond.length, a, b, c, d, e, f, g, h, i];
                [a, b, c]
            },
        );
        records[group.steps.len()][..9]
            .copy_from_slice(&join_rotations(&group, exits, internal, rotations));
    }
}

/// Writes a jump's rows of the gradient. It takes the rotations of the parent and of the jump, and
/// the wrench that hangs from the jump. Returns the jump's own force, its own torque about its
/// parent, and the vector to it from there.
fn sum_jump<T: Real>(
    (node, row): (Node, RotationRow),
    (internal, pulls): (Rows<T>, Pulls<T>),
    rotations: [[f64; 4]; 2],
    carry: [[f64; 4]; 2],
    output: Option<RowsOut<T>>,
) -> [[f64; 4]; 3] {
    let [parent, frame] = rotations.map(unit);
    let (own, step) = (pulls.on(node, frame), parent * vector(internal.nodes[node.index()]));
    if let Some([rows, rotation_rows]) = output {
        let total =
            Wrench { force: own.force + vector(carry[0]), torque: own.torque + vector(carry[1]) };
        let found = jump_gradient(vector(internal.rotations[row.index()]), [parent, frame], total);
        let [translation, rotation] = found.map(|own| narrow(own.extend(0.0).into()));
        // SAFETY: each jump belongs to one tile.
        unsafe {
            rows.write(node.index(), translation);
            rotation_rows.write(row.index(), rotation);
        }
    }
    [own.force, own.torque + step.cross(own.force), step].map(|own| own.extend(0.0).into())
}

/// The gradient with respect to a jump's translation and to its rotation vector `turn`.
fn jump_gradient(turn: DVec3, [parent, frame]: [DQuat; 2], wrench: Wrench) -> [DVec3; 2] {
    let (force, torque) = (parent.conjugate() * wrench.force, frame.conjugate() * wrench.torque);
    // The transposed right Jacobian of the rotation vector; by its series where the terms cancel.
    let (angle, square) = (turn.length(), turn.length_squared());
    let (first, second) = if square < 1e-4 {
        (0.5 - square / 24.0 * (1.0 - square / 30.0), (1.0 - square / 20.0) / 6.0)
    } else if square.is_finite() {
        (2.0 * (0.5 * angle).sin().powi(2) / square, (1.0 - angle.sin() / angle) / square)
    } else {
        (0.0, 0.0)
    };
    let across = turn.cross(torque);
    [force, torque + first * across + (second * turn).cross(across)]
}
