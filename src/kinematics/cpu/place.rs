//! The forward pass within one walk.
//!
//! The lanes of a group first place their legs, each in the frame of the node that it hangs
//! from. Joining the pieces then gives those frames, and the lanes move their nodes there.

use fearless_simd::prelude::*;
use glam::DMat3;

use super::Rows;
use super::group::Group;
use super::join::{ByLane, join_rotations};
use super::lanes::{Lanes, add_scaled, compose, narrow, splat, widen};
use super::orient::{orient_and_visit, torsions, vector};
use super::rotation::Rotation;
use super::scatter::Scatter;
use super::scratch::{Scratch, unit};
use super::trigonometry::half_direction;
use super::walk::{Kind, Walk};
use crate::kinematics::index::{Node, Numbered};
use crate::kinematics::{Frame, Real};

/// Leaves the pose of every slot in `scratch`, which has those of the slots before the walk's own.
#[inline(always)]
pub(super) fn place_positions<S: Simd, T: Real>(
    simd: S,
    walk: &Walk,
    internal: Rows<T>,
    scratch: &mut Scratch,
    output: Option<Scatter<[T; 3]>>,
) {
    let Scratch { rotations, positions, records, .. } = scratch;
    let written = output.map_or(internal.nodes.as_ptr().cast(), |output| output.as_ptr());

    for group in walk.groups::<S, T>(simd) {
        let records = records.take::<S, T, 5>(simd, group.steps.len());
        let exits = orient_and_visit(
            &group,
            internal.nodes,
            records,
            [splat::<S, T>(simd, 0.0); 3],
            #[inline(always)]
            |turn| {
                group.prefetch_slowly(group.ahead(internal.nodes.as_ptr()), turn);
                group.prefetch_slowly(group.ahead(written), turn);
            },
            #[inline(always)]
            |step, bond, parent, record| {
                group.prefetch(written, step);
                let position = bond.bent.advance(parent, bond.length);
                record[..3].copy_from_slice(&position);
                position
            },
        );
        let entries =
            join(&group, exits, internal, [rotations, positions], |node, _, [x, y, z, _]| {
                // SAFETY: each node belongs to one tile.
                output.inspect(|output| unsafe { output.write(node.index(), [x, y, z]) });
            });
        let Some(output) = output else { continue };
        // SAFETY: each node belongs to one tile.
        unsafe {
            group.scatter_points(
                records,
                output,
                #[inline(always)]
                |&[x, y, z, ..]| entries.position([x, y, z]),
            );
        }
    }
}

/// As [`place_positions`], for whole frames.
#[inline(always)]
pub(super) fn place_frames<S: Simd, T: Real>(
    simd: S,
    walk: &Walk,
    internal: Rows<T>,
    scratch: &mut Scratch,
    output: Scatter<Frame<T>>,
) {
    let Scratch { rotations, positions, records, .. } = scratch;
    let (zero, one) = (splat::<S, T>(simd, 0.0), splat::<S, T>(simd, 1.0));
    for group in walk.groups::<S, T>(simd) {
        let records = records.take::<S, T, 7>(simd, group.steps.len());
        let exits = orient_and_visit(
            &group,
            internal.nodes,
            records,
            [zero; 3],
            #[inline(always)]
            |turn| {
                group.prefetch_slowly(group.ahead(internal.nodes.as_ptr()), turn);
                group.prefetch_slowly(output.as_ptr(), turn);
            },
            #[inline(always)]
            |_, bond, parent, record| {
                let ([x, y, z], [a, b, c, d]) =
                    (bond.bent.advance(parent, bond.length), bond.bent.0);
                *record = [x, y, z, a, b, c, d];
                [x, y, z]
            },
        );
        let entries = join(
            &group,
            exits,
            internal,
            [rotations, positions],
            |node, rotation, [x, y, z, _]| {
                let axes = DMat3::from_quat(unit(rotation));
                let [a, b, c] = [0, 1, 2].map(|axis| narrow(axes.col(axis).extend(0.0).into()));
                let columns = [a, b, c, [x, y, z, T::from_f64(1.0)]];
                // SAFETY: each node belongs to one tile.
                unsafe { output.write(node.index(), Frame { columns }) };
            },
        );
        let output = output.cast::<[[T; 4]; 4]>();
        for (step, &[x, y, z, bent @ ..]) in group.steps.iter().zip(&*records).rev() {
            let twist = half_direction::<S, T>(torsions(&group, step, internal.nodes));
            let axes = Rotation::<S, T>(bent).twisted(twist).axes();
            for (column, &axis) in axes.as_chunks().0.iter().enumerate() {
                let [x, y, z] = compose(entries.axes, axis);
                // SAFETY: each node belongs to one tile.
                unsafe { group.scatter(step, [x, y, z, zero], output, column) };
            }
            let [x, y, z] = entries.position([x, y, z]);
            // SAFETY: likewise.
            unsafe { group.scatter(step, [x, y, z, one], output, 3) };
        }
    }
}

/// The frames that a group's legs hang from.
struct Entries<S: Simd, T: Real> {
    axes: [Lanes<S, T>; 9],
    /// The position rounded to `T`, and what that leaves out.
    position: [[Lanes<S, T>; 3]; 2],
}

/// Gives the slot of each of the group's pieces its rotation and position, from those of the
/// legs' exits in their own frames. Gives those of the roots and jumps to `write` as well.
#[inline(always)]
fn join<S: Simd, T: Real>(
    group: &Group<S, T>,
    exits: (Rotation<S, T>, [Lanes<S, T>; 3]),
    internal: Rows<T>,
    [rotations, positions]: [&mut [[f64; 4]]; 2],
    write: impl Fn(Node, [f64; 4], [T; 4]),
) -> Entries<S, T> {
    let (simd, axes) = (group.simd, join_rotations(group, exits.0, internal, rotations));
    let to_exits = ByLane::<S, T>::of(compose(axes, exits.1));
    let [mut rounded, mut rest] = [ByLane::<S, T>::new(simd); 2];
    for (slot, piece) in group.pieces() {
        let entry = widen(simd, positions[piece.parent.index()]);
        match piece.kind {
            Kind::Jump(node, _) => {
                let step =
                    unit(rotations[piece.parent.index()]) * vector(internal.nodes[node.index()]);
                positions[slot] = *(entry + widen(simd, step.extend(0.0).into()));
                write(node, rotations[slot], narrow(positions[slot]));
            }
            Kind::Leg(lane) => {
                positions[slot] = *(entry + to_exits.get(lane));
                rounded.set(lane, entry);
                rest.set(lane, entry - rounded.get(lane));
            }
        }
    }
    Entries { axes, position: [rounded.vectors(), rest.vectors()] }
}

impl<S: Simd, T: Real> Entries<S, T> {
    /// The small terms are added first, so that only one sum is rounded at the size of the result.
    #[inline(always)]
    fn position(&self, local: [Lanes<S, T>; 3]) -> [Lanes<S, T>; 3] {
        let [[x, y, z], mut small] = self.position;
        for (&axis, along) in self.axes.as_chunks().0.iter().zip(local) {
            small = add_scaled(small, axis, along);
        }
        [x + small[0], y + small[1], z + small[2]]
    }
}
