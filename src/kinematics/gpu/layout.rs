//! A forest's tiles, in the form that the kernels read. The structures' twins are in `tile.cuh`.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use rayon::prelude::*;

use super::kernels::Shapes;
use super::steps::{CHUNK_STEPS, Line, Step, WARP_SIZE, branch_lines, spine_lines};
use crate::kinematics::forest::{Forest, NONE};
use crate::kinematics::partition::{Limits, Partition, Role};

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Tile {
    first: u32,
    count: u16,
    flags: u8,
    spine_lines: u8,
    branch_lines: [u8; 4],
    first_line: u32,
    first_anchor: u32,
    anchors: u32,
    first_export: u32,
    exports: u16,
    open: u16,
}

const GATHERED: u8 = 1;
const CONTINUED: u8 = 2;
const LINKED: u8 = 4;

/// Stands for a link that is numbered once all tiles are written.
const OWN_LINK: u32 = NONE - 1;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Anchor {
    slot: u16,
    is_carried: u16,
    rotation_row: u32,
    import: u32,
    link: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Export {
    slot: u32,
    first_link: u32,
    end_link: u32,
}

/// A bit for each of one thread's slots.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Marks {
    leaves: u8,
    carried: u8,
    roots: u8,
    jumps: u8,
}

/// The arrays of one tile, or of all.
#[derive(Default)]
pub(super) struct Arrays {
    pub lines: Vec<Line>,
    /// The nodes of the tiles that are not one unbroken range.
    pub nodes: Vec<u32>,
    pub anchors: Vec<Anchor>,
    pub exports: Vec<Export>,
    pub marks: Vec<Marks>,
}

pub(super) struct Layout {
    pub tiles: Vec<Tile>,
    pub arrays: Arrays,
    pub generations: Vec<Range<usize>>,
    /// The partition's links, and then one for each other jump from a node.
    pub link_count: usize,
    /// No segment spans more tiles than this.
    pub longest_span: usize,
}

impl Layout {
    pub fn new(forest: &Forest, shape: Shapes) -> Self {
        let limits = Limits {
            // A node takes at most two steps, and a unit at most 127.
            branches: 63,
            // With 8, a peptide is nearly all one unit, and its gradient takes a quarter longer.
            tail: 3,
            preferred: shape.tile - shape.tile / 8..shape.tile,
            capacity: shape.tile,
            spine: shape.threads * CHUNK_STEPS,
        };
        let partition = Partition::new(forest, &limits);
        let parts: Vec<_> = (0..partition.tiles.len())
            .into_par_iter()
            .map(|index| TileWriter::new(forest, &partition, index).finish(shape))
            .collect();

        let (mut tiles, mut all) = (Vec::with_capacity(parts.len()), Arrays::default());
        let mut link_count = partition.links.len();
        for (mut tile, mut own) in parts {
            for anchor in own.anchors.iter_mut().filter(|anchor| anchor.link == OWN_LINK) {
                anchor.link = link_count as u32;
                link_count += 1;
            }
            if tile.flags & GATHERED != 0 {
                tile.first = all.nodes.len() as u32;
            }
            tile.first_line = all.lines.len() as u32;
            tile.first_anchor = all.anchors.len() as u32;
            tile.first_export = all.exports.len() as u32;
            tiles.push(tile);
            all.lines.append(&mut own.lines);
            all.nodes.append(&mut own.nodes);
            all.anchors.append(&mut own.anchors);
            all.exports.append(&mut own.exports);
            all.marks.append(&mut own.marks);
        }
        let headless: Vec<_> = partition
            .tiles
            .iter()
            .map(|tile| !partition.roles[tile.ranks.clone()].contains(&Role::Head))
            .collect();
        let longest_span = 2 + headless.split(|&own| !own).map(<[bool]>::len).max().unwrap_or(0);
        Self { tiles, arrays: all, generations: partition.generations, link_count, longest_span }
    }
}

/// One tile's nodes, by their index in the partition's order.
struct TileWriter<'a> {
    forest: &'a Forest,
    partition: &'a Partition,
    index: usize,
    order: &'a [u32],
    roles: &'a [Role],
    /// How many nodes belong to a segment that starts in an earlier tile.
    open: usize,
    /// Where the segment starts that goes on in the next tile, or the tile's end if none does.
    continued: usize,
    /// The tile's nodes by slot: the open ones ascending, then the others ascending.
    sorted: Vec<u32>,
    is_gathered: bool,
}

impl<'a> TileWriter<'a> {
    fn new(forest: &'a Forest, partition: &'a Partition, index: usize) -> Self {
        let ranks = partition.tiles[index].ranks.clone();
        let (order, roles) = (&partition.order[ranks.clone()], &partition.roles[ranks]);
        let open = roles.iter().position(|&role| role == Role::Head).unwrap_or(roles.len());
        let last_head = roles.iter().rposition(|&role| role == Role::Head).unwrap_or(0);
        let continued = if partition.continues(index + 1) { last_head } else { roles.len() };
        let first = order.iter().copied().min().expect("a tile has nodes");
        let within =
            |nodes: &[u32]| nodes.iter().all(|&node| ((node - first) as usize) < nodes.len());
        let is_gathered = !within(order) || !within(&order[..open]);
        let sorted = if is_gathered {
            let mut sorted = order.to_vec();
            sorted[..open].sort_unstable();
            sorted[open..].sort_unstable();
            sorted
        } else {
            (first..).take(order.len()).collect()
        };
        Self { forest, partition, index, order, roles, open, continued, sorted, is_gathered }
    }

    fn slot(&self, node: u32) -> u16 {
        if !self.is_gathered {
            return (node - self.sorted[0]) as u16;
        }
        let (open, closed) = self.sorted.split_at(self.open);
        let after_open = |_| self.open + closed.partition_point(|&other| other < node);
        open.binary_search(&node).unwrap_or_else(after_open) as u16
    }

    fn is_carried(&self, i: usize) -> bool {
        i >= self.continued && self.roles[i] != Role::Branch
    }

    fn finish(self, shape: Shapes) -> (Tile, Arrays) {
        let exports: Vec<_> = self.partition.exports
            [self.partition.tiles[self.index].exports.clone()]
        .iter()
        .map(|export| Export {
            slot: self.slot(export.node).into(),
            first_link: export.links.start as u32,
            end_link: export.links.end as u32,
        })
        .collect();
        let (anchors, marks) = (self.anchors(), self.marks(shape.threads));
        let flag = |set: bool, flag: u8| if set { flag } else { 0 };
        let mut tile = Tile {
            first: self.sorted[0],
            count: self.order.len() as u16,
            flags: flag(self.is_gathered, GATHERED)
                | flag(self.continued < self.order.len(), CONTINUED)
                | flag(anchors.iter().any(|anchor| anchor.link != NONE), LINKED),
            anchors: anchors.len() as u32,
            exports: exports.len() as u16,
            open: self.open as u16,
            ..Tile::default()
        };

        let (spine, branches, unit_starts) = self.steps(&exports);
        let mut lines: Vec<_> = spine_lines(&spine).collect();
        tile.spine_lines = lines.len() as u8;
        let units = unit_starts.windows(2).map(|pair| &branches[pair[0]..pair[1]]);
        let by_warp =
            branch_lines(units.filter(|unit| !unit.is_empty()), shape.threads / WARP_SIZE);
        for (count, mut own) in tile.branch_lines.iter_mut().zip(by_warp) {
            *count = own.len() as u8;
            lines.append(&mut own);
        }
        let nodes = if self.is_gathered { self.sorted } else { Vec::new() };
        (tile, Arrays { lines, nodes, anchors, exports, marks })
    }

    fn anchors(&self) -> Vec<Anchor> {
        let mut links = self.partition.tiles[self.index].links.clone();
        let anchor = |(i, &node): (usize, &u32)| {
            let link = if self.roles[i] == Role::Head { links.next() } else { None };
            let bonded = self.forest.bonded[node as usize];
            (link.is_some() || !bonded).then(|| Anchor {
                slot: self.slot(node),
                is_carried: self.is_carried(i).into(),
                rotation_row: if bonded { NONE } else { self.forest.rotation_row(node) },
                import: link.map_or(NONE, |link| self.partition.links[link]),
                link: match link {
                    Some(link) => link as u32,
                    None if self.roles[i] == Role::Head => NONE,
                    None => OWN_LINK,
                },
            })
        };
        self.order.iter().enumerate().filter_map(anchor).collect()
    }

    fn marks(&self, threads: usize) -> Vec<Marks> {
        let mut marks = vec![Marks::default(); threads];
        for (i, &node) in self.order.iter().enumerate() {
            let (slot, node) = (self.slot(node), node as usize);
            let own = &mut marks[usize::from(slot) & (threads - 1)];
            let bit = |set: bool| u8::from(set) << (slot >> threads.ilog2());
            let is_root = self.forest.parents[node] == NONE;
            own.leaves |= bit(self.forest.sizes[node] == 1);
            own.carried |= bit(self.is_carried(i));
            own.roots |= bit(is_root);
            own.jumps |= bit(!is_root && !self.forest.bonded[node]);
        }
        marks
    }

    /// The spine's steps, the branches' steps, and the bounds of each spine node's among those.
    fn steps(&self, exports: &[Export]) -> (Vec<Step>, Vec<Step>, Vec<usize>) {
        // The parent's slot, for a branch node that cannot take its frame from the step before.
        let stored_parent = |i: usize| {
            let parent = self.forest.parents[self.order[i] as usize];
            let follows = || self.order[i - 1] == parent && self.roles[i - 1] == Role::Branch;
            (self.roles[i] == Role::Branch && !follows()).then(|| self.slot(parent))
        };
        let stored_parents: Vec<_> = (0..self.order.len()).map(stored_parent).collect();
        let mut kept = vec![false; self.order.len()];
        let exported = exports.iter().map(|export| export.slot as u16);
        for slot in stored_parents.iter().flatten().copied().chain(exported) {
            kept[usize::from(slot)] = true;
        }

        let (mut spine, mut branches, mut unit_starts) = (Vec::new(), Vec::new(), Vec::new());
        for ((&node, role), parent) in self.order.iter().zip(self.roles).zip(stored_parents) {
            let slot = self.slot(node);
            let step = |code| Step::new(slot, kept[usize::from(slot)], code);
            let code = if self.forest.bonded[node as usize] { Step::BOND } else { Step::JUMP };
            match (role, parent.map(|parent| (parent, slot.wrapping_sub(parent)))) {
                (Role::Branch, None) => branches.push(step(code)),
                (Role::Branch, Some((_, back)))
                    if code == Step::BOND && back < Step::JUMP - code =>
                {
                    branches.push(step(code + back));
                }
                (Role::Branch, Some((parent, _))) => {
                    branches.extend([Step::new(parent, true, Step::LOAD), step(code)]);
                }
                _ => {
                    spine.push(step(if *role == Role::Head { Step::LOAD } else { code }));
                    unit_starts.push(branches.len());
                }
            }
        }
        unit_starts.push(branches.len());
        (spine, branches, unit_starts)
    }
}
