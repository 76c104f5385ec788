//! Plans on device buffers: scratch, graphs, fusion, searches and errors.

use anyhow::Result;
use kinscan::Error;
use kinscan::cuda::{Gpu, Stream, ViewMut};
use kinscan::scan::*;

use crate::cases::*;

const AFFINE: &dyn Operator<[u32; 2]> = &Numeric(Affine);

fn upload(stream: &Stream, offsets: &[u32]) -> Result<CudaSegments<'static>> {
    Ok(CudaSegments::upload(stream, &Segments::new(offsets)?)?)
}

#[test]
#[ignore = "needs a GPU"]
fn streams_can_share_a_plan() -> Result<()> {
    let (gpu, count) = (Gpu::new(0)?, 3_000_000);
    let streams = [gpu.stream()?, gpu.stream()?, gpu.stream()?];
    let segments = upload(&streams[0], &[0, count])?;
    let mut plan = Scan::inclusive(Sum).plan(&streams[0], &segments)?;
    let mut lanes = Vec::new();
    for (stream, value) in streams.iter().zip(1_u32..) {
        lanes.push((stream.upload(&vec![value; count as usize])?, stream.zeros(count as usize)?));
    }
    for _ in 0..50 {
        for (stream, (input, output)) in streams.iter().zip(&mut lanes) {
            plan.run(stream, input.view(), output.view_mut())?;
        }
    }
    for ((stream, (_, output)), value) in streams.iter().zip(&lanes).zip(1..) {
        assert!(stream.download(output.view())?.into_iter().eq((1..=count).map(|sum| sum * value)));
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_graph_replays_on_new_data_in_lent_scratch() -> Result<()> {
    let stream = Gpu::new(0)?.stream()?;
    let offsets = offsets_of([3, 0, 150_000, 9000]);
    let wide =
        stream.upload(&offsets.iter().map(|&offset| i64::from(offset)).collect::<Vec<_>>())?;
    let segments = CudaSegments::new(&stream, wide.view())?;
    for strategy in Strategy::all().take(4) {
        let operation = Operation { strategy, ..Operation::default() };
        let scan = operation.scan(AFFINE, &[]);
        let bytes = scan.scratch_bytes(stream.gpu(), &segments, &PlanOptions::default())?;
        let mut scratch = stream.upload(&Random(1).values::<u8>(bytes))?;
        let short = PlanOptions::default().scratch(scratch.slice_mut(..bytes - 1)?);
        assert_invalid(scan.plan_with(&stream, &segments, short), "the scratch has");
        let mut plan =
            scan.plan_with(&stream, &segments, PlanOptions::default().scratch(scratch.view_mut()))?;
        assert_eq!(plan.scratch_bytes(), bytes);

        let mut values = stream.zeros(segments.item_count())?;
        let graph = stream.capture(|| {
            plan.set_segments(&stream, &segments)?;
            plan.run_in_place(&stream, values.view_mut())
        })?;
        for seed in 0..3 {
            let input = Random(seed).values(values.len());
            stream.copy_to_device(&input, values.view_mut())?;
            // SAFETY: the plan and the buffers outlive the download below.
            unsafe { graph.launch(&stream)? };
            let expected = operation.serial(AFFINE, &offsets, &input, &[]);
            assert_same(&stream.download(values.view())?, &expected, "replay");
        }
    }
    Ok(())
}

/// Writes to the ticket counter, the scratch's first word, to stand for a billion launches.
#[test]
#[ignore = "needs a GPU"]
fn tile_state_from_a_billion_launches_ago_is_not_taken_for_new() -> Result<()> {
    let stream = Gpu::new(0)?.stream()?;
    let (long, short) = (upload(&stream, &[0, 200_000])?, upload(&stream, &[0, 1])?);
    let mut scratch = stream.zeros::<u8>(1 << 16)?;
    let address = scratch.address();
    let options = PlanOptions::default().scratch(scratch.view_mut());
    let mut plan = Scan::inclusive(AFFINE).plan_with(&stream, &long, options)?;
    let mut run = |epoch: u64, segments: &CudaSegments<'static>| -> Result<Vec<u64>> {
        // SAFETY: the scratch is live, and no kernel is running.
        let mut words = unsafe { ViewMut::<u64>::from_raw(stream.gpu(), address, 64) };
        stream.copy_to_device(&[epoch << 32], words.view_mut().slice(..1)?)?;
        let input = Random(epoch).values(segments.item_count());
        let mut values = stream.upload(&input)?;
        plan.set_segments(&stream, segments)?;
        plan.run_in_place(&stream, values.view_mut())?;
        let expected = Operation::default().serial(AFFINE, &[0, input.len() as u32], &input, &[]);
        assert_same(&stream.download(values.view())?, &expected, "after a wrap");
        Ok(stream.download(words.view())?)
    };
    assert!(run(0, &long)?[32..].iter().all(|&word| word != 0));
    assert!(run((1 << 29) - 1, &short)?[32..].iter().all(|&word| word == 0));
    run(1 << 30, &long)?;
    assert_eq!(run(u32::MAX.into(), &long)?[0], 0);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn unaligned_buffers_and_their_neighbours() -> Result<()> {
    let stream = Gpu::new(0)?.stream()?;
    let operator: &dyn Operator<[u8; 3]> = &Dihedral;
    let mut plan = Scan::inclusive(operator).plan(&stream, &upload(&stream, &[0, 9000, 9000])?)?;
    for (items, from, to) in [(9000, 1, 0), (8999, 0, 5), (4, 16, 16), (1, 3, 2), (21, 0, 0)] {
        let offsets = [0, items as u32 / 3, items as u32];
        let (input, mut expected) =
            (Random(1).values(from + items), Random(2).values(to + items + 9));
        let (source, mut target) = (stream.upload(&input)?, stream.upload(&expected)?);
        plan.set_segments(&stream, &upload(&stream, &offsets)?)?;
        plan.run(&stream, source.slice(from..)?, target.slice_mut(to..to + items)?)?;
        let results = Operation::default().serial(operator, &offsets, &input[from..], &[]);
        expected[to..to + items].copy_from_slice(&results);
        assert_same(&stream.download(target.view())?, &expected, "a slice");
    }
    Ok(())
}

/// Offsets are read in aligned chunks, but for a few at each end of a tile.
#[test]
#[ignore = "needs a GPU"]
fn offsets_of_either_width_at_every_alignment() -> Result<()> {
    fn check<O: Offset + From<u32>>(
        stream: &Stream,
        offsets: &[u32],
        skipped: usize,
    ) -> Result<()> {
        let stored: Vec<O> =
            [&[7; 3][..skipped], offsets].concat().into_iter().map(O::from).collect();
        let stored = stream.upload(&stored)?;
        let segments = CudaSegments::new(stream, stored.slice(skipped..)?)?;
        let input: Vec<u8> = Random(1).values(segments.item_count());
        let mut values = stream.upload(&input)?;
        Scan::inclusive(Sum).plan(stream, &segments)?.run_in_place(stream, values.view_mut())?;
        let expected = Operation::default().serial(&Sum, offsets, &input, &[]);
        assert_same(&stream.download(values.view())?, &expected, "shifted offsets");
        Ok(())
    }
    let stream = Gpu::new(0)?.stream()?;
    let few = (1..12).map(|count| offsets_of(vec![3; count]));
    for offsets in shapes(100_000).into_iter().map(|(_, offsets)| offsets).chain(few) {
        (0..4).try_for_each(|skipped| check::<u32>(&stream, &offsets, skipped))?;
        (0..2).try_for_each(|skipped| check::<i64>(&stream, &offsets, skipped))?;
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn totals_go_to_an_unaligned_buffer() -> Result<()> {
    let stream = Gpu::new(0)?.stream()?;
    let segments = upload(&stream, &[0, 2, 2, 3])?;
    let mut plan = Scan::reduce(Sum).plan(&stream, &segments)?;
    let input = stream.upload(&[[1u32; 4], [2; 4], [5; 4]])?;
    for skipped in [0, 1] {
        let mut words = stream.upload(&[9u32; 13])?;
        plan.run(&stream, input.view(), words.slice_mut(skipped..skipped + 12)?.cast()?)?;
        let mut expected = vec![3, 3, 3, 3, 0, 0, 0, 0, 5, 5, 5, 5, 9];
        expected.rotate_right(skipped);
        assert_eq!(stream.download(words.view())?, expected);
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn initial_values_can_be_changed_on_the_device() -> Result<()> {
    let stream = Gpu::new(0)?.stream()?;
    let scan = Scan::exclusive(Sum).initial_per_segment(&[0u32; 2]);
    let mut plan = scan.plan(&stream, &upload(&stream, &[0, 2, 3])?)?;
    stream.copy_to_device(&[10, 20], plan.initial_values_mut().unwrap())?;
    let mut values = stream.upload(&[1, 2, 3])?;
    plan.run_in_place(&stream, values.view_mut())?;
    assert_eq!(stream.download(values.view())?, [10, 11, 20]);
    assert_invalid(plan.set_segments(&stream, &upload(&stream, &[0, 3])?), "initial values");
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn fusion_sees_each_position() -> Result<()> {
    let stream = Gpu::new(0)?.stream()?;
    let fusion = Fusion::new(
        "const unsigned* weights, unsigned extra, Value* out",
        "return {{weights[index] + segment, unsigned(rank) + extra}};",
        "out[index] = {{value[0] + segment, value[1] + unsigned(rank)}};",
    );
    let strategies = Strategy::all().step_by(3);
    for (strategy, kind) in strategies.zip([Kind::Inclusive, Kind::Exclusive, Kind::Reduce]) {
        let operation =
            Operation { kind, strategy, reversed: kind == Kind::Exclusive, ..Operation::default() };
        for (name, offsets) in shapes(30_000) {
            let owners = owners(&offsets);
            let weights: Vec<u32> = Random(1).values(owners.len());
            let place =
                |index: usize| [owners[index], index as u32 - offsets[owners[index] as usize]];
            let add = |[a, b]: [u32; 2], [c, d]: [u32; 2]| [a.wrapping_add(c), b.wrapping_add(d)];
            let input: Vec<_> = (0..owners.len()).map(|i| add([weights[i], 5], place(i))).collect();
            let mut expected = operation.serial(AFFINE, &offsets, &input, &[]);
            for (i, value) in expected.iter_mut().enumerate() {
                *value = add(*value, if kind == Kind::Reduce { [i as u32, 0] } else { place(i) });
            }

            let options = PlanOptions::default().fusion(fusion.clone());
            let mut plan = operation.scan(AFFINE, &[]).plan_with(
                &stream,
                &upload(&stream, &offsets)?,
                options,
            )?;
            let (weights, mut out) = (stream.upload(&weights)?, stream.zeros(expected.len())?);
            // SAFETY: the arguments match, with one weight an item and one output a result.
            unsafe { plan.run_fused(&stream, &[&weights, &5u32, &out.view_mut()])? };
            assert_same(&stream.download(out.view())?, &expected, name);
            assert_invalid(plan.run(&stream, stream.zeros(0)?.view(), out.view_mut()), "fused");
        }
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn find_first_stops_early() -> Result<()> {
    let stream = Gpu::new(0)?.stream()?;
    let search =
        CudaFindFirst::new(stream.gpu(), "unsigned long long first", "return index >= first;")?;
    let mut found = stream.zeros(1)?;
    for (count, first) in
        [(0, 0), (5, 9), (1000, 999), (70_000, 70_000), (1 << 60, 0), (1 << 60, 3001u64)]
    {
        // SAFETY: the argument matches, and the test touches no memory.
        unsafe { search.run(&stream, count, found.view_mut(), &[&first])? };
        assert_eq!(stream.download(found.view())?, [first.min(count as u64)]);
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn bad_offsets_and_lengths_are_errors() -> Result<()> {
    let stream = Gpu::new(0)?.stream()?;
    for (offsets, cause) in BAD_OFFSETS {
        assert_invalid(CudaSegments::new(&stream, stream.upload(offsets)?.view()), cause);
    }
    let mut plan = Scan::inclusive(AFFINE).plan(&stream, &upload(&stream, &[0, 1, 3])?)?;
    let (input, mut output) = (stream.zeros(4)?, stream.zeros(4)?);
    assert_invalid(
        plan.run(&stream, input.view(), output.slice_mut(..3)?),
        "the input has length 4",
    );
    assert_invalid(
        plan.run(&stream, input.slice(..3)?, output.slice_mut(..2)?),
        "the output has length 2",
    );
    assert_invalid(plan.set_segments(&stream, &upload(&stream, &[0, 1 << 20])?), "no room");
    // SAFETY: nothing is launched.
    assert_invalid(unsafe { plan.run_fused(&stream, &[]) }, "no fusion");
    plan.run(&stream, input.slice(..3)?, output.slice_mut(..3)?)?;
    Ok(stream.synchronize()?)
}

#[test]
#[ignore = "needs a GPU"]
fn faulty_operators_are_named() -> Result<()> {
    struct Source(Option<&'static str>);

    impl Operator<u32> for Source {
        fn combine(&self, _: u32, later: u32) -> u32 {
            later
        }

        fn cuda(&self) -> Option<CudaOperator> {
            let combine = "__device__ Value combine(Value, Value later) { return later; }";
            // SAFETY: none of the sources compiles.
            self.0.map(|value| unsafe { CudaOperator::new(format!("{value}\n{combine}")) })
        }
    }

    let stream = Gpu::new(0)?.stream()?;
    let segments = upload(&stream, &[0, 1])?;
    for (source, cause) in [
        ("using Value = double;", "size of the Rust type"),
        ("struct Value { char bytes[4]; };", "alignment of the Rust type"),
        ("using Value = misspelt;", "misspelt"),
    ] {
        let result = Scan::inclusive(Source(Some(source))).plan(&stream, &segments);
        assert!(matches!(&result, Err(Error::Compile(log)) if log.contains(cause)), "{result:?}");
    }
    assert_invalid(Scan::inclusive(Source(None)).plan(&stream, &segments), "no CUDA source");
    assert_invalid(Scan::inclusive(Dihedral::<257>).plan(&stream, &segments), "257 bytes");
    Ok(())
}
