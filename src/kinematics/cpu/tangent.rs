//! The rates of internal coordinates to velocities. The twin of `tangent.cuh`.
//!
//! A node's *twist* is its spin and its velocity. Twists add along a path, so this is the forward
//! pass with that sum in place of the sum of the steps.

use fearless_simd::dispatch;
use fearless_simd::prelude::*;
use glam::DQuat;

use super::axes::Turn;
use super::call::{Call, NODES};
use super::gradient::moment;
use super::lanes::{Block, narrow, narrow_vector, vectors, widen};
use super::number::Vector;
use super::orient::{Orienter, along_x, bond_columns, vector};
use super::project::into_frame;
use super::scatter::Scatter;
use super::scratch::Scratch;
use super::transpose::{load_columns, store_columns};
use super::trigonometry::sin_cos;
use super::walk::Walk;
use super::{Part, Rows};
use crate::kinematics::Real;
use crate::kinematics::index::{Numbered, Slot};

impl Part {
    /// The twists take the place of the wrenches in the scratch.
    pub(super) fn find_velocities<T: Real>(&self, call: &Call<T>) {
        let (rows, output) = ([call.input, call.second].map(Call::rows), call.items()[NODES]);
        self.descend::<(DQuat, [[f64; 4]; 2])>(|tile, entries, wanted| {
            Scratch::with(|scratch| {
                for (slot, (rotation, twist)) in entries.iter().enumerate() {
                    (scratch.rotations[slot], scratch.wrenches[slot]) =
                        (narrow(rotation.to_array()), *twist);
                }
                dispatch!(self.level, simd => add_twists(simd, &tile.walk, rows, scratch, output));
                let state = |&slot: &Slot| (scratch.rotation(slot), scratch.wrenches[slot.index()]);
                wanted.iter().map(state).collect()
            })
        });
    }
}

#[inline(always)]
fn add_twists<S: Simd, T: Real>(
    simd: S,
    walk: &Walk,
    [internal, rates]: [Rows<T>; 2],
    scratch: &mut Scratch<T>,
    output: Scatter<[T; 3]>,
) {
    let mut orienter = Orienter::new(simd, internal);
    // What each joint adds to its parent's twist.
    let [mut spins, mut slides] = [Block::<[T; 4]>::default(); 2];
    for run in walk.runs() {
        let (steps, bond_bits) = (orienter.orient(&run, scratch), run.bond_bits());
        for i in vectors::<S, T>(run.len) {
            let [_, angle, torsion, _] = bond_columns(simd, &run, i, 1, bond_bits >> i, internal);
            let [stretch, bend, twist, swing] = run.gather_by_node(simd, i, 1, rates.nodes);
            let ([angle_sine, angle_cosine], [sine, cosine]) =
                (sin_cos::<S, T>(angle), sin_cos::<S, T>(torsion));
            let in_plane = angle_sine * swing;
            let (about_y, about_z) =
                (-sine.mul_add(bend, cosine * in_plane), sine.mul_sub(in_plane, cosine * bend));
            let local = [twist - angle_cosine * swing, about_y, about_z, twist];
            let rotation @ [x, y, z, w] = load_columns(simd, &scratch.rotations[run.slot(i)..]);
            let [a, b, c] = into_frame::<S, T>([x, y, z, -w], local);
            let slide = along_x::<S, T>(rotation, stretch);
            store_columns([a, b, c, slide[3]], &mut spins[i..]);
            store_columns(slide, &mut slides[i..]);
        }
        for (index, row) in run.jumps() {
            let parent = scratch.rotation(run.parents()[index]);
            let [turn, rate] =
                [internal, rates].map(|own| vector(own.rotations[row.index()]).to_array());
            let Vector(x, y, z) = Turn::<f64>::new(turn.into()).left_jacobian(rate.into());
            let spin = parent * glam::DVec3::new(x, y, z);
            // A jump turns about its own node, so its step must not swing with it.
            let slide = parent * vector(rates.nodes[run.nodes()[index].index()])
                - spin.cross(vector(steps[index]));
            (spins[index], slides[index]) =
                [spin, slide].map(|own| narrow(own.extend(0.0).into())).into();
        }
        for (i, (node, parent)) in run.nodes().iter().zip(run.parents()).enumerate() {
            let [spin, velocity] = scratch.wrenches[parent.index()];
            let spin = widen(simd, spin) + widen(simd, spins[i]);
            let gain = widen(simd, slides[i]) + moment(spin, widen(simd, steps[i]));
            let velocity = widen(simd, velocity) + gain;
            scratch.wrenches[run.slot(i)] = [*spin, *velocity];
            let [x, y, z, _] = narrow_vector(velocity);
            // SAFETY: each node belongs to one tile.
            unsafe { output.write(node.index(), [x, y, z]) };
        }
    }
}
