//! A chain's results have the same bits alone and in any batch.

use std::ops::Range;

use anyhow::Result;
use kinscan::cuda::Device;

use crate::support::*;

on_both_devices!(a_chain_has_the_same_bits_in_any_batch, empty_batches_and_chains_are_fine);

/// Residues of `source` and rows of padding, as one array of each kind of row.
fn gather<V: Copy>(source: &[V], count: usize, rows: &[Option<usize>], padding: V) -> Vec<V> {
    let length = source.len() / count;
    let row = |row: &Option<usize>| {
        row.map_or(vec![padding; length], |row| source[row * length..][..length].to_vec())
    };
    rows.iter().flat_map(row).collect()
}

/// The bits of all four passes' results for `wanted`, in a batch made of `rows` of `source`.
fn results(
    device: &Device,
    source: &Batch,
    rows: &[Option<usize>],
    chains: (&[i64], usize),
    wanted: &Range<usize>,
) -> Result<Vec<Vec<u64>>> {
    let pick = |values: &[f64]| gather(values, source.count(), rows, f64::NAN);
    let mut batch = Batch {
        form: source.form,
        kinds: gather(&source.kinds, source.count(), rows, -1),
        offsets: chains.0.to_vec(),
        length: chains.1,
        mask: Vec::new(),
        inputs: source.inputs.each_ref().map(|own| pick(own)),
    };
    if rows.contains(&None) {
        batch.mask = rows.iter().map(|row| row.is_some().into()).collect();
    }
    let pull = source.pull(false);
    let pull = Built { positions: pick(&pull.positions), groups: Vec::new() };
    let positions = batch.build::<f32>(device, false)?.positions;
    let [torsions, _, lengths, angles] = batch.gradient::<f32>(device, &pull)?;
    let atoms: Vec<u8> =
        batch.mask.iter().flat_map(|&own| vec![own; source.form.places()]).collect();
    let (measured, _) = batch.measure::<f32>(device, &positions, &atoms)?;
    let forces = batch.measure_gradient::<f32>(device, &positions, &atoms, &batch.inputs[0])?;

    let first = rows.iter().position(|&row| row == Some(wanted.start)).expect("the chain is there");
    let bits = |all: Vec<f64>| {
        let length = all.len() / rows.len();
        all[first * length..][..wanted.len() * length]
            .iter()
            .map(|number| number.to_bits())
            .collect()
    };
    Ok([positions, torsions, lengths, angles, measured, forces].map(bits).into())
}

fn a_chain_has_the_same_bits_in_any_batch(device: &Device) -> Result<()> {
    // The last needs the look-back's groups of groups.
    let lengths = [5, 45, 300, 1500, 35_000];
    for source in [
        Batch::random(PLAIN, &lengths, 1),
        Batch::random(OPPOSITE, &lengths[..4], 2).with_geometry(),
    ] {
        let all: Vec<_> = (0..source.count()).map(Some).collect();
        for ends in source.offsets.windows(2) {
            let chain = ends[0] as usize..ends[1] as usize;
            let own = &all[chain.clone()];
            let alone = results(device, &source, own, (&[], own.len()), &chain)?;
            assert!(alone.iter().flatten().all(|&bits| f64::from_bits(bits).is_finite()));
            assert!(
                alone == results(device, &source, &all, (&source.offsets, 0), &chain)?,
                "packed {chain:?}"
            );

            // The second of two rows, padded on both sides.
            let row = [&[None; 37], own, &[None; 1100]].concat();
            let padded = [vec![None; row.len()], row].concat();
            assert!(
                alone == results(device, &source, &padded, (&[], padded.len() / 2), &chain)?,
                "padded {chain:?}"
            );
        }
    }
    Ok(())
}

fn empty_batches_and_chains_are_fine(device: &Device) -> Result<()> {
    for lengths in [&[][..], &[0, 0]] {
        let batch = Batch::random(PLAIN, lengths, 1);
        assert!(batch.build::<f32>(device, false)?.positions.is_empty());
        assert!(batch.gradient::<f32>(device, &batch.pull(false))?[0].is_empty());
        assert!(batch.measure::<f32>(device, &[], &[])?.0.is_empty());
    }
    let sparse: Vec<usize> = (0..3000).map(|chain| if chain % 100 == 7 { 40 } else { 0 }).collect();
    let (mut batch, dense) = (Batch::random(PLAIN, &sparse, 2), Batch::random(PLAIN, &[40; 30], 2));
    assert_eq!(batch.build::<f32>(device, false)?, dense.build::<f32>(device, false)?);
    batch.mask = vec![0; batch.count()];
    assert!(batch.build::<f32>(device, false)?.positions.iter().all(|&number| number == 0.0));
    Ok(())
}

#[test]
fn the_number_of_threads_changes_no_bit() -> Result<()> {
    let batch = Batch::random(PLAIN, &[9000, 3, 700, 2000], 3);
    let [one, three] = [1, 3].map(|threads| -> Result<_> {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build()?.install(|| {
            let built = batch.build::<f64>(&Device::Cpu, false)?;
            let forces = batch.measure_gradient::<f64>(
                &Device::Cpu,
                &built.positions,
                &[],
                &batch.inputs[0],
            )?;
            Ok((built, batch.gradient::<f64>(&Device::Cpu, &batch.pull(false))?, forces))
        })
    });
    assert!(one? == three?);
    Ok(())
}
