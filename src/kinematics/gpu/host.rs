//! The passes on a GPU for data in host memory, cut into jobs whose transfers overlap.
//!
//! A job is a range of a batch's parts, or several whole conformers. Each part has its own tiles,
//! so the cuts change no bit.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use bytemuck::{cast_slice, cast_slice_mut};

use super::kernels::{Kernels, Variant};
use super::part::PART_NODES;
use super::passes::{CudaPasses, parts};
use super::pipeline::{Job, Pipeline};
use crate::Result;
use crate::cuda::Gpu;
use crate::kinematics::Real;
use crate::kinematics::pass::{INPUTS, OUTPUT, Operand, Pass, Sizes, Subject};

/// A job takes at most this many conformers of a small batch, since each needs scratch.
const MOST_CONFORMERS: usize = 256;

/// A range of one conformer's nodes and of its rotation rows, with the passes over them.
struct Section<T: Real> {
    nodes: Range<usize>,
    rotations: Range<usize>,
    /// It is locked only while a job's kernels are queued.
    passes: Mutex<CudaPasses<T>>,
}

pub(in crate::kinematics) struct HostPasses<T: Real> {
    sizes: Sizes,
    sections: Vec<Section<T>>,
    /// More than one only where there is a single section.
    conformers_per_job: usize,
    pipeline: Pipeline,
}

impl<T: Real> HostPasses<T> {
    pub fn new(subject: &Subject<T>, gpu: &Gpu) -> Result<Self> {
        let sizes = subject.sizes();
        let mut conformers_per_job = PART_NODES.div_ceil(sizes.nodes.max(1));
        let all = match subject {
            Subject::Ensemble(_) => {
                let passes = CudaPasses::new(subject, gpu, conformers_per_job)?;
                conformers_per_job =
                    conformers_per_job.next_multiple_of(passes.conformers_per_repeat());
                vec![passes]
            }
            Subject::Batch(batch) => {
                conformers_per_job = conformers_per_job.min(MOST_CONFORMERS);
                let (kernels, mut nodes) = (Kernels::shared::<T>(gpu, Variant::Plain)?, 0);
                let parts = parts(batch, &kernels);
                let runs = parts.split_inclusive(|part| {
                    nodes = if nodes < PART_NODES { nodes } else { 0 } + part.node_count;
                    nodes >= PART_NODES
                });
                let join = |run: &[_]| {
                    CudaPasses::join(gpu, run.to_vec(), kernels.clone(), None, conformers_per_job)
                };
                runs.map(join).collect::<Result<_>>()?
            }
        };
        let (mut nodes, mut rotations) = (0..0, sizes.nodes..sizes.nodes);
        let sections = all.into_iter().map(|passes| {
            let own = passes.sizes();
            nodes = nodes.end..nodes.end + own.nodes;
            rotations = rotations.end..rotations.end + own.rows - own.nodes;
            Section { nodes: nodes.clone(), rotations: rotations.clone(), passes: passes.into() }
        });
        Ok(Self {
            sizes,
            sections: sections.collect(),
            conformers_per_job,
            pipeline: Pipeline::new(gpu),
        })
    }

    /// The slices have been checked, and `output` is not empty.
    pub fn run(
        &self,
        pass: Pass,
        count: usize,
        inputs: [&[T]; INPUTS],
        output: &mut [T],
    ) -> Result<()> {
        let (numbers, operands) = (self.sizes.numbers(pass), pass.operands());
        let mut jobs = Vec::new();
        for (index, output) in
            output.chunks_mut(self.conformers_per_job * numbers[OUTPUT]).enumerate()
        {
            let first = index * self.conformers_per_job;
            let count = self.conformers_per_job.min(count - first);
            // Where a section's numbers are among these conformers', in one piece or two.
            let ranges = |section: &Section<T>, i: usize| {
                let operand = operands[i];
                let scaled =
                    |own: &Range<_>| operand.width() * own.start..operand.width() * own.end;
                match operand {
                    _ if self.sections.len() == 1 => [0..count * numbers[i], 0..0],
                    Operand::Internal => [scaled(&section.nodes), scaled(&section.rotations)],
                    _ => [scaled(&section.nodes), 0..0],
                }
            };
            let heads = self.sections.last().map_or(0, |last| ranges(last, OUTPUT)[0].end);
            let mut rest = <[_; 2]>::from(output.split_at_mut(heads));
            for section in &self.sections {
                let input = |i: usize| {
                    ranges(section, i)
                        .map(|range| cast_slice(&inputs[i][first * numbers[i]..][range]))
                };
                let output = std::array::from_fn(|piece| {
                    let own = rest[piece].split_off_mut(..ranges(section, OUTPUT)[piece].len());
                    cast_slice_mut(own.expect("the sections share out the output"))
                });
                jobs.push(Job {
                    inputs: std::array::from_fn(input),
                    output,
                    state: (section, count),
                });
            }
        }
        self.pipeline.run(jobs, |(section, count), stream, inputs, output| {
            let taken = inputs.iter().zip(operands).filter(|own| own.1 != Operand::Nothing);
            let inputs: Vec<_> = taken.map(|own| own.0.cast()).collect::<Result<_>>()?;
            let mut passes = section.passes.lock().unwrap_or_else(PoisonError::into_inner);
            passes.queue(stream, pass, Some(count), &inputs, output.cast()?)
        })
    }
}
