//! The passes on a GPU for data in host memory, cut into jobs whose transfers overlap.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use rayon::prelude::*;

use super::pipeline::{Job, Pipeline};
use super::{CudaEnsemble, CudaPlan};
use crate::Result;
use crate::cuda::{Event, Gpu, Stream};
use crate::kinematics::ensemble::Shape;
use crate::kinematics::{Forest, Frame, Real};

/// Nodes in one job: enough that its copies reach the link's full speed, and few enough that the
/// pipeline soon fills.
const JOB_NODES: usize = 1 << 16;

type Input<'a> = [&'a [u8]; 2];

const NOTHING: Input = [&[], &[]];

/// A run of whole trees: its nodes, its rotation rows and its plan.
struct Part<T: Real> {
    nodes: Range<usize>,
    rotations: Range<usize>,
    plan: CudaPlan<T>,
}

impl<T: Real> Part<T> {
    fn rows<'a>(&self, rows: &'a [[T; 4]]) -> Input<'a> {
        [cast_slice(&rows[self.nodes.clone()]), cast_slice(&rows[self.rotations.clone()])]
    }

    fn vectors<'a>(&self, vectors: &'a [[T; 3]]) -> Input<'a> {
        [cast_slice(&vectors[self.nodes.clone()]), &[]]
    }
}

pub(in crate::kinematics) struct HostPlan<T: Real> {
    parts: Vec<Part<T>>,
    pipeline: Pipeline,
}

impl<T: Real> HostPlan<T> {
    pub fn new(forest: &Forest, gpu: &Gpu) -> Result<Self> {
        let part = |nodes: Range<usize>| {
            let plan = CudaPlan::new(&forest.part(nodes.clone()), gpu)?;
            Ok(Part { rotations: forest.rotation_rows(&nodes), nodes, plan })
        };
        let parts = forest.independent_ranges(JOB_NODES).into_par_iter().map(part);
        let parts: Vec<_> = parts.collect::<Result<_>>()?;
        let side_by_side = parts.iter().map(|part| part.plan.side_by_side()).min();
        Ok(Self { parts, pipeline: Pipeline::new(gpu, side_by_side.unwrap_or(1)) })
    }

    pub fn forward(&mut self, internal: &[[T; 4]], positions: &mut [[T; 3]]) -> Result<()> {
        let jobs = jobs(&mut self.parts, positions, |part| [part.rows(internal), NOTHING]);
        self.pipeline.run(jobs, |plan, stream, [rows, _], output| {
            plan.forward(stream, rows.cast()?, output.cast()?)
        })
    }

    pub fn frames(&mut self, internal: &[[T; 4]], frames: &mut [Frame<T>]) -> Result<()> {
        let jobs = jobs(&mut self.parts, frames, |part| [part.rows(internal), NOTHING]);
        self.pipeline.run(jobs, |plan, stream, [rows, _], output| {
            plan.frames(stream, rows.cast()?, output.cast()?)
        })
    }

    pub fn inverse(&mut self, positions: &[[T; 3]], internal: &mut [[T; 4]]) -> Result<()> {
        let jobs = jobs(&mut self.parts, internal, |part| [part.vectors(positions), NOTHING]);
        self.pipeline.run(jobs, |plan, stream, [positions, _], output| {
            plan.inverse(stream, positions.cast()?, output.cast()?)
        })
    }

    pub fn gradient(
        &mut self,
        internal: &[[T; 4]],
        forces: &[[T; 3]],
        gradient: &mut [[T; 4]],
    ) -> Result<()> {
        let jobs =
            jobs(&mut self.parts, gradient, |part| [part.rows(internal), part.vectors(forces)]);
        self.pipeline.run(jobs, |plan, stream, [rows, forces], output| {
            plan.gradient(stream, rows.cast()?, forces.cast()?, output.cast()?)
        })
    }
}

/// A job for each part. `output` has a value for each node and, if it holds rows, the rotations'.
fn jobs<'a, T: Real, V: Pod>(
    parts: &'a mut [Part<T>],
    output: &'a mut [V],
    inputs: impl Fn(&Part<T>) -> [Input<'a>; 2],
) -> Vec<Job<'a, &'a mut CudaPlan<T>>> {
    let node_count = parts.last().map_or(0, |part| part.nodes.end);
    let (mut nodes, mut rotations) = output.split_at_mut(node_count);
    let job = |part: &'a mut Part<T>| {
        let head = nodes.split_off_mut(..part.nodes.len()).unwrap_or_default();
        let tail = rotations.split_off_mut(..part.rotations.len()).unwrap_or_default();
        let output = [cast_slice_mut(head), cast_slice_mut(tail)];
        Job { inputs: inputs(part), output, state: &mut part.plan }
    };
    parts.iter_mut().map(job).collect()
}

pub(in crate::kinematics) struct HostEnsemble<T: Real> {
    /// All jobs share its scratch, so each waits for the event that the one before left.
    ensemble: Mutex<(CudaEnsemble<T>, Option<Event>)>,
    /// The nodes and values of one job.
    job: Shape,
    pipeline: Pipeline,
}

impl<T: Real> HostEnsemble<T> {
    pub fn new(forest: &Forest, base: &[[T; 4]], free: &[usize], gpu: &Gpu) -> Result<Self> {
        let ensemble = CudaEnsemble::new(forest, base, free, gpu)?;
        let conformers = JOB_NODES.div_ceil(forest.node_count().max(1));
        let conformers = conformers.next_multiple_of(ensemble.conformers_per_group());
        let job =
            Shape { nodes: conformers * forest.node_count(), values: conformers * free.len() };
        Ok(Self {
            ensemble: Mutex::new((ensemble, None)),
            job,
            pipeline: Pipeline::new(gpu, usize::MAX),
        })
    }

    /// There must be at least one position.
    pub fn forward(&mut self, values: &[T], positions: &mut [[T; 3]]) -> Result<()> {
        let mut values = values.chunks(self.job.values.max(1));
        let jobs = positions.chunks_mut(self.job.nodes).map(|positions| Job {
            inputs: [[cast_slice(values.next().unwrap_or_default()), &[]], NOTHING],
            output: [cast_slice_mut(positions), &mut []],
            state: &self.ensemble,
        });
        self.pipeline.run(jobs.collect(), |shared, stream, [values, _], output| {
            in_turn(shared, stream, |ensemble| {
                ensemble.forward(stream, values.cast()?, output.cast()?)
            })
        })
    }

    /// There must be at least one value.
    pub fn gradient(&mut self, values: &[T], forces: &[[T; 3]], gradient: &mut [T]) -> Result<()> {
        let inputs = values.chunks(self.job.values).zip(forces.chunks(self.job.nodes));
        let jobs =
            inputs.zip(gradient.chunks_mut(self.job.values)).map(|((values, forces), output)| {
                Job {
                    inputs: [[cast_slice(values), &[]], [cast_slice(forces), &[]]],
                    output: [cast_slice_mut(output), &mut []],
                    state: &self.ensemble,
                }
            });
        self.pipeline.run(jobs.collect(), |shared, stream, [values, forces], output| {
            in_turn(shared, stream, |ensemble| {
                ensemble.gradient(stream, values.cast()?, forces.cast()?, output.cast()?)
            })
        })
    }
}

/// Queues work on `stream` after all that other streams have queued with the same `E`.
fn in_turn<E>(
    shared: &Mutex<(E, Option<Event>)>,
    stream: &Stream,
    queue: impl FnOnce(&mut E) -> Result<()>,
) -> Result<()> {
    let (engine, last) = &mut *shared.lock().unwrap_or_else(PoisonError::into_inner);
    last.iter().try_for_each(|event| stream.wait(event))?;
    let queued = queue(engine);
    *last = Some(stream.record()?);
    queued
}
