//! Turns a gradient with respect to positions into one with respect to internal coordinates.
//!
//! Every degree of freedom moves a subtree as one rigid body, so its derivative is a component of
//! the subtree's total force or torque. Those are summed from the leaves up. Each torque is about
//! its own node, so that no long lever arms cancel.

use fearless_simd::{Level, dispatch};
use glam::{DMat3, DQuat, DVec3};

use super::forward::Entries;
use super::orient::vector;
use super::scatter::Scatter;
use super::scratch::{Scratch, Wrench};
use super::walk::{CARRY_SLOT, FIRST_IMPORT_SLOT};
use super::wrenches::sum_wrenches;
use super::{Part, Rows, RowsOut, Tile, map_indices};
use crate::kinematics::index::{Node, Numbered, Slot};
use crate::kinematics::{Frame, Real};

/// A function's gradient with respect to each node's position, or to its whole frame.
#[derive(Clone, Copy)]
pub(super) enum Pulls<'a, T> {
    Positions(&'a [[T; 3]]),
    Frames(&'a [Frame<T>]),
}

impl<T: Real> Pulls<'_, T> {
    pub fn force(&self, node: Node) -> DVec3 {
        match self {
            Self::Positions(forces) => forces[node.index()].map(T::to_f64).into(),
            Self::Frames(frames) => vector(frames[node.index()].columns[3]),
        }
    }

    /// The torque on one node, whose frame has this `rotation`.
    pub fn torque(&self, node: Node, rotation: DQuat) -> DVec3 {
        let Self::Frames(frames) = self else { return DVec3::ZERO };
        let [x, y, z, _] = frames[node.index()].columns.map(vector);
        let axes = DMat3::from_quat(rotation);
        axes.x_axis.cross(x) + axes.y_axis.cross(y) + axes.z_axis.cross(z)
    }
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
                    call.sum_tile(generation.start + index, carry, scratch, Some(gradient));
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
                    self.sum_tile(generation.start + index, Wrench::default(), scratch, None);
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

    /// Leaves the wrench of every slot in `scratch`, and writes the tile's rows of `output`.
    fn sum_tile(
        &self,
        index: usize,
        carry: Wrench,
        scratch: &mut Scratch,
        output: Option<RowsOut<T>>,
    ) {
        let Tile { walk, exit, export_slots, .. } = &self.tiles[index];
        scratch.enter(walk, walk.entries(self.entries.carry(index), &self.entries.exports));
        scratch.screws[..walk.own_slots().end].fill(Default::default());
        let exit = exit.iter().map(|exit| (exit.slot, std::slice::from_ref(&carry)));
        let exports =
            export_slots.iter().map(|(slot, imports)| (*slot, &self.imports[imports.clone()]));
        for (slot, wrenches) in exit.chain(exports) {
            wrenches.iter().for_each(|&wrench| scratch.add_wrench(slot, wrench));
        }
        let inputs = (self.internal, self.forces);
        dispatch!(self.level, simd => sum_wrenches(simd, walk, inputs, scratch, output));
    }
}
