//! The rates of internal coordinates to velocities. The twin of `tangent.cuh`.
//!
//! A node's *twist* is its spin and its velocity. Twists add along a path, so this is the forward
//! pass with that sum in place of the sum of the steps.

use fearless_simd::dispatch;
use fearless_simd::prelude::*;
use glam::{DQuat, DVec3};

use super::axes::Turn;
use super::call::{Call, NODES};
use super::join::{ByLane, join_rotations, moment};
use super::lanes::{Lanes, add_cross, add_scaled, compose, scaled, splat, widen};
use super::number::Vector;
use super::orient::{Bond, orient_and_visit, vector};
use super::scatter::Scatter;
use super::scratch::{Pose, Scratch, unit};
use super::walk::{Kind, Walk};
use super::{Part, Rows};
use crate::kinematics::Real;
use crate::kinematics::index::{Node, Numbered, RotationRow, Slot};

/// Within a leg: a node's bond's direction, its spin, its velocity and its position.
type State<S, T> = [Lanes<S, T>; 12];

impl Part {
    pub(super) fn find_velocities<T: Real>(&self, call: &Call<T>) {
        let (rows, output) = ([call.input, call.second].map(Call::rows), call.items()[NODES]);
        self.descend::<(Pose, [[f64; 4]; 2])>(|tile, entries, wanted| {
            Scratch::with(|scratch| {
                scratch.enter(&tile.walk, entries.iter().map(|entry| entry.0));
                scratch.screws.iter_mut().zip(entries).for_each(|(twist, entry)| *twist = entry.1);
                dispatch!(self.level, simd => add_twists(simd, &tile.walk, rows, scratch, output));
                let state = |slot: &Slot| {
                    let rotation = unit(scratch.rotations[slot.index()]);
                    (Pose { rotation, position: DVec3::ZERO }, scratch.screws[slot.index()])
                };
                wanted.iter().map(state).collect()
            })
        });
    }
}

/// Leaves the rotation and twist of every slot in `scratch`, which has those of the slots before
/// the walk's own.
#[inline(always)]
fn add_twists<S: Simd, T: Real>(
    simd: S,
    walk: &Walk,
    rows @ [internal, rates]: [Rows<T>; 2],
    scratch: &mut Scratch,
    output: Scatter<[T; 3]>,
) {
    let Scratch { rotations, screws: twists, records, .. } = scratch;
    let mut start = [splat::<S, T>(simd, 0.0); 12];
    start[0] = splat::<S, T>(simd, 1.0);

    for group in walk.groups::<S, T>(simd) {
        let records = records.take::<S, T, 9>(simd, group.steps.len());
        // The rates have a loop of their own, since the states alone are more than the registers hold.
        for (step, record) in group.steps.iter().zip(&mut *records) {
            record[5..].copy_from_slice(&group.gather(step, rates.nodes, |row| row));
        }
        let (rotation, exit) = orient_and_visit(
            &group,
            internal.nodes,
            records,
            start,
            #[inline(always)]
            |turn| {
                group.prefetch_slowly(group.ahead(internal.nodes.as_ptr()), turn);
                group.prefetch_slowly(group.ahead(rates.nodes.as_ptr()), turn);
                group.prefetch_slowly(group.ahead(output.as_ptr()), turn);
            },
            #[inline(always)]
            |step, bond, parent, record| {
                group.prefetch(output.as_ptr(), step);
                let own = follow(bond, [record[5], record[6], record[7], record[8]], parent);
                record[..6].copy_from_slice(&own[6..]);
                own
            },
        );

        let axes = join_rotations(&group, rotation, internal, rotations);
        let mut exits = [ByLane::<S, T>::new(simd); 3];
        for (lanes, &local) in exits.iter_mut().zip(&exit.as_chunks().0[1..]) {
            *lanes = ByLane::of(compose(axes, local));
        }
        let [mut spins, mut velocities] = [ByLane::<S, T>::new(simd); 2];
        for (slot, piece) in group.pieces() {
            let [spin, velocity] = twists[piece.parent.index()];
            let (spin, velocity) = (widen(simd, spin), widen(simd, velocity));
            let [turning, slide, step] = match piece.kind {
                Kind::Jump(node, row) => {
                    let [a, b, c] =
                        jump_motion(node, row, rows, unit(rotations[piece.parent.index()]));
                    [widen(simd, a), widen(simd, b), widen(simd, c)]
                }
                Kind::Leg(lane) => {
                    spins.set(lane, spin);
                    velocities.set(lane, velocity);
                    [exits[0].get(lane), exits[1].get(lane), exits[2].get(lane)]
                }
            };
            let velocity @ [x, y, z, _] = *(velocity + (slide + moment(spin, step)));
            twists[slot] = [*(spin + turning), velocity];
            if let Kind::Jump(node, _) = piece.kind {
                // SAFETY: each node belongs to one tile.
                unsafe { output.write(node.index(), [x, y, z].map(T::from_f64)) };
            }
        }

        let (spin, velocity) = (spins.vectors(), velocities.vectors());
        // SAFETY: each node belongs to one tile.
        unsafe {
            group.scatter_points(
                records,
                output,
                #[inline(always)]
                |&[x, y, z, position @ .., _, _, _]| {
                    let [x, y, z] =
                        add_cross(compose(axes, [x, y, z]), spin, compose(axes, position));
                    [x + velocity[0], y + velocity[1], z + velocity[2]]
                },
            );
        }
    }
}

/// The states of a step's nodes, from the rates of their rows and from their parents' states.
#[inline(always)]
fn follow<S: Simd, T: Real>(
    bond: Bond<S, T>,
    [lengthen, bend, twist, swing]: [Lanes<S, T>; 4],
    parent: State<S, T>,
) -> State<S, T> {
    let (parent, along) = (parent.as_chunks().0, bond.bent.x_axis());
    let [parent_bond, spin, velocity, position] = [parent[0], parent[1], parent[2], parent[3]];
    let spin = add_scaled(add_scaled(spin, parent_bond, swing), bond.bent.z_axis(), -bend);
    let velocity =
        add_cross(add_scaled(velocity, along, lengthen), spin, scaled(along, bond.length));
    let [[a, b, c], [d, e, f], [g, h, i], [x, y, z]] =
        [along, add_scaled(spin, along, twist), velocity, add_scaled(position, along, bond.length)];
    [a, b, c, d, e, f, g, h, i, x, y, z]
}

/// The spin and the velocity that a jump adds, and the vector to it from its parent.
fn jump_motion<T: Real>(
    node: Node,
    row: RotationRow,
    [internal, rates]: [Rows<T>; 2],
    parent: DQuat,
) -> [[f64; 4]; 3] {
    let [turn, rate] = [internal, rates].map(|own| vector(own.rotations[row.index()]).to_array());
    let Vector(x, y, z) = Turn::<f64>::new(turn.into()).left_jacobian(rate.into());
    let [slide, step] = [rates, internal].map(|own| vector(own.nodes[node.index()]));
    [DVec3::new(x, y, z), slide, step].map(|own| (parent * own).extend(0.0).into())
}
