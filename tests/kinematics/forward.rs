//! The forward pass.

use anyhow::Result;
use glam::DMat4;
use kinscan::cuda::Device;
use kinscan::kinematics::{Dof, Forest, Frame, Plan, Real};

use crate::support::{Passes, Random, assert_positions, deviation, narrow, paths, rounding, widen};
use crate::{forests, reference};

on_both_devices! {
    positions_match_the_serial_loop,
    frames_match_the_serial_loop,
    a_million_nodes_of_any_shape,
    whole_turns_change_nothing,
    a_nan_stays_in_its_tree,
    wrong_lengths_are_refused,
}

pub fn check<T: Real>(name: &str, forest: &Forest, device: &Device) -> Result<()> {
    let internal = Random(2).internal(forest);
    let expected = reference::positions(forest, &internal);
    let mut passes = Passes::<T>::new(forest, device)?;
    let found = passes.forward(&internal)?;
    assert_positions::<T>(name, forest, &found, &expected);
    assert!(passes.forward(&internal)? == found, "{name}: a second run gave other bits");
    Ok(())
}

fn positions_match_the_serial_loop(device: &Device) -> Result<()> {
    for (name, forest) in forests::assorted() {
        check::<f32>(&name, &forest, device)?;
        check::<f64>(&name, &forest, device)?;
    }
    Ok(())
}

fn frames_match_the_serial_loop(device: &Device) -> Result<()> {
    fn check<T: Real>(name: &str, forest: &Forest, device: &Device) -> Result<()> {
        let internal = Random(3).internal(forest);
        let mut frames = vec![Frame::<T>::default(); forest.node_count()];
        Plan::new(forest, device)?.frames(&narrow(&internal), &mut frames)?;
        let paths = paths(forest, &reference::positions(forest, &internal));
        let expected = reference::frames(forest, &internal).into_iter().zip(paths);
        for (frame, (expected, (steps, reach))) in frames.iter().zip(expected) {
            let tolerance = rounding::<T>(steps);
            let found = DMat4::from_cols_slice(widen(&frame.columns).as_flattened());
            for (column, scale) in [1.0, 1.0, 1.0, reach].into_iter().enumerate() {
                let agrees = found.col(column).abs_diff_eq(expected.col(column), tolerance * scale);
                assert!(agrees, "{name}: {found} is not {expected}");
            }
        }
        Ok(())
    }
    for (name, forest) in forests::assorted() {
        check::<f32>(&name, &forest, device)?;
        check::<f64>(&name, &forest, device)?;
    }
    Ok(())
}

fn a_million_nodes_of_any_shape(device: &Device) -> Result<()> {
    let shapes = [forests::path, forests::star, forests::balanced, forests::single_atoms];
    for (name, shape) in ["path", "star", "balanced", "single atoms"].into_iter().zip(shapes) {
        let forest = shape(1_000_000);
        check::<f64>(name, &forest, device)?;
        crate::gradient::check::<f64>(name, &forest, device)?;
        crate::inverse::check::<f64>(name, &forest, device)?;
    }
    check::<f32>("many chains", &forests::chains(&mut Random(4), 1500), device)
}

fn whole_turns_change_nothing(device: &Device) -> Result<()> {
    let random = &mut Random(5);
    let forest = forests::chain(random, 40);
    let mut internal = random.internal(&forest);
    let expected = reference::positions(&forest, &internal);
    for node in 0..forest.node_count() {
        for index in Dof::BOND[1..].iter().filter_map(|&dof| forest.index(node, dof)) {
            let turns = random.below(21) as f64 - 10.0;
            internal.as_flattened_mut()[index] += turns * std::f64::consts::TAU;
        }
    }
    assert!(
        deviation(&Passes::<f64>::new(&forest, device)?.forward(&internal)?, &expected) < 1e-10
    );

    let rounded = widen(&narrow::<f32, 4>(&internal));
    let found = Passes::<f32>::new(&forest, device)?.forward(&rounded)?;
    assert!(deviation(&found, &reference::positions(&forest, &rounded)) < 2e-4);

    for row in &mut internal {
        row[1..].fill(1e30);
    }
    let found = Passes::<f32>::new(&forest, device)?.forward(&internal)?;
    assert!(found.as_flattened().iter().all(|value| value.is_finite()));
    Ok(())
}

fn a_nan_stays_in_its_tree(device: &Device) -> Result<()> {
    let random = &mut Random(6);
    let members = [150, 300, 150].map(|residues| forests::chain(random, residues));
    let spoiled = members[0].node_count()..members[0].node_count() + members[1].node_count();
    let forest = forests::joined(&members);
    let (mut internal, forces) =
        (random.internal(&forest), random.vectors(forest.node_count(), 1.0));
    let mut passes = Passes::<f32>::new(&forest, device)?;
    let (positions, gradient) = (passes.forward(&internal)?, passes.gradient(&internal, &forces)?);
    internal[spoiled.start + 1][2] = f64::NAN;
    let found = (passes.forward(&internal)?, passes.gradient(&internal, &forces)?);
    assert!(found.0[spoiled.end - 1][0].is_nan());
    for node in (0..spoiled.start).chain(spoiled.end..forest.node_count()) {
        assert_eq!((found.0[node], found.1[node]), (positions[node], gradient[node]));
    }
    Ok(())
}

fn wrong_lengths_are_refused(device: &Device) -> Result<()> {
    let mut plan = Plan::<f32>::new(&forests::path(3), device)?;
    let (mut rows, mut points) = ([[1.0; 4]; 4], [[0.0; 3]; 3]);
    let refusals = [
        ("internal", plan.forward(&rows[..3], &mut points)),
        ("positions", plan.forward(&rows, &mut points[..2])),
        ("frames", plan.frames(&rows, &mut [])),
        ("internal", plan.inverse(&points, &mut rows[..1])),
        ("position_gradient", plan.gradient(&[[1.0; 4]; 4], &[], &mut rows)),
    ];
    for (name, outcome) in refusals {
        let message = outcome.expect_err(name).to_string();
        assert!(message.contains(name), "{message}");
    }
    Ok(())
}

#[test]
fn the_number_of_threads_changes_no_bit() -> Result<()> {
    let random = &mut Random(7);
    let forest = forests::joined(&[forests::chain(random, 9000), forests::balanced(50_000)]);
    let (internal, forces) = (random.internal(&forest), random.vectors(forest.node_count(), 1.0));
    let run = |threads| -> Result<_> {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build()?.install(|| {
            let mut passes = Passes::<f32>::new(&forest, &Device::Cpu)?;
            let positions = passes.forward(&internal)?;
            Ok((passes.inverse(&positions)?, passes.gradient(&internal, &forces)?, positions))
        })
    };
    assert!(run(1)? == run(5)?);
    Ok(())
}

#[test]
fn frames_convert_to_glam_and_nalgebra() {
    let frame = Frame::<f64>::bond([1.5, 2.0, -1.0, 0.5]);
    let point = DMat4::from(frame).transform_point3([1.0, 2.0, 3.0].into());
    let same = nalgebra::Point3::new(1.0, 2.0, 3.0);
    let by_matrix = nalgebra::Matrix4::from(frame).transform_point(&same);
    let by_isometry = nalgebra::Isometry3::from(frame) * same;
    assert!(deviation(&[by_matrix.into(), by_isometry.into()], &[point.into(); 2]) < 1e-14);
}
