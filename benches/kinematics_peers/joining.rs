//! The time to plan a forest, and to make a new batch of planned ones.

use anyhow::Result;
use kinscan::cuda::{Device, Gpu};
use kinscan::kinematics::{Batch, CudaPlan, Forest, Plan};

use crate::random::Random;
use crate::timing::{RUNS, median};
use crate::workloads::Workload;

/// `count` of `members`, with repeats, and others for each `step`.
fn draw(members: &[Forest], count: usize, step: usize) -> impl Iterator<Item = &Forest> {
    let mut random = Random(step as u64);
    (0..count).map(move |_| &members[random.below(members.len())])
}

/// Times `plan` on one thread, each time with forests that nothing has planned.
fn planning(set: &Workload, plan: impl Fn(&Batch) -> kinscan::Result<()> + Sync) -> Result<f64> {
    let mut fresh = (0..RUNS).map(|_| set.unshared()).collect::<Result<Vec<_>>>()?;
    let mut planned = Vec::new();
    let one_thread = rayon::ThreadPoolBuilder::new().num_threads(1).build()?;
    one_thread.install(|| {
        median(|| {
            planned.extend(fresh.pop());
            plan(&planned[planned.len() - 1])
        })
    })
}

pub fn gpu(gpu: &Gpu, set: &Workload) -> Result<()> {
    let members = set.batch.members();
    println!("New batches on the GPU, f32, µs:");
    let time = planning(set, |batch| CudaPlan::<f32>::new(batch, gpu).map(drop))?;
    println!("  planning {} forests and copying them, one thread: {time:.0}", members.len());
    let (stream, largest) =
        (&gpu.stream()?, members.iter().map(Forest::row_count).max().unwrap_or(0));
    CudaPlan::<f32>::new(&set.batch, gpu)?;
    for count in [32, 256] {
        let rows: Vec<_> =
            set.internal::<f32>()?.into_iter().cycle().take(count * largest).collect();
        let (rows, mut positions) = (stream.upload(&rows)?, stream.zeros(count * largest)?);
        let mut forward = |batch: &Batch, plan: &mut CudaPlan<f32>| {
            let output = positions.slice_mut(..batch.node_count())?;
            plan.forward(stream, rows.slice(..batch.row_count())?, output)?;
            stream.synchronize()
        };
        let mut step = 0;
        let mut join = || {
            step += 1;
            let batch = Batch::new(draw(members, count, step))?;
            kinscan::Result::Ok((CudaPlan::new(&batch, gpu)?, batch))
        };
        let joined = median(|| join().map(drop))?;
        let new = median(|| join().and_then(|(mut plan, batch)| forward(&batch, &mut plan)))?;
        let (mut plan, batch) = join()?;
        let kept = median(|| forward(&batch, &mut plan))?;
        println!(
            "  {count} forests, about {} atoms: join and drop {joined:.1}; \
             with a forward pass and the wait {new:.1}; kept {kept:.1}",
            batch.node_count()
        );
    }
    Ok(())
}

pub fn cpu(set: &Workload) -> Result<()> {
    let members = set.batch.members();
    println!("New batches on the CPU, f32, µs:");
    let time = planning(set, |batch| Plan::<f32>::new(batch, &Device::Cpu).map(drop))?;
    println!("  planning {} forests, one thread: {time:.0}", members.len());
    let (internal, mut positions) = (set.internal::<f32>()?, set.positions());
    let join = || Plan::<f32>::new(&Batch::new(members)?, &Device::Cpu);
    println!("  joining them: {:.1}", median(|| join().map(drop))?);
    for threads in [1, rayon::current_num_threads()] {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build()?.install(|| {
            let mut kept = join()?;
            let kept = median(|| kept.forward(&internal, &mut positions))?;
            let new = median(|| join()?.forward(&internal, &mut positions))?;
            println!("  a forward pass on {threads} threads: new {new:.0}, kept {kept:.0}");
            anyhow::Ok(())
        })?;
    }
    Ok(())
}
