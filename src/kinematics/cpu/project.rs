//! The stages of the gradient pass that go up a group's legs: the sums, and their derivatives.

use fearless_simd::prelude::*;

use super::Rows;
use super::gradient::Pulls;
use super::group::Group;
use super::lanes::{
    Lanes, add_cross, add_scaled, add_where, compose, cross, dot, resolve, scaled, select, splat,
};
use super::orient::torsions;
use super::scatter::Scatter;
use super::stack::{FEW_LEVELS, Stack};
use super::trigonometry::sin_cos;
use super::walk::{LEVELS, Set, Step};
use crate::kinematics::{Frame, Real};

/// A step's bonds, along the axes that their leg hangs from: the length, the direction, the
/// axis that the angle bends about, and the direction of the parent's bond, which the offset turns
/// about.
pub(super) type Oriented<S, T> = [Lanes<S, T>; 10];
/// A force, and a torque about a node.
type Wrenches<S, T> = [Lanes<S, T>; 6];

/// Arrays of rows that later groups need, for [`Group::prefetch_slowly`].
type Ahead<T> = [*const [T; 4]; 2];

#[inline(always)]
fn fetch<S: Simd, T: Real>(group: &Group<S, T>, [one, other]: Ahead<T>, turn: usize) {
    group.prefetch_slowly(one, turn);
    group.prefetch_slowly(other, turn);
}

/// Records in `sums` the wrench of each node's subtree within its leg, along the `axes` that the
/// leg hangs from.
///
/// Returns each leg's total force, its torque about the node that it hangs from, and the vector
/// from there to its exit, all along the forest's axes.
#[inline(always)]
pub(super) fn sum_legs<S: Simd, T: Real>(
    group: &Group<S, T>,
    (internal, pulls): (Rows<T>, Pulls<T>),
    axes: [Lanes<S, T>; 9],
    oriented: &[Oriented<S, T>],
    sums: &mut [Wrenches<S, T>],
    (ahead, written): (Ahead<T>, *const [T; 4]),
) -> [[Lanes<S, T>; 3]; 3] {
    let [force, torque, to_exit] = match pulls {
        Pulls::Positions(forces) => {
            for (index, (step, sum)) in group.steps.iter().zip(&mut *sums).enumerate() {
                fetch(group, ahead, group.turn(0, index));
                [sum[0], sum[1], sum[2]] = resolve(axes, group.gather_points(step, forces));
            }
            if group.levels <= FEW_LEVELS {
                sum_from_leaves::<S, T, FEW_LEVELS, false>(group, oriented, sums, (ahead, written))
            } else {
                sum_from_leaves::<S, T, LEVELS, false>(group, oriented, sums, (ahead, written))
            }
        }
        Pulls::Frames(frames) => {
            for (index, (step, sum)) in group.steps.iter().zip(&mut *sums).enumerate() {
                fetch(group, ahead, group.turn(0, index));
                *sum = pull_on_frames(group, step, (internal, frames), axes, &oriented[index]);
            }
            sum_from_leaves::<S, T, LEVELS, true>(group, oriented, sums, (ahead, written))
        }
    };
    [compose(axes, force), compose(axes, torque), compose(axes, to_exit)]
}

/// `sums` starts with the nodes' own forces, and with their own torques if `TORQUES` is set.
#[inline(always)]
fn sum_from_leaves<S: Simd, T: Real, const LEVELS: usize, const TORQUES: bool>(
    group: &Group<S, T>,
    oriented: &[Oriented<S, T>],
    sums: &mut [Wrenches<S, T>],
    (ahead, written): (Ahead<T>, *const [T; 4]),
) -> [[Lanes<S, T>; 3]; 3] {
    let zero = splat::<S, T>(group.simd, 0.0);
    let mut forces = Stack::<S, T, 3, LEVELS>::new([zero; 3]);
    let mut to_exit = [zero; 3];
    for (index, ((step, sum), &[length, a, b, c, ..])) in
        group.steps.iter().zip(&mut *sums).zip(oriented).rev().enumerate()
    {
        fetch(group, ahead, group.turn(1, index));
        let force = forces.with_children(group, step, [sum[0], sum[1], sum[2]]);
        forces.pass_up(group, step, force);
        [sum[0], sum[1], sum[2]] = force;
        to_exit =
            select(group.mask(step, Set::TRUNK), add_scaled(to_exit, [a, b, c], length), to_exit);
    }
    let mut torques = Stack::<S, T, 3, LEVELS>::new([zero; 3]);
    for (index, ((step, sum), &[length, a, b, c, ..])) in
        group.steps.iter().zip(sums).zip(oriented).rev().enumerate()
    {
        fetch(group, ahead, group.turn(2, index));
        group.prefetch(written, index);
        let [x, y, z, own @ ..] = *sum;
        // Adding a negative zero changes no number, so the compiler leaves it out.
        let torque = torques.with_children(group, step, if TORQUES { own } else { [-zero; 3] });
        [sum[3], sum[4], sum[5]] = torque;
        torques.pass_up(group, step, add_cross(torque, scaled([a, b, c], length), [x, y, z]));
    }
    [forces.latest, torques.latest, to_exit]
}

/// The gradient with respect to a frame's axes is a torque on its node.
#[inline(always)]
fn pull_on_frames<S: Simd, T: Real>(
    group: &Group<S, T>,
    step: &Step,
    (internal, frames): (Rows<T>, &[Frame<T>]),
    axes: [Lanes<S, T>; 9],
    &[_, a, b, c, d, e, f, ..]: &Oriented<S, T>,
) -> Wrenches<S, T> {
    let zero = splat::<S, T>(group.simd, 0.0);
    let mut pulls = [[zero; 3]; 4];
    for (column, pull) in pulls.iter_mut().enumerate() {
        let [x, y, z, _] = group.gather(step, frames, |frame| &frame.columns[column]);
        *pull = resolve(axes, [x, y, z]);
    }

    let [sine, cosine] = sin_cos::<S, T>(torsions(group, step, internal.nodes));
    let (x_axis, hinge) = ([a, b, c], [d, e, f]);
    let z_axis = add_scaled(scaled(hinge, cosine), cross(x_axis, hinge), sine);
    let torque = add_cross(cross(x_axis, pulls[0]), cross(z_axis, x_axis), pulls[1]);
    let ([x, y, z], [a, b, c]) = (pulls[3], add_cross(torque, z_axis, pulls[2]));
    [x, y, z, a, b, c]
}

/// Resolves each node's wrench along the axes of its degrees of freedom. The nodes of the trunk also
/// bear the force and the torque that hang from the exit.
#[inline(always)]
pub(super) fn project<S: Simd, T: Real>(
    group: &Group<S, T>,
    oriented: &[Oriented<S, T>],
    sums: &[Wrenches<S, T>],
    [carried_force, carried_torque]: [[Lanes<S, T>; 3]; 2],
    output: Scatter<[T; 4]>,
    ahead: Ahead<T>,
) {
    let (mut to_exit, output) = ([splat::<S, T>(group.simd, 0.0); 3], output.cast::<[[T; 4]; 1]>());
    for (index, ((step, oriented), sum)) in
        group.steps.iter().zip(oriented).zip(sums).rev().enumerate()
    {
        fetch(group, ahead, group.turn(3, index));
        let ([length, a, b, c, d, e, f, parent_bond @ ..], [x, y, z, torque @ ..]) =
            (*oriented, *sum);
        let (bond, hinge, on_trunk) = ([a, b, c], [d, e, f], group.mask(step, Set::TRUNK));
        let force = add_where(on_trunk, [x, y, z], carried_force);
        let torque = add_where(on_trunk, torque, add_cross(carried_torque, to_exit, carried_force));
        let arm = scaled(bond, length);
        to_exit = add_where(on_trunk, to_exit, arm);
        // The angle and the offset turn about the parent.
        let about_parent = add_cross(torque, arm, force);
        let row = [
            dot(bond, force),
            -dot(hinge, about_parent),
            dot(bond, torque),
            dot(parent_bond, about_parent),
        ];
        // SAFETY: each node belongs to one tile.
        unsafe { group.scatter(step, row, output, 0) };
    }
}
