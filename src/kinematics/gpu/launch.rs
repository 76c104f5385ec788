//! The launches that make up each pass, and their arguments.

use std::sync::Arc;

use super::kernels::{BlockShape, INVERSE_THREADS, Kernels};
use super::members::{Assignment, Members, Round};
use crate::Result;
use crate::cuda::{Kernel, Launch, Stream, twin};
use crate::kinematics::pass::Pass;
use crate::scan::{ScratchArgument, TileScratch};

/// The most scans in one launch: the twin of `Scan` in `gradient.cuh`.
const SCANS: usize = 3;

/// The numbers in a `Pose`, a `Wrench` and a `Quaternion` of the kernels.
const POSE: usize = 7;
const WRENCH: usize = 6;
const QUATERNION: usize = 4;

twin! {
    /// `work.cuh` explains the fields of these two.
    pub(super) struct Buffers as "kinscan::kinematics::Buffers" {
        pub input: u64,
        pub base: u64,
        pub forces: u64,
        pub output: u64,
        pub node_count: u32,
        pub value_count: u32,
    }

    pub(super) struct Sweep as "kinscan::kinematics::Sweep" {
        assignments: u64,
        scratch: ScratchArgument,
        exported: u64,
        links: u64,
        entries: u64,
        places: u32,
        lookahead: i32,
        tiles_per_group: u32,
        values_per_tile: u32,
    }

    /// `inverse.cuh` explains the fields.
    pub(super) struct StencilBlocks as "kinscan::kinematics::StencilBlocks" {
        blocks: u64,
        lookahead: u32,
        padding: u32,
    }
}

/// One batch's passes, and the layout of their scratch.
pub(super) struct Launcher {
    kernels: Arc<Kernels>,
    pub members: Members,
    state_words: usize,
    /// Where in the scratch the exports, the links and the entries start, and where it ends.
    offsets: [usize; 4],
}

impl Launcher {
    pub fn new(kernels: Arc<Kernels>, members: Members) -> Self {
        let repeats = members.table.repeats as usize;
        let places =
            members.descent(repeats).map(|round| round.all_places(repeats)).max().unwrap_or(0);
        // The gradient's three scans of at most a quaternion also have room for one of poses.
        let one_word_each = TileScratch::state_words::<u32>(places);
        let state_words =
            SCANS * one_word_each * QUATERNION * kernels.real_bytes / size_of::<u32>();
        let mut offsets = [TileScratch::bytes(state_words); 4];
        let numbers = [
            POSE * members.export_count,
            WRENCH * members.link_count,
            QUATERNION * members.staged_tiles(),
        ];
        for (i, numbers) in numbers.into_iter().enumerate() {
            offsets[i + 1] =
                offsets[i] + (repeats * numbers * kernels.real_bytes).next_multiple_of(128);
        }
        Self { kernels, members, state_words, offsets }
    }

    pub fn scratch_bytes(&self) -> usize {
        self.offsets[3]
    }

    /// # Safety
    ///
    /// `buffers` must hold what `pass` reads and writes, on this card, for `repeats` repeats, and
    /// the table must have that many. `scratch` must be a workspace's, of [`Launcher::scratch_bytes`], in its turn.
    pub unsafe fn queue(
        &self,
        stream: &Stream,
        scratch: u64,
        pass: Pass,
        repeats: usize,
        buffers: Buffers,
    ) -> Result<()> {
        let Self { kernels, members, .. } = self;
        let [forward, gradient] = [kernels.shapes.forward, kernels.shapes.gradient];
        let sweep = |kernel: &Kernel, (launch, sweep): (Launch, Sweep), buffers: Buffers| {
            // SAFETY: the arguments are the kernel's, and the caller vouches for the memory. A
            // part names only its own nodes and rows, which the table puts within the buffers.
            unsafe { kernel.launch(stream, launch, &[&sweep, &buffers]) }
        };
        let arguments = |shape, round| self.arguments(scratch, shape, round, repeats);
        let down = |kernel| {
            members
                .descent(repeats)
                .try_for_each(|round| sweep(kernel, arguments(forward, round), buffers))
        };
        match (pass, &kernels.plain) {
            (Pass::Forward, _) => down(&kernels.forward),
            (Pass::Frames, Some(plain)) => down(&plain.frames),
            (Pass::Inverse, Some(plain)) => {
                let resident = kernels.shapes.inverse_resident * kernels.multiprocessors;
                let blocks = StencilBlocks {
                    blocks: members.table.blocks,
                    // On Hopper, half or twice as far takes 1 to 2% longer.
                    lookahead: (resident * 2 / 5) as u32,
                    padding: 0,
                };
                let count = members.table.block_count as usize * repeats;
                let launch = Launch::new(count, INVERSE_THREADS);
                // SAFETY: as for a sweep.
                unsafe { plain.inverse.launch(stream, launch, &[&blocks, &buffers]) }
            }
            (Pass::Gradient, _) => {
                // Its blocks wait for later tiles. Many such launches at once could fill the card with
                // waiting blocks, and leave those tiles no room to start. So the driver is asked to put
                // all blocks of a small launch on the card together, and large launches take turns:
                // each fills the card anyway. The one that is running leaves room for any small one.
                let (launch, fused) = arguments(gradient, members.fused);
                let cooperative = launch.blocks <= kernels.gradient_capacity / 2;
                let queue =
                    || sweep(&kernels.gradient, (Launch { cooperative, ..launch }, fused), buffers);
                if cooperative { queue() } else { stream.take_cards_turn(queue) }?;
                for &round in &members.staged {
                    sweep(
                        &kernels.orient,
                        arguments(gradient, round),
                        Buffers { forces: 0, ..buffers },
                    )?;
                }
                members.staged.iter().rev().try_for_each(|&round| {
                    let (launch, up) = arguments(gradient, round);
                    let up = Sweep { lookahead: -up.lookahead, ..up };
                    sweep(&kernels.oriented_gradient, (launch, up), buffers)
                })
            }
            (Pass::Frames | Pass::Inverse, None) => unreachable!("`Sizes::check` refuses these"),
        }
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
        let [exported, links, entries, _] = self.offsets.map(|offset| scratch + offset as u64);
        let first = round.first * members.table.repeats as usize;
        let first_entry =
            first.saturating_sub(members.fused.tiles * members.table.repeats as usize);
        let resident = shape.resident * kernels.multiprocessors;
        let sweep = Sweep {
            assignments: members.table.assignments + (first * size_of::<Assignment>()) as u64,
            scratch: ScratchArgument::at(scratch, self.state_words),
            exported,
            links,
            entries: entries + (first_entry * QUATERNION * kernels.real_bytes) as u64,
            places: round.all_places(repeats) as u32,
            tiles_per_group: round.tiles as u32,
            values_per_tile: members.table.values / round.tiles.max(1) as u32,
            lookahead: (resident * shape.lookahead_percent / 100) as i32,
        };
        (
            Launch::new(repeats * round.tiles, shape.threads).with_shared_bytes(shape.shared_bytes),
            sweep,
        )
    }
}
