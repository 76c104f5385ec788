//! The passes on CPU threads.
//!
//! A thread takes a member of the batch, or a tile of a large member. Most segments lie whole in one
//! tile. A longer one takes three rounds: each of its tiles finds its own total, those totals are
//! scanned, and each tile is then walked from what the scan carries into it.
//!
//! Within a tile, each SIMD lane walks a leg of the tree, as [`walk`] describes. The inverse pass
//! needs no walk, and gives each lane a node.
//!
//! Tiles and legs depend on their forest alone, so neither the number of threads nor the rest of
//! the batch changes a bit.

mod axes;
mod call;
mod cut;
mod descent;
mod dual;
mod forward;
mod gradient;
mod group;
mod inverse;
mod inverse_derivatives;
mod join;
pub(crate) mod lanes;
mod linearised;
mod listing;
mod log_det;
mod measure;
mod members;
mod number;
mod orient;
mod passes;
mod place;
mod prefetch;
mod project;
mod rotation;
mod scalar;
mod scatter;
mod scratch;
mod stack;
mod tangent;
#[cfg(test)]
mod tests;
pub(crate) mod transpose;
pub(crate) mod trigonometry;
mod walk;
mod wrenches;

use std::ops::Range;

use fearless_simd::Level;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::index::Slot;
use super::topology::partition::{Limits, Partition, Role};
use super::topology::stencil::Stencils;
use super::topology::trees::Trees;
use listing::Listing;
pub(super) use members::run;
use walk::Walk;

/// The largest tile holds nearly any protein chain whole, and keeps a thread's scratch to about a
/// megabyte.
const LIMITS: Limits = Limits {
    branches: 1024,
    tail: 0,
    preferred: 512..2048,
    capacity: 16384,
    spine: 16384,
    spine_unit: 1,
};

/// Nodes that go through each stage of the inverse pass together: few enough for L1, and for the
/// bits of a `u64`.
const BLOCK: usize = 64;

/// What the passes need to know of a forest, for either precision.
#[derive(Serialize, Deserialize)]
pub(super) struct Part {
    /// The instruction set that the passes run in.
    #[serde(skip, default = "Level::new")]
    level: Level,
    node_count: usize,
    tiles: Box<[Tile]>,
    generations: Box<[Range<usize>]>,
    stencils: Stencils,
    /// The [`inverse::coincidences`] of each block of nodes.
    coincidences: Box<[[u64; 3]]>,
}

#[derive(Serialize, Deserialize)]
struct Tile {
    walk: Walk,
    /// Whether the first segment comes from the tile before.
    continues: bool,
    /// Present where the last segment goes on into the next tile.
    exit: Option<Exit>,
    imports: Range<usize>,
    exports: Range<usize>,
    /// The slot of each export in `walk`, and the imports that hang from it.
    export_slots: Vec<(Slot, Range<usize>)>,
}

#[derive(Serialize, Deserialize)]
struct Exit {
    /// The spine of the tile's last segment, alone.
    spine: Walk,
    /// The slot, in the tile's own walk, of the node that the next tile hangs from.
    slot: Slot,
    /// Whether that segment starts in this tile.
    has_head: bool,
}

/// One forest's internal coordinates. In a batch its two kinds of rows lie apart.
#[derive(Clone, Copy)]
struct Rows<'a, T> {
    nodes: &'a [[T; 4]],
    rotations: &'a [[T; 4]],
}

/// Where such rows are written: the nodes', and then the rotations'.
type RowsOut<'a, T> = [scatter::Scatter<'a, [T; 4]>; 2];

impl Part {
    pub fn new(trees: &Trees) -> Self {
        let partition = Partition::new(trees, &LIMITS);
        let tiles = map_indices(partition.tiles.len(), |tile| Tile::new(trees, &partition, tile));
        let mut stencils = Stencils::new(trees);
        stencils.near.resize(trees.node_count().next_multiple_of(BLOCK), [0; 4]);
        Self {
            level: Level::new(),
            node_count: trees.node_count(),
            tiles: tiles.into(),
            generations: partition.generations.into(),
            coincidences: stencils.near.chunks(BLOCK).map(inverse::coincidences).collect(),
            stencils,
        }
    }
}

impl Tile {
    fn new(trees: &Trees, partition: &Partition, index: usize) -> Self {
        let tile = &partition.tiles[index];
        let (order, roles) = partition.nodes_of(index);
        let imports = &partition.imports[tile.imports.clone()];
        let index_of = |node| partition.place_in(index, node);
        let exports = &partition.exports[tile.exports.clone()];
        let exits = exports.iter().map(|export| index_of(export.node));
        let listing = Listing { trees, nodes: order, roles };
        let (walk, slots) =
            listing.cut(imports, exits, |index| index_of(trees.parents[order[index]]));

        let exit = partition.continues(index + 1).then(|| {
            let head = roles.iter().rposition(|&role| role == Role::Head);
            let on_spine = (head.unwrap_or(0)..order.len()).filter(|&i| roles[i] != Role::Branch);
            let (nodes, roles): (Vec<_>, Vec<_>) = on_spine.map(|i| (order[i], roles[i])).unzip();
            let slot = slots[index_of(nodes[nodes.len() - 1])];
            let imports = &imports[imports.len().saturating_sub(1)..];
            let listing = Listing { trees, nodes: &nodes, roles: &roles };
            let (spine, _) = listing.cut(imports, std::iter::empty(), |index| index - 1);
            Exit { spine, slot, has_head: head.is_some() }
        });
        let export_slots = exports
            .iter()
            .map(|export| (slots[index_of(export.node)], export.imports.clone()))
            .collect();
        let (imports, exports) = (tile.imports.clone(), tile.exports.clone());
        Self { walk, continues: partition.continues(index), exit, imports, exports, export_slots }
    }
}

/// Maps `0..count` on the thread pool. A single item stays on this thread, where it costs no
/// hand-off.
fn map_indices<R: Send>(count: usize, work: impl Fn(usize) -> R + Sync) -> Vec<R> {
    if count <= 1 || rayon::current_num_threads() == 1 {
        return (0..count).map(work).collect();
    }
    (0..count).into_par_iter().map(&work as &(dyn Fn(usize) -> R + Sync)).collect()
}
