//! The scan of arrays against a serial loop. The numbers are small and whole, so `f32` is exact.

use anyhow::Result;
use kinscan::cuda::{Buffer, Device, Gpu, Place, Scratch};
use kinscan::scan::{ArrayOperator, ArrayScan, RecurrenceGradients};

use crate::cases::{Random, million_empty_segments, offsets_of, shapes};

on_both_devices!(sums_and_recurrences, matrices, gradients, millions_of_empty_segments);

struct Case {
    operator: ArrayOperator,
    /// 0 is inclusive, 1 exclusive and 2 a reduction.
    kind: usize,
    reversed: bool,
    channels: usize,
    offsets: Vec<u32>,
    values: Vec<f32>,
    gates: Vec<f32>,
    initial: Option<Vec<f32>>,
}

/// Numbers from -1 to 1.
fn small(random: &mut Random, count: usize) -> Vec<f32> {
    (0..count).map(|_| random.below(3) as f32 - 1.0).collect()
}

/// Units whose products neither grow nor vanish: signs, or signed permutation matrices.
fn factors(random: &mut Random, units: usize, side: usize) -> Vec<f32> {
    let mut numbers = vec![0.0; units * side * side];
    for unit in numbers.chunks_mut(side * side) {
        let (turn, step) = (random.below(side), 1 + 2 * random.below(2));
        for row in 0..side {
            unit[row * side + (turn + step * row) % side] = [-1.0, 1.0][random.below(2)];
        }
    }
    numbers
}

impl Case {
    /// The number `turn` chooses the kind, the direction and the initial values.
    fn new(operator: ArrayOperator, channels: usize, offsets: Vec<u32>, turn: usize) -> Self {
        let random = &mut Random(turn as u64);
        let (side, segments) = (side_of(operator), offsets.len() - 1);
        let (units, row) = (offsets[segments] as usize * channels, channels * side * side);
        let gates = factors(random, units, side);
        let values = match operator {
            ArrayOperator::MatrixProduct => gates.clone(),
            _ => small(random, gates.len()),
        };
        let initial = [None, Some(row), Some(segments * row)][turn / 6 % 3];
        let initial = initial.map(|count| small(random, count));
        let (kind, reversed) = (turn % 3, turn % 2 == 1);
        Self { operator, kind, reversed, channels, offsets, values, gates, initial }
    }

    fn scan(&self) -> ArrayScan<'_, f32> {
        let make = [ArrayScan::inclusive, ArrayScan::exclusive, ArrayScan::reduce][self.kind];
        let mut scan =
            make(self.operator, &self.values).channels(self.channels).offsets(&self.offsets);
        if matches!(self.operator, ArrayOperator::Recurrence | ArrayOperator::MatrixRecurrence) {
            scan = scan.gates(&self.gates);
        }
        scan = self.initial.as_ref().map_or(scan, |initial| scan.initial(initial));
        if self.reversed { scan.reversed() } else { scan }
    }

    /// Calls `visit` with each segment's place among the totals, its start, and its units' places in order.
    fn for_each_chain(&self, mut visit: impl FnMut(usize, Option<&[f32]>, Vec<usize>)) {
        let size = side_of(self.operator).pow(2);
        for (segment, ends) in self.offsets.windows(2).enumerate() {
            for channel in 0..self.channels {
                let place = |row: usize| (row * self.channels + channel) * size;
                let mut places: Vec<_> =
                    (ends[0]..ends[1]).map(|row| place(row as usize)).collect();
                if self.reversed {
                    places.reverse();
                }
                let start =
                    self.initial.as_ref().map(|own| &own[place(segment) % own.len()..][..size]);
                visit(place(segment), start, places);
            }
        }
    }

    fn serial(&self) -> Vec<f32> {
        let (side, size) = (side_of(self.operator), side_of(self.operator).pow(2));
        let totals = (self.offsets.len() - 1) * self.channels * size;
        let mut results = vec![f32::NAN; if self.kind == 2 { totals } else { self.values.len() }];
        let is_product = self.operator == ArrayOperator::MatrixProduct;
        let identity: Vec<_> = (0..size).map(|i| f32::from(is_product && i % 5 == 0)).collect();
        self.for_each_chain(|total, start, places| {
            let mut state = start.unwrap_or(&identity).to_vec();
            for at in places {
                let passed = |i: usize| match self.operator {
                    ArrayOperator::Sum => state[i],
                    _ => (0..side)
                        .map(|k| state[i / side * side + k] * self.gates[at + k * side + i % side])
                        .sum(),
                };
                let added = |i: usize| if is_product { 0.0 } else { self.values[at + i] };
                let after: Vec<_> = (0..size).map(|i| passed(i) + added(i)).collect();
                if self.kind < 2 {
                    results[at..][..size].copy_from_slice([&after, &state][self.kind]);
                }
                state = after;
            }
            if self.kind == 2 {
                results[total..][..size].copy_from_slice(&state);
            }
        });
        results
    }

    fn check(&self, device: &Device, name: &str) -> Result<()> {
        let expected = self.serial();
        let mut found = vec![f32::NAN; expected.len()];
        self.scan().run(device, &mut found)?;
        let Self { operator, kind, reversed, channels, .. } = self;
        let wrong = found.iter().zip(&expected).position(|(found, expected)| found != expected);
        assert_eq!(
            wrong, None,
            "{operator:?}, {name}, kind {kind}, {reversed}, {channels} channels"
        );
        Ok(())
    }
}

fn side_of(operator: ArrayOperator) -> usize {
    if matches!(operator, ArrayOperator::MatrixProduct | ArrayOperator::MatrixRecurrence) {
        4
    } else {
        1
    }
}

/// Every shape of segments, for each of `counts` of channels. A GPU compiles a kernel for each turn, so
/// the shapes share two turns there.
fn cases(
    device: &Device,
    operator: ArrayOperator,
    counts: &[usize],
    numbers: usize,
) -> Vec<(&'static str, Case)> {
    let (mut cases, turns) = (Vec::new(), if device.gpu().is_some() { 2 } else { 18 });
    for (number, &channels) in counts.iter().enumerate() {
        for (shape, (name, offsets)) in shapes(numbers / channels).into_iter().enumerate() {
            let turn = 5 * (2 * number + shape % turns);
            cases.push((name, Case::new(operator, channels, offsets, turn)));
        }
    }
    cases
}

fn sums_and_recurrences(device: &Device) -> Result<()> {
    for operator in [ArrayOperator::Sum, ArrayOperator::Recurrence] {
        for (name, case) in cases(device, operator, &[1, 2, 7, 8, 19, 100, 1031], 100_000) {
            case.check(device, name)?;
        }
    }
    Ok(())
}

fn matrices(device: &Device) -> Result<()> {
    for operator in [ArrayOperator::MatrixProduct, ArrayOperator::MatrixRecurrence] {
        for (name, case) in cases(device, operator, &[1, 5], 6000) {
            case.check(device, name)?;
        }
    }
    Ok(())
}

fn millions_of_empty_segments(device: &Device) -> Result<()> {
    Case::new(ArrayOperator::Sum, 1, million_empty_segments(), 17).check(device, "empty")
}

fn gradients(device: &Device) -> Result<()> {
    for (name, mut case) in cases(device, ArrayOperator::Recurrence, &[1, 3, 40], 100_000) {
        case.kind = 0;
        case.gates.iter_mut().step_by(20_011).for_each(|gate| *gate = 0.0);
        let (states, pull) = (case.serial(), small(&mut Random(1), case.values.len()));
        let totals = (case.offsets.len() - 1) * case.channels;
        let mut expected = [pull.len(), pull.len(), totals].map(|count| vec![f32::NAN; count]);
        let mut found = expected.clone();
        case.for_each_chain(|total, start, places| {
            let mut passed = 0.0;
            for (rank, &at) in places.iter().enumerate().rev() {
                let before = if rank > 0 {
                    states[places[rank - 1]]
                } else {
                    start.map_or(0.0, |own| own[0])
                };
                passed += pull[at];
                (expected[0][at], expected[1][at]) = (passed, passed * before);
                passed *= case.gates[at];
            }
            expected[2][total] = passed;
        });
        let [values, gates, initial] = found.each_mut().map(Into::into);
        let initial = case.initial.is_some().then_some(initial);
        let compared = 2 + usize::from(initial.is_some());
        case.scan().gradient(
            device,
            &states,
            &pull,
            RecurrenceGradients { values, gates, initial },
        )?;
        assert!(found[..compared] == expected[..compared], "{name}, {} channels", case.channels);
    }
    Ok(())
}

#[test]
fn the_bits_are_the_same_for_any_number_of_threads() -> Result<()> {
    for channels in [1, 9] {
        let mut case =
            Case::new(ArrayOperator::Recurrence, channels, offsets_of([5, 900_000 / channels]), 0);
        case.values = Random(1).floats(case.values.len());
        let bits = |threads| -> Result<Vec<u32>> {
            let mut states = vec![0.0; case.values.len()];
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build()?;
            pool.install(|| case.scan().run(&Device::Cpu, &mut states))?;
            Ok(bytemuck::cast_vec(states))
        };
        assert!(bits(1)? == bits(5)?);
    }
    Ok(())
}

#[test]
fn what_does_not_fit_is_refused() {
    let (values, short) = ([1.0_f32; 6], [1.0; 5]);
    let sum = ArrayScan::inclusive(ArrayOperator::Sum, &values);
    let recurrence = ArrayScan::inclusive(ArrayOperator::Recurrence, &values);
    for (scan, cause) in [
        (sum.channels(0), "at least one channel"),
        (sum.channels(4), "not rows of 4"),
        (sum.gates(&values), "takes no gates"),
        (recurrence, "needs gates"),
        (recurrence.gates(&short), "gates has length 5"),
        (sum.initial(&short), "initial has length 5"),
        (sum.offsets(&[0_u32; 0]), "no offsets"),
        (sum.offsets(&[0, -1, 6]), "not sorted"),
        (sum.channels(2).offsets(&[0_u64, 6]), "which is 3"),
        (ArrayScan::reduce(ArrayOperator::Sum, &values), "the output has length 6"),
    ] {
        let message = scan.run(&Device::Cpu, &mut [0.0; 6]).expect_err(cause).to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
#[ignore = "needs a GPU"]
fn cuda_offsets_on_the_card_are_checked_there() -> Result<()> {
    let stream = Gpu::new(0)?.stream()?;
    let (values, mut sums) = (stream.upload(&[1.0_f32; 20_000])?, stream.zeros::<f32>(2)?);
    let mut offsets = stream.upload(&[0, 30_000, 20_000])?;
    let mut scratch = Scratch::new(stream.gpu(), 1 << 20)?;
    let mut reduce = |offsets: &Buffer<i32>| -> Result<Vec<f32>> {
        let scan = ArrayScan::reduce(ArrayOperator::Sum, &values).offsets(offsets);
        scan.run(Place::stream(&stream, &mut scratch), &mut sums)?;
        Ok(stream.download(sums.view())?)
    };
    assert!(reduce(&offsets)?.iter().all(|sum| sum.is_nan()));
    stream.copy_to_device(&[0, 3, 20_000], offsets.view_mut())?;
    assert!(reduce(&offsets).is_err_and(|error| error.to_string().contains("bad offsets")));
    assert_eq!(reduce(&offsets)?, [3.0, 19_997.0]);
    Ok(())
}
