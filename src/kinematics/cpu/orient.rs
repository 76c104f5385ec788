//! Orients the nodes of a walk: the part that the forward and gradient passes share.
//!
//! Only the product of rotations along the trunk has to go from node to node. All else takes a
//! vector of nodes at a time as if all were bonded, and the few jumps are mended afterwards.

use std::f64::consts::PI;

use fearless_simd::f64x4;
use fearless_simd::prelude::*;
use glam::DVec3;

use super::lanes::{
    Block, Lanes, load, narrow, narrow_vector, permuted, splat, store, vectors, widen,
};
use super::prefetch::Upcoming;
use super::scratch::Scratch;
use super::transpose::{load_columns, store_columns, store_columns_apart};
use super::trigonometry::{half_sin_cos, wrapped};
use super::walk::{Kind, Run};
use super::{BLOCK, Rows};
use crate::kinematics::Real;
use crate::kinematics::frame::rotation_from_vector;
use crate::kinematics::index::Numbered;

/// The nodes in a row that one lane takes of a chain.
const STRETCH: usize = 4;

/// Takes a walk's runs in order.
pub(super) struct Orienter<'a, S, T> {
    simd: S,
    internal: Rows<'a, T>,
    lengths: Block<T>,
    /// Each stage's results replace those of the one before.
    rows: Block<[T; 4]>,
}

impl<'a, S: Simd, T: Real> Orienter<'a, S, T> {
    #[inline(always)]
    pub fn new(simd: S, internal: Rows<'a, T>) -> Self {
        Self { simd, internal, lengths: Block::default(), rows: Block::default() }
    }

    /// Stores the rotation of each node of `run`, and returns the vector to it from its parent.
    #[inline(always)]
    pub fn orient(&mut self, run: &Run, scratch: &mut Scratch<T>) -> &Block<[T; 4]> {
        match run.kind {
            Kind::Trunk => self.orient_trunk(run, scratch),
            Kind::Chain => self.orient_chain(run, scratch),
            Kind::Twigs => self.orient_twigs(run, scratch),
        }
        for (index, _) in run.jumps() {
            let translation = vector(self.internal.nodes[run.nodes()[index].index()]);
            let step = scratch.rotation(run.parents()[index]) * translation;
            self.rows[index] = narrow(step.extend(0.0).into());
        }
        &self.rows
    }

    #[inline(always)]
    fn orient_trunk(&mut self, run: &Run, scratch: &mut Scratch<T>) {
        let Self { simd, internal, ref mut lengths, ref mut rows } = *self;
        let bond_bits = run.bond_bits();
        for i in vectors::<S, T>(run.len) {
            let [length, angles @ ..] = bond_columns(simd, run, i, 1, bond_bits >> i, internal);
            store(length, &mut lengths[i..]);
            store_columns(bond_rotation::<S, T>(angles), &mut rows[i..]);
        }
        for (index, row) in run.jumps() {
            rows[index] =
                narrow(rotation_from_vector(vector(internal.rotations[row.index()])).into());
        }

        // Most nodes hang from the one before, whose rotation stays in a register, unrounded.
        let (rotations, parents) = (&mut *scratch.rotations, run.parents());
        let mut rotation = widen(simd, rotations[run.slot(0) - 1]);
        let upcoming = Upcoming::new(internal.nodes.as_ptr(), run);
        for i in 0..run.len {
            upcoming.prefetch(i);
            if parents[i].index() != run.slot(i) - 1 {
                rotation = widen(simd, rotations[parents[i].index()]);
            }
            rotation = product(rotation, widen(simd, rows[i]));
            rotations[run.slot(i)] = narrow_vector(rotation);
        }

        for i in vectors::<S, T>(run.len) {
            let rotation = load_columns(simd, &rotations[run.slot(i)..]);
            store_columns(along_x::<S, T>(rotation, load(simd, &lengths[i..])), &mut rows[i..]);
        }
    }

    /// Each lane multiplies out a stretch of the chain, so that only the
    /// stretches' products have to go from one to the next.
    #[inline(always)]
    fn orient_chain(&mut self, run: &Run, scratch: &mut Scratch<T>) {
        let Self { simd, internal, ref mut rows, .. } = *self;
        let rotations = &mut *scratch.rotations;
        let upcoming = Upcoming::new(internal.nodes.as_ptr(), run);
        let mut carry = widen(simd, rotations[run.parents()[0].index()]);
        for first_stretch in vectors::<S, T>(BLOCK / STRETCH) {
            let (first, zero) = (STRETCH * first_stretch, splat::<S, T>(simd, 0.0));
            let (mut lengths, mut partial) = ([zero; STRETCH], [[zero; 4]; STRETCH]);
            for k in 0..STRETCH {
                let [length, angles @ ..] =
                    bond_columns(simd, run, first + k, STRETCH, !0, internal);
                let later = bond_rotation::<S, T>(angles);
                lengths[k] = length;
                partial[k] = if k == 0 { later } else { products(partial[k - 1], later) };
            }

            // Each stretch's product gives way to the rotation that the stretch hangs from.
            let stretches = &mut rows[first..][..Lanes::<S, T>::LEN];
            store_columns(partial[STRETCH - 1], stretches);
            for (lane, stretch) in stretches.iter_mut().enumerate() {
                (0..STRETCH).for_each(|k| upcoming.prefetch(first + STRETCH * lane + k));
                let later = widen(simd, std::mem::replace(stretch, narrow_vector(carry)));
                carry = product(carry, later);
            }

            let earlier = load_columns(simd, stretches);
            for k in 0..STRETCH {
                let rotation = products(earlier, partial[k]);
                store_columns_apart(rotation, STRETCH, &mut rotations[run.slot(first + k)..]);
                let step = along_x::<S, T>(rotation, lengths[k]);
                store_columns_apart(step, STRETCH, &mut rows[first + k..]);
            }
        }
    }

    #[inline(always)]
    fn orient_twigs(&mut self, run: &Run, scratch: &mut Scratch<T>) {
        let Self { simd, internal, ref mut rows, .. } = *self;
        let (rotations, bond_bits) = (&mut *scratch.rotations, run.bond_bits());
        for i in vectors::<S, T>(run.len) {
            let [length, angles @ ..] = bond_columns(simd, run, i, 1, bond_bits >> i, internal);
            let earlier = run.gather_by_parent(simd, i, rotations);
            let rotation = products(earlier, bond_rotation::<S, T>(angles));
            // Lanes past the run's end spoil only slots that are yet to be filled.
            store_columns(rotation, &mut rotations[run.slot(i)..]);
            store_columns(along_x::<S, T>(rotation, length), &mut rows[i..]);
        }
        for (index, row) in run.jumps() {
            let later = rotation_from_vector(vector(internal.rotations[row.index()]));
            let rotation = scratch.rotation(run.parents()[index]) * later;
            scratch.rotations[run.slot(index)] = narrow(rotation.into());
        }
    }
}

/// As [`Run::gather_by_node`], with angles in [−π, π] in the lanes whose bit is set in `bond_bits`.
#[inline(always)]
pub(super) fn bond_columns<S: Simd, T: Real>(
    simd: S,
    run: &Run,
    first: usize,
    stride: usize,
    bond_bits: u64,
    internal: Rows<T>,
) -> [Lanes<S, T>; 4] {
    let [length, angle, torsion, offset] = run.gather_by_node(simd, first, stride, internal.nodes);
    let largest = angle.abs().max(torsion.abs()).max(offset.abs());
    let outside = (!largest.simd_le(splat::<S, T>(simd, PI))).to_bitmask();
    if outside & bond_bits == 0 {
        return [length, angle, torsion, offset];
    }
    let mut angles = [angle, torsion, offset];
    angles.iter_mut().for_each(|column| wrap_all(column.as_mut_slice()));
    [length, angles[0], angles[1], angles[2]]
}

#[cold]
fn wrap_all<T: Real>(angles: &mut [T]) {
    angles.iter_mut().for_each(|angle| *angle = wrapped(*angle));
}

/// Rx(offset) · Rz(π − angle) · Rx(torsion), as a quaternion.
#[inline(always)]
fn bond_rotation<S: Simd, T: Real>([angle, torsion, offset]: [Lanes<S, T>; 3]) -> [Lanes<S, T>; 4] {
    let [straight, bent] = half_sin_cos::<S, T>(angle);
    let [torsion_sine, torsion_cosine] = half_sin_cos::<S, T>(torsion);
    let [offset_sine, offset_cosine] = half_sin_cos::<S, T>(offset);
    let (sines, by_offset) = (offset_sine * torsion_sine, offset_sine * torsion_cosine);
    [
        straight * offset_cosine.mul_add(torsion_sine, by_offset),
        bent * offset_cosine.mul_sub(torsion_sine, by_offset),
        bent * offset_cosine.mul_add(torsion_cosine, sines),
        straight * offset_cosine.mul_sub(torsion_cosine, sines),
    ]
}

/// The product of two quaternions, each `[x, y, z, w]`.
#[inline(always)]
fn product<S: Simd>(earlier: f64x4<S>, later: f64x4<S>) -> f64x4<S> {
    let [x, y, z, w] = *earlier;
    let simd = later.simd;
    let by_x = permuted(later, [3, 2, 1, 0]) * widen(simd, [1.0, -1.0, 1.0, -1.0]);
    let by_y = permuted(later, [2, 3, 0, 1]) * widen(simd, [1.0, 1.0, -1.0, -1.0]);
    let by_z = permuted(later, [1, 0, 3, 2]) * widen(simd, [-1.0, 1.0, 1.0, -1.0]);
    by_x.mul_add(x, by_y * y) + by_z.mul_add(z, later * w)
}

/// As [`product`], with a pair of quaternions in each lane.
#[inline(always)]
fn products<S: Simd, V: SimdFloat<S>>([x, y, z, w]: [V; 4], [a, b, c, d]: [V; 4]) -> [V; 4] {
    [
        w.mul_add(a, x.mul_add(d, y.mul_sub(c, z * b))),
        w.mul_add(b, y.mul_add(d, z.mul_sub(a, x * c))),
        w.mul_add(c, z.mul_add(d, x.mul_sub(b, y * a))),
        w.mul_sub(d, x.mul_add(a, y.mul_add(b, z * c))),
    ]
}

/// The x axis of a rotation, scaled to `length`. Dividing by the quaternion's norm here spares
/// the serial loop from renormalising.
#[inline(always)]
pub(super) fn along_x<S: Simd, T: Real>(
    [x, y, z, w]: [Lanes<S, T>; 4],
    length: Lanes<S, T>,
) -> [Lanes<S, T>; 4] {
    let (along, across) = (w.mul_add(w, x * x), y.mul_add(y, z * z));
    let scale = length / (along + across);
    let twice = scale + scale;
    let zero = splat::<S, T>(length.token(), 0.0);
    [(along - across) * scale, x.mul_add(y, w * z) * twice, x.mul_sub(z, w * y) * twice, zero]
}

/// The first three numbers of a row.
#[inline(always)]
pub(super) fn vector<T: Real>([x, y, z, _]: [T; 4]) -> DVec3 {
    DVec3::new(x.to_f64(), y.to_f64(), z.to_f64())
}
