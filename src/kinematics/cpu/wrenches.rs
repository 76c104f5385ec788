//! The gradient pass within one walk.
//!
//! A force can be resolved along a leg's own axes only once all earlier pieces are oriented,
//! and a leg's nodes bear the wrenches of all later ones. So the walk is first oriented from
//! the top, which leaves five numbers for each node. Then each group, from the last to the first,
//! goes through these stages:
//!
//! 1. Each lane sums the forces within its leg, and the pieces pass their totals up to one another.
//! 2. Each lane adds the force that hangs from its exit to its trunk, and sums the torques. The
//!    pieces pass those totals up too.
//! 3. Each lane adds the torque that hangs from its exit, and resolves the torques into derivatives.
//!
//! The pieces' sums are in `f64`.

use fearless_simd::prelude::*;
use glam::{DQuat, DVec3};

use super::gradient::Pulls;
use super::group::Group;
use super::join::{ByLane, join_rotations};
use super::lanes::{Lanes, narrow, resolve, widen};
use super::orient::{orient, vector};
use super::project::{Ascent, Oriented};
use super::scratch::{Scratch, Wrench, unit};
use super::walk::{Kind, Piece, Walk};
use super::{Rows, RowsOut};
use crate::kinematics::Real;
use crate::kinematics::index::{Node, Numbered, RotationRow};

/// The two halves of a slot's wrench.
const FORCE: usize = 0;
const TORQUE: usize = 1;

/// How many records hold the nine numbers of the axes that a group's legs hang from.
const AXES_RECORDS: usize = 2;

/// Takes from `scratch` the rotations of the slots before the walk's own, and the wrenches that
/// hang from any slot outside the walk. Leaves there the total wrench of each slot before its own.
#[inline(always)]
pub(super) fn sum_wrenches<S: Simd, T: Real>(
    simd: S,
    walk: &Walk,
    inputs @ (internal, pulls): (Rows<T>, Pulls<T>),
    scratch: &mut Scratch,
    output: Option<RowsOut<T>>,
) {
    let Scratch { rotations, screws: wrenches, records, more_records, .. } = scratch;
    let count = walk.groups::<S, T>(simd).map(|group| group.steps.len() + AXES_RECORDS).sum();
    let mut records = records.take::<S, T, 5>(simd, count);
    let written = output.map_or(internal.nodes.as_ptr(), |[rows, _]| rows.as_ptr());
    orient_walk(simd, walk, inputs, rotations, records, written);

    for group in walk.groups::<S, T>(simd).rev() {
        let len = group.steps.len();
        let own;
        (records, own) = records.split_at_mut(records.len() - len - AXES_RECORDS);
        let (bonds, axes) = own.split_at_mut(len);
        let axes = *axes.as_flattened().first_chunk().expect("two records hold nine numbers");
        // The group before is written next. In a batch, the next member's rows come after this one's.
        let before = written.wrapping_sub(Lanes::<S, T>::LEN * len);
        let ahead = [before, internal.nodes.as_ptr().wrapping_add(walk.node_count)];
        let sums = more_records.take::<S, T, 6>(simd, len);
        let mut ascent = Ascent { group, axes, bonds, sums, ahead, written };

        let totals = ascent.sum_forces(pulls);
        let carry = pass_up(&group, totals, FORCE, wrenches, |node, _, _, _| pulls.force(node));
        let totals = ascent.sum_torques(inputs, resolve(axes, carry));
        let carry = pass_up(&group, totals, TORQUE, wrenches, |node, row, slots, carry| {
            sum_jump((node, row), inputs, slots.map(|slot| rotations[slot]), carry, output)
        });
        if let Some([rows, _]) = output {
            ascent.project(resolve(axes, carry), rows);
        }
    }
}

/// Adds one `half` of the wrench of each of the group's pieces to that of its parent's slot, and
/// returns what hangs from each leg's exit. `totals` are the legs' own terms. `jump` gives those of
/// a root or jump, from its parent's slot and its own, and from the wrench that hangs from it.
#[inline(always)]
fn pass_up<S: Simd, T: Real>(
    group: &Group<S, T>,
    totals: [Lanes<S, T>; 3],
    half: usize,
    wrenches: &mut [[[f64; 4]; 2]],
    jump: impl Fn(Node, RotationRow, [usize; 2], [[f64; 4]; 2]) -> DVec3,
) -> [Lanes<S, T>; 3] {
    let (simd, mut lanes) = (group.simd, ByLane::<S, T>::of(totals));
    for (slot, Piece { parent, kind }) in group.pieces().rev() {
        let carry = widen(simd, wrenches[slot][half]);
        let own = match kind {
            Kind::Jump(node, row) => {
                let own = jump(node, row, [parent.index(), slot], wrenches[slot]);
                widen(simd, own.extend(0.0).into())
            }
            Kind::Leg(lane) => {
                let own = lanes.get(lane);
                lanes.set(lane, carry);
                own
            }
        };
        let sum = &mut wrenches[parent.index()][half];
        *sum = *(widen(simd, *sum) + own + carry);
    }
    lanes.vectors()
}

/// Gives each piece's slot its rotation. For each group it makes a record of each step's bonds, and
/// then those of the axes that the legs hang from.
#[inline(always)]
fn orient_walk<S: Simd, T: Real>(
    simd: S,
    walk: &Walk,
    (internal, pulls): (Rows<T>, Pulls<T>),
    rotations: &mut [[f64; 4]],
    mut rest: &mut [Oriented<S, T>],
    written: *const [T; 4],
) {
    for group in walk.groups::<S, T>(simd) {
        let records;
        (records, rest) = rest.split_at_mut(group.steps.len() + AXES_RECORDS);
        // The last group is the first to be written, and needs no more rows.
        let ahead = if rest.is_empty() { written } else { group.ahead(internal.nodes.as_ptr()) };
        let exits = orient::<S, T, 5, 3>(
            &group,
            internal.nodes,
            records,
            #[inline(always)]
            |turn| {
                group.prefetch_slowly(ahead, turn);
                match pulls {
                    Pulls::Positions(forces) => group.prefetch_slowly(forces.as_ptr(), turn),
                    Pulls::Frames(frames) => group.prefetch_slowly(frames.as_ptr(), turn),
                }
            },
        );
        records[group.steps.len()..].as_flattened_mut()[..9]
            .copy_from_slice(&join_rotations(&group, exits, internal, rotations));
    }
}

/// Writes a jump's rows of the gradient. It takes the rotations of the parent and of the jump, and
/// the wrench that hangs from the jump. Returns what the jump adds to the torque about its parent.
fn sum_jump<T: Real>(
    (node, row): (Node, RotationRow),
    (internal, pulls): (Rows<T>, Pulls<T>),
    rotations: [[f64; 4]; 2],
    carry: [[f64; 4]; 2],
    output: Option<RowsOut<T>>,
) -> DVec3 {
    let [parent, frame] = rotations.map(unit);
    let (own_torque, force) = (pulls.torque(node, frame), pulls.force(node) + vector(carry[FORCE]));
    if let Some([rows, rotation_rows]) = output {
        let total = Wrench { force, torque: own_torque + vector(carry[TORQUE]) };
        let found = jump_gradient(vector(internal.rotations[row.index()]), [parent, frame], total);
        let [translation, rotation] = found.map(|own| narrow(own.extend(0.0).into()));
        // SAFETY: each jump belongs to one tile.
        unsafe {
            rows.write(node.index(), translation);
            rotation_rows.write(row.index(), rotation);
        }
    }
    own_torque + (parent * vector(internal.nodes[node.index()])).cross(force)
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
