//! Internal coordinates to positions or frames.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use super::lanes::{Block, Lanes, MOST_LANES, narrow_vector, splat, vectors, widen};
use super::orient::{Orienter, along_x};
use super::prefetch::Upcoming;
use super::scatter::Scatter;
use super::scratch::{BySlot, Pose, Scratch};
use super::transpose::{load_columns, store_columns};
use super::walk::{Kind, Run, Walk};
use super::{Part, Rows, Tile, map_indices};
use crate::kinematics::index::{Node, Numbered, Slot};
use crate::kinematics::{Frame, Real};

/// Where a walk's results go, by node.
enum Output<'a, T> {
    Positions(Scatter<'a, [T; 3]>),
    Frames(Scatter<'a, Frame<T>>),
    Nowhere,
}

/// The frames that tiles hang from.
pub(super) struct Entries {
    /// By tile; empty where no tile continues another.
    carries: Vec<Pose>,
    pub exports: Vec<Pose>,
}

impl Entries {
    pub fn carry(&self, tile: usize) -> Pose {
        self.carries.get(tile).copied().unwrap_or_default()
    }
}

impl Part {
    pub(super) fn find_positions<T: Real>(&self, internal: Rows<T>, positions: Scatter<[T; 3]>) {
        self.sweep(internal, &Output::Positions(positions));
    }

    pub(super) fn find_frames<T: Real>(&self, internal: Rows<T>, frames: Scatter<Frame<T>>) {
        self.sweep(internal, &Output::Frames(frames));
    }

    /// Does only as much of the forward pass as finds the frames that tiles hang from.
    pub(super) fn entries<T: Real>(&self, internal: Rows<T>) -> Entries {
        self.sweep(internal, &Output::Nowhere)
    }

    fn sweep<T: Real>(&self, internal: Rows<T>, output: &Output<T>) -> Entries {
        let mut entries = Entries { carries: Vec::new(), exports: Vec::new() };
        for generation in &self.generations {
            let tiles = &self.tiles[generation.clone()];
            if tiles.iter().any(|tile| tile.continues) {
                entries.carries.resize(self.tiles.len(), Pose::default());
                scan_carries(
                    self.level,
                    tiles,
                    internal,
                    &entries.exports,
                    &mut entries.carries[generation.clone()],
                );
            }

            let exported = tiles[0].exports.start..tiles[tiles.len() - 1].exports.end;
            if exported.is_empty() && matches!(output, Output::Nowhere) {
                continue;
            }
            let mut exports = vec![Pose::default(); exported.len()];
            let shared_exports = Scatter::new(&mut exports);
            map_indices(tiles.len(), |index| {
                let tile = &tiles[index];
                if tile.exports.is_empty() && matches!(output, Output::Nowhere) {
                    return;
                }
                Scratch::with(|scratch| {
                    let carry = entries.carry(generation.start + index);
                    place(
                        self.level,
                        &tile.walk,
                        internal,
                        carry,
                        &entries.exports,
                        scratch,
                        output,
                    );
                    for (export, (slot, _)) in tile.exports.clone().zip(&tile.export_slots) {
                        // SAFETY: each export belongs to one tile.
                        unsafe {
                            shared_exports.write(export - exported.start, scratch.pose(*slot))
                        };
                    }
                });
            });
            entries.exports.append(&mut exports);
        }
        entries
    }
}

/// The segmented scan over tiles: each one's carry is the product of the aggregates before it.
fn scan_carries<T: Real>(
    level: Level,
    tiles: &[Tile],
    internal: Rows<T>,
    exports: &[Pose],
    carries: &mut [Pose],
) {
    let aggregates = map_indices(tiles.len(), |index| {
        let exit = tiles[index].exit.as_ref()?;
        Scratch::with(|scratch| {
            place(
                level,
                &exit.spine,
                internal,
                Pose::default(),
                exports,
                scratch,
                &Output::Nowhere,
            );
            Some((scratch.pose(Slot::new(exit.spine.own_slots().end - 1)), exit.has_head))
        })
    });
    for (index, aggregate) in aggregates.into_iter().enumerate() {
        if let Some((later, has_head)) = aggregate {
            let earlier = if has_head { Pose::default() } else { carries[index] };
            carries[index + 1] = Pose {
                rotation: (earlier.rotation * later.rotation).normalize(),
                position: earlier.position + earlier.rotation * later.position,
            };
        }
    }
}

fn place<T: Real>(
    level: Level,
    walk: &Walk,
    internal: Rows<T>,
    carry: Pose,
    exports: &[Pose],
    scratch: &mut Scratch<T>,
    output: &Output<T>,
) {
    walk.enter(carry, exports, scratch);
    dispatch!(level, simd => place_runs(simd, walk, internal, scratch, output));
}

#[inline(always)]
fn place_runs<S: Simd, T: Real>(
    simd: S,
    walk: &Walk,
    internal: Rows<T>,
    scratch: &mut Scratch<T>,
    output: &Output<T>,
) {
    let mut orienter = Orienter::new(simd, internal);
    for run in walk.runs() {
        let steps = orienter.orient(&run, scratch);
        match *output {
            Output::Positions(output) => {
                add_steps(simd, &run, steps, scratch.positions, Some(output))
            }
            _ => add_steps(simd, &run, steps, scratch.positions, None),
        }
        if let Output::Frames(frames) = *output {
            write_frames(simd, &run, scratch, frames);
        }
    }
}

/// Stores each node's position by slot, and by node in `output`.
#[inline(always)]
fn add_steps<S: Simd, T: Real>(
    simd: S,
    run: &Run,
    steps: &Block<[T; 4]>,
    positions: &mut BySlot<[f64; 4]>,
    output: Option<Scatter<[T; 3]>>,
) {
    let (nodes, parents) = (run.nodes(), run.parents());
    if run.kind != Kind::Twigs {
        let upcoming = output.map(|output| Upcoming::new(output.as_ptr(), run));
        let mut position = widen(simd, positions[run.slot(0) - 1]);
        for i in 0..run.len {
            if let Some(upcoming) = upcoming {
                upcoming.prefetch(i);
            }
            if parents[i].index() != run.slot(i) - 1 {
                position = widen(simd, positions[parents[i].index()]);
            }
            position += widen(simd, steps[i]);
            positions[run.slot(i)] = *position;
            write(output, nodes[i], narrow_vector(position));
        }
    } else {
        for i in 0..run.len {
            let position = widen(simd, positions[parents[i].index()]) + widen(simd, steps[i]);
            positions[run.slot(i)] = *position;
            write(output, nodes[i], narrow_vector(position));
        }
    }
}

#[inline(always)]
fn write<T: Real>(output: Option<Scatter<[T; 3]>>, node: Node, [x, y, z, _]: [T; 4]) {
    if let Some(output) = output {
        // SAFETY: each node belongs to one tile.
        unsafe { output.write(node.index(), [x, y, z]) };
    }
}

#[inline(always)]
fn write_frames<S: Simd, T: Real>(
    simd: S,
    run: &Run,
    scratch: &Scratch<T>,
    frames: Scatter<Frame<T>>,
) {
    let mut axes = [[[T::default(); 4]; MOST_LANES]; 3];
    for first in vectors::<S, T>(run.len) {
        let [x, y, z, w] = load_columns(simd, &scratch.rotations[run.slot(first)..]);
        // Renaming the axes in turn makes each of them x.
        let one = splat::<S, T>(simd, 1.0);
        store_columns(along_x::<S, T>([x, y, z, w], one), &mut axes[0]);
        let [b, c, a, zero] = along_x::<S, T>([y, z, x, w], one);
        store_columns([a, b, c, zero], &mut axes[1]);
        let [c, a, b, zero] = along_x::<S, T>([z, x, y, w], one);
        store_columns([a, b, c, zero], &mut axes[2]);
        for (lane, &node) in run.nodes()[first..].iter().take(Lanes::<S, T>::LEN).enumerate() {
            let [x, y, z, _] =
                narrow_vector(widen(simd, scratch.positions[run.slot(first + lane)]));
            let columns =
                [axes[0][lane], axes[1][lane], axes[2][lane], [x, y, z, T::from_f64(1.0)]];
            // SAFETY: each node belongs to one tile.
            unsafe { frames.write(node.index(), Frame { columns }) };
        }
    }
}
