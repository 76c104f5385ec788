//! Plans on several streams and in graphs: nothing races, hangs or makes the host wait.

use anyhow::Result;
use kinscan::cuda::{Buffer, Gpu, Launch, Stream};
use kinscan::kinematics::{Batch, CudaEnsemble, CudaPlan, Forest};

use crate::support::{Random, deviation, narrow, widen};
use crate::{forests, reference};

/// One stream's inputs and results, as flat numbers.
struct Lane {
    stream: Stream,
    input: Buffer<f32>,
    positions: Buffer<[f32; 3]>,
    gradient: Buffer<f32>,
}

impl Lane {
    fn new(gpu: &Gpu, input: &[[f64; 4]], nodes: usize) -> Result<Self> {
        let stream = gpu.stream()?;
        let input = stream.upload(narrow::<f32, 4>(input).as_flattened())?;
        Ok(Self {
            positions: stream.zeros(nodes)?,
            gradient: stream.zeros(input.len())?,
            input,
            stream,
        })
    }

    fn queue(&mut self, plan: &mut CudaPlan<f32>) -> kinscan::Result<()> {
        let Self { stream, input, positions, gradient } = self;
        plan.forward(stream, input.view().cast()?, positions.view_mut())?;
        plan.gradient(stream, input.view().cast()?, positions.view(), gradient.view_mut().cast()?)
    }

    /// Clears the results too, so that stale ones cannot pass.
    fn take_results(&mut self) -> Result<(Vec<[f32; 3]>, Vec<f32>)> {
        let Self { stream, positions, gradient, .. } = self;
        let results = (stream.download(positions.view())?, stream.download(gradient.view())?);
        stream.fill_zero(positions.view_mut())?;
        stream.fill_zero(gradient.view_mut())?;
        Ok(stream.synchronize().map(|()| results)?)
    }
}

fn lanes(gpu: &Gpu, forest: &Forest, count: usize) -> Result<Vec<Lane>> {
    let random = &mut Random(40);
    (0..count).map(|_| Lane::new(gpu, &random.internal(forest), forest.node_count())).collect()
}

/// Checks that lanes get the same bits from many rounds of `queue` at once as from one at a time.
fn check_overlap(
    lanes: &mut [Lane],
    mut queue: impl FnMut(usize, &mut Lane) -> kinscan::Result<()>,
) -> Result<()> {
    let mut expected = Vec::new();
    for (index, lane) in lanes.iter_mut().enumerate() {
        queue(index, lane)?;
        expected.push(lane.take_results()?);
    }
    for _ in 0..20 {
        lanes.iter_mut().enumerate().try_for_each(|(index, lane)| queue(index, lane))?;
    }
    for (lane, expected) in lanes.iter_mut().zip(expected) {
        assert!(lane.take_results()? == expected);
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn cuda_streams_can_share_a_plan_or_an_ensemble() -> Result<()> {
    let (gpu, random) = (Gpu::new(0)?, &mut Random(41));
    let forest = forests::joined(&[forests::chains(random, 400), forests::hub()]);
    let mut plan = CudaPlan::new(&forest, &gpu)?;
    check_overlap(&mut lanes(&gpu, &forest, 4)?, |_, lane| lane.queue(&mut plan))?;

    let one = forests::chain(random, 300);
    let free = Vec::from_iter(0..4 * one.row_count());
    let mut ensemble = CudaEnsemble::new(&one, &vec![[0.0; 4]; one.row_count()], &free, &gpu)?;
    let mut lanes = lanes(&gpu, &forests::joined(&vec![one; 200]), 4)?;
    check_overlap(&mut lanes, |_, Lane { stream, input, positions, gradient }| {
        ensemble.forward(stream, input.view(), positions.view_mut())?;
        ensemble.gradient(stream, input.view(), positions.view(), gradient.view_mut())
    })
}

/// Each chain is as long as a one-launch gradient takes, so that as many blocks as can be are waiting.
#[test]
#[ignore = "needs a GPU"]
fn cuda_gradients_of_many_plans_on_many_streams_all_finish() -> Result<()> {
    let (gpu, chain) = (Gpu::new(0)?, forests::path(7600));
    let (mut plans, mut all) = (Vec::new(), Vec::new());
    // Launches that fit on the card at once, and launches that do not.
    for (chains, count) in [(8, 96), (60, 32)] {
        let batch = Batch::new(std::iter::repeat_n(&chain, chains))?;
        all.extend(lanes(&gpu, batch.forest(), count)?);
        plans.extend((0..count).map(|_| CudaPlan::new(&batch, &gpu)));
    }
    let mut plans = plans.into_iter().collect::<kinscan::Result<Vec<_>>>()?;
    check_overlap(&mut all, |index, lane| lane.queue(&mut plans[index]))?;

    let graphs = all.iter_mut().zip(&mut plans).map(|(lane, plan)| {
        let main = gpu.stream()?;
        main.capture(|| {
            lane.stream.wait(&main.record()?)?;
            lane.queue(plan)?;
            main.wait(&lane.stream.record()?)
        })
    });
    let graphs = graphs.collect::<kinscan::Result<Vec<_>>>()?;
    // SAFETY: the plans and lanes are alive, and each graph runs only on its own lane's stream.
    check_overlap(&mut all, |index, lane| unsafe { graphs[index].launch(&lane.stream) })
}

#[test]
#[ignore = "needs a GPU"]
fn cuda_a_graph_of_two_streams_can_run_beside_its_own_plan() -> Result<()> {
    let (gpu, forest) = (Gpu::new(0)?, forests::chains(&mut Random(42), 900));
    let mut lanes = lanes(&gpu, &forest, 3)?;
    let mut expected = Vec::new();
    for lane in &mut lanes {
        lane.queue(&mut CudaPlan::new(&forest, &gpu)?)?;
        expected.push(lane.take_results()?);
    }
    let (mut plan, main) = (CudaPlan::new(&forest, &gpu)?, gpu.stream()?);
    let graph = main.capture(|| {
        let start = main.record()?;
        for lane in &mut lanes[..2] {
            lane.stream.wait(&start)?;
            lane.queue(&mut plan)?;
        }
        lanes[..2].iter().try_for_each(|lane| main.wait(&lane.stream.record()?))
    })?;
    for _ in 0..20 {
        // SAFETY: the plan is alive, and only the graph uses the first two lanes' buffers.
        unsafe { graph.launch(&main)? };
        lanes[2].queue(&mut plan)?;
    }
    main.synchronize()?;
    for (lane, expected) in lanes.iter_mut().zip(expected) {
        assert!(lane.take_results()? == expected);
    }
    Ok(())
}

/// Holds up its stream until the first flag is set. If that takes seconds, it sets the second.
const GATE: &str = r#"extern "C" __global__ void gate(volatile int* flags) {
    const long long start = clock64();
    while (flags[0] == 0 && flags[1] == 0) flags[1] = clock64() - start > 10000000000ll;
}"#;

/// The host opens the gate only after its last batch. So the gate gives up if the host ever waits.
#[test]
#[ignore = "needs a GPU"]
fn cuda_new_batches_are_queued_and_dropped_while_the_card_is_busy() -> Result<()> {
    let (gpu, random) = (Gpu::new(0)?, &mut Random(43));
    let (gate, other) = (gpu.compile(GATE)?.kernel("gate")?, gpu.stream()?);
    let mut steps = Vec::new();
    for _ in 0..8 {
        let members = [9, 300, 2000].map(|residues| forests::chain(random, residues));
        let batch = Batch::new((0..40).map(|_| &members[random.below(3)]))?;
        let rows = random.internal(batch.forest());
        let expected = reference::positions(batch.forest(), &rows);
        steps.push((Lane::new(&gpu, &rows, batch.node_count())?, Some(batch), expected));
    }
    // Loading the kernels does wait.
    let small = forests::path(3);
    lanes(&gpu, &small, 1)?[0].queue(&mut CudaPlan::new(&small, &gpu)?)?;

    let (busy, mut flags) = (gpu.stream()?, other.zeros::<i32>(2)?);
    // SAFETY: the kernel takes two flags, which outlive it.
    unsafe { gate.launch(&busy, Launch::new(1, 1), &[&flags.view_mut()])? };
    for (lane, batch, ..) in &mut steps {
        // The forests are new to the card, and are dropped with the plan.
        let mut plan = CudaPlan::<f32>::new(&batch.take().expect("it is there"), &gpu)?;
        plan.forward(&busy, lane.input.view().cast()?, lane.positions.view_mut())?;
    }
    // SAFETY: the source is static.
    unsafe { other.queue_copy_to_device(&[1], flags.slice_mut(..1)?)? };
    assert_eq!(busy.download(flags.view())?, [1, 0], "the host waited for the card");
    for (mut lane, _, expected) in steps {
        let found = widen(&lane.take_results()?.0);
        assert!(deviation(&found, &expected) < 0.01);
    }
    Ok(())
}
