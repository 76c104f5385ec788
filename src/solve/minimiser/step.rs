//! The damped Gauss–Newton step of a mechanism, by one sweep towards the roots and one back.

use glam::{DQuat, DVec3};

use super::bundle::Bundles;
use super::front::{Front, Pivot, Spatial};
use super::mechanism::{Body, GROUND, Mechanism};
use crate::protein::geometry::rotation_vector;

/// The cost of moving each atom by d is `gradient · d + weight d² / 2`.
pub(in crate::solve) struct Pull {
    pub atom: usize,
    pub weight: f64,
    pub gradient: DVec3,
}

/// The equations of a mechanism's best step, reduced so that each has one new unknown.
pub(in crate::solve) struct Step<'a> {
    mechanism: &'a Mechanism,
    /// Each body but the ground, from the last.
    joints: Vec<Pivot>,
    /// In the order of their removal: the body that brought a spring's last end to its parent, the
    /// spring, and its equation.
    springs: Vec<(usize, usize, Pivot)>,
    ties: Vec<(usize, f64)>,
    /// That of the springs and of the bundles' stand-ins.
    tension_count: usize,
}

impl Body {
    fn screw(&self) -> Spatial {
        if self.slides() {
            Spatial { angular: DVec3::ZERO, linear: self.axis }
        } else {
            Spatial { angular: self.axis, linear: DVec3::ZERO }
        }
    }
}

impl<'a> Step<'a> {
    /// Minimises the cost of `pulls`, plus that of the restraints as springs of `stiffness`, plus
    /// `damping` times half the squares of the joints' steps and of the bodies' turns. Turns
    /// are what make the model inexact.
    pub fn new(
        mechanism: &'a Mechanism,
        positions: &[[f64; 3]],
        pulls: impl Iterator<Item = Pull>,
        stiffness: f64,
        damping: f64,
    ) -> Self {
        let Mechanism { bodies, body_of, restraints, meetings } = mechanism;
        let lever = |atom: usize| DVec3::from(positions[atom]) - bodies[body_of[atom]].origin;
        let mut fronts = vec![Front::new(); bodies.len()];
        for Pull { atom, weight, gradient } in pulls {
            fronts[body_of[atom]].add_atom(lever(atom), weight, gradient);
        }
        // Ends `2 s` and `2 s + 1` are those of spring `s`. A body takes up its own as late as it
        // can, lest a large one, such as a fixed backbone, have all its springs open at once.
        let atom_of = |end: usize| restraints[end / 2].atoms[end % 2];
        let mut ends: Vec<_> = (0..2 * restraints.len()).filter(|_| stiffness > 0.0).collect();
        ends.sort_by_key(|&end| body_of[atom_of(end)]);
        let mut taken = vec![false; ends.len()];
        let mut take_up = |front: &mut Front, end: usize| {
            if !std::mem::replace(&mut taken[end], true) {
                let (stretch, along) = restraints[end / 2].stretch(positions);
                let (stretch, along) = [(stretch, along), (0.0, -along)][end % 2];
                front.add_end(end, lever(atom_of(end)), along, stretch);
            }
        };

        let (mut joints, mut springs, mut ties) = (Vec::new(), Vec::new(), Vec::new());
        let mut bundles = Bundles::new(restraints.len());
        let mut meetings = meetings.iter().rev().filter(|_| stiffness > 0.0).peekable();
        for (index, body) in bodies.iter().enumerate().skip(1).rev() {
            let mut front = fronts.pop().expect("there is a front for each body");
            while let Some(end) = ends.pop_if(|end| body_of[atom_of(*end)] == index) {
                take_up(&mut front, end);
            }
            front.add_drag(damping);
            let resistance = if body.is_held { f64::INFINITY } else { damping };
            joints.push(front.release(body.screw(), resistance, &mut ties));

            let parent = &mut fronts[body.parent];
            parent.absorb(front, body.origin - bodies[body.parent].origin);
            while let Some(&(_, spring)) = meetings.next_if(|meeting| meeting.0 == index) {
                for end in [2 * spring, 2 * spring + 1] {
                    bundles
                        .fetch(end, parent, &mut ties, |own, sum| springs.push((index, own, sum)));
                    take_up(parent, end);
                }
            }
            while let Some((spring, pivot)) = parent.settle(stiffness, &mut ties) {
                springs.push((index, spring, pivot));
            }
            bundles.gather(parent);
        }
        Self { mechanism, joints, springs, ties, tension_count: bundles.tension_count() }
    }

    /// Calls `take` for each body after the ground with its index, its parent's twist, and a function
    /// from that twist, moved to the body's origin, to its step. `take` returns the body's twist.
    fn substitute(
        &self,
        mut take: impl FnMut(usize, Spatial, &dyn Fn(Spatial) -> f64) -> Spatial,
    ) -> Vec<Spatial> {
        let bodies = &self.mechanism.bodies;
        let mut tensions = vec![0.0; self.tension_count];
        let mut twists = vec![Spatial::default(); bodies.len()];
        let mut springs = self.springs.iter().rev().peekable();
        for (index, joint) in (1..).zip(self.joints.iter().rev()) {
            let parent = twists[bodies[index].parent];
            while let Some((_, spring, pivot)) = springs.next_if(|entry| entry.0 == index) {
                tensions[*spring] = pivot.solve(parent, &self.ties, &tensions);
            }
            twists[index] = take(index, parent, &|twist| joint.solve(twist, &self.ties, &tensions));
        }
        twists
    }

    /// How each atom would move if the mechanism were linear.
    pub fn velocities(&self, positions: &[[f64; 3]]) -> Vec<DVec3> {
        let Mechanism { bodies, body_of, .. } = self.mechanism;
        let velocity = |body: usize, twist: Spatial, point: DVec3| {
            twist.linear + twist.angular.cross(point - bodies[body].origin)
        };
        let twists = self.substitute(|index, mut twist, step| {
            let body = &bodies[index];
            twist.linear = velocity(body.parent, twist, body.origin);
            twist.add(body.screw(), step(twist));
            twist
        });
        let of_atom = |(&body, &at): (&usize, &[f64; 3])| velocity(body, twists[body], at.into());
        body_of.iter().zip(positions).map(of_atom).collect()
    }

    /// Each body's step. A joint answers to how its parent has really moved, and not to the linear
    /// guess at that, as in differential dynamic programming. So what the model gets wrong is made
    /// good a few joints on, and lever arms never magnify it.
    pub fn joint_steps(&self) -> Vec<f64> {
        let bodies = &self.mechanism.bodies;
        let mut steps = vec![0.0; bodies.len()];
        let mut rotations = vec![DQuat::IDENTITY; bodies.len()];
        self.substitute(|index, Spatial { angular, mut linear }, step| {
            let body = &bodies[index];
            let mut rotation = rotations[body.parent];
            if body.parent != GROUND {
                let lever = body.origin - bodies[body.parent].origin;
                linear += rotation * lever - lever;
            }
            steps[index] = step(Spatial { angular, linear });
            if body.slides() {
                linear += rotation * body.axis * steps[index];
            } else {
                rotation = (rotation * DQuat::from_axis_angle(body.axis, steps[index])).normalize();
            }
            rotations[index] = rotation;
            Spatial { angular: rotation_vector(rotation), linear }
        });
        steps
    }
}
