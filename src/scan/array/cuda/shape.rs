//! The size of a tile, from the shape of the arrays and the card's shared memory.

/// The bytes of one access to shared or global memory.
pub(super) const CHUNK: usize = 16;
const WARP: usize = 32;
/// If rows are wide, a tile takes one cache line of each. On an H100, half or twice as much took up
/// to 17% more time.
const LINE: usize = 128;
/// A run's heads are the bits of one word.
const LONGEST_RUN: usize = 32;
/// A multiprocessor must hold this many tiles for some to load while the others wait.
const FEWEST_RESIDENT: usize = 3;
/// What the driver keeps of a multiprocessor's shared memory for each block.
const RESERVED_BYTES: usize = 1024;

/// The sizes that a tile's shape follows from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Sizes {
    /// Of one channel's number or matrix in an array.
    pub unit_bytes: usize,
    /// Of what is scanned for one channel.
    pub value_bytes: usize,
    /// The arrays that a tile holds.
    pub inputs: usize,
}

/// A tile, as `kernels/scan/array/window.cuh` lays it out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Shape {
    pub sizes: Sizes,
    pub threads: usize,
    /// The rows of a thread.
    pub run: usize,
    /// The channels of a tile.
    pub width: usize,
    pub whole_rows: bool,
    /// Whether tiles may have to look back. If not, one tile holds all the rows of its channels.
    pub chained: bool,
}

impl Shape {
    pub fn choose(sizes: Sizes, items: usize, channels: usize, shared_memory: usize) -> Self {
        let Sizes { unit_bytes, value_bytes, .. } = sizes;
        // On an H100, 128 and 512 threads were up to 25% and 11% slower for numbers.
        let threads = match value_bytes {
            ..=16 => 256,
            17..=64 => 128,
            _ => 64,
        };
        // A warp can look back for several numbers, but for only one matrix.
        let widest = if value_bytes <= 16 { (LINE / unit_bytes).max(WARP) } else { threads / WARP };
        let (width, whole_rows) = (channels.clamp(1, widest), channels <= widest);
        let mut shape = Self { sizes, threads, run: LONGEST_RUN, width, whole_rows, chained: true };
        let shortest_run = (CHUNK / unit_bytes).max(2);
        while shape.shared_bytes() * FEWEST_RESIDENT > shared_memory && shape.run > shortest_run {
            shape.run /= 2;
        }
        // Few rows leave most runs empty, so give those threads more channels.
        while value_bytes <= 16
            && items <= shape.rows() / 2
            && 2 * shape.width <= channels.min(threads)
        {
            (shape.width, shape.chained) = (2 * shape.width, false);
        }
        shape
    }

    fn runs(&self) -> usize {
        self.threads / self.width
    }

    pub fn rows(&self) -> usize {
        self.runs() * self.run
    }

    /// The channels that one warp looks back for.
    pub fn group(&self) -> usize {
        if self.chained { self.width.div_ceil(self.threads / WARP) } else { 1 }
    }

    /// The bytes after each run, which make the runs of a warp start in different banks. A row of a
    /// whole line covers all banks and needs none. Matrices are read a chunk at a time, and need one.
    pub fn padding(&self) -> usize {
        if self.sizes.unit_bytes > CHUNK {
            return CHUNK;
        }
        (self.width * self.sizes.unit_bytes).next_multiple_of(CHUNK) % LINE
    }

    /// The bytes of the arrays that a tile reads.
    pub fn input_bytes(&self) -> usize {
        self.sizes.inputs * self.rows() * self.width * self.sizes.unit_bytes
    }

    /// The dynamic shared memory.
    pub fn staging_bytes(&self) -> usize {
        self.input_bytes() + self.sizes.inputs * self.runs() * self.padding()
    }

    /// An upper bound on all of a block's shared memory.
    pub fn shared_bytes(&self) -> usize {
        let values = self.threads + 2 * self.width + self.group() + self.threads / WARP + 1;
        self.staging_bytes() + values * self.sizes.value_bytes + self.threads + 128
    }

    /// How many blocks the compiler should leave registers for: as many as shared memory holds,
    /// unless what a thread keeps would then spill.
    pub fn resident_blocks(&self, shared_memory: usize, most_threads: usize) -> usize {
        const REGISTERS: usize = 65536;
        let kept = (self.group() * self.sizes.value_bytes).div_ceil(4);
        let registers = (4 * kept + 24 + 8 * (self.sizes.inputs - 1)).next_multiple_of(8).min(256);
        let threads = most_threads.min(REGISTERS / registers);
        (shared_memory / (self.shared_bytes() + RESERVED_BYTES)).min(threads / self.threads).max(1)
    }
}
