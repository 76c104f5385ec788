//! A forest's tiles, in the form that the kernels read. The structures' twins are in `tile.cuh`.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use rayon::prelude::*;

use super::cells::Cells;
use super::kernels::TileSize;
use super::part::{align, append};
use super::steps::{CHUNK_STEPS, LINE_STEPS, Step, WARP_SIZE, Walks, Way};
use crate::cuda::twin;
use crate::kinematics::index::{By, Node, Numbered, RotationRow, Slot};
use crate::kinematics::topology::partition::{Limits, Partition, Role};
use crate::kinematics::topology::trees::Trees;

const GATHERED: u8 = 1;
const CONTINUED: u8 = 2;
const PASSES_WRENCHES: u8 = 4;
const IMPORTS: u8 = 8;

/// Stands for no export or wrench.
const NONE: u32 = u32::MAX;

/// Stands for a wrench that is numbered once all tiles are written.
const OWN_WRENCH: u32 = NONE - 1;

/// The twin of `LIST_UNIT` in `tile.cuh`.
const LIST_UNIT: usize = 16;

/// A thread lays out at least this many tiles, so that most proteins stay on one.
const LEAST_TILES: usize = 8;

twin! {
    pub(super) struct Tile as "kinscan::kinematics::Tile" {
        pub first: Node,
        pub count: u16,
        pub flags: u8,
        pub line_ends: [u8; 5],
        pub data: u32,
        pub first_export: u32,
        pub anchors: u16,
        pub exports: u16,
        pub open: u16,
        pub anchors_at: u16,
        pub exports_at: u16,
        pub nodes_at: u16,
    }

    pub(super) struct Anchor as "kinscan::kinematics::Anchor" {
        seat: u32,
        rotation_row: RotationRow,
        import: u32,
        wrench: u32,
    }

    pub(super) struct Export as "kinscan::kinematics::Export" {
        seat: u32,
        first_wrench: u32,
        end_wrench: u32,
    }
}

/// A bit for each of one thread's slots.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
struct Marks {
    leaves: u8,
    carried: u8,
    roots: u8,
    jumps: u8,
}

/// One tile's data.
pub(super) struct Arrays {
    marks: Vec<Marks>,
    seats: Vec<u32>,
    steps: Vec<u16>,
    anchors: Vec<Anchor>,
    exports: Vec<Export>,
    /// Empty if the nodes are one unbroken range.
    nodes: Vec<Node>,
}

impl Arrays {
    /// Appends the arrays to `bytes`, and notes in `tile` where they are.
    pub fn write(&self, mut tile: Tile, bytes: &mut Vec<u8>) -> Tile {
        let start = bytes.len();
        let next_list =
            |bytes: &mut Vec<u8>| ((align(bytes, LIST_UNIT) - start) / LIST_UNIT) as u16;
        append(bytes, &self.marks);
        append(bytes, &self.seats);
        append(bytes, &self.steps);
        tile.anchors_at = next_list(bytes);
        append(bytes, &self.anchors);
        tile.exports_at = next_list(bytes);
        append(bytes, &self.exports);
        tile.nodes_at = next_list(bytes);
        append(bytes, &self.nodes);
        tile
    }
}

pub(super) struct Layout {
    pub tiles: Vec<(Tile, Arrays)>,
    pub generations: Vec<Range<usize>>,
    pub export_count: usize,
    /// One for each of the partition's imports, and then one for each other jump from a node.
    pub wrench_count: usize,
    /// No segment spans more tiles than this.
    pub longest_span: usize,
}

impl Layout {
    pub fn new(trees: &Trees, size: TileSize) -> Self {
        let limits = Limits {
            // A node takes at most two steps, and a unit at most 127.
            branches: 63,
            // With 8, a peptide is nearly all one unit, and its gradient takes a quarter longer.
            tail: 3,
            preferred: size.nodes() - size.nodes() / 8..size.nodes(),
            capacity: size.nodes(),
            spine: size.threads() * CHUNK_STEPS,
            spine_unit: LINE_STEPS,
        };
        let partition = Partition::new(trees, &limits);
        let all = 0..partition.tiles.len();
        let write = |index| TileWriter::new(trees, &partition, index).finish(size.threads());
        let mut tiles: Vec<_> =
            all.clone().into_par_iter().with_min_len(LEAST_TILES).map(write).collect();

        let mut wrench_count = partition.imports.len();
        let anchors = tiles.iter_mut().flat_map(|(_, arrays)| &mut arrays.anchors);
        for anchor in anchors.filter(|anchor| anchor.wrench == OWN_WRENCH) {
            anchor.wrench = wrench_count as u32;
            wrench_count += 1;
        }
        let headless: Vec<_> =
            all.map(|tile| !partition.nodes_of(tile).1.contains(&Role::Head)).collect();
        let longest_span = 2 + headless.split(|&own| !own).map(<[bool]>::len).max().unwrap_or(0);
        let Partition { generations, exports, .. } = partition;
        Self { tiles, generations, export_count: exports.len(), wrench_count, longest_span }
    }
}

/// One tile's nodes, by their index in the partition's order.
struct TileWriter<'a> {
    trees: &'a Trees,
    partition: &'a Partition,
    index: usize,
    order: &'a [Node],
    roles: &'a [Role],
    /// How many nodes belong to a segment that starts in an earlier tile.
    open: usize,
    /// Where the segment starts that goes on in the next tile, or the tile's end if none does.
    continued: usize,
    /// The tile's nodes by slot: the open ones ascending, then the others ascending.
    sorted: Vec<Node>,
    is_gathered: bool,
}

impl<'a> TileWriter<'a> {
    fn new(trees: &'a Trees, partition: &'a Partition, index: usize) -> Self {
        let (order, roles) = partition.nodes_of(index);
        let open = roles.iter().position(|&role| role == Role::Head).unwrap_or(roles.len());
        let last_head = roles.iter().rposition(|&role| role == Role::Head).unwrap_or(0);
        let continued = if partition.continues(index + 1) { last_head } else { roles.len() };
        let first = order.iter().copied().min().expect("a tile has nodes");
        let within =
            |nodes: &[Node]| nodes.iter().all(|node| node.index() - first.index() < nodes.len());
        let is_gathered = !within(order) || !within(&order[..open]);
        let sorted = if is_gathered {
            let mut sorted = order.to_vec();
            sorted[..open].sort_unstable();
            sorted[open..].sort_unstable();
            sorted
        } else {
            (first.0..).take(order.len()).map(Node).collect()
        };
        Self { trees, partition, index, order, roles, open, continued, sorted, is_gathered }
    }

    fn slot(&self, node: Node) -> Slot {
        if !self.is_gathered {
            return Slot::new(node.index() - self.sorted[0].index());
        }
        let (open, closed) = self.sorted.split_at(self.open);
        let after_open = |_| self.open + closed.partition_point(|&other| other < node);
        Slot::new(open.binary_search(&node).unwrap_or_else(after_open))
    }

    fn is_carried(&self, i: usize) -> bool {
        i >= self.continued && self.roles[i] != Role::Branch
    }

    /// The twin of `Seat` in `tile.cuh`.
    fn seat(&self, cells: &Cells, node: Node, is_carried: bool) -> u32 {
        let slot = self.slot(node);
        u32::from(slot.0) | u32::from(is_carried) << 15 | u32::from(cells.of(slot)) << 16
    }

    fn finish(self, threads: usize) -> (Tile, Arrays) {
        let exported = &self.partition.exports[self.partition.tiles[self.index].exports.clone()];
        let (spine, branches, unit_starts) = self.steps(exported.iter().map(|own| own.node));
        let units = unit_starts.windows(2).map(|pair| &branches[pair[0]..pair[1]]);
        let walks = Walks::new(&spine, units.filter(|unit| !unit.is_empty()), threads / WARP_SIZE);
        let cells = walks.cells(self.order.len());
        let exports: Vec<_> = exported
            .iter()
            .map(|export| Export {
                seat: self.seat(&cells, export.node, false),
                first_wrench: export.imports.start as u32,
                end_wrench: export.imports.end as u32,
            })
            .collect();
        let (anchors, marks) = (self.anchors(&cells), self.marks(threads));
        let flag = |set: bool, flag: u8| if set { flag } else { 0 };
        let mut tile = Tile {
            first: if self.is_gathered { Node(0) } else { self.sorted[0] },
            count: self.order.len() as u16,
            flags: flag(self.is_gathered, GATHERED)
                | flag(self.continued < self.order.len(), CONTINUED)
                | flag(anchors.iter().any(|anchor| anchor.wrench != NONE), PASSES_WRENCHES)
                | flag(anchors.iter().any(|anchor| anchor.import != NONE), IMPORTS),
            first_export: self.partition.tiles[self.index].exports.start as u32,
            anchors: anchors.len() as u16,
            exports: exports.len() as u16,
            open: self.open as u16,
            ..Tile::zeroed()
        };
        for (own, end) in tile.line_ends.iter_mut().zip(walks.line_ends()) {
            *own = end as u8;
        }
        let (seats, steps) = (self.seats(&cells, threads), walks.encode(&cells));
        let nodes = if self.is_gathered { self.sorted } else { Vec::new() };
        (tile, Arrays { marks, seats, steps, anchors, exports, nodes })
    }

    fn anchors(&self, cells: &Cells) -> Vec<Anchor> {
        let mut imports = self.partition.tiles[self.index].imports.clone();
        let anchor = |(i, &node): (usize, &Node)| {
            let import = if self.roles[i] == Role::Head { imports.next() } else { None };
            let bonded = self.trees.bonded[node];
            (import.is_some() || !bonded).then(|| Anchor {
                seat: self.seat(cells, node, self.is_carried(i)),
                rotation_row: if bonded {
                    RotationRow::NONE
                } else {
                    self.trees.rotation_row(node)
                },
                import: import.map_or(NONE, |import| self.partition.imports[import]),
                wrench: match import {
                    Some(import) => import as u32,
                    None if self.roles[i] == Role::Head => NONE,
                    None => OWN_WRENCH,
                },
            })
        };
        self.order.iter().enumerate().filter_map(anchor).collect()
    }

    /// The twin of `Seats` in `tile.cuh`, for each thread.
    fn seats(&self, cells: &Cells, threads: usize) -> Vec<u32> {
        let mut seats = vec![0; threads];
        for (slot, cell) in cells.all().enumerate() {
            let is_bond = self.sorted.get(slot).is_some_and(|&node| self.trees.bonded[node]);
            let bits = slot as u32 ^ u32::from(cell) | u32::from(is_bond) << 3;
            seats[slot & (threads - 1)] |= bits << (4 * (slot >> threads.ilog2()));
        }
        seats
    }

    fn marks(&self, threads: usize) -> Vec<Marks> {
        let mut marks = vec![Marks::default(); threads];
        for (i, &node) in self.order.iter().enumerate() {
            let slot = self.slot(node).index();
            let own = &mut marks[slot & (threads - 1)];
            let bit = |set: bool| u8::from(set) << (slot >> threads.ilog2());
            let is_root = self.trees.is_root(node);
            own.leaves |= bit(self.trees.sizes[node] == 1);
            own.carried |= bit(self.is_carried(i));
            own.roots |= bit(is_root);
            own.jumps |= bit(!is_root && !self.trees.bonded[node]);
        }
        marks
    }

    /// The spine's steps, the branches' steps, and the bounds of each spine node's among those.
    fn steps(&self, exported: impl Iterator<Item = Node>) -> (Vec<Step>, Vec<Step>, Vec<usize>) {
        // The parent's slot, for a branch node that cannot take its frame from the step before.
        let stored_parent = |i: usize| {
            let parent = self.trees.parents[self.order[i]];
            let follows = || self.order[i - 1] == parent && self.roles[i - 1] == Role::Branch;
            (self.roles[i] == Role::Branch && !follows()).then(|| self.slot(parent))
        };
        let stored_parents: Vec<_> = (0..self.order.len()).map(stored_parent).collect();
        let mut kept = By::from(vec![false; self.order.len()]);
        let exported = exported.map(|node| self.slot(node));
        for slot in stored_parents.iter().flatten().copied().chain(exported) {
            kept[slot] = true;
        }

        let (mut spine, mut branches, mut unit_starts) = (Vec::new(), Vec::new(), Vec::new());
        for ((&node, role), parent) in self.order.iter().zip(self.roles).zip(stored_parents) {
            let slot = self.slot(node);
            let step = |way| Step { slot, is_kept: kept[slot], way };
            let way = if self.trees.bonded[node] { Way::Bond } else { Way::Jump };
            match (role, parent) {
                (Role::Branch, None) => branches.push(step(way)),
                (Role::Branch, Some(parent)) if way == Way::Bond && Way::reaches(slot, parent) => {
                    branches.push(step(Way::BondFrom(parent)));
                }
                (Role::Branch, Some(parent)) => {
                    let load = Step { slot: parent, is_kept: true, way: Way::Load };
                    branches.extend([load, step(way)]);
                }
                _ => {
                    spine.push(step(if *role == Role::Head { Way::Load } else { way }));
                    unit_starts.push(branches.len());
                }
            }
        }
        unit_starts.push(branches.len());
        (spine, branches, unit_starts)
    }
}
