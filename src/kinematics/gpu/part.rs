//! All that the kernels read of one run of trees, as one block of bytes that can be put anywhere.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::{Pod, cast_slice};
use foldhash::{HashMap, HashMapExt};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::kernels::{INVERSE_NODES, TileSize};
use super::layout::{Layout, Tile};
use super::transposed::{Listed, Lists, Transposed};
use crate::cuda::{Mirror, twin};
use crate::kinematics::index::{Node, RotationRow};
use crate::kinematics::topology::stencil::{JumpStencil, NearStencil, REACH, Stencils};
use crate::kinematics::topology::trees::Trees;

/// A forest is cut between trees into parts of at least this many nodes, which is also the size of
/// a job from host memory. That is enough for its copies to reach the bus's full speed, and few
/// enough that the pipeline soon fills.
pub(super) const PART_NODES: usize = 1 << 16;

/// Each tile's and block's data starts on a cache line. The twin of `DATA_UNIT` in `tile.cuh`.
const DATA_UNIT: usize = 128;

/// A block's patterns are counted in eights. The twin of `PATTERN_UNIT` in `stencils.cuh`.
const PATTERN_UNIT: usize = 8;

twin! {
    /// One block of the inverse pass. `stencils.cuh` explains the fields.
    pub(super) struct StencilBlock as "kinscan::kinematics::StencilBlock" {
        data: u64,
        origin: u32,
        origin_row: u32,
        first_rotation: RotationRow,
        first: Node,
        count: u16,
        far_count: u16,
        jump_count: u16,
        following: u8,
        pattern_units: u8,
    }
}

/// Its bytes are the [`Tile`]s, the [`StencilBlock`]s, and then the data of each of those.
#[derive(Serialize, Deserialize)]
pub(in crate::kinematics) struct Part {
    pub(super) mirror: Mirror,
    pub(super) node_count: usize,
    pub(super) rotation_count: usize,
    /// The tiles of each generation.
    pub(super) generations: Vec<Range<usize>>,
    pub(super) export_count: usize,
    pub(super) wrench_count: usize,
    /// No segment spans more tiles than this.
    pub(super) longest_span: usize,
}

impl Part {
    /// The parts of a forest, in order. None is empty.
    pub fn all(trees: &Trees, tile: TileSize) -> Vec<Arc<Self>> {
        let ranges = trees.independent_ranges(PART_NODES);
        let own = |nodes| {
            if ranges.len() == 1 { Cow::Borrowed(trees) } else { Cow::Owned(trees.cut(nodes)) }
        };
        ranges.par_iter().map(|nodes| Arc::new(Self::new(&own(nodes), tile))).collect()
    }

    fn new(trees: &Trees, tile: TileSize) -> Self {
        let Layout { tiles, generations, export_count, wrench_count, longest_span } =
            Layout::new(trees, tile);
        let (stencils, node_count) = (Stencils::new(trees), trees.node_count());
        let transposed = Transposed::new(trees, &stencils);
        let block_count = node_count.div_ceil(INVERSE_NODES);
        let mut bytes =
            vec![0; tiles.len() * size_of::<Tile>() + block_count * size_of::<StencilBlock>()];
        let tiles = tiles.into_iter().map(|(tile, arrays)| {
            let data = (align(&mut bytes, DATA_UNIT) / DATA_UNIT) as u32;
            arrays.write(Tile { data, ..tile }, &mut bytes)
        });
        let tiles: Vec<_> = tiles.collect();
        let blocks = (0..node_count).step_by(INVERSE_NODES).map(|first| {
            write_block(
                &stencils,
                &transposed,
                first..node_count.min(first + INVERSE_NODES),
                &mut bytes,
            )
        });
        let blocks: Vec<_> = blocks.collect();
        let records = [cast_slice::<_, u8>(&tiles), cast_slice(&blocks)].concat();
        bytes[..records.len()].copy_from_slice(&records);
        let (mirror, rotation_count) = (Mirror::new(bytes), trees.jumps.len());
        Self {
            mirror,
            node_count,
            rotation_count,
            generations,
            export_count,
            wrench_count,
            longest_span,
        }
    }

    pub(super) fn tile_count(&self) -> usize {
        self.generations.last().map_or(0, |tiles| tiles.end)
    }

    pub(super) fn block_count(&self) -> usize {
        self.node_count.div_ceil(INVERSE_NODES)
    }
}

/// Pads `bytes` to a multiple of `unit`, and returns their new length.
pub(super) fn align(bytes: &mut Vec<u8>, unit: usize) -> usize {
    bytes.resize(bytes.len().next_multiple_of(unit), 0);
    bytes.len()
}

pub(super) fn append(bytes: &mut Vec<u8>, values: &[impl Pod]) {
    bytes.extend_from_slice(cast_slice(values));
}

/// Each stencil's number among the different ones, and those *patterns*. A protein's block has about
/// a hundred. The inverse pass is bound by memory, so it gains from reading fewer bytes.
fn numbered(stencils: &[NearStencil]) -> (Vec<u16>, Vec<NearStencil>) {
    let mut patterns = Vec::new();
    let mut known = HashMap::with_capacity(stencils.len() / 4);
    let number = |&stencil: &NearStencil| {
        *known.entry(bytemuck::cast::<_, u32>(stencil)).or_insert_with(|| {
            patterns.push(stencil);
            patterns.len() as u16 - 1
        })
    };
    (stencils.iter().map(number).collect(), patterns)
}

fn write_block(
    stencils: &Stencils,
    transposed: &Transposed,
    nodes: Range<usize>,
    bytes: &mut Vec<u8>,
) -> StencilBlock {
    let [[first_far, first_jump], [end_far, end_jump]] =
        [nodes.start, nodes.end].map(|node| stencils.listed_before(Node::new(node)));
    let (mut jumps, mut parents) = (stencils.jumps[first_jump..end_jump].to_vec(), Vec::new());
    for jump in jumps.iter_mut().filter(|jump| jump.parent_entry != JumpStencil::ROOT) {
        parents.push(stencils.jump_parents[jump.parent_entry as usize]);
        jump.parent_entry = parents.len() as u32 - 1;
    }
    // The families and the `Lists` end where the block's data starts.
    let families = transposed.families(&nodes);
    let data =
        (bytes.len() + size_of_val(families) + size_of::<Lists>()).next_multiple_of(DATA_UNIT);
    let lists_at = data - size_of::<Lists>();
    bytes.resize(lists_at - size_of_val(families), 0);
    append(bytes, families);
    bytes.resize(data, 0);
    let (numbers, mut patterns) = numbered(&stencils.near[nodes.clone()]);
    patterns.resize(patterns.len().next_multiple_of(PATTERN_UNIT), NearStencil::default());
    append(bytes, &numbers);
    align(bytes, size_of::<JumpStencil>());
    append(bytes, &patterns);
    append(bytes, &jumps);
    append(bytes, &stencils.far[first_far..end_far]);
    append(bytes, &parents);
    let (listed, own_count, terms) = transposed.lists(&nodes, first_jump);
    let listed_at = align(bytes, 16) - data;
    append(bytes, &listed);
    append(bytes, &terms);
    let [listed_at, own_count, terms_at, term_count] =
        [listed_at, own_count, listed_at + listed.len() * size_of::<Listed>(), terms.len()]
            .map(|own| own as u32);
    bytes[lists_at..data].copy_from_slice(bytemuck::bytes_of(&Lists {
        listed_at,
        own_count,
        terms_at,
        term_count,
    }));
    StencilBlock {
        data: data as u64,
        origin: 0,
        origin_row: 0,
        first: Node::new(nodes.start),
        first_rotation: RotationRow::new(first_jump),
        count: nodes.len() as u16,
        far_count: (end_far - first_far) as u16,
        jump_count: jumps.len() as u16,
        following: (stencils.near.len() - nodes.end).min(REACH) as u8,
        pattern_units: (patterns.len() / PATTERN_UNIT) as u8,
    }
}
