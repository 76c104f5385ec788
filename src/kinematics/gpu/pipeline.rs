//! Streams jobs from host memory through a GPU and back.
//!
//! A card copies at full speed only from page-locked memory, and one host thread cannot fill that
//! fast enough. So several threads each take jobs, on two streams of their own: while the card
//! has one of a thread's jobs, the thread empties and fills the locked buffers for the other.

use std::ops::Range;
use std::process;
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

use super::streaming;
use crate::Result;
use crate::cuda::{Buffer, Gpu, PinnedBuffer, Stream, View, ViewMut};
use crate::kinematics::pass::INPUTS;

/// More threads than this add locked memory, but no speed.
const MAX_WORKERS: usize = 16;

/// Each stage grows to the largest job that it meets, so large jobs get fewer workers.
const STAGED_BYTES: usize = 1 << 30;

/// Growing a stage waits for the card, so it starts with room for a usual job's gradient in `f32`.
const LEAST_STAGE_BYTES: usize = 4 << 20;

/// A job's buffers start at multiples of this.
const ALIGNMENT: usize = 256;

/// A pass's inputs and its output. Each is two pieces on the host, and one on the card.
pub(super) struct Job<'a, S> {
    pub inputs: [[&'a [u8]; 2]; INPUTS],
    pub output: [&'a mut [u8]; 2],
    /// What the job's kernels need besides.
    pub state: S,
}

impl<S> Job<'_, S> {
    /// The bytes of its inputs and of its output.
    fn sizes(&self) -> [usize; INPUTS + 1] {
        let [first, second, third] = self.inputs.map(|[head, tail]| head.len() + tail.len());
        [first, second, third, self.output[0].len() + self.output[1].len()]
    }
}

/// Workers that no plan has, for the next plan on their card. Locking pages is slow, and freeing
/// them waits for the card, so a plan for each new batch must do neither.
static SPARE: Mutex<Vec<Worker>> = Mutex::new(Vec::new());

/// Spare workers hold at most this much locked memory, and as much on the cards. That is all the
/// workers of one call with the usual jobs, in `f64`.
const SPARE_BYTES: usize = 256 << 20;

type Worker = [Stage; 2];

/// Threads may share it: each call takes workers for itself.
pub(super) struct Pipeline {
    gpu: Gpu,
    idle: Mutex<Vec<Worker>>,
    process: u32,
}

impl Pipeline {
    pub fn new(gpu: &Gpu) -> Self {
        Self { gpu: gpu.clone(), idle: Mutex::default(), process: process::id() }
    }

    fn take_worker(&self) -> Result<Worker> {
        let take = |workers: &Mutex<Vec<Worker>>| {
            let mut workers = workers.lock().unwrap_or_else(PoisonError::into_inner);
            // A stream also has its `Gpu`'s limit on shared memory, which may have been lowered.
            let card = |gpu: &Gpu| (gpu.ordinal(), gpu.properties().shared_memory_per_block);
            let is_ours = |[stage, _]: &Worker| card(stage.stream.gpu()) == card(&self.gpu);
            workers.iter().rposition(is_ours).map(|place| workers.remove(place))
        };
        let known = take(&self.idle).or_else(|| take(&SPARE));
        known.map_or_else(|| Ok([Stage::new(&self.gpu)?, Stage::new(&self.gpu)?]), Ok)
    }

    /// Runs the jobs in any order, and returns once the card has let go of all their slices. `work`
    /// queues a job's kernels, given its state, a stream, and its inputs and output on the card.
    pub fn run<S: Send>(
        &self,
        jobs: Vec<Job<S>>,
        work: impl Fn(S, &Stream, [View<u8>; INPUTS], ViewMut<u8>) -> Result<()> + Sync,
    ) -> Result<()> {
        let largest = jobs.iter().map(|job| job.sizes().iter().sum()).fold(1, usize::max);
        let count = (STAGED_BYTES / (2 * largest))
            .clamp(1, MAX_WORKERS)
            .min(rayon::current_num_threads())
            .min(jobs.len().div_ceil(2));
        let mut workers: Vec<_> = (0..count).map(|_| self.take_worker()).collect::<Result<_>>()?;
        let jobs = Mutex::new(jobs.into_iter());
        let next = || jobs.lock().unwrap_or_else(PoisonError::into_inner).next();
        let outcome = workers.par_iter_mut().with_max_len(1).try_for_each(|stages| {
            let outcome = alternate(stages, std::iter::from_fn(next), &work);
            if outcome.is_err() {
                // Copies may still be under way. The first error is the one to report.
                for stage in stages {
                    stage.stream.synchronize().ok();
                }
            }
            outcome
        });
        self.idle.lock().unwrap_or_else(PoisonError::into_inner).append(&mut workers);
        outcome
    }
}

impl Drop for Pipeline {
    fn drop(&mut self) {
        let idle = self.idle.get_mut().unwrap_or_else(PoisonError::into_inner);
        if self.process != process::id() {
            // A forked child can use neither the workers nor, if another thread held it, the lock.
            return std::mem::forget(std::mem::take(idle));
        }
        let mut spare = SPARE.lock().unwrap_or_else(PoisonError::into_inner);
        let bytes = |[first, second]: &Worker| first.host.len() + second.host.len();
        let mut total: usize = spare.iter().map(bytes).sum();
        spare.extend(idle.extract_if(.., |worker| {
            let fits = total + bytes(worker) <= SPARE_BYTES;
            total += if fits { bytes(worker) } else { 0 };
            fits
        }));
    }
}

fn alternate<'a, S>(
    stages: &mut [Stage; 2],
    jobs: impl Iterator<Item = Job<'a, S>>,
    work: &impl Fn(S, &Stream, [View<u8>; INPUTS], ViewMut<u8>) -> Result<()>,
) -> Result<()> {
    let mut pending = [None, None];
    for (job, turn) in jobs.zip([0, 1].into_iter().cycle()) {
        stages[turn].collect(pending[turn].take())?;
        pending[turn] = Some(stages[turn].queue(job, work)?);
    }
    stages.iter().zip(pending).try_for_each(|(stage, pending)| stage.collect(pending))
}

/// The pieces of a job's output that wait in the locked buffer, each with its place there.
type Pending<'a> = Vec<(usize, &'a mut [u8])>;

/// Holds one job at a time, at the same places on the host and on the card.
struct Stage {
    stream: Stream,
    host: PinnedBuffer<u8>,
    device: Buffer<u8>,
}

impl Stage {
    fn new(gpu: &Gpu) -> Result<Self> {
        let stream = gpu.stream()?;
        Ok(Self { host: PinnedBuffer::zeros(gpu, 0)?, device: stream.zeros(0)?, stream })
    }

    /// Makes room for buffers of these sizes, and returns their places.
    fn reserve(&mut self, sizes: [usize; INPUTS + 1]) -> Result<[Range<usize>; INPUTS + 1]> {
        let mut end = 0_usize;
        let places = sizes.map(|size| {
            let start = end.next_multiple_of(ALIGNMENT);
            end = start + size;
            start..end
        });
        if self.device.len() < end {
            // Jobs differ a little in size, and locking pages is slow.
            self.device = self.stream.zeros(0)?;
            self.host =
                PinnedBuffer::zeros(self.stream.gpu(), (end + end / 8).max(LEAST_STAGE_BYTES))?;
            self.device = self.stream.zeros(self.host.len())?;
        }
        Ok(places)
    }

    /// The caller must wait for the stream, even after an error, before it touches the stage again
    /// or lets go of the job's slices.
    fn queue<'a, S>(
        &mut self,
        job: Job<'a, S>,
        work: &impl Fn(S, &Stream, [View<u8>; INPUTS], ViewMut<u8>) -> Result<()>,
    ) -> Result<Pending<'a>> {
        let [first, second, third, results] = self.reserve(job.sizes())?;
        let Job { inputs, output, state } = job;
        let Self { stream, host, device } = self;
        for (mut place, pieces) in [first.start, second.start, third.start].into_iter().zip(inputs)
        {
            for mut piece in pieces.into_iter().filter(|piece| !piece.is_empty()) {
                let range = place..place + piece.len();
                place = range.end;
                if !stream.gpu().is_pinned(piece)? {
                    streaming::copy(piece, &mut host[range.clone()]);
                    piece = &host[range.clone()];
                }
                // SAFETY: the caller keeps the piece and the stage as they are until it has waited.
                unsafe { stream.queue_copy_to_device(piece, device.slice_mut(range)?)? };
            }
        }

        let (given, rest) = device.view_mut().split_at(results.start)?;
        let inputs =
            [given.view().slice(first)?, given.view().slice(second)?, given.view().slice(third)?];
        work(state, stream, inputs, rest.slice(..results.len())?)?;

        let (mut pending, mut place) = (Vec::new(), results.start);
        for piece in output.into_iter().filter(|piece| !piece.is_empty()) {
            let range = place..place + piece.len();
            place = range.end;
            let target = if stream.gpu().is_pinned(piece)? {
                piece
            } else {
                pending.push((range.start, piece));
                &mut host[range.clone()]
            };
            // SAFETY: as for the inputs.
            unsafe { stream.queue_copy_to_host(device.slice(range)?, target)? };
        }
        Ok(pending)
    }

    fn collect(&self, pending: Option<Pending>) -> Result<()> {
        let Some(pieces) = pending else { return Ok(()) };
        self.stream.synchronize()?;
        for (place, piece) in pieces {
            streaming::copy(&self.host[place..place + piece.len()], piece);
        }
        Ok(())
    }
}
