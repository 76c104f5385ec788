//! Every instruction set that this CPU has, which the public interface cannot choose among.

use std::f32::consts::PI;
use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};
use glam::{DMat4, DVec3};

use super::gradient::Pulls;
use super::lanes::splat;
use super::scatter::Scatter;
use super::stack::FEW_LEVELS;
use super::trigonometry::half_direction;
use super::walk::{CARRY_SLOT, Kind};
use super::{Part, Rows, RowsOut};
use crate::kinematics::index::Numbered;
use crate::kinematics::{Dof, Forest, Frame, Joint, Real};

fn levels() -> Vec<Level> {
    let best = Level::new();
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    let lesser = [
        best.as_sse2().map(Simd::level),
        best.as_sse4_2().map(Simd::level),
        best.as_avx2().map(Simd::level),
    ];
    #[cfg(not(any(target_arch = "x86", target_arch = "x86_64")))]
    let lesser = [None; 0];
    lesser.into_iter().flatten().chain([best]).collect()
}

/// A number in [−1, 1] that `f32` holds exactly, and that looks random in `seed`.
fn noise(seed: usize) -> f64 {
    ((seed as f64).powi(2).sin() as f32).into()
}

/// Side chains, jumps, a branch of a later generation, a chain of several tiles, small trees, a
/// binary tree and a star.
fn forest() -> Forest {
    let joint = |node: usize| {
        let parent = match node % 8 {
            _ if node > 21_300 => 21_300,
            _ if node > 21_003 => 21_003 + (node - 21_004) / 2,
            _ if node == 0 || node > 20_000 && node.is_multiple_of(88) => return Joint::Root,
            _ if node == 2000 => 9,
            0 => node - 6,
            4 => node - 3,
            7 => node - 2,
            _ => node - 1,
        };
        if node.is_multiple_of(101) { Joint::Jump(parent) } else { Joint::Bond(parent) }
    };
    Forest::new((0..21_500).map(joint)).expect("parents come before their children")
}

/// Some angles and torsions need wrapping.
fn internal(forest: &Forest) -> Vec<[f64; 4]> {
    let row = |row: usize| {
        let [a, b, c, d] = [0, 1, 2, 3].map(|column| noise(4 * row + column));
        let reach = if row.is_multiple_of(97) { 16.0 } else { 3.0 };
        let angle = if row.is_multiple_of(89) { -8.0 } else { 2.0 } + b;
        let is_bond = row < forest.node_count() && matches!(forest.joint(row), Joint::Bond(_));
        let row = if is_bond { [1.5 + 0.4 * a, angle, reach * c, 3.0 * d] } else { [a, b, c, 0.0] };
        row.map(|value| f64::from(value as f32))
    };
    (0..forest.row_count()).map(row).collect()
}

/// By a product of matrices for each node.
fn serial_frames(forest: &Forest, internal: &[[f64; 4]]) -> Vec<DMat4> {
    let mut frames: Vec<DMat4> = Vec::new();
    for (node, joint) in forest.joints().enumerate() {
        let three = |row: usize| DVec3::from_slice(&internal[row]).to_array();
        let rotation_row = || forest.index(node, Dof::RotationX).expect("it is a jump") / 4;
        let jump = || Frame::jump(three(node), three(rotation_row()));
        frames.push(match joint {
            Joint::Root => jump().into(),
            Joint::Jump(parent) => frames[parent] * DMat4::from(jump()),
            Joint::Bond(parent) => frames[parent] * DMat4::from(Frame::bond(internal[node])),
        });
    }
    frames
}

fn serial_positions(forest: &Forest, internal: &[[f64; 4]]) -> Vec<[f64; 3]> {
    serial_frames(forest, internal).iter().map(|frame| frame.w_axis.truncate().into()).collect()
}

fn narrow<T: Real, const N: usize>(rows: &[[f64; N]]) -> Vec<[T; N]> {
    rows.iter().map(|row| row.map(T::from_f64)).collect()
}

fn split<'a, T>(forest: &Forest, rows: &'a [[T; 4]]) -> Rows<'a, T> {
    let (nodes, rotations) = rows.split_at(forest.node_count());
    Rows { nodes, rotations }
}

fn split_out<'a, T: Real>(forest: &Forest, rows: &'a mut [[T; 4]]) -> RowsOut<'a, T> {
    <[_; 2]>::from(rows.split_at_mut(forest.node_count())).map(Scatter::new)
}

/// Holds every number to `tolerance`, as a fraction of the largest that is expected.
fn assert_close<T: Real, const N: usize>(
    label: &str,
    found: &[[T; N]],
    expected: &[[f64; N]],
    tolerance: f64,
) {
    let (found, expected) = (found.as_flattened(), expected.as_flattened());
    let limit = tolerance * expected.iter().fold(0.0, |most: f64, value| most.max(value.abs()));
    for (index, (found, expected)) in found.iter().zip(expected).enumerate() {
        assert!(
            (found.to_f64() - expected).abs() <= limit,
            "{label}, {index}: {found} ≠ {expected}"
        );
    }
}

fn check<T: Real>(tolerance: f64) {
    let forest = forest();
    let (mut plan, internal) = (Part::new(forest.trees()), internal(&forest));
    assert!(plan.generations.len() > 1 && plan.tiles.iter().any(|tile| tile.continues));
    let walks = || plan.tiles.iter().map(|tile| &tile.walk);
    let levels_used =
        || walks().flat_map(|walk| &walk.bundles).map(|bundle| usize::from(bundle.levels));
    assert!(levels_used().any(|it| it <= FEW_LEVELS) && levels_used().any(|it| it > FEW_LEVELS));
    assert!(
        walks().flat_map(|walk| &walk.pieces).any(|piece| matches!(piece.kind, Kind::Jump(..)))
    );
    let positions = serial_positions(&forest, &internal);
    let frames = serial_frames(&forest, &internal);
    let forces: Vec<_> = (0..positions.len()).map(|i| [1, 2, 3].map(|k| noise(k * i))).collect();
    // The tests of the public interface hold this one to a serial loop.
    let mut gradient = internal.clone();
    plan.find_gradient(
        split(&forest, &internal),
        Pulls::Positions(&forces),
        split_out(&forest, &mut gradient),
    );

    let points = || vec![[T::from_f64(f64::NAN); 3]; forest.node_count()];
    let rows = || vec![[T::from_f64(f64::NAN); 4]; forest.row_count()];
    for level in levels() {
        plan.level = level;
        let mut found = points();
        plan.find_positions(split(&forest, &narrow(&internal)), Scatter::new(&mut found));
        assert_close(&format!("forward in {level:?}"), &found, &positions, tolerance);

        let mut found = vec![Frame::<T>::default(); frames.len()];
        plan.find_frames(split(&forest, &narrow(&internal)), Scatter::new(&mut found));
        for column in 0..4 {
            let found: Vec<_> = found.iter().map(|frame| frame.columns[column]).collect();
            let expected: Vec<_> =
                frames.iter().map(|frame| frame.col(column).to_array()).collect();
            assert_close(&format!("column {column} in {level:?}"), &found, &expected, tolerance);
        }

        let mut found = rows();
        plan.find_internal(&narrow(&positions), &[], split_out(&forest, &mut found));
        let found: Vec<_> = found.iter().map(|row| row.map(T::to_f64)).collect();
        let rebuilt = serial_positions(&forest, &found);
        assert_close(&format!("inverse in {level:?}"), &rebuilt, &positions, tolerance);

        let mut found = rows();
        let output = split_out(&forest, &mut found);
        plan.find_gradient(
            split(&forest, &narrow(&internal)),
            Pulls::Positions(&narrow(&forces)),
            output,
        );
        assert_close(&format!("gradient in {level:?}"), &found, &gradient, tolerance);
    }
}

#[test]
fn every_instruction_set_holds_in_f32() {
    check::<f32>(1e-4);
}

#[test]
fn every_instruction_set_holds_in_f64() {
    check::<f64>(1e-12);
}

/// The passes index rows by a walk's nodes without checks, and trust its stack to find their parents.
#[test]
fn walks_have_every_node_once_and_after_its_parent() {
    let mut forests = vec![forest()];
    for (count, reach) in
        [(1, 1), (2, 1), (40, 3), (700, 2), (700, 5), (3000, 12), (3000, 3000), (40_000, 4)]
    {
        let joint = |node: usize| {
            let parent = || node - 1 - (1e6 * noise(node)).abs() as usize % reach.min(node);
            match node {
                0 => Joint::Root,
                _ if node.is_multiple_of(157) => Joint::Jump(parent()),
                _ => Joint::Bond(parent()),
            }
        };
        forests
            .push(Forest::new((0..count).map(joint)).expect("parents come before their children"));
    }
    for forest in forests {
        let (mut seen, mut carry, mut exports) = (Vec::new(), None, Vec::new());
        for tile in &Part::new(forest.trees()).tiles {
            let (visits, slot_count) = tile.walk.visits();
            let mut slots = Vec::from_iter(tile.walk.entries(carry, &exports));
            assert_eq!(slots[CARRY_SLOT.index()].is_some(), tile.continues);
            slots.resize(slot_count, None);
            for visit in visits {
                let node = visit.node.index();
                assert_eq!(slots[visit.parent.index()], forest.joint(node).parent());
                assert_eq!(slots[visit.slot.index()].replace(node), None);
                seen.push(node);
            }
            carry = tile.exit.as_ref().and_then(|exit| slots[exit.slot.index()]);
            exports.extend(tile.export_slots.iter().map(|export| slots[export.0.index()]));
        }
        seen.sort_unstable();
        assert!(seen.into_iter().eq(0..forest.node_count()));
    }
}

/// The largest error of the angle that [`half_direction`] stands for in `f32`, and whether the
/// instruction set rounds a product and a sum only once.
#[inline(always)]
fn direction_error<S: Simd>(simd: S, angles: Range<f32>) -> (f64, bool) {
    let lanes = |value: f32| splat::<S, f32>(simd, value.into());
    let mut most = 0.0_f64;
    for index in 0..=2000 {
        let angle = angles.start + (angles.end - angles.start) * (index as f32 / 2000.0);
        let [sine, cosine] = half_direction::<S, f32>(lanes(angle));
        let found = 2.0 * f64::from(sine.as_slice()[0]).atan2(cosine.as_slice()[0].into());
        most = most.max((found - f64::from(angle)).abs());
    }
    (most, lanes(0.1).mul_sub(lanes(0.1), lanes(0.1 * 0.1)).as_slice()[0] != 0.0)
}

/// A third of a backbone's torsions are near π, and each one's error turns the rest of the chain.
#[test]
fn torsions_round_least_at_a_peptide_bond() {
    for level in levels() {
        let (anywhere, _) = dispatch!(level, simd => direction_error(simd, -PI..PI));
        let (trans, fused) = dispatch!(level, simd => direction_error(simd, 3.0..PI));
        assert!(anywhere < 2.5e-7, "{level:?}: {anywhere:e}");
        assert!(!fused || trans < 3e-8, "{level:?}: {trans:e}");
    }
}
