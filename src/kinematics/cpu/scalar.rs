//! The tangent and gradient passes a node at a time, in any scalar. On dual numbers they give the
//! second derivatives of positions and frames.

use super::axes::{Axes, Turn};
use super::call::{Call, NODES, ROTATIONS};
use super::number::{Scalar, Vector};
use super::walk::{CARRY_SLOT, FIRST_IMPORT_SLOT, Visit};
use super::{Part, map_indices};
use crate::kinematics::Real;
use crate::kinematics::index::{Numbered, Slot};

/// A node's axes, the vector to it from its parent, and the axis that a bond's angle bends about.
#[derive(Clone, Copy)]
struct Placed<N> {
    axes: Axes<N>,
    step: Vector<N>,
    hinge: Vector<N>,
}

/// A spin and a velocity; or a force, and a torque about the node.
type Screw<N> = [Vector<N>; 2];

fn sum<N: Scalar>(one: Screw<N>, other: Screw<N>) -> Screw<N> {
    [one[0] + other[0], one[1] + other[1]]
}

fn turn_of<T: Real, N: Scalar>(call: &Call<T>, row: usize) -> Turn<N> {
    Turn::new(Vector::of_row(call.input(ROTATIONS, row)))
}

#[inline(always)]
fn place<T: Real, N: Scalar>(call: &Call<T>, visit: Visit, parent: &Axes<N>) -> Placed<N> {
    let row @ [length, angle, torsion, offset] = call.input(NODES, visit.node.index());
    if let Some(rotation) = visit.rotation_row {
        let (axes, step) = (turn_of(call, rotation.index()).after(parent), Vector::of_row(row));
        return Placed { axes, step: parent.compose(step), hinge: Vector::default() };
    }
    let bent = parent.twisted(offset).bent(angle);
    Placed { axes: bent.twisted(torsion), step: bent.x * length, hinge: -bent.z }
}

/// Every slot of a tile, from the axes of those before its own.
fn place_tile<T: Real, N: Scalar>(
    call: &Call<T>,
    (visits, slot_count): &(Vec<Visit>, usize),
    entries: &[Axes<N>],
) -> Vec<Placed<N>> {
    let zero = Vector::default();
    let mut placed = Vec::with_capacity(*slot_count);
    placed.extend(entries.iter().map(|&axes| Placed { axes, step: zero, hinge: zero }));
    placed.resize(*slot_count, placed[0]);
    for &visit in visits {
        placed[visit.slot.index()] = place(call, visit, &placed[visit.parent.index()].axes);
    }
    placed
}

impl Part {
    /// Writes the rates of the frames if `frames` is set, and otherwise those of the positions.
    pub(super) fn scalar_tangent<T: Real, N: Scalar>(&self, call: &Call<T>, frames: bool) {
        self.descend::<(Axes<N>, Screw<N>)>(|tile, entries, wanted| {
            let (visits, slot_count) = tile.walk.visits();
            let mut states = entries.to_vec();
            states.resize(slot_count, entries[0]);
            for visit in visits {
                let (parent, [spin, velocity]) = states[visit.parent.index()];
                let Placed { axes, step, hinge } = place(call, visit, &parent);
                let rates @ [stretch, bend, twist, swing] = call.second(NODES, visit.node.index());
                let own @ [spin, velocity] = if let Some(row) = visit.rotation_row {
                    let rate = Vector::of_row(call.second(ROTATIONS, row.index()));
                    let turning = parent.compose(turn_of(call, row.index()).left_jacobian(rate));
                    let slide = parent.compose(Vector::of_row(rates));
                    [spin + turning, velocity + spin.cross(step) + slide]
                } else {
                    let spin = spin + parent.x * swing + hinge * bend;
                    [spin + axes.x * twist, velocity + spin.cross(step) + axes.x * stretch]
                };
                states[visit.slot.index()] = (axes, own);
                let node = visit.node.index();
                if frames {
                    let columns =
                        [spin.cross(axes.x), spin.cross(axes.y), spin.cross(axes.z), velocity];
                    for (column, own) in (4 * node..).zip(columns) {
                        // SAFETY: each node belongs to one tile.
                        unsafe { call.write(NODES, column, own.row()) };
                    }
                } else {
                    // SAFETY: likewise.
                    unsafe { call.write(NODES, node, [velocity.0, velocity.1, velocity.2]) };
                }
            }
            wanted.iter().map(|slot| states[slot.index()]).collect()
        });
    }

    /// The second input is a gradient with respect to the frames if `frames` is set.
    pub(super) fn scalar_gradient<T: Real, N: Scalar>(&self, call: &Call<T>, frames: bool) {
        let entries = self.descend(|tile, entries: &[Axes<N>], wanted: &[Slot]| {
            let placed = if wanted.is_empty() {
                Vec::new()
            } else {
                place_tile(call, &tile.walk.visits(), entries)
            };
            wanted.iter().map(|slot| placed[slot.index()].axes).collect()
        });
        let mut imports =
            vec![Screw::default(); self.tiles.last().map_or(0, |tile| tile.imports.end)];
        for generation in self.generations.iter().rev() {
            let chains = self.chains(generation);
            let found = map_indices(chains.len(), |chain| {
                let mut carry = Screw::default();
                let step = |index: usize| {
                    let tile = &self.tiles[index];
                    let visits = tile.walk.visits();
                    let mut wrenches = vec![Screw::default(); visits.1];
                    for (slot, own) in &tile.export_slots {
                        wrenches[slot.index()] =
                            imports[own.clone()].iter().copied().fold(Screw::default(), sum);
                    }
                    if let Some(exit) = &tile.exit {
                        wrenches[exit.slot.index()] = sum(wrenches[exit.slot.index()], carry);
                    }
                    ascend(
                        call,
                        &visits.0,
                        &place_tile(call, &visits, &entries[index]),
                        &mut wrenches,
                        frames,
                    );
                    carry = wrenches[CARRY_SLOT.index()];
                    (
                        tile.imports.clone(),
                        wrenches[FIRST_IMPORT_SLOT..][..tile.imports.len()].to_vec(),
                    )
                };
                chains[chain].clone().rev().map(step).collect::<Vec<_>>()
            });
            for (own, wrenches) in found.into_iter().flatten() {
                imports[own].copy_from_slice(&wrenches);
            }
        }
    }
}

/// Sums the wrenches from the leaves up, and resolves each along its node's degrees of freedom.
fn ascend<T: Real, N: Scalar>(
    call: &Call<T>,
    visits: &[Visit],
    placed: &[Placed<N>],
    wrenches: &mut [Screw<N>],
    frames: bool,
) {
    for visit in visits.iter().rev() {
        let slot = visit.slot.index();
        let (Placed { axes, step, hinge }, node) = (placed[slot], visit.node.index());
        let own = if frames {
            let [x, y, z, force] =
                [0, 1, 2, 3].map(|at| Vector::of_row(call.second(NODES, 4 * node + at)));
            [force, axes.x.cross(x) + axes.y.cross(y) + axes.z.cross(z)]
        } else {
            [call.second_vector(visit.node), Vector::default()]
        };
        let [force, torque] = sum(wrenches[slot], own);
        let (parent, about_parent) = (visit.parent.index(), torque + step.cross(force));
        wrenches[parent] = sum(wrenches[parent], [force, about_parent]);
        let parent = &placed[parent].axes;
        let row = if let Some(row) = visit.rotation_row {
            let found = turn_of(call, row.index()).left_jacobian(axes.resolve(torque));
            // SAFETY: each jump belongs to one tile.
            unsafe { call.write(ROTATIONS, row.index(), found.row()) };
            parent.resolve(force).row()
        } else {
            [
                axes.x.dot(force),
                hinge.dot(about_parent),
                axes.x.dot(torque),
                parent.x.dot(about_parent),
            ]
        };
        // SAFETY: each node belongs to one tile.
        unsafe { call.write(NODES, node, row) };
    }
}
