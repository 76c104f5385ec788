//! Every operation, strategy and layout of values on a GPU, against the serial loop.

use anyhow::Result;
use kinscan::cuda::{Device, Gpu};
use kinscan::scan::{CudaSegments, MatrixProduct, Numeric, Partition, Segments, Strategy, Sum};
use rayon::prelude::*;

use crate::cases::*;

pub fn card() -> Result<Device> {
    Ok(Device::Cuda(Gpu::new(0)?))
}

/// With so little shared memory that a tile is one warp with one or two items a thread. A small
/// input then has thousands of tiles.
fn with_tiny_tiles() -> Result<Gpu> {
    Ok(Gpu::new(0)?.with_shared_memory_limit(2048))
}

fn in_both_directions(strategy: Strategy) -> [Operation; 2] {
    let forward = Operation { strategy, ..Operation::default() };
    [forward, Operation { reversed: true, kind: Kind::Reduce, start: Start::PerSegment, ..forward }]
}

fn check_each(
    operations: impl IntoIterator<Item = Operation>,
    check: impl Fn(Operation) -> Result<()> + Send + Sync,
) -> Result<()> {
    Vec::from_iter(operations).into_par_iter().try_for_each(check)
}

#[test]
#[ignore = "needs a GPU"]
fn every_operation() -> Result<()> {
    check_each(Operation::all(), |operation| operation.check(&card()?, &Numeric(Affine), 60_000))
}

/// A thread's run of bytes has several words of heads, and a tile starts and ends inside a packet.
#[test]
#[ignore = "needs a GPU"]
fn every_operation_on_bytes() -> Result<()> {
    check_each(Operation::all(), |operation| operation.check(&card()?, &Branching, 150_000))
}

#[test]
#[ignore = "needs a GPU"]
fn every_strategy_on_small_sums() -> Result<()> {
    check_each(Strategy::all().flat_map(in_both_directions), |operation| {
        let operation = Operation { start: Start::One, ..operation };
        if operation.strategy.partition == Partition::MergePath {
            operation.check::<u8>(&card()?, &Sum, 150_000)
        } else {
            operation.check::<u16>(&card()?, &Sum, 150_000)
        }
    })
}

#[test]
#[ignore = "needs a GPU"]
fn only_bytes_of_one_segment_are_combined() -> Result<()> {
    check_each(
        [false, true].map(|reversed| Operation { reversed, ..Operation::default() }),
        |operation| {
            for device in [card()?, Device::Cuda(with_tiny_tiles()?)] {
                for (name, offsets) in shapes(150_000) {
                    let input: Vec<_> =
                        owners(&offsets).iter().map(|s| (s % 255 + 1) as u8).collect();
                    operation.check_on(&device, &SameSegment, (name, &offsets), &input)?;
                }
            }
            Ok(())
        },
    )
}

#[test]
#[ignore = "needs a GPU"]
fn every_strategy() -> Result<()> {
    check_each(Strategy::all().flat_map(in_both_directions), |operation| {
        operation.check(&card()?, &Numeric(Affine), 60_000)
    })
}

/// Over 2,048 tiles in a segment: three levels of pyramid, and two hops of the look-back's chain.
#[test]
#[ignore = "needs a GPU"]
fn every_strategy_over_thousands_of_tiles() -> Result<()> {
    check_each(Strategy::all().flat_map(in_both_directions), |operation| {
        operation.check(&Device::Cuda(with_tiny_tiles()?), &Numeric(Affine), 140_000)
    })
}

#[test]
#[ignore = "needs a GPU"]
fn a_boundary_at_every_place_in_the_first_tiles() -> Result<()> {
    let (input, initial) = (Random(1).values(200), Random(2).values(4));
    check_each(Strategy::all().flat_map(in_both_directions), |operation| {
        let stream = with_tiny_tiles()?.stream()?;
        let upload = |offsets| CudaSegments::upload(&stream, &Segments::new(offsets)?);
        let cuts: Vec<_> = (0..=130).map(|cut| [0, cut, cut, 200]).collect();
        let mut plan =
            operation.scan(Numeric(Affine), &initial).plan(&stream, &upload(&cuts[0])?)?;
        let items = stream.upload(&input)?;
        let mut output = stream.zeros(if operation.kind == Kind::Reduce { 3 } else { 200 })?;
        for offsets in &cuts {
            stream.fill_zero(output.view_mut())?;
            plan.set_segments(&stream, &upload(offsets)?)?;
            plan.run(&stream, items.view(), output.view_mut())?;
            let expected = operation.serial(&Numeric(Affine), offsets, &input, &initial);
            let what = format!("{operation:?} on {offsets:?}");
            assert_same(&stream.download(output.view())?, &expected, &what);
        }
        Ok(())
    })
}

#[test]
#[ignore = "needs a GPU"]
fn a_million_empty_segments() -> Result<()> {
    let (offsets, input) = (million_empty_segments(), Random(1).values(40_008));
    check_each(Strategy::all().flat_map(in_both_directions), |operation| {
        operation.check_on(&card()?, &Numeric(Affine), ("a million empty", &offsets), &input)
    })
}

#[test]
#[ignore = "needs a GPU"]
fn only_neighbours_are_combined() -> Result<()> {
    let operations =
        Strategy::all().take(3).map(|strategy| Operation { strategy, ..Operation::default() });
    check_each(operations, |operation| {
        for device in [card()?, Device::Cuda(with_tiny_tiles()?)] {
            for (name, offsets) in shapes(40_000) {
                operation.check_on(
                    &device,
                    &Adjacent,
                    (name, &offsets),
                    &Adjacent::items(&offsets),
                )?;
            }
        }
        Ok(())
    })
}

#[test]
#[ignore = "needs a GPU"]
fn values_of_every_layout() -> Result<()> {
    fn check<const N: usize>(device: &Device, operation: Operation) -> Result<()> {
        operation.check(device, &Dihedral::<N>, (400_000 / N).min(150_000))
    }
    let checks = [
        check::<1>,
        check::<2>,
        check::<3>,
        check::<6>,
        check::<16>,
        check::<20>,
        check::<48>,
        check::<255>,
        check::<256>,
    ];
    let small_card = Device::Cuda(Gpu::new(0)?.with_shared_memory_limit(64 << 10));
    let reversed = Operation {
        reversed: true,
        kind: Kind::Exclusive,
        start: Start::PerSegment,
        ..Operation::default()
    };
    checks.par_iter().try_for_each(|check| {
        check(&card()?, Operation::default())?;
        check(&small_card, reversed)
    })
}

#[test]
#[ignore = "needs a GPU"]
fn sums_and_matrices_with_all_shared_memory_and_with_64_kb() -> Result<()> {
    for device in [card()?, Device::Cuda(Gpu::new(0)?.with_shared_memory_limit(64 << 10))] {
        Operation::default().check::<u32>(&device, &Sum, 150_000)?;
        // Random matrices of wrapping integers soon multiply to zero, unless they are the identity
        // modulo 2.
        for (name, offsets) in shapes(20_000) {
            let mut input: Vec<[u32; 16]> = Random(1).values(offsets[offsets.len() - 1] as usize);
            for (i, entry) in input.as_flattened_mut().iter_mut().enumerate() {
                *entry = *entry & !1 | u32::from(i % 16 % 5 == 0);
            }
            Operation::default().check_on(&device, &MatrixProduct, (name, &offsets), &input)?;
        }
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn search_finds_each_items_segment() -> Result<()> {
    crate::cpu::check_search(&card()?)
}
