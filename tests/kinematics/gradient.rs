//! The gradient pass.

use std::collections::{HashMap, HashSet};
use std::f64::consts::{PI, TAU};

use anyhow::Result;
use kinscan::cuda::Device;
use kinscan::kinematics::{Dof, Forest, Joint, Real};

use crate::support::{Passes, Random, narrow, relative_error, rounding, widen};
use crate::{forests, reference};

on_both_devices! {
    gradients_match_the_serial_loop,
    gradients_match_central_differences,
    small_and_large_rotation_vectors,
    rotation_vectors_of_half_and_whole_turns,
    what_moves_nothing_has_no_gradient,
    a_bad_force_stays_in_its_own_tree,
    f32_holds_after_a_long_jump,
    f32_holds_far_from_the_origin,
    f32_holds_for_angles_of_many_turns,
}

pub fn check<T: Real>(name: &str, forest: &Forest, device: &Device) -> Result<()> {
    let random = &mut Random(12);
    let (internal, forces) = (random.internal(forest), random.vectors(forest.node_count(), 1.0));
    let mut passes = Passes::<T>::new(forest, device)?;
    let found = passes.gradient(&internal, &forces)?;
    let expected = reference::gradient(forest, &internal, &forces);
    // Each tree by itself, and its rotation rows by themselves, so that nothing larger hides a fault.
    let (mut roots, mut trees) = (Vec::from_iter(0..forest.node_count()), HashMap::new());
    for node in reference::parents_first(forest) {
        roots[node] = forest.joint(node).parent().map_or(node, |parent| roots[parent]);
        let rows: &mut [Vec<_>; 2] = trees.entry(roots[node]).or_default();
        rows[0].push(node);
        rows[1].extend(forest.index(node, Dof::RotationX).map(|index| index / 4));
    }
    for (root, kinds) in trees {
        let limit = rounding::<T>(kinds[0].len());
        for (kind, rows) in ["nodes'", "rotations'"].into_iter().zip(kinds) {
            let [found, expected] = [&found, &expected]
                .map(|all| Vec::from_iter(rows.iter().flat_map(|&row| all[row])));
            // The forces are about 1, and a lone sum of them can cancel to much less.
            let size = expected.iter().map(|number| number * number).sum::<f64>().sqrt();
            let error = relative_error(&found, &expected) * (size / size.max(1.0));
            assert!(
                error <= limit,
                "{name}, tree {root}: the {kind} rows are off by {error:e}, over {limit:e}"
            );
        }
    }
    assert!(passes.gradient(&internal, &forces)? == found, "{name}: a second run gave other bits");
    Ok(())
}

fn gradients_match_the_serial_loop(device: &Device) -> Result<()> {
    for (name, forest) in forests::assorted() {
        check::<f32>(&name, &forest, device)?;
        check::<f64>(&name, &forest, device)?;
    }
    Ok(())
}

/// Holds the derivatives at `indices` to 1e-6 of their central differences, each by itself.
pub fn check_differences(
    forest: &Forest,
    internal: &[[f64; 4]],
    indices: &[usize],
    device: &Device,
) -> Result<()> {
    const STEP: f64 = 1e-4;
    let forces = Random(13).vectors(forest.node_count(), 1.0);
    let gradient = Passes::<f64>::new(forest, device)?.gradient(internal, &forces)?;
    let mut passes = Passes::<f64>::new(forest, &Device::Cpu)?;
    let mut worst = 0.0_f64;
    for &index in indices {
        let mut moved = |step: f64| {
            let mut internal = internal.to_vec();
            internal.as_flattened_mut()[index] += step;
            passes.forward(&internal)
        };
        let (ahead, behind) = (moved(STEP)?, moved(-STEP)?);
        let motions = ahead.as_flattened().iter().zip(behind.as_flattened()).map(|(a, b)| a - b);
        let work: f64 =
            motions.zip(forces.as_flattened()).map(|(motion, force)| motion * force).sum();
        let (found, expected) = (gradient.as_flattened()[index], work / (2.0 * STEP));
        let error = (found - expected).abs() / expected.abs().max(1.0);
        assert!(error <= 1e-6, "{index}: {found} is not {expected}");
        worst = worst.max(error);
    }
    println!("within {worst:.1e} of central differences");
    Ok(())
}

fn gradients_match_central_differences(device: &Device) -> Result<()> {
    let random = &mut Random(14);
    for (count, reach) in [(1, 1), (2, 1), (40, 2), (300, 4), (300, 300)] {
        let forest = forests::random(random, count, reach, 6);
        let forest = forests::shuffled(random, &forest);
        check_differences(
            &forest,
            &random.internal(&forest),
            &reference::all_dofs(&forest),
            device,
        )?;
    }
    Ok(())
}

fn small_and_large_rotation_vectors(device: &Device) -> Result<()> {
    let forest = Forest::new([Joint::Root, Joint::Bond(0), Joint::Jump(1), Joint::Bond(2)])?;
    let random = &mut Random(15);
    for size in [0.0, 1e-9, 1e-3, 0.007, 0.1, 0.2, 2.0, 5.0, 30.0] {
        let mut internal = random.internal(&forest);
        for row in &mut internal[4..] {
            row[..3].copy_from_slice(&random.vectors(1, size)[0]);
        }
        check_differences(&forest, &internal, &reference::all_dofs(&forest), device)?;
        check_f32(&forest, &internal, device)?;
    }
    Ok(())
}

fn rotation_vectors_of_half_and_whole_turns(device: &Device) -> Result<()> {
    let forest = Forest::new([Joint::Root, Joint::Bond(0), Joint::Jump(1), Joint::Bond(2)])?;
    let mut internal = Random(15).internal(&forest);
    for angle in [PI.next_down(), PI, PI.next_up(), PI - 2e-7, PI + 2e-7, TAU] {
        internal[4..]
            .copy_from_slice(&[[angle, 0.0, 0.0, 0.0], [0.0, 0.6 * angle, 0.8 * angle, 0.0]]);
        check_differences(&forest, &internal, &reference::all_dofs(&forest), device)?;
        check_f32(&forest, &internal, device)?;
    }
    Ok(())
}

/// An optimiser that scales its steps would follow even a rounding error.
fn what_moves_nothing_has_no_gradient(device: &Device) -> Result<()> {
    let random = &mut Random(18);
    let forest = forests::joined(&[forests::random(random, 3000, 4, 5), forests::hub()]);
    let (internal, forces) = (random.internal(&forest), random.vectors(forest.node_count(), 1.0));
    let gradient = Passes::<f32>::new(&forest, device)?.gradient(&internal, &forces)?;
    let parents: HashSet<_> = forest.joints().filter_map(Joint::parent).collect();
    for leaf in (0..forest.node_count()).filter(|node| !parents.contains(node)) {
        let turns = [Dof::Torsion, Dof::RotationX, Dof::RotationY, Dof::RotationZ];
        for index in turns.into_iter().filter_map(|dof| forest.index(leaf, dof)) {
            assert_eq!(gradient.as_flattened()[index], 0.0, "node {leaf}");
        }
    }
    Ok(())
}

fn a_bad_force_stays_in_its_own_tree(device: &Device) -> Result<()> {
    let random = &mut Random(19);
    // One launch, and several.
    for middle in [forests::chain(random, 300), forests::hub()] {
        let (before, after) = (forests::chain(random, 150), forests::chain(random, 150));
        let spoiled = before.node_count()..before.node_count() + middle.node_count();
        let forest = forests::joined(&[before, middle, after]);
        let internal = random.internal(&forest);
        let mut forces = random.vectors(forest.node_count(), 1.0);
        let mut passes = Passes::<f32>::new(&forest, device)?;
        let expected = passes.gradient(&internal, &forces)?;
        (forces[spoiled.start][0], forces[spoiled.end - 1][1]) = (f64::INFINITY, f64::NAN);
        let found = passes.gradient(&internal, &forces)?;
        assert!(found[spoiled.start][1].is_nan());
        for node in (0..spoiled.start).chain(spoiled.end..forest.node_count()) {
            assert_eq!(found[node], expected[node]);
        }
    }
    Ok(())
}

/// A body's own torque is far smaller than its torque about a distant parent. Here such bodies are
/// on the spine, in branches and in a later generation.
fn f32_holds_after_a_long_jump(device: &Device) -> Result<()> {
    let joint = |node: usize| match node {
        0 => Joint::Root,
        _ if node % 5 == 1 => Joint::Jump(0),
        _ => Joint::Bond(node - 1),
    };
    let (forest, random) = (Forest::new((0..151).map(joint))?, &mut Random(20));
    let (mut internal, forces) = (random.internal(&forest), random.vectors(151, 1.0));
    internal[1..151].iter_mut().step_by(5).for_each(|row| row[0] = 1e5);
    let narrow = Passes::<f32>::new(&forest, device)?.gradient(&internal, &forces)?;
    let wide = Passes::<f64>::new(&forest, device)?.gradient(&internal, &forces)?;
    for row in forest.node_count()..forest.row_count() {
        let error = relative_error(&narrow[row], &wide[row]);
        assert!(error <= 1e-5, "row {row} is off by {error:e}");
    }
    Ok(())
}

/// Holds the `f32` gradient to 1e-4 of the `f64` one, in norm.
pub fn check_f32(forest: &Forest, internal: &[[f64; 4]], device: &Device) -> Result<()> {
    let forces = Random(16).vectors(forest.node_count(), 1.0);
    let narrow = Passes::<f32>::new(forest, device)?.gradient(internal, &forces)?;
    let wide = Passes::<f64>::new(forest, device)?.gradient(internal, &forces)?;
    let error = relative_error(narrow.as_flattened(), wide.as_flattened());
    println!("f32 within {error:.1e} of f64");
    assert!(error <= 1e-4, "off by {error:e}");
    Ok(())
}

fn f32_holds_far_from_the_origin(device: &Device) -> Result<()> {
    let random = &mut Random(17);
    let forest = forests::chain(random, 800);
    let mut internal = random.internal(&forest);
    internal.as_flattened_mut()[forest.index(0, Dof::TranslationY).expect("a root")] = 1000.0;
    check_f32(&forest, &internal, device)
}

fn f32_holds_for_angles_of_many_turns(device: &Device) -> Result<()> {
    let random = &mut Random(17);
    let forest = forests::chain(random, 40);
    let mut internal = random.internal(&forest);
    for node in 0..forest.node_count() {
        for index in Dof::BOND[1..].iter().filter_map(|&dof| forest.index(node, dof)) {
            internal.as_flattened_mut()[index] += 2000.0 * TAU;
        }
    }
    let rounded = widen(&narrow::<f32, 4>(&internal));
    let forces = random.vectors(forest.node_count(), 1.0);
    let found = Passes::<f32>::new(&forest, device)?.gradient(&rounded, &forces)?;
    let expected = reference::gradient(&forest, &rounded, &forces);
    let error = relative_error(found.as_flattened(), expected.as_flattened());
    assert!(error <= 1e-5, "off by {error:e}");
    Ok(())
}
