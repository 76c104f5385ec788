//! The gradient with respect to positions to the gradient with respect to internal coordinates.
//!
//! Every degree of freedom moves a subtree as one rigid body, so its derivative is a component of
//! the subtree's total force or torque. Those are summed from the leaves up. Each torque is about
//! its own node, so that no long lever arms cancel.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f64x4};
use glam::DMat3;

use super::forward::Entries;
use super::lanes::{permuted, widen};
use super::orient::{Orienter, vector};
use super::prefetch::Upcoming;
use super::project::project;
use super::scatter::Scatter;
use super::scratch::{Scratch, Wrench};
use super::walk::{CARRY_SLOT, FIRST_IMPORT_SLOT, Kind, Run, Walk};
use super::{BLOCK, Part, Rows, RowsOut, Tile, map_indices};
use crate::kinematics::index::{Numbered, Slot};
use crate::kinematics::{Frame, Real};

/// A function's gradient with respect to each node's position, or to its whole frame.
#[derive(Clone, Copy)]
pub(super) enum Pulls<'a, T> {
    Positions(&'a [[T; 3]]),
    Frames(&'a [Frame<T>]),
}

/// One call's inputs.
struct Call<'a, T> {
    level: Level,
    tiles: &'a [Tile],
    internal: Rows<'a, T>,
    forces: Pulls<'a, T>,
    entries: Entries,
    /// The wrench of each segment of the generations done so far, by import.
    imports: Vec<Wrench>,
}

impl Part {
    pub(super) fn find_gradient<T: Real>(
        &self,
        internal: Rows<T>,
        forces: Pulls<T>,
        gradient: RowsOut<T>,
    ) {
        let imports = vec![Wrench::default(); self.tiles.last().map_or(0, |tile| tile.imports.end)];
        let entries = self.entries(internal);
        let mut call =
            Call { level: self.level, tiles: &self.tiles, internal, forces, entries, imports };
        for generation in self.generations.iter().rev() {
            let tiles = &self.tiles[generation.clone()];
            let carries = call.scan_carries(generation.clone());
            let imported = tiles[0].imports.start..tiles[tiles.len() - 1].imports.end;
            let mut imports = vec![Wrench::default(); imported.len()];
            let shared_imports = Scatter::new(&mut imports);
            map_indices(tiles.len(), |index| {
                Scratch::with(|scratch| {
                    let carry = carries.get(index).copied().unwrap_or_default();
                    call.sum_tile(generation.start + index, carry, scratch);
                    let walk = &tiles[index].walk;
                    dispatch!(self.level, simd => project(simd, walk, internal, scratch, gradient));
                    for (slot, import) in (FIRST_IMPORT_SLOT..).zip(tiles[index].imports.clone()) {
                        // SAFETY: each import belongs to one tile.
                        unsafe {
                            shared_imports
                                .write(import - imported.start, scratch.wrench(Slot::new(slot)))
                        };
                    }
                });
            });
            call.imports[imported].copy_from_slice(&imports);
        }
    }
}

impl<T: Real> Call<'_, T> {
    /// The reversed segmented scan over tiles: what each takes in from those after it. Empty
    /// where no tile continues another.
    fn scan_carries(&self, generation: std::ops::Range<usize>) -> Vec<Wrench> {
        let tiles = &self.tiles[generation.clone()];
        if !tiles.iter().any(|tile| tile.continues) {
            return Vec::new();
        }
        let aggregates = map_indices(tiles.len(), |index| {
            tiles[index].continues.then(|| {
                Scratch::with(|scratch| {
                    self.sum_tile(generation.start + index, Wrench::default(), scratch);
                    scratch.wrench(CARRY_SLOT)
                })
            })
        });
        let mut carries = vec![Wrench::default(); tiles.len()];
        for (index, aggregate) in aggregates.into_iter().enumerate().rev() {
            let Some(mut total) = aggregate else { continue };
            if tiles[index].exit.as_ref().is_some_and(|exit| !exit.has_head) {
                let entry = |index| self.entries.carry(generation.start + index).position;
                let Wrench { force, torque } = carries[index];
                total.force += force;
                total.torque += torque + (entry(index + 1) - entry(index)).cross(force);
            }
            carries[index - 1] = total;
        }
        carries
    }

    /// Leaves every slot's rotation and wrench in `scratch`.
    fn sum_tile(&self, index: usize, carry: Wrench, scratch: &mut Scratch<T>) {
        let tile = &self.tiles[index];
        let walk = &tile.walk;
        walk.enter(self.entries.carry(index), &self.entries.exports, scratch);
        dispatch!(self.level, simd => load(simd, walk, self.internal, self.forces, scratch));
        let exit = tile.exit.iter().map(|exit| (exit.slot, std::slice::from_ref(&carry)));
        let exports =
            tile.export_slots.iter().map(|(slot, imports)| (*slot, &self.imports[imports.clone()]));
        for (slot, wrenches) in exit.chain(exports) {
            wrenches.iter().for_each(|&wrench| scratch.add_wrench(slot, wrench));
        }
        dispatch!(self.level, simd => sum_from_leaves(simd, walk, scratch));
    }
}

/// Gives each slot its rotation, its own wrench and, as its position, the vector from its parent.
#[inline(always)]
fn load<S: Simd, T: Real>(
    simd: S,
    walk: &Walk,
    internal: Rows<T>,
    forces: Pulls<T>,
    scratch: &mut Scratch<T>,
) {
    scratch.wrenches[..walk.own_slots().start].fill(Default::default());
    let mut orienter = Orienter::new(simd, internal);
    for run in walk.runs() {
        let steps = orienter.orient(&run, scratch);
        let forces = match forces {
            Pulls::Positions(forces) => forces,
            Pulls::Frames(frames) => {
                load_frames(&run, steps, frames, scratch);
                continue;
            }
        };
        let upcoming = Upcoming::new(forces.as_ptr(), &run);
        let (wrenches, positions) =
            (&mut scratch.wrenches[run.slots()], &mut scratch.positions[run.slots()]);
        for (i, &node) in run.nodes().iter().enumerate() {
            if run.kind != Kind::Twigs {
                upcoming.prefetch(i);
            }
            let [x, y, z] = forces[node.index()];
            wrenches[i] = [*widen(simd, [x, y, z, T::default()]), [0.0; 4]];
            positions[i] = *widen(simd, steps[i]);
        }
    }
}

/// The gradient with respect to a frame's axes is a torque on its node.
#[inline(always)]
fn load_frames<T: Real>(
    run: &Run,
    steps: &[[T; 4]; BLOCK],
    frames: &[Frame<T>],
    scratch: &mut Scratch<T>,
) {
    for ((slot, node), step) in run.slots().zip(run.nodes()).zip(steps) {
        let axes = DMat3::from_quat(scratch.rotation(Slot::new(slot)));
        let [x, y, z, force] = frames[node.index()].columns.map(vector);
        let torque = axes.x_axis.cross(x) + axes.y_axis.cross(y) + axes.z_axis.cross(z);
        scratch.wrenches[slot] = [force, torque].map(|own| own.extend(0.0).into());
        scratch.positions[slot] = step.map(T::to_f64);
    }
}

#[inline(always)]
fn sum_from_leaves<S: Simd, T: Real>(simd: S, walk: &Walk, scratch: &mut Scratch<T>) {
    let (steps, wrenches) = (&*scratch.positions, &mut *scratch.wrenches);
    for (slot, &parent) in walk.own_slots().zip(walk.parents()).rev() {
        let slot = Slot::new(slot);
        let [force, torque] = wrenches[slot.index()];
        let (force, step) = (widen(simd, force), widen(simd, steps[slot.index()]));
        let moment = moment(step, force);
        let [forces, torques] = &mut wrenches[parent.index()];
        *forces = *(widen(simd, *forces) + force);
        *torques = *(widen(simd, *torques) + (widen(simd, torque) + moment));
    }
}

/// The cross product.
#[inline(always)]
pub(super) fn moment<S: Simd>(arm: f64x4<S>, force: f64x4<S>) -> f64x4<S> {
    cycled(arm.mul_sub(cycled(force), cycled(arm) * force))
}

/// (y, z, x) for (x, y, z). Three of these make a cross product.
#[inline(always)]
fn cycled<S: Simd>(vector: f64x4<S>) -> f64x4<S> {
    permuted(vector, [1, 2, 0, 3])
}
