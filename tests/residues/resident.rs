//! Calls on a stream, with arrays that stay on the card.

use anyhow::Result;
use kinscan::cuda::{Buffer, Device, Gpu, Place, Scratch, Stream};
use kinscan::residues::{AtomsFromTorsions, Chains, Gradients, Residues, TorsionsFromAtoms};

use crate::support::*;

/// What lies around each array.
const GUARD: f32 = -77.0;

/// All four passes of a batch. Each array of numbers starts `shift` numbers into its buffer.
struct Rig {
    shift: usize,
    kinds: Buffer<i64>,
    offsets: Buffer<i64>,
    /// The torsions and the forces, and then each pass's result.
    arrays: [Buffer<f32>; 6],
    defined: Buffer<u8>,
    scratch: Scratch,
}

impl Rig {
    fn new(stream: &Stream, batch: &Batch, shift: usize) -> Result<Self> {
        let (torsions, forces) = (&batch.inputs[0], &batch.pull(false).positions);
        let guarded = |values: &[f64]| {
            stream.upload(
                &[&vec![GUARD; shift], &narrow(values), &vec![GUARD; shift]]
                    .map(|part| &part[..])
                    .concat(),
            )
        };
        let [a, b, c, d, e, f] =
            [torsions, forces, forces, torsions, torsions, forces].map(|own| guarded(own));
        let scratch_bytes =
            AtomsFromTorsions::new(batch.residues(), &narrow::<f32>(torsions)).scratch_bytes();
        Ok(Self {
            shift,
            kinds: stream.upload(&batch.kinds)?,
            offsets: stream.upload(&batch.offsets)?,
            arrays: [a?, b?, c?, d?, e?, f?],
            defined: stream.zeros(7 * batch.count() + shift)?,
            scratch: Scratch::new(stream.gpu(), scratch_bytes)?,
        })
    }

    fn queue(&mut self, stream: &Stream) -> kinscan::Result<()> {
        let Self { shift, scratch, .. } = self;
        let mut residues = Residues::new(&self.kinds);
        residues.chains = Chains::Packed((&self.offsets).into());
        let [torsions, forces, positions, gradient, measured, pulled] =
            self.arrays.each_mut().map(|own| own.slice_mut(*shift..own.len() - *shift));
        let (torsions, forces, mut positions) = (torsions?, forces?, positions?);
        let build = AtomsFromTorsions::new(residues, torsions.view());
        build.run(Place::stream(stream, scratch), positions.view_mut(), None)?;
        build.gradient(
            Place::stream(stream, scratch),
            forces.view(),
            None,
            Gradients::new(gradient?),
        )?;
        let measure = TorsionsFromAtoms::new(residues, positions.view());
        measure.run(
            Place::stream(stream, scratch),
            measured?,
            self.defined.slice_mut(*shift..)?,
        )?;
        measure.gradient(Place::stream(stream, scratch), torsions.view(), pulled?)
    }

    fn results(&self, stream: &Stream) -> Result<Vec<Vec<f64>>> {
        let download = |buffer: &Buffer<f32>| {
            let all = stream.download(buffer.view())?;
            let (own, end) = (self.shift, all.len() - self.shift);
            assert!(all[..own].iter().chain(&all[end..]).all(|&number| number == GUARD));
            Ok(widen(&all[own..end]))
        };
        self.arrays[2..].iter().map(download).collect()
    }
}

fn expected(gpu: &Gpu, batch: &Batch) -> Result<Vec<Vec<f64>>> {
    let device = &Device::Cuda(gpu.clone());
    let positions = batch.build::<f32>(device, false)?.positions;
    let [gradient, ..] = batch.gradient::<f32>(device, &batch.pull(false))?;
    let (measured, _) = batch.measure::<f32>(device, &positions, &[])?;
    let pulled = batch.measure_gradient::<f32>(device, &positions, &[], &batch.inputs[0])?;
    Ok(vec![positions, gradient, measured, pulled])
}

#[test]
#[ignore = "needs a GPU"]
fn cuda_arrays_may_start_anywhere() -> Result<()> {
    let (gpu, batch) = (Gpu::new(0)?, Batch::random(PLAIN, &[1, 70, 3, 32], 1));
    let stream = gpu.stream()?;
    for shift in [0, 1, 2, 3, 21] {
        let mut rig = Rig::new(&stream, &batch, shift)?;
        rig.queue(&stream)?;
        assert!(rig.results(&stream)? == expected(&gpu, &batch)?, "{shift}");
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn cuda_graphs_follow_new_offsets() -> Result<()> {
    let (gpu, mut batch) = (Gpu::new(0)?, Batch::random(PLAIN, &[1000; 3], 2));
    let stream = gpu.stream()?;
    let mut rig = Rig::new(&stream, &batch, 0)?;
    let graph = stream.capture(|| rig.queue(&stream))?;
    for offsets in [[0, 1000, 2000, 3000], [0, 0, 2999, 3000], [0, 33, 66, 3000]] {
        batch.offsets = offsets.into();
        stream.copy_to_device(&offsets, rig.offsets.view_mut())?;
        // SAFETY: the rig's buffers are still alive.
        unsafe { graph.launch(&stream)? };
        assert!(rig.results(&stream)? == expected(&gpu, &batch)?, "{offsets:?}");
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn cuda_malformed_offsets_give_nan() -> Result<()> {
    let stream = Gpu::new(0)?.stream()?;
    for offsets in
        [[1, 2, 3, 300], [0, 200, 100, 300], [0, 1, 2, 299], [0, -5, 2, 300], [0, 1, 1 << 40, 300]]
    {
        let mut rig = Rig::new(&stream, &Batch::random(PLAIN, &[100; 3], 3), 1)?;
        stream.copy_to_device(&offsets, rig.offsets.view_mut())?;
        rig.queue(&stream)?;
        assert!(
            rig.results(&stream)?.iter().flatten().all(|number| number.is_nan()),
            "{offsets:?}"
        );
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn cuda_calls_refuse_the_wrong_memory() -> Result<()> {
    let stream = Gpu::new(0)?.stream()?;
    let (kinds, numbers) = (stream.upload(&[0_i64])?, stream.zeros::<f32>(7)?);
    let (mut positions, mut scratch) = (stream.zeros::<f32>(42)?, stream.zeros::<u8>(16)?);
    let mut call = AtomsFromTorsions::new(Residues::new(&kinds), &numbers);
    let refusal = call.run(&Device::Cpu, &mut [0.0; 42], None).expect_err("not on the host");
    assert!(refusal.to_string().contains("kinds is in a card's memory"));
    let mut refusal = |call: AtomsFromTorsions<'_, f32>| {
        // SAFETY: only this stream uses the scratch.
        let place = unsafe { Place::with_memory(&stream, scratch.view_mut()) };
        call.run(place, &mut positions, None).expect_err("it is wrong").to_string()
    };
    assert!(refusal(call).contains("the scratch has 16 bytes"));
    call.torsions = (&[0.0; 7]).into();
    assert!(refusal(call).contains("torsions is in host memory"));
    Ok(())
}
