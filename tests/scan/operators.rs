//! The built-in operators against known answers, and formulas on both back ends.

use anyhow::Result;
use kinscan::cuda::{Device, Gpu, compile_for};
use kinscan::scan::*;

use crate::cases::{Operation, Random, assert_same, offsets_covering};

fn scanned<T: Value>(device: &Device, operator: &dyn Operator<T>, input: &[T]) -> Result<Vec<T>> {
    let mut output = input.to_vec();
    Scan::exclusive(operator)
        .on(device)
        .run_in_place(&Segments::single(input.len()), &mut output)?;
    Ok(output)
}

fn check_known_answers(device: &Device) -> Result<()> {
    assert_eq!(scanned(device, &Sum, &[i32::MAX, 1, 0])?, [0, i32::MAX, i32::MIN]);
    assert_eq!(scanned(device, &Product, &[3, i32::MAX, 0])?, [1, 3, i32::MAX.wrapping_mul(3)]);
    assert_eq!(
        scanned(device, &Min, &[2.0, f32::NAN, -1.0, 0.0])?,
        [f32::INFINITY, 2.0, 2.0, -1.0]
    );
    assert_eq!(scanned(device, &Max, &[[1u32, 5], [4, 2], [0, 0]])?, [[0, 0], [1, 5], [4, 5]]);
    let logs = scanned(device, &LogSumExp, &[f32::NEG_INFINITY, 1000.0, 1000.0, 0.0])?;
    assert_eq!(logs, [f32::NEG_INFINITY, f32::NEG_INFINITY, 1000.0, 1000.0 + 2_f32.ln()]);

    // A quarter turn about z, then a step along the turned x axis, which is y.
    let turn = [0., 1., 0., 0., -1., 0., 0., 0., 0., 0., 1., 0., 0., 0., 0., 1f32];
    let step = [1., 0., 0., 0., 0., 1., 0., 0., 0., 0., 1., 0., 2., 0., 0., 1.];
    let unit = [1., 0., 0., 0., 0., 1., 0., 0., 0., 0., 1., 0., 0., 0., 0., 1.];
    let both = [0., 1., 0., 0., -1., 0., 0., 0., 0., 0., 1., 0., 0., 2., 0., 1.];
    assert_eq!(scanned(device, &MatrixProduct, &[turn, step, step])?, [unit, turn, both]);
    let rigid = |matrix: [f32; 16]| -> [f32; 12] { std::array::from_fn(|i| matrix[i + i / 3]) };
    assert_eq!(
        scanned(device, &RigidProduct, &[turn, step, step].map(rigid))?,
        [unit, turn, both].map(rigid)
    );
    Ok(())
}

#[test]
fn built_in_operators_give_known_answers() -> Result<()> {
    check_known_answers(&Device::Cpu)
}

#[test]
#[ignore = "needs a GPU"]
fn cuda_built_in_operators_give_known_answers() -> Result<()> {
    check_known_answers(&Device::Cuda(Gpu::new(0)?))
}

#[test]
fn a_rigid_product_is_a_matrix_product_without_the_last_row() {
    let [a, b] = Random(1).values::<[u32; 12]>(2)[..] else { unreachable!() };
    let matrix = |rigid: [u32; 12]| -> [u32; 16] {
        std::array::from_fn(|i| if i % 4 < 3 { rigid[i - i / 4] } else { u32::from(i == 15) })
    };
    assert_eq!(matrix(RigidProduct.combine(a, b)), MatrixProduct.combine(matrix(a), matrix(b)));
}

/// Not associative, so only for segments of two items.
struct EveryIntegerOperation;

impl Formula<i8, 10> for EveryIntegerOperation {
    fn combine<X: Number<i8>>(&self, [a, ..]: [X; 10], [b, ..]: [X; 10]) -> [X; 10] {
        let folded = -(X::constant(3) * X::constant(100));
        let choice = a.if_less(b, folded, a.if_equal(b, X::constant(-7), -a));
        [
            a + b,
            a - b,
            a * b,
            a / b,
            a.remainder(b),
            a.and(b),
            a.or(b),
            a.xor(b),
            a.min(b) - a.max(b),
            choice,
        ]
    }
}

/// The logarithm of a sum of exponentials, and the length of a vector.
struct Smooth;

impl Formula<f64, 2> for Smooth {
    fn combine<X: Number<f64>>(&self, [a, x]: [X; 2], [b, y]: [X; 2]) -> [X; 2] {
        let rest = (a.min(b) - a.max(b)).exp();
        [a.max(b) + (X::constant(1.0) + rest).ln(), (x * x + y * y).sqrt()]
    }
}

#[test]
fn integer_formulas_wrap_and_divide_by_zero() {
    let combine = |a, b| Numeric(EveryIntegerOperation).combine([a; 10], [b; 10]);
    assert_eq!(combine(7, 2), [9, 5, 14, 3, 1, 2, 7, 5, -5, -7]);
    assert_eq!(combine(5, 0), [5, 5, 0, 0, 0, 0, 5, 5, -5, -5]);
    assert_eq!(combine(-128, -1), [127, -127, -128, -128, 0, -128, -1, 127, -127, -44]);
}

#[test]
#[ignore = "needs a GPU"]
fn cuda_formulas_compute_what_the_cpu_does() -> Result<()> {
    let device = Device::Cuda(Gpu::new(0)?);
    let pairs: Vec<[i8; 10]> =
        (0..=u16::MAX).flat_map(|pair| pair.to_le_bytes().map(|x| [x as i8; 10])).collect();
    let offsets = offsets_covering(pairs.len(), || 2);
    Operation::default().check_on(
        &device,
        &Numeric(EveryIntegerOperation),
        ("pairs", &offsets),
        &pairs,
    )?;

    let mut values = vec![[0.0, 1.0]; 5000];
    Scan::inclusive(Numeric(Smooth))
        .on(&device)
        .run_in_place(&Segments::single(5000), &mut values)?;
    for ([logarithm, length], count) in values.into_iter().zip(1..) {
        assert!((logarithm - f64::from(count).ln()).abs() < 1e-12);
        assert!((length - f64::from(count).sqrt()).abs() < 1e-12);
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn cuda_keeps_the_sign_of_a_lone_zero() -> Result<()> {
    let mut values = [-0.0f32; 3];
    Scan::inclusive(Sum)
        .on(&Device::Cuda(Gpu::new(0)?))
        .run_in_place(&Segments::single(3), &mut values)?;
    assert_same(&values.map(f32::is_sign_negative), &[true; 3], "signs");
    Ok(())
}

#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_compiles_recorded_formulas() -> Result<()> {
    for operator in [Numeric(EveryIntegerOperation).cuda(), Numeric(Smooth).cuda()] {
        let source = operator.unwrap().source().to_owned()
            + "extern \"C\" __global__ void both(Value* v) { v[0] = combine(v[1], v[2]); }";
        assert!(!compile_for(&source, 75)?.is_empty());
    }
    Ok(())
}

/// A compiler has mixed up the bits that mark heads in such a kernel. Segments of 37 items put a head
/// at every place of a thread's run.
#[test]
#[ignore = "needs a GPU"]
fn cuda_minima_of_doubles_heed_every_head() -> Result<()> {
    let (offsets, device) = (offsets_covering(20_000, || 37), Device::Cuda(Gpu::new(0)?));
    let values: Vec<f64> = Random(1).floats(20_000).into_iter().map(f64::from).collect();
    for scan in [Scan::inclusive(Min), Scan::exclusive(Min), Scan::inclusive(Min).initial(0.5)] {
        for scan in [scan.clone(), scan.reversed()] {
            let (mut expected, mut found) = (values.clone(), values.clone());
            scan.run_in_place(&Segments::new(&offsets)?, &mut expected)?;
            scan.on(&device).run_in_place(&Segments::new(&offsets)?, &mut found)?;
            assert!(found == expected);
        }
    }
    Ok(())
}
