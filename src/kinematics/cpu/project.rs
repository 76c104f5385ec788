//! The stages of the gradient pass within a group's legs: the forces, the torques and the
//! derivatives.

use fearless_simd::prelude::*;

use super::Rows;
use super::gradient::Pulls;
use super::group::{Group, Turn};
use super::lanes::{
    Lanes, add_cross, add_scaled, add_where, compose, cross, dot, resolve, scaled, splat,
};
use super::orient::{torsions, visit_bonds};
use super::rotation::Rotation;
use super::scatter::Scatter;
use super::stack::{FEW_LEVELS, Stack};
use super::trigonometry::sin_cos;
use super::walk::{LEVELS, Set, Step};
use crate::kinematics::{Frame, Real};

/// A step's bonds, as [`orient`](super::orient::orient) leaves them.
pub(super) type Oriented<S, T> = [Lanes<S, T>; 5];
type Vectors<S, T> = [Lanes<S, T>; 3];

/// One group on its way through the stages. The records' vectors are along the legs' `axes`.
pub(super) struct Ascent<'a, S: Simd, T: Real> {
    pub group: Group<'a, S, T>,
    /// Those of the nodes that the legs hang from.
    pub axes: [Lanes<S, T>; 9],
    pub bonds: &'a mut [Oriented<S, T>],
    /// The first stage leaves each subtree's force in the first three numbers. The second replaces
    /// that with its torque about the parent. It adds the derivatives by the length and the torsion,
    /// and the [scale](Rotation::scale) of the bond's rotation.
    pub sums: &'a mut [[Lanes<S, T>; 6]],
    /// Arrays of rows that later groups need.
    pub ahead: [*const [T; 4]; 2],
    /// The rows of the gradient.
    pub written: *const [T; 4],
}

#[inline(always)]
fn fetch<S: Simd, T: Real>(group: &Group<S, T>, [one, other]: [*const [T; 4]; 2], turn: Turn<3>) {
    group.prefetch_slowly(one, turn);
    group.prefetch_slowly(other, turn);
}

impl<S: Simd, T: Real> Ascent<'_, S, T> {
    /// Records the force on each node's subtree within its leg. Returns each leg's total, along the
    /// forest's axes.
    #[inline(always)]
    pub fn sum_forces(&mut self, pulls: Pulls<T>) -> Vectors<S, T> {
        let group = self.group;
        match pulls {
            Pulls::Positions(forces) if group.levels <= FEW_LEVELS => self
                .sum_forces_with::<FEW_LEVELS>(
                    #[inline(always)]
                    |step| group.gather_points(step, forces),
                ),
            Pulls::Positions(forces) => self.sum_forces_with::<LEVELS>(
                #[inline(always)]
                |step| group.gather_points(step, forces),
            ),
            Pulls::Frames(frames) => self.sum_forces_with::<LEVELS>(
                #[inline(always)]
                |step| column(&group, step, frames, 3),
            ),
        }
    }

    #[inline(always)]
    fn sum_forces_with<const LEVELS: usize>(
        &mut self,
        own: impl Fn(&Step) -> Vectors<S, T>,
    ) -> Vectors<S, T> {
        let group = &self.group;
        let mut forces = Stack::<S, T, 3, LEVELS>::new([splat::<S, T>(group.simd, 0.0); 3]);
        for (index, (step, sum)) in group.steps.iter().zip(&mut *self.sums).rev().enumerate() {
            fetch(group, self.ahead, group.turn(0, index));
            let force = forces.with_children(group, step, own(step));
            forces.pass_up(group, step, force);
            [sum[0], sum[1], sum[2]] = resolve(self.axes, force);
        }
        forces.latest
    }

    /// Records the torque on each node's subtree within its leg, whose trunk also bears the force
    /// `carried` by the exit. Returns each leg's total about the node that it hangs from, along the
    /// forest's axes.
    #[inline(always)]
    pub fn sum_torques(
        &mut self,
        (internal, pulls): (Rows<T>, Pulls<T>),
        carried: Vectors<S, T>,
    ) -> Vectors<S, T> {
        let total = match pulls {
            Pulls::Positions(_) if self.group.levels <= FEW_LEVELS => {
                self.sum_torques_with::<FEW_LEVELS>(carried, None)
            }
            Pulls::Positions(_) => self.sum_torques_with::<LEVELS>(carried, None),
            Pulls::Frames(frames) => {
                self.sum_torques_with::<LEVELS>(carried, Some((internal, frames)))
            }
        };
        compose(self.axes, total)
    }

    #[inline(always)]
    fn sum_torques_with<const LEVELS: usize>(
        &mut self,
        carried: Vectors<S, T>,
        frames: Option<(Rows<T>, &[Frame<T>])>,
    ) -> Vectors<S, T> {
        let (group, zero) = (&self.group, splat::<S, T>(self.group.simd, 0.0));
        let mut torques = Stack::<S, T, 3, LEVELS>::new([zero; 3]);
        for (index, ((step, &[length, bent @ ..]), sum)) in
            group.steps.iter().zip(&*self.bonds).zip(&mut *self.sums).rev().enumerate()
        {
            fetch(group, self.ahead, group.turn(1, index));
            group.prefetch(self.written, index);
            let bent = Rotation::<S, T>(bent);
            let along = bent.x_axis();
            let force = add_where(group.mask(step, Set::TRUNK), [sum[0], sum[1], sum[2]], carried);
            (sum[3], sum[5]) = (dot(along, force), bent.scale());
            let own = match frames {
                Some(frames) => torque_on_frames(group, step, frames, self.axes, bent),
                // Adding a negative zero changes no number, so the compiler leaves it out.
                None => [-zero; 3],
            };
            let torque = torques.with_children(group, step, own);
            sum[4] = dot(along, torque);
            let about_parent = add_cross(torque, along, scaled(force, length));
            sum[..3].copy_from_slice(&about_parent);
            torques.pass_up(group, step, about_parent);
        }
        torques.latest
    }

    /// Resolves each node's torque along the axes of its angles, and writes its row. The nodes of the
    /// trunk also bear the torque `carried` by the exit.
    ///
    /// This goes down the legs, since an offset turns about the parent's bond. Finding the axes here
    /// costs less than keeping them, which would push the group's records out of the L1 cache.
    #[inline(always)]
    pub fn project(&mut self, carried: Vectors<S, T>, output: Scatter<[T; 4]>) {
        let (group, output) = (&self.group, output.cast::<[[T; 4]; 1]>());
        let (sums, zero) = (&self.sums[..group.steps.len()], splat::<S, T>(group.simd, 0.0));
        // These are written last: see `Step::nodes`.
        let mut first_rows = [zero; 4];
        visit_bonds(
            group,
            self.bonds,
            [splat::<S, T>(group.simd, 1.0), zero, zero],
            #[inline(always)]
            |index, bond, parent_bond, _| {
                fetch(group, self.ahead, group.turn(2, index));
                let (step, [x, y, z, stretch, twist, scale]) = (&group.steps[index], sums[index]);
                let on_trunk = group.mask(step, Set::TRUNK);
                let torque = add_where(on_trunk, [x, y, z], carried);
                let (swing, bend) =
                    (dot(parent_bond, torque), -dot(bond.bent.z_axis_by(scale), torque));
                let along = bond.bent.x_axis_by(scale);
                let [twist] = add_where(on_trunk, [twist], [dot(along, carried)]);
                let rows = [stretch, bend, twist, swing];
                if index == 0 {
                    first_rows = rows;
                } else {
                    // SAFETY: each node belongs to one tile.
                    unsafe { group.scatter(step, rows, output, 0) };
                }
                along
            },
        );
        if let Some(step) = group.steps.first() {
            // SAFETY: likewise.
            unsafe { group.scatter(step, first_rows, output, 0) };
        }
    }
}

#[inline(always)]
fn column<S: Simd, T: Real>(
    group: &Group<S, T>,
    step: &Step,
    frames: &[Frame<T>],
    column: usize,
) -> Vectors<S, T> {
    let [x, y, z, _] = group.gather(step, frames, |frame| &frame.columns[column]);
    [x, y, z]
}

/// The gradient with respect to a frame's axes is a torque on its node.
#[inline(always)]
fn torque_on_frames<S: Simd, T: Real>(
    group: &Group<S, T>,
    step: &Step,
    (internal, frames): (Rows<T>, &[Frame<T>]),
    axes: [Lanes<S, T>; 9],
    bent: Rotation<S, T>,
) -> Vectors<S, T> {
    let (x_axis, hinge) = (bent.x_axis(), bent.z_axis());
    let [sine, cosine] = sin_cos::<S, T>(torsions(group, step, internal.nodes));
    let z_axis = add_scaled(scaled(hinge, cosine), cross(x_axis, hinge), sine);
    let torque = cross(x_axis, resolve(axes, column(group, step, frames, 0)));
    let torque =
        add_cross(torque, cross(z_axis, x_axis), resolve(axes, column(group, step, frames, 1)));
    add_cross(torque, z_axis, resolve(axes, column(group, step, frames, 2)))
}
