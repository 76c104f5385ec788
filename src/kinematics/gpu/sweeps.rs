//! Launches the kernels that sweep over tiles: one launch a generation, down or up.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::kernels::{BlockShape, Shapes};
use super::layout::{Anchor, Export, Layout, Marks, Tile};
use super::steps::Line;
use crate::cuda::{Argument, Buffer, Kernel, Launch, Module, Stream, View};
use crate::kinematics::Real;
use crate::scan::TileScratch;
use crate::{Error, Result};

/// The fused gradient kernel waits for the later tiles of a segment, and the last of those for the
/// later tiles of the next. All of them must be on the card together, so they must be few.
const LONGEST_FUSED_SPAN: usize = 16;

/// The most scans in one launch: the twin of `Scan` in `gradient.cuh`.
const SCANS: usize = 3;

/// The twin of `Buffers` in `work.cuh`.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Buffers {
    pub rows: u64,
    pub values: u64,
    pub forces: u64,
    pub output: u64,
    pub nodes_per_group: u32,
    pub values_per_group: u32,
    pub last_group: u32,
    pub last_nodes: u32,
    pub last_values: u32,
    pub padding: u32,
}

/// The twin of `Tiles` in `tile.cuh`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Tiles {
    arrays: [u64; 6],
    scratch: [u64; 3],
    first_tile: u32,
    tiles_per_generation: u32,
    tile_count: u32,
    export_count: u32,
    link_count: u32,
    lookahead: i32,
}

/// A kernel that takes a block for each tile.
#[derive(Clone)]
pub(super) struct Sweep {
    kernel: Kernel,
    shape: BlockShape,
    /// Whether its blocks take the tiles from last to first.
    backwards: bool,
}

impl Sweep {
    pub fn new(module: &Module, name: &str, shape: BlockShape) -> Result<Self> {
        Ok(Self { kernel: module.kernel(name)?, shape, backwards: false })
    }
}

#[derive(Clone)]
enum Gradient {
    Fused(Sweep),
    Staged { orient: Sweep, oriented: Sweep },
}

/// A forest's tiles on a card, with scratch for a number of groups.
pub(super) struct Sweeps<T: Real> {
    tiles: Buffer<Tile>,
    lines: Buffer<Line>,
    nodes: Buffer<u32>,
    anchors: Buffer<Anchor>,
    exports: Buffer<Export>,
    marks: Buffer<Marks>,
    generations: Vec<Range<usize>>,
    link_count: usize,
    gradient: Gradient,
    /// How many such launches can be under way at once, and never fill the card with waiting blocks.
    pub side_by_side: usize,
    scratch: TileScratch<'static>,
    /// The twins of `Between` in `gradient.cuh`: poses, wrenches and quaternions.
    exported: Buffer<[T; 7]>,
    links: Buffer<[T; 6]>,
    entries: Buffer<[T; 4]>,
}

impl<T: Real> Sweeps<T> {
    pub fn new(
        stream: &Stream,
        module: &Module,
        shape: Shapes,
        layout: Layout,
        groups: usize,
    ) -> Result<Self> {
        let Layout { tiles, arrays, generations, link_count, longest_span } = layout;
        let multiprocessors = stream.gpu().properties().multiprocessors;
        let sweep = |name| Sweep::new(module, name, shape.gradient);
        let waiting = 2 * (longest_span - 1);
        let fused = generations.len() <= 1
            && longest_span <= LONGEST_FUSED_SPAN
            && waiting < multiprocessors;
        let room = shape.gradient.resident * multiprocessors - 1;
        let gradient = if fused {
            Gradient::Fused(sweep("gradient")?)
        } else {
            Gradient::Staged {
                orient: sweep("orient")?,
                oriented: Sweep { backwards: true, ..sweep("oriented_gradient")? },
            }
        };
        let blocks = groups * generations.iter().map(Range::len).max().unwrap_or(0);
        // The gradient's three scans of at most a quaternion also have room for one of poses.
        let words = SCANS * TileScratch::state_words::<[T; 4]>(blocks);
        Ok(Self {
            tiles: stream.upload(&tiles)?,
            lines: stream.upload(&arrays.lines)?,
            nodes: stream.upload(&arrays.nodes)?,
            anchors: stream.upload(&arrays.anchors)?,
            exports: stream.upload(&arrays.exports)?,
            marks: stream.upload(&arrays.marks)?,
            generations,
            link_count,
            gradient,
            side_by_side: if fused { room / waiting } else { usize::MAX },
            scratch: TileScratch::new(stream, words)?,
            exported: stream.zeros(groups * arrays.exports.len())?,
            links: stream.zeros(groups * link_count)?,
            entries: stream.zeros(if fused { 0 } else { groups * tiles.len() })?,
        })
    }

    pub fn device_bytes(&self) -> usize {
        let topology =
            bytes(&self.tiles) + bytes(&self.lines) + bytes(&self.nodes) + bytes(&self.marks);
        let ties = bytes(&self.anchors) + bytes(&self.exports);
        let between = bytes(&self.exported) + bytes(&self.links) + bytes(&self.entries);
        topology + ties + between + TileScratch::bytes(self.scratch.words())
    }

    /// Queues `sweep`, which is `forward` or `frames`.
    ///
    /// # Safety
    ///
    /// `buffers` must hold what the kernel reads and writes, on this card, for no more groups than
    /// there is scratch for.
    pub unsafe fn forward(
        &mut self,
        stream: &Stream,
        sweep: &Sweep,
        buffers: Buffers,
    ) -> Result<()> {
        let exported = self.exported.address();
        (0..self.generations.len()).try_for_each(|generation| {
            // SAFETY: the caller vouches for `buffers`, and the last parameter is the exports.
            unsafe { self.launch(stream, sweep, generation, buffers, &exported) }
        })
    }

    /// Queues the gradient pass.
    ///
    /// # Safety
    ///
    /// As for [`Sweeps::forward`].
    pub unsafe fn gradient(&mut self, stream: &Stream, buffers: Buffers) -> Result<()> {
        let between = [self.exported.address(), self.links.address(), self.entries.address()];
        let (gradient, mut generations) = (self.gradient.clone(), 0..self.generations.len());
        let mut launch = |sweep: &Sweep, generation, buffers| {
            // SAFETY: the caller vouches for `buffers`, and the last parameter is a `Between`.
            unsafe { self.launch(stream, sweep, generation, buffers, &between) }
        };
        match &gradient {
            Gradient::Fused(sweep) => generations.try_for_each(|only| launch(sweep, only, buffers)),
            Gradient::Staged { orient, oriented } => {
                let rows_alone = Buffers { forces: 0, ..buffers };
                generations.clone().try_for_each(|each| launch(orient, each, rows_alone))?;
                generations.rev().try_for_each(|each| launch(oriented, each, buffers))
            }
        }
    }

    /// # Safety
    ///
    /// As for [`Sweeps::forward`], and `between` must be the kernel's last parameter.
    unsafe fn launch(
        &mut self,
        stream: &Stream,
        sweep: &Sweep,
        generation: usize,
        buffers: Buffers,
        between: &dyn Argument,
    ) -> Result<()> {
        let tiles = &self.generations[generation];
        let resident = sweep.shape.resident * stream.gpu().properties().multiprocessors;
        let lookahead = (resident * sweep.shape.lookahead_percent / 100) as i32;
        let argument = Tiles {
            arrays: [
                self.tiles.address(),
                self.lines.address(),
                self.nodes.address(),
                self.anchors.address(),
                self.exports.address(),
                self.marks.address(),
            ],
            scratch: bytemuck::cast(self.scratch.argument()),
            first_tile: tiles.start as u32,
            tiles_per_generation: tiles.len() as u32,
            tile_count: self.tiles.len() as u32,
            export_count: self.exports.len() as u32,
            link_count: self.link_count as u32,
            lookahead: if sweep.backwards { -lookahead } else { lookahead },
        };
        let launch = Launch {
            blocks: tiles.len() * (buffers.last_group as usize + 1),
            threads: sweep.shape.threads,
            shared_bytes: sweep.shape.shared_bytes,
        };
        // SAFETY: the arguments are the twins of the kernel's. The layout names only nodes and
        // rows of its forest, and `&mut self` keeps the scratch to this launch.
        unsafe { sweep.kernel.launch(stream, launch, &[&argument, &buffers, between]) }
    }
}

pub(super) fn bytes<V: Pod>(buffer: &Buffer<V>) -> usize {
    buffer.len() * size_of::<V>()
}

/// The address of the caller's buffer `name`, once it is known to be on the stream's card, and
/// aligned to 16 bytes if its values are whole rows.
pub(super) fn address_of<V: Pod>(stream: &Stream, name: &str, view: View<V>) -> Result<u64> {
    stream.gpu().check_same(name, view.ordinal())?;
    let alignment = if size_of::<V>().is_multiple_of(16) { 16 } else { align_of::<V>() };
    if view.is_empty() || view.address().is_multiple_of(alignment as u64) {
        return Ok(view.address());
    }
    Err(Error::InvalidInput(format!("{name} is not aligned to {alignment} bytes")))
}
