//! The passes on CPU threads.
//!
//! A thread takes a tile. Most segments lie whole in one tile and need no carry. One too long for
//! that is scanned by reducing each of its tiles, scanning those aggregates and walking the tiles
//! again. The tiles depend on the forest alone, so the bits do not depend on the number of threads.
//! Within a tile, each stage takes a vector of nodes at a time, in the widest vectors the CPU has.

mod forward;
mod gradient;
mod inverse;
pub(crate) mod lanes;
mod measure;
mod orient;
mod passes;
mod prefetch;
mod project;
mod scatter;
mod scratch;
#[cfg(test)]
mod tests;
mod transpose;
pub(crate) mod trigonometry;
mod walk;

use std::ops::Range;

use fearless_simd::Level;
use rayon::prelude::*;

use super::Forest;
use super::partition::{Limits, Partition, Role};
use super::stencil::Stencils;
use walk::Walk;

/// The largest tile keeps a thread's scratch within a core's L2 cache, and holds nearly any
/// protein chain whole.
const LIMITS: Limits =
    Limits { branches: 1024, tail: 16, preferred: 512..2048, capacity: 16384, spine: 16384 };

/// Nodes that go through each stage together: few enough for L1, and for the bits of a `u64`.
const BLOCK: usize = 64;

/// What the passes need to know of a forest, for either precision.
pub(super) struct CpuPlan {
    /// The instruction set that the passes run in.
    level: Level,
    node_count: usize,
    tiles: Box<[Tile]>,
    generations: Box<[Range<usize>]>,
    stencils: Stencils,
    /// The [`inverse::coincidences`] of each block of nodes.
    coincidences: Box<[[u64; 3]]>,
}

struct Tile {
    walk: Walk,
    /// Whether the first segment comes from the tile before.
    continues: bool,
    /// Present where the last segment goes on into the next tile.
    exit: Option<Exit>,
    links: Range<usize>,
    exports: Range<usize>,
    /// The slot of each export in `walk`, and the links that hang from it.
    export_slots: Vec<(u16, Range<usize>)>,
}

struct Exit {
    /// The spine of the tile's last segment, alone.
    spine: Walk,
    /// The slot, in the tile's own walk, of the node that the next tile hangs from.
    slot: u16,
    /// Whether that segment starts in this tile.
    has_head: bool,
}

impl CpuPlan {
    pub fn new(forest: &Forest) -> Self {
        let partition = Partition::new(forest, &LIMITS);
        let tiles = map_indices(partition.tiles.len(), |tile| Tile::new(forest, &partition, tile));
        let mut stencils = Stencils::new(forest);
        stencils.near.resize(forest.node_count().next_multiple_of(BLOCK), [0; 4]);
        Self {
            level: Level::new(),
            node_count: forest.node_count(),
            tiles: tiles.into(),
            generations: partition.generations.into(),
            coincidences: stencils.near.chunks(BLOCK).map(inverse::coincidences).collect(),
            stencils,
        }
    }
}

impl Tile {
    fn new(forest: &Forest, partition: &Partition, index: usize) -> Self {
        let tile = &partition.tiles[index];
        let (order, roles) =
            (&partition.order[tile.ranks.clone()], &partition.roles[tile.ranks.clone()]);
        let imports = &partition.links[tile.links.clone()];
        let index_of =
            |node: u32| (partition.ranks[node as usize] as usize).wrapping_sub(tile.ranks.start);
        let (walk, slots) = Walk::new(forest, order, roles, imports, |_, parent| index_of(parent));

        let exit = partition.continues(index + 1).then(|| {
            let head = roles.iter().rposition(|&role| role == Role::Head);
            let on_spine = (head.unwrap_or(0)..order.len()).filter(|&i| roles[i] != Role::Branch);
            let (nodes, roles): (Vec<_>, Vec<_>) = on_spine.map(|i| (order[i], roles[i])).unzip();
            let slot = slots[index_of(nodes[nodes.len() - 1])];
            let imports = &imports[imports.len().saturating_sub(1)..];
            let (spine, _) = Walk::new(forest, &nodes, &roles, imports, |index, _| index - 1);
            Exit { spine, slot, has_head: head.is_some() }
        });
        let export_slots = partition.exports[tile.exports.clone()]
            .iter()
            .map(|export| (slots[index_of(export.node)], export.links.clone()))
            .collect();
        let (links, exports) = (tile.links.clone(), tile.exports.clone());
        Self { walk, continues: partition.continues(index), exit, links, exports, export_slots }
    }
}

/// Maps `0..count` on the thread pool. A single item stays on this thread, where it costs no hand-off.
fn map_indices<R: Send>(count: usize, work: impl Fn(usize) -> R + Sync) -> Vec<R> {
    if count <= 1 || rayon::current_num_threads() == 1 {
        return (0..count).map(work).collect();
    }
    (0..count).into_par_iter().map(&work as &(dyn Fn(usize) -> R + Sync)).collect()
}
