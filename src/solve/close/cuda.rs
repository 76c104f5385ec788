//! Making attempts on a GPU, one thread an attempt.

use bytemuck::{Pod, Zeroable};

use super::attempt::{Job, Outcome, Parents};
use super::chain::Chain;
use super::field::Field;
use crate::Result;
use crate::cuda::{Buffer, Gpu, Kernel, Launch, Stream};
use crate::protein::modelling::contacts::KINDS;
use crate::solve::Interrupt;

/// A warp to a block, so that a round of a few thousand attempts spreads over the whole card. Half and
/// quarter warps diverge less, and are no faster.
const THREADS: usize = 32;
/// Each thread's scratch for a residue, in floats, as `conformation.cuh` lays it out.
const SCRATCH: usize = 4 * 7 + 1 + 3 * 12 + 7 * 3 + 3 * 6;
/// Bounds the threads' scratch, and so how long a launch takes.
const SCRATCH_BYTES: usize = 256 << 20;

/// As `Chain` in `chain.cuh`. The first eight are device addresses.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Tables {
    residues: u64,
    hinges: u64,
    probes: u64,
    restraints: u64,
    sentinels: u64,
    maps: [u64; 3],
    scores: u64,
    low: [f32; 3],
    per_length: f32,
    shape: [u32; 4],
    ends: [[[f32; 3]; 4]; 2],
    has_ends: [u32; 2],
    contacts: [[f32; KINDS]; KINDS],
    count: u32,
    period: u32,
    restraint_count: u32,
    sentinel_count: u32,
}

/// A loop's tables on a card.
pub(super) struct Card {
    stream: Stream,
    kernel: Kernel,
    tables: Tables,
    _buffers: Vec<Buffer<u8>>,
    scratch: Buffer<f32>,
}

impl Card {
    pub fn new(gpu: &Gpu, chain: &Chain, field: &Field) -> Result<Self> {
        let kernel =
            gpu.compile("#include <kinscan/solve/attempt.cuh>\n")?.kernel("attempt_loops")?;
        let (stream, mut buffers) = (gpu.stream()?, Vec::new());
        let mut upload = |bytes: &[u8]| -> Result<u64> {
            buffers.push(stream.upload(bytes)?);
            Ok(buffers[buffers.len() - 1].address())
        };
        let tables = Tables {
            residues: upload(bytemuck::cast_slice(&chain.residues))?,
            hinges: upload(bytemuck::cast_slice(&chain.hinges))?,
            probes: upload(bytemuck::cast_slice(&chain.probes))?,
            restraints: upload(bytemuck::cast_slice(&chain.restraints))?,
            sentinels: upload(bytemuck::cast_slice(&chain.sentinels))?,
            maps: [
                upload(bytemuck::cast_slice(&chain.maps.surprises))?,
                upload(&chain.maps.allowed)?,
                upload(bytemuck::cast_slice(&chain.maps.draws))?,
            ],
            scores: upload(bytemuck::cast_slice(&field.scores))?,
            low: field.low.into(),
            per_length: field.per_length,
            shape: field.shape.extend(0).into(),
            ends: chain.ends.map(|end| end.unwrap_or_default().affine().to_cols_array_2d()),
            has_ends: chain.ends.map(|end| end.is_some().into()),
            contacts: chain.contacts,
            count: chain.residues.len() as u32,
            period: chain.period,
            restraint_count: chain.restraints.len() as u32,
            sentinel_count: chain.sentinels.len() as u32,
        };
        Ok(Self { scratch: stream.zeros(0)?, stream, kernel, tables, _buffers: buffers })
    }

    /// Each job's outcome, and their values one after another.
    pub fn run(
        &mut self,
        jobs: &[Job],
        parents: &Parents,
        interrupt: &Interrupt,
    ) -> Result<(Vec<Outcome>, Vec<f32>)> {
        let (stream, count) = (&self.stream, self.tables.count as usize);
        let piece = (SCRATCH_BYTES / (size_of::<f32>() * SCRATCH * count)).max(1);
        let needed = jobs.len().min(piece).next_multiple_of(THREADS) * SCRATCH * count;
        if self.scratch.len() < needed {
            self.scratch = stream.zeros(needed)?;
        }
        let (parent_values, parent_poses) =
            (stream.upload(&parents.values)?, stream.upload(&parents.poses)?);
        let (mut outcomes, mut values) =
            (vec![Outcome::zeroed(); jobs.len()], vec![0.0; jobs.len() * 7 * count]);
        let results = outcomes.chunks_mut(piece).zip(values.chunks_mut(piece * 7 * count));
        for (jobs, (outcomes, values)) in jobs.chunks(piece).zip(results) {
            interrupt.check()?;
            let (own, len) = (stream.upload(jobs)?, jobs.len() as u32);
            let (made, found) =
                (stream.zeros::<Outcome>(jobs.len())?, stream.zeros::<f32>(values.len())?);
            let launch = Launch::new(jobs.len().div_ceil(THREADS), THREADS);
            // SAFETY: the arguments match the kernel's, and outlive the copies below, which wait for it. The
            // scratch has each block's share, the results room for each job, and jobs name only `parents`.
            unsafe {
                let arguments: [&dyn crate::cuda::Argument; 8] = [
                    &self.tables,
                    &own,
                    &len,
                    &parent_values,
                    &parent_poses,
                    &self.scratch,
                    &made,
                    &found,
                ];
                self.kernel.launch(stream, launch, &arguments)?;
            }
            stream.copy_to_host(made.slice(..)?, outcomes)?;
            stream.copy_to_host(found.slice(..)?, values)?;
        }
        Ok((outcomes, values))
    }
}
