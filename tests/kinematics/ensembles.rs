//! Many conformers of one forest.

use anyhow::Result;
use kinscan::cuda::Device;
use kinscan::kinematics::{Ensemble, Forest, Real};

use crate::support::{
    Random, assert_positions, narrow, relative_error, rounding, unwritten, widen,
};
use crate::{forests, reference};

on_both_devices! {
    conformers_match_separate_passes,
    one_column_alone_can_be_free,
    more_conformers_than_one_launch_takes,
    bad_arguments_are_refused,
}

/// Frees one number in `sparsity`, and checks some of `count` conformers, the last among them.
pub fn check<T: Real>(
    forest: &Forest,
    sparsity: usize,
    count: usize,
    device: &Device,
) -> Result<()> {
    let random = &mut Random(18);
    let base = random.internal(forest);
    let mut free = reference::all_dofs(forest);
    free.retain(|_| random.below(sparsity) == 0);
    free.reverse();
    check_free::<T>(random, forest, base, free, count, device)
}

fn check_free<T: Real>(
    random: &mut Random,
    forest: &Forest,
    base: Vec<[f64; 4]>,
    free: Vec<usize>,
    count: usize,
    device: &Device,
) -> Result<()> {
    let nodes = forest.node_count();
    let values: Vec<_> =
        (0..count * free.len()).map(|_| T::from_f64(random.between(-4.0, 4.0))).collect();
    let forces = random.vectors(count * nodes, 1.0);

    let mut ensemble = Ensemble::<T>::new(forest, &narrow(&base), &free, device)?;
    let (mut positions, mut gradient) = (unwritten(count * nodes), unwritten::<T, 1>(values.len()));
    ensemble.forward(&values, &mut positions)?;
    ensemble.gradient(&values, &narrow(&forces), gradient.as_flattened_mut())?;
    let (positions, gradient) = (widen(&positions), widen(&gradient).into_flattened());
    assert!(positions.as_flattened().iter().chain(&gradient).all(|value| value.is_finite()));

    for conformer in (0..count).rev().step_by(1 + count / 40) {
        let mut internal = base.clone();
        for (&index, value) in free.iter().zip(&values[conformer * free.len()..]) {
            internal.as_flattened_mut()[index] = value.to_f64();
        }
        let own = conformer * nodes..(conformer + 1) * nodes;
        let expected = reference::positions(forest, &internal);
        let name = format!("conformer {conformer}");
        assert_positions::<T>(&name, forest, &positions[own.clone()], &expected);
        let whole = reference::gradient(forest, &internal, &forces[own]);
        let expected: Vec<_> = free.iter().map(|&index| whole.as_flattened()[index]).collect();
        let error = relative_error(&gradient[conformer * free.len()..][..free.len()], &expected);
        assert!(
            error <= rounding::<T>(nodes),
            "conformer {conformer}'s gradient is off by {error:e}"
        );
    }
    Ok(())
}

/// The kernels have a shorter path for torsions alone.
fn one_column_alone_can_be_free(device: &Device) -> Result<()> {
    let random = &mut Random(20);
    let forest = forests::chain(random, 76);
    for column in 0..4 {
        let (base, mut free) = (random.internal(&forest), reference::all_dofs(&forest));
        free.retain(|index| index % 4 == column);
        check_free::<f32>(random, &forest, base.clone(), free.clone(), 70, device)?;
        check_free::<f64>(random, &forest, base, free, 70, device)?;
    }
    Ok(())
}

fn conformers_match_separate_passes(device: &Device) -> Result<()> {
    let random = &mut Random(19);
    let (protein, bushy) = (forests::chain(random, 76), forests::random(random, 900, 40, 50));
    let cases = [
        (forests::path(1), 1, 700),
        (forests::shuffled(random, &protein), 3, 70),
        (protein.clone(), usize::MAX, 3),
        (protein.clone(), 8, 0),
        (protein.clone(), 8, 1),
        (protein, 8, 130),
        (bushy, 1, 50),
        (forests::chain(random, 5000), 10, 3),
    ];
    for (forest, sparsity, count) in cases {
        check::<f32>(&forest, sparsity, count, device)?;
        check::<f64>(&forest, sparsity, count, device)?;
    }
    Ok(())
}

fn more_conformers_than_one_launch_takes(device: &Device) -> Result<()> {
    // A star's leaves each take an entry of a launch's scratch.
    check::<f32>(&forests::star(500), 5, 1300, device)
}

fn bad_arguments_are_refused(device: &Device) -> Result<()> {
    let forest = forests::path(3);
    let new = |base: &[[f32; 4]], free: &[usize]| Ensemble::new(&forest, base, free, device);
    let base = [[1.0; 4]; 4];
    let mut ensemble = new(&base, &[6, 10])?;
    let refusals = [
        ("base", new(&base[..3], &[]).map(drop)),
        ("not finite", new(&[[f32::NAN; 4]; 4], &[]).map(drop)),
        ("given twice", new(&base, &[6, 6]).map(drop)),
        ("past the last", new(&base, &[16]).map(drop)),
        ("whole conformers", ensemble.forward(&[0.0; 2], &mut [[0.0; 3]; 4])),
        ("values", ensemble.forward(&[0.0; 3], &mut [[0.0; 3]; 6])),
        ("value_gradient", ensemble.gradient(&[0.0; 2], &[[0.0; 3]; 3], &mut [0.0])),
    ];
    for (cause, outcome) in refusals {
        let message = outcome.expect_err(cause).to_string();
        assert!(message.contains(cause), "{message}");
    }
    Ok(())
}
