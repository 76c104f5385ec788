//! The last stage of the gradient pass: each subtree's wrench to its node's derivatives.

use fearless_simd::prelude::*;
use glam::{DQuat, DVec3};

use super::lanes::{Block, Lanes, cross, dot, narrow, narrow_vector, splat, vectors, widen};
use super::orient::{bond_columns, vector};
use super::prefetch::Upcoming;
use super::scratch::{Scratch, Wrench};
use super::transpose::{load_columns, store_columns};
use super::trigonometry::sin_cos;
use super::walk::{Kind, Walk};
use super::{Rows, RowsOut};
use crate::kinematics::Real;
use crate::kinematics::frame::rotation_from_vector;
use crate::kinematics::index::{Numbered, Slot};

/// Resolves each slot's wrench along the axes of its degrees of freedom.
#[inline(always)]
pub(super) fn project<S: Simd, T: Real>(
    simd: S,
    walk: &Walk,
    internal: Rows<T>,
    scratch: &Scratch<T>,
    [gradient, rotation_gradient]: RowsOut<T>,
) {
    let [mut rows, mut forces, mut torques] = [Block::default(); 3];
    for run in walk.runs() {
        let bond_bits = run.bond_bits();
        let upcoming = Upcoming::new(gradient.as_ptr(), &run);
        if run.kind != Kind::Twigs {
            (0..run.len).for_each(|line| upcoming.prefetch(line));
        }
        let narrowed = forces.iter_mut().zip(torques.iter_mut());
        for ((force, torque), wrench) in narrowed.zip(&scratch.wrenches[run.slots()]) {
            (*force, *torque) =
                (narrow_vector(widen(simd, wrench[0])), narrow_vector(widen(simd, wrench[1])));
        }
        for i in vectors::<S, T>(run.len) {
            let rotation = load_columns(simd, &scratch.rotations[run.slot(i)..]);
            let force = into_frame::<S, T>(rotation, load_columns(simd, &forces[i..]));
            let torque = into_frame::<S, T>(rotation, load_columns(simd, &torques[i..]));
            let row = bond_columns(simd, &run, i, 1, bond_bits >> i, internal);
            store_columns(bond_gradient::<S, T>(row, force, torque), &mut rows[i..]);
        }
        for (index, row) in run.jumps() {
            let slot = Slot::new(run.slot(index));
            let [translation, rotation] = jump_gradient(
                vector(internal.rotations[row.index()]),
                scratch.rotation(slot),
                scratch.wrench(slot),
            );
            rows[index] = narrow(translation.extend(0.0).into());
            // SAFETY: each jump belongs to one tile.
            unsafe { rotation_gradient.write(row.index(), narrow(rotation.extend(0.0).into())) };
        }
        for (&node, &row) in run.nodes().iter().zip(rows.iter()) {
            // SAFETY: each node belongs to one tile.
            unsafe { gradient.write(node.index(), row) };
        }
    }
}

/// The components of a vector along the axes of a frame whose quaternion has any length.
#[inline(always)]
pub(super) fn into_frame<S: Simd, T: Real>(
    [x, y, z, w]: [Lanes<S, T>; 4],
    [a, b, c, _]: [Lanes<S, T>; 4],
) -> [Lanes<S, T>; 3] {
    let axis = [x, y, z];
    let scale = splat::<S, T>(w.token(), 2.0) / w.mul_add(w, dot(axis, axis));
    let once = cross([a, b, c], axis);
    let twice = cross(once, axis);
    [
        w.mul_add(once[0], twice[0]).mul_add(scale, a),
        w.mul_add(once[1], twice[1]).mul_add(scale, b),
        w.mul_add(once[2], twice[2]).mul_add(scale, c),
    ]
}

/// A bonded node's row of the gradient, from its subtree's force and torque in its own frame.
#[inline(always)]
fn bond_gradient<S: Simd, T: Real>(
    [length, angle, torsion, _]: [Lanes<S, T>; 4],
    force: [Lanes<S, T>; 3],
    torque: [Lanes<S, T>; 3],
) -> [Lanes<S, T>; 4] {
    let [angle_sine, angle_cosine] = sin_cos::<S, T>(angle);
    let [torsion_sine, torsion_cosine] = sin_cos::<S, T>(torsion);
    // The angle and the offset turn about the parent.
    let about_y = (-length).mul_add(force[2], torque[1]);
    let about_z = length.mul_add(force[1], torque[2]);
    let in_plane = torsion_sine.mul_sub(about_z, torsion_cosine * about_y);
    let normal = torsion_sine.mul_add(about_y, torsion_cosine * about_z);
    [force[0], -normal, torque[0], angle_sine.mul_sub(in_plane, angle_cosine * torque[0])]
}

/// The gradient with respect to a jump's translation and to its rotation vector `turn`.
fn jump_gradient(turn: DVec3, frame: DQuat, wrench: Wrench) -> [DVec3; 2] {
    let (force, torque) = (frame.conjugate() * wrench.force, frame.conjugate() * wrench.torque);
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
    [rotation_from_vector(turn) * force, torque + first * across + (second * turn).cross(across)]
}
