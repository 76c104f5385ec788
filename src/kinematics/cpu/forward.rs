//! Internal coordinates to positions or frames.

use fearless_simd::{Level, dispatch};

use super::place::{place_frames, place_positions};
use super::scatter::Scatter;
use super::scratch::{Pose, Scratch};
use super::walk::Walk;
use super::{Part, Rows, Tile, map_indices};
use crate::kinematics::index::Slot;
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
    scratch: &mut Scratch,
    output: &Output<T>,
) {
    scratch.enter(walk, walk.entries(carry, exports));
    let positions = match *output {
        Output::Frames(frames) => {
            return dispatch!(level, simd => place_frames(simd, walk, internal, scratch, frames));
        }
        Output::Positions(positions) => Some(positions),
        Output::Nowhere => None,
    };
    dispatch!(level, simd => place_positions(simd, walk, internal, scratch, positions));
}
