//! The launches that make up each pass, and their arguments.

use std::sync::Arc;

use super::kernels::{BlockShape, Kernels, LISTED_THREADS, Program, TANGENT_NUMBERS};
use super::members::{Assignment, Members, Round};
use super::programs::Schedule;
use crate::Result;
use crate::cuda::{Kernel, Launch, Stream, twin};
use crate::scan::{ScratchArgument, TileScratch};

/// The most scans in one launch: the twin of `Scan` in `gradient_values.cuh`.
const SCANS: usize = 3;

/// The numbers in a `Wrench` and a `Quaternion` of the kernels.
const WRENCH: usize = 6;
const QUATERNION: usize = 4;

twin! {
    /// `buffers.cuh` and `work.cuh` explain the fields of these two.
    pub(super) struct Buffers as "kinscan::kinematics::Buffers" {
        pub input: u64,
        pub second: u64,
        pub direction: u64,
        pub base: u64,
        pub shifts: u64,
        pub output: u64,
        pub node_count: u32,
        pub value_count: u32,
        pub free_columns: u32,
        pub padding: u32,
    }

    pub(super) struct Sweep as "kinscan::kinematics::Sweep" {
        assignments: u64,
        scratch: ScratchArgument,
        exported: u64,
        wrenches: u64,
        entries: u64,
        places: u32,
        lookahead: i32,
        values_per_tile: u64,
    }

    /// `stencils.cuh` explains the fields.
    pub(super) struct StencilBlocks as "kinscan::kinematics::StencilBlocks" {
        blocks: u64,
        lookahead: u32,
        blocks_per_group: u32,
        values_per_group: u32,
        padding: u32,
    }
}

/// One batch's passes, and the layout of their scratch.
pub(super) struct Launcher {
    pub kernels: Arc<Kernels>,
    pub members: Members,
    state_words: usize,
    /// Where in the scratch the exports, the wrenches and the entries start, and where it ends.
    offsets: [usize; 4],
}

impl Launcher {
    pub fn new(kernels: Arc<Kernels>, members: Members) -> Self {
        let repeats = members.table.repeats as usize;
        let places =
            members.descent(repeats).map(|round| round.all_places(repeats)).max().unwrap_or(0);
        // There is room for the second order, whose numbers are twice as large.
        let number_bytes = 2 * kernels.real_bytes;
        let state_numbers = (SCANS * QUATERNION).max(TANGENT_NUMBERS);
        let one_word_each = TileScratch::state_words::<u32>(places);
        let state_words = one_word_each * state_numbers * number_bytes / size_of::<u32>();
        let mut offsets = [TileScratch::bytes(state_words); 4];
        let numbers = [
            TANGENT_NUMBERS * members.export_count,
            WRENCH * members.wrench_count,
            QUATERNION * members.staged_tiles(),
        ];
        for (i, numbers) in numbers.into_iter().enumerate() {
            offsets[i + 1] = offsets[i] + (repeats * numbers * number_bytes).next_multiple_of(128);
        }
        Self { kernels, members, state_words, offsets }
    }

    pub fn scratch_bytes(&self) -> usize {
        self.offsets[3]
    }

    /// # Safety
    ///
    /// `buffers` must hold what `program` reads and writes, on this card, for `repeats` repeats, and
    /// the table must have that many. `scratch` must be a workspace's, of [`Launcher::scratch_bytes`], in its turn.
    pub unsafe fn queue(
        &self,
        stream: &Stream,
        scratch: u64,
        program: &Program,
        repeats: usize,
        buffers: Buffers,
    ) -> Result<()> {
        let (members, &Program { schedule, ref kernels, shape, capacity }) =
            (&self.members, program);
        let sweep = |kernel: &Kernel, (launch, sweep): (Launch, Sweep), buffers: Buffers| {
            // SAFETY: the arguments are the kernel's, and the caller vouches for the memory. A
            // part names only its own nodes and rows, which the table puts within the buffers.
            unsafe { kernel.launch(stream, launch, &[&sweep, &buffers]) }
        };
        let arguments = |round| self.arguments(scratch, shape, round, repeats);
        match schedule {
            Schedule::Descent => members
                .descent(repeats)
                .try_for_each(|round| sweep(&kernels[0], arguments(round), buffers)),
            Schedule::Stencils => {
                let blocks = StencilBlocks {
                    blocks: members.table.blocks,
                    lookahead: self.lookahead(shape) as u32,
                    blocks_per_group: members.table.block_count,
                    values_per_group: members.table.values,
                    padding: 0,
                };
                let count = members.table.block_count as usize * repeats;
                let near = Launch::new(count, shape.threads).with_shared_bytes(shape.shared_bytes);
                kernels.iter().zip([near, Launch::new(count, LISTED_THREADS)]).try_for_each(
                    |(kernel, launch)| {
                        // SAFETY: as for a sweep.
                        unsafe { kernel.launch(stream, launch, &[&blocks, &buffers]) }
                    },
                )
            }
            Schedule::Ascent => {
                let [gradient, orient, oriented_gradient] = [0, 1, 2].map(|at| &kernels[at]);
                // Its blocks wait for later tiles. Many such launches at once could fill the card with
                // waiting blocks, and leave those tiles no room to start. So the driver is asked to put
                // all blocks of a small launch on the card together, and large launches take turns:
                // each fills the card anyway. The one that is running leaves room for any small one.
                let (launch, fused) = arguments(members.fused);
                let cooperative = launch.blocks <= capacity / 2;
                let queue = || sweep(gradient, (Launch { cooperative, ..launch }, fused), buffers);
                if cooperative { queue() } else { stream.take_cards_turn(queue) }?;
                for &round in &members.staged {
                    sweep(orient, arguments(round), Buffers { second: 0, ..buffers })?;
                }
                members.staged.iter().rev().try_for_each(|&round| {
                    let (launch, up) = arguments(round);
                    let up = Sweep { lookahead: -up.lookahead, ..up };
                    sweep(oriented_gradient, (launch, up), buffers)
                })
            }
        }
    }

    fn lookahead(&self, shape: BlockShape) -> usize {
        shape.resident * self.kernels.multiprocessors * shape.lookahead_percent / 100
    }

    /// A block for each tile of `round`, in each repeat.
    fn arguments(
        &self,
        scratch: u64,
        shape: BlockShape,
        round: Round,
        repeats: usize,
    ) -> (Launch, Sweep) {
        let Self { kernels, members, .. } = self;
        let [exported, wrenches, entries, _] = self.offsets.map(|offset| scratch + offset as u64);
        let first = round.first * members.table.repeats as usize;
        let first_entry =
            first.saturating_sub(members.fused.tiles * members.table.repeats as usize);
        let sweep = Sweep {
            assignments: members.table.assignments + (first * size_of::<Assignment>()) as u64,
            scratch: ScratchArgument::at(scratch, self.state_words),
            exported,
            wrenches,
            entries: entries + (first_entry * QUATERNION * 2 * kernels.real_bytes) as u64,
            places: round.all_places(repeats) as u32,
            values_per_tile: (u64::from(members.table.values) << 16) / round.tiles.max(1) as u64,
            lookahead: self.lookahead(shape) as i32,
        };
        (
            Launch::new(repeats * round.tiles, shape.threads).with_shared_bytes(shape.shared_bytes),
            sweep,
        )
    }
}
