//! Every kinematics pass on the sample structures, on the CPU and, if there is one, on a GPU.

use std::hint::black_box;

use anyhow::Result;
use criterion::{Criterion, Throughput};
use kinscan::cuda::{Device, Gpu};
use kinscan::kinematics::{
    Batch, CudaEnsemble, CudaPlan, Dof, Ensemble, Forest, Frame, Plan, Real,
};
use kinscan::protein::Protein;

const FILES: [&str; 4] =
    ["data/1tii.pdb.gz", "data/1l2y.pdb.gz", "data/5hh6.cif.gz", "data/1hsg.pdb.gz"];

struct Inputs<T> {
    forest: Forest,
    positions: Vec<[T; 3]>,
    internal: Vec<[T; 4]>,
    /// Every torsion's index and value, as one conformer of an ensemble.
    free: Vec<usize>,
    values: Vec<T>,
}

impl<T: Real> Inputs<T> {
    fn new(proteins: &[Protein], copies: usize) -> Result<Self> {
        let members = || std::iter::repeat_n(proteins, copies).flatten();
        let batch = Batch::new(members().map(Protein::forest))?;
        let (forest, internal) =
            (batch.forest().clone(), batch.join(members().map(Protein::internal))?);
        let free: Vec<_> =
            (0..forest.node_count()).filter_map(|node| forest.index(node, Dof::Torsion)).collect();
        Ok(Self {
            positions: members()
                .flat_map(Protein::positions)
                .map(|point| point.map(T::from_f64))
                .collect(),
            values: free.iter().map(|&index| T::from_f64(internal.as_flattened()[index])).collect(),
            internal: internal.iter().map(|row| row.map(T::from_f64)).collect(),
            forest,
            free,
        })
    }
}

fn time(
    criterion: &mut Criterion,
    group: &str,
    atoms: usize,
    pass: &str,
    mut run: impl FnMut() -> kinscan::Result<()>,
) {
    let mut group = criterion.benchmark_group(group);
    group.throughput(Throughput::Elements(atoms as u64));
    group.bench_function(pass, |bencher| bencher.iter(|| run().expect("the pass runs")));
}

fn cpu<T: Real>(criterion: &mut Criterion, group: &str, proteins: &[Protein]) -> Result<()> {
    let Inputs { forest, positions, internal, free, values } = Inputs::<T>::new(proteins, 1)?;
    let mut plan = Plan::new(&forest, &Device::Cpu)?;
    let mut ensemble = Ensemble::new(&forest, &internal, &free, &Device::Cpu)?;
    let (mut points, mut rows, mut slopes) = (positions.clone(), internal.clone(), values.clone());
    let mut frames = vec![Frame::default(); positions.len()];
    let mut time =
        |pass, run: &mut dyn FnMut() -> _| time(criterion, group, positions.len(), pass, run);
    // A changed forest shares nothing with the planned one.
    let unplanned = || black_box(&forest).clone().with_reference_children([]);
    time("plan", &mut || Plan::<T>::new(&unplanned()?, &Device::Cpu).map(drop));
    time("forward", &mut || plan.forward(&internal, &mut points));
    time("frames", &mut || plan.frames(&internal, &mut frames));
    time("inverse", &mut || plan.inverse(&positions, &mut rows));
    time("gradient", &mut || plan.gradient(&internal, &positions, &mut rows));
    time("ensemble forward", &mut || ensemble.forward(&values, &mut points));
    time("ensemble gradient", &mut || ensemble.gradient(&values, &positions, &mut slopes));
    Ok(())
}

fn cuda<T: Real>(
    criterion: &mut Criterion,
    group: &str,
    proteins: &[Protein],
    gpu: &Gpu,
) -> Result<()> {
    const COPIES: usize = 200;
    let (one, all, stream) =
        (Inputs::<T>::new(proteins, 1)?, Inputs::<T>::new(proteins, COPIES)?, &gpu.stream()?);
    let mut plan = CudaPlan::new(&all.forest, gpu)?;
    let mut ensemble = CudaEnsemble::new(&one.forest, &one.internal, &one.free, gpu)?;
    let (positions, internal) = (stream.upload(&all.positions)?, stream.upload(&all.internal)?);
    let (values, mut slopes) = (stream.upload(&all.values)?, stream.zeros(all.values.len())?);
    let (mut points, mut rows) = (stream.zeros(positions.len())?, stream.zeros(internal.len())?);
    let mut frames = stream.zeros(positions.len())?;
    let (positions, internal, values) = (positions.view(), internal.view(), values.view());
    let mut time = |pass, queue: &mut dyn FnMut() -> kinscan::Result<()>| {
        time(criterion, group, positions.len(), pass, || {
            queue().and_then(|()| stream.synchronize())
        });
    };
    time("forward", &mut || plan.forward(stream, internal, points.view_mut()));
    time("frames", &mut || plan.frames(stream, internal, frames.view_mut()));
    time("inverse", &mut || plan.inverse(stream, positions, rows.view_mut()));
    time("gradient", &mut || plan.gradient(stream, internal, positions, rows.view_mut()));
    time("ensemble forward", &mut || ensemble.forward(stream, values, points.view_mut()));
    time("ensemble gradient", &mut || {
        ensemble.gradient(stream, values, positions, slopes.view_mut())
    });
    Ok(())
}

fn main() -> Result<()> {
    let criterion = &mut Criterion::default().configure_from_args();
    let proteins = FILES.iter().map(Protein::read).collect::<Result<Vec<_>, _>>()?;
    cpu::<f32>(criterion, "cpu f32", &proteins)?;
    cpu::<f64>(criterion, "cpu f64", &proteins)?;
    if let Device::Cuda(gpu) = Device::auto() {
        cuda::<f32>(criterion, "cuda f32", &proteins, &gpu)?;
        cuda::<f64>(criterion, "cuda f64", &proteins, &gpu)?;
    }
    criterion.final_summary();
    Ok(())
}
