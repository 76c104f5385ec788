//! The member table: where each part's tiles, nodes and rows stand in one batch.
//!
//! The host writes an entry for each part and generation. One small launch then finds each tile's
//! entry by a load-balancing search, and leaves the tile an *assignment*. So the host's work goes
//! with the members, and a block of a pass finds its tile with a single load.

use std::sync::Arc;

use bytemuck::Zeroable;

use super::kernels::Kernels;
use super::layout::Tile;
use super::part::{Part, StencilBlock};
use crate::Result;
use crate::cuda::{Launch, Setup, twin};

/// The one-launch gradient waits for the later tiles of a segment, and the last of those for the
/// later tiles of the next. All of them must be on the card together, so they must be few: also
/// few enough to leave half of the multiprocessors free, as `launch.rs` needs.
const LONGEST_FUSED_SPAN: usize = 16;

/// A look-back that finds its head within this many tiles groups them by their distance alone.
const SHORT_LOOK_BACK: usize = 31;

/// A longer one groups tiles by their places in the tile state, in a pattern with this period.
const LOOK_BACK_PERIOD: usize = 1024;

/// The places, exports and wrenches of all repeats together, unless one repeat has more. That bounds
/// the table and the scratch to a few megabytes, and a launch's nodes and values to 32 bits.
const SCRATCH_ENTRIES: usize = 1 << 16;

const JOIN_THREADS: usize = 128;

twin! {
    /// `members.cuh` and `tile.cuh` explain the fields of these three.
    pub(super) struct Member as "kinscan::kinematics::Member" {
        part: u64,
        tiles_at: u32,
        blocks_at: u32,
        first_tile: u32,
        first_block: u32,
        first_node: u32,
        first_rotation: u32,
        first_export: u32,
        first_wrench: u32,
        first_place: u32,
        launch_start: u32,
        launch_tiles: u32,
        launch_places: u32,
    }

    pub(super) struct Assignment as "kinscan::kinematics::Assignment" {
        tile: Tile,
        data: u64,
        first_row: u32,
        first_rotation: u32,
        first_export: u32,
        first_wrench: u32,
        place: u32,
        first_value: u32,
    }

    pub(super) struct Table as "kinscan::kinematics::Table" {
        members: u64,
        pub assignments: u64,
        pub blocks: u64,
        member_count: u32,
        pub repeats: u32,
        tiles: u32,
        pub block_count: u32,
        nodes: u32,
        rows: u32,
        pub values: u32,
        exports: u32,
        wrenches: u32,
        padding: u32,
    }
}

/// The tiles of one launch, in one repeat.
#[derive(Clone, Copy)]
pub(super) struct Round {
    /// Its first assignment.
    pub first: usize,
    pub tiles: usize,
    /// Its places in the tile state: one for each tile, and any gaps.
    pub places: usize,
    /// The places before its first repeat's.
    pub skipped: usize,
}

impl Round {
    /// The places of its tile state, with `repeats` repeats.
    pub fn all_places(self, repeats: usize) -> usize {
        self.skipped + repeats * self.places
    }
}

/// One batch's launches.
pub(super) struct Members {
    pub table: Table,
    /// The parts whose gradient is one launch. A part's own shape decides that, and not its
    /// neighbours', since the two forms of the gradient round differently.
    pub fused: Round,
    /// The other parts, a generation at a time.
    pub staged: Vec<Round>,
    pub node_count: usize,
    pub row_count: usize,
    pub export_count: usize,
    pub wrench_count: usize,
    /// The device memory of the table.
    pub bytes: usize,
}

impl Members {
    /// Queues the table, and any part that is new to the card. It also returns what owns them.
    /// An ensemble has `values` in each repeat.
    pub fn new(
        setup: &mut Setup,
        kernels: &Kernels,
        parts: Vec<Arc<Part>>,
        values: Option<usize>,
        most_repeats: usize,
    ) -> Result<(Self, impl Send + Sync + use<>)> {
        let addresses = setup.place(&Vec::from_iter(parts.iter().map(|part| &part.mirror)))?;
        let node_count: usize = parts.iter().map(|part| part.node_count).sum();
        let (mut fused, mut staged) = (Vec::with_capacity(parts.len()), Vec::new());
        let mut end = Member { first_rotation: node_count as u32, ..Member::zeroed() };
        for (part, address) in parts.iter().zip(addresses) {
            let is_fused = part.generations.len() == 1
                && part.longest_span <= LONGEST_FUSED_SPAN
                && 4 * (part.longest_span - 1) <= kernels.multiprocessors;
            let list = if is_fused { &mut fused } else { &mut staged };
            list.push((&**part, Member { part: address, ..end }));
            end.first_node += part.node_count as u32;
            end.first_rotation += part.rotation_count as u32;
            end.first_export += part.export_count as u32;
            end.first_wrench += part.wrench_count as u32;
        }

        let mut entries = Entries { all: Vec::with_capacity(parts.len() + 1), tiles: 0, blocks: 0 };
        let fused = entries.add_round(&fused, 0);
        let generations = staged.iter().map(|(part, _)| part.generations.len()).max().unwrap_or(0);
        let first_staged = entries.all.len();
        let mut staged: Vec<_> =
            (0..generations).map(|each| entries.add_round(&staged, each)).collect();
        let places = staged.iter().fold(fused.places, |sum, round| sum + round.places);
        let room = SCRATCH_ENTRIES
            / (places + end.first_export as usize + end.first_wrench as usize).max(1);
        let repeats = most_repeats.min(room).max(1);
        let Entries { mut all, tiles, blocks } = entries;
        if let Some(round) = staged.first_mut() {
            // The forward pass takes these tiles in one launch with the fused ones, so their places follow.
            round.skipped = (repeats * fused.places).next_multiple_of(LOOK_BACK_PERIOD);
            let own = all[first_staged..]
                .iter_mut()
                .take_while(|it| it.launch_start as usize == round.first);
            own.for_each(|entry| entry.first_place += round.skipped as u32);
        }
        all.push(Member { first_tile: tiles as u32, first_block: blocks as u32, ..end });

        let assignments_at = size_of_val(&all[..]).next_multiple_of(128);
        let blocks_at = assignments_at + repeats * tiles * size_of::<Assignment>();
        let bytes = blocks_at + repeats * blocks * size_of::<StencilBlock>();
        let memory = setup.allocate(bytes, &all)?;
        let table = Table {
            members: memory.address(),
            assignments: memory.address() + assignments_at as u64,
            blocks: memory.address() + blocks_at as u64,
            member_count: all.len() as u32 - 1,
            repeats: repeats as u32,
            tiles: tiles as u32,
            block_count: blocks as u32,
            nodes: end.first_node,
            rows: if values.is_some() { 0 } else { end.first_rotation },
            values: values.unwrap_or(0) as u32,
            exports: end.first_export,
            wrenches: end.first_wrench,
            padding: 0,
        };
        let launch =
            Launch::new((repeats * tiles.max(blocks)).div_ceil(JOIN_THREADS), JOIN_THREADS);
        // SAFETY: the table has room for what the kernel writes, and the parts have been queued.
        unsafe { kernels.join.launch(setup.stream(), launch, &[&table])? };
        let members = Self {
            table,
            fused,
            staged,
            node_count,
            row_count: end.first_rotation as usize,
            export_count: end.first_export as usize,
            wrench_count: end.first_wrench as usize,
            bytes,
        };
        Ok((members, (memory, parts)))
    }

    /// The launches of a forward pass over `repeats` repeats: parents before children.
    pub fn descent(&self, repeats: usize) -> impl Iterator<Item = Round> {
        let (first, rest) = match self.staged.split_first() {
            // With every repeat, the two rounds' assignments lie together.
            Some((&staged, rest)) if repeats == self.table.repeats as usize => {
                (Round { first: 0, tiles: self.fused.tiles + staged.tiles, ..staged }, rest)
            }
            _ => (self.fused, &self.staged[..]),
        };
        std::iter::once(first).chain(rest.iter().copied())
    }

    pub fn staged_tiles(&self) -> usize {
        self.table.tiles as usize - self.fused.tiles
    }
}

/// The table's entries so far, and their tiles and blocks.
struct Entries {
    all: Vec<Member>,
    tiles: usize,
    blocks: usize,
}

impl Entries {
    fn add_round(&mut self, parts: &[(&Part, Member)], generation: usize) -> Round {
        let (first_entry, first, mut place, mut widest) = (self.all.len(), self.tiles, 0_usize, 1);
        for &(part, member) in parts {
            let Some(tiles) = part.generations.get(generation) else { continue };
            if part.longest_span > SHORT_LOOK_BACK {
                // So the part meets the look-back's pattern in the same way in any batch.
                let alignment = tiles.len().next_power_of_two().clamp(32, LOOK_BACK_PERIOD);
                (place, widest) = (place.next_multiple_of(alignment), alignment.max(widest));
            }
            self.all.push(Member {
                tiles_at: (tiles.start * size_of::<Tile>()) as u32,
                blocks_at: (part.tile_count() * size_of::<Tile>()) as u32,
                first_tile: self.tiles as u32,
                first_block: self.blocks as u32,
                first_place: place as u32,
                ..member
            });
            place += tiles.len();
            self.tiles += tiles.len();
            self.blocks += if generation == 0 { part.block_count() } else { 0 };
        }
        // That also aligns the next repeat, and the reversed scans, which count from the end.
        let round = Round {
            first,
            tiles: self.tiles - first,
            places: place.next_multiple_of(widest),
            skipped: 0,
        };
        for entry in &mut self.all[first_entry..] {
            entry.launch_start = first as u32;
            (entry.launch_tiles, entry.launch_places) = (round.tiles as u32, round.places as u32);
        }
        round
    }
}
