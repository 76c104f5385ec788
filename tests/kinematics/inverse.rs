//! The inverse pass.

use anyhow::Result;
use glam::DVec3;
use kinscan::cuda::Device;
use kinscan::kinematics::{Forest, Joint, Real};

use crate::support::{Passes, Random, assert_positions, narrow, rounding, widen};
use crate::{forests, reference};

on_both_devices! {
    round_trips_hold,
    rows_match_the_textbook_formulas,
    collinear_and_coincident_points_round_trip,
    extreme_scales_give_no_nan,
    a_tiny_bond_beside_huge_ones_gives_no_nan,
}

pub fn check<T: Real>(name: &str, forest: &Forest, device: &Device) -> Result<()> {
    let positions = reference::positions(forest, &Random(8).internal(forest));
    check_round_trip::<T>(name, forest, &positions, device)
}

fn check_round_trip<T: Real>(
    name: &str,
    forest: &Forest,
    positions: &[[f64; 3]],
    device: &Device,
) -> Result<()> {
    let positions = widen(&narrow::<T, 3>(positions));
    let mut passes = Passes::<T>::new(forest, device)?;
    let internal = passes.inverse(&positions)?;
    assert_positions::<T>(name, forest, &passes.forward(&internal)?, &positions);
    Ok(())
}

fn round_trips_hold(device: &Device) -> Result<()> {
    for (name, forest) in forests::assorted() {
        check::<f32>(&name, &forest, device)?;
        check::<f64>(&name, &forest, device)?;
    }
    Ok(())
}

/// Checks every length, and every angle whose atoms are all bonded. Returns how many it checked.
pub fn check_textbook(
    forest: &Forest,
    positions: &[[f64; 3]],
    rows: &[[f64; 4]],
    tolerance: f64,
) -> usize {
    let point = |node: usize| DVec3::from(positions[node]);
    let bonded_to =
        |node| if let Joint::Bond(parent) = forest.joint(node) { Some(parent) } else { None };
    let bent = |nodes: [usize; 3]| reference::angle(nodes.map(point)).sin() > 0.05;
    let mut checked = 0;
    for (node, &[length, angle, torsion, offset]) in rows[..forest.node_count()].iter().enumerate()
    {
        let Some(parent) = bonded_to(node) else { continue };
        let mut differences = vec![length - point(node).distance(point(parent))];
        if let Some(grandparent) = bonded_to(parent).filter(|&far| bent([far, parent, node])) {
            differences.push(angle - reference::angle([grandparent, parent, node].map(point)));
            if let Some(child) =
                forest.reference_child(node).filter(|&child| bent([parent, node, child]))
            {
                differences.push(
                    torsion - reference::dihedral([grandparent, parent, node, child].map(point)),
                );
            }
            if let Some(first) =
                forest.reference_child(parent).filter(|&first| bent([grandparent, parent, first]))
            {
                differences.push(
                    offset - reference::dihedral([first, grandparent, parent, node].map(point)),
                );
            }
        }
        for difference in differences {
            let wrapped = crate::angles::difference(difference, 0.0);
            assert!(
                wrapped.abs() <= tolerance,
                "node {node}: {:?} is off by {wrapped:e}",
                rows[node]
            );
            checked += 1;
        }
    }
    checked
}

fn rows_match_the_textbook_formulas(device: &Device) -> Result<()> {
    let random = &mut Random(9);
    let chains = forests::chains(random, 10);
    for forest in [forests::shuffled(random, &chains), chains] {
        let positions = reference::positions(&forest, &random.internal(&forest));
        let positions = widen(&narrow::<f32, 3>(&positions));
        let wide = Passes::<f64>::new(&forest, device)?.inverse(&positions)?;
        assert!(check_textbook(&forest, &positions, &wide, 1e-12) > 3 * forest.node_count());
        let rows = Passes::<f32>::new(&forest, device)?.inverse(&positions)?;
        check_textbook(&forest, &positions, &rows, 2e-6);
    }
    Ok(())
}

fn collinear_and_coincident_points_round_trip(device: &Device) -> Result<()> {
    let random = &mut Random(10);
    let forest = forests::joined(
        &(0..300).map(|i| forests::random(random, 1 + i % 30, 3, 8)).collect::<Vec<_>>(),
    );
    let count = forest.node_count();
    let mut points = |point: &mut dyn FnMut(&mut Random) -> DVec3| -> Vec<[f64; 3]> {
        (0..count).map(|_| point(random).into()).collect()
    };
    let slanted = DVec3::new(0.3, -0.7, 0.2);
    let cases = [
        ("one point", points(&mut |_| slanted)),
        ("an axis", points(&mut |random| DVec3::Y * random.below(4) as f64)),
        ("a slanted line", points(&mut |random| slanted * random.between(-5.0, 5.0) + 1.0)),
        ("a small grid", points(&mut |random| [(); 3].map(|()| random.below(2) as f64).into())),
        (
            "nearly a line",
            points(&mut |random| {
                let wobble = 0.1_f64.powi(random.below(17) as i32);
                slanted * random.between(-5.0, 5.0) + DVec3::from(random.vectors(1, wobble)[0])
            }),
        ),
    ];
    for (name, positions) in cases {
        check_round_trip::<f32>(name, &forest, &positions, device)?;
        check_round_trip::<f64>(name, &forest, &positions, device)?;
    }
    Ok(())
}

fn extreme_scales_give_no_nan(device: &Device) -> Result<()> {
    fn check<T: Real>(scale: f64, device: &Device) -> Result<()> {
        let random = &mut Random(11);
        let forest = forests::random(random, 200, 3, 20);
        let unit = random.vectors(200, 1.0);
        let positions: Vec<_> = unit.iter().map(|point| point.map(|x| x * scale)).collect();
        let mut passes = Passes::<T>::new(&forest, device)?;
        let internal = passes.inverse(&positions)?;
        let found: Vec<_> =
            passes.forward(&internal)?.iter().map(|point| point.map(|x| x / scale)).collect();
        let error = crate::support::deviation(&found, &unit);
        assert!(error <= rounding::<T>(200), "at scale {scale:e}: off by {error:e}");
        Ok(())
    }
    [1e-30, 1e-8, 1e8, 1e30].into_iter().try_for_each(|scale| check::<f32>(scale, device))?;
    [1e-290, 1e-30, 1e30, 1e290].into_iter().try_for_each(|scale| check::<f64>(scale, device))
}

/// The tiny bond's square is subnormal, though its products with the others' are ordinary.
fn a_tiny_bond_beside_huge_ones_gives_no_nan(device: &Device) -> Result<()> {
    let forest = Forest::from_parents([-1, 0, 1, 1])?;
    let positions = [[0.0; 3], [1e-20, 0.0, 0.0], [0.0, 1e15, 0.0], [0.0, 0.0, 1e15]];
    let rows = Passes::<f32>::new(&forest, device)?.inverse(&positions)?;
    let offset = rows[2][3].abs() + rows[3][3].abs();
    assert!((offset - std::f64::consts::FRAC_PI_2).abs() < 1e-6, "{rows:?}");
    Ok(())
}
