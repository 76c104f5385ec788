//! What a body and all beyond it cost, as a quadratic in its twist, and removing one unknown from that.
//!
//! This is Featherstone's articulated-body inertia, with springs between branches added. A spring
//! that has only one end beyond the body keeps its tension as a further unknown, which goes where its
//! two ends meet. So the work is linear in the bodies, and quadratic only in the springs open at once,
//! of which bundles keep all but a few out of the way.

use std::ops::Range;

use glam::{DMat3, DVec3};
use nalgebra::DMatrix;

/// A body that bears a force resists turning, as a taut string does, by up to force times length.
/// Gauss–Newton leaves that out, and then crawls when the goal is far. This share of it is put back.
const TAUTNESS: f64 = 0.3;

/// A twist (angular and linear velocity) or a wrench (torque and force) about a body's origin.
#[derive(Clone, Copy, Default)]
pub(super) struct Spatial {
    pub angular: DVec3,
    pub linear: DVec3,
}

impl Spatial {
    /// The wrench of a force at `lever` from the origin.
    pub fn force(force: DVec3, lever: DVec3) -> Self {
        Self { angular: lever.cross(force), linear: force }
    }

    pub fn dot(self, other: Self) -> f64 {
        self.angular.dot(other.angular) + self.linear.dot(other.linear)
    }

    pub fn add(&mut self, other: Self, scale: f64) {
        self.angular += other.angular * scale;
        self.linear += other.linear * scale;
    }

    /// The same wrench about a point from which the old origin lies at `lever`.
    fn shifted(self, lever: DVec3) -> Self {
        Self { angular: self.angular + lever.cross(self.linear), linear: self.linear }
    }
}

/// The matrix of `vector × ·`.
fn cross(DVec3 { x, y, z }: DVec3) -> DMat3 {
    DMat3::from_cols_array(&[0.0, z, -y, -z, 0.0, x, y, -x, 0.0])
}

fn outer(column: DVec3, row: DVec3) -> DMat3 {
    DMat3::from_cols(column * row.x, column * row.y, column * row.z)
}

/// A spring with an end beyond the body.
#[derive(Clone, Copy)]
pub(super) struct Open {
    /// Ends `2 s` and `2 s + 1` are those of spring `s`.
    pub end: usize,
    /// The second derivative by its tension and the twist.
    pub coupling: Spatial,
    /// The derivative by its tension.
    pub slope: f64,
    pub has_both_ends: bool,
}

impl Open {
    pub fn new(end: usize, coupling: Spatial, slope: f64) -> Self {
        Self { end, coupling, slope, has_both_ends: false }
    }

    pub fn spring(&self) -> usize {
        self.end / 2
    }
}

/// The equation of one unknown, kept for when the others are known.
pub(super) struct Pivot {
    coupling: Spatial,
    slope: f64,
    curvature: f64,
    /// Where in the list of ties its second derivatives with the springs' tensions stand.
    ties: Range<usize>,
}

impl Pivot {
    /// The equation of an unknown that is a weighted sum of tensions.
    pub fn sum(shares: impl Iterator<Item = (usize, f64)>, ties: &mut Vec<(usize, f64)>) -> Self {
        let start = ties.len();
        ties.extend(shares);
        Self { coupling: Spatial::default(), slope: 0.0, curvature: -1.0, ties: start..ties.len() }
    }

    pub fn solve(&self, twist: Spatial, ties: &[(usize, f64)], tensions: &[f64]) -> f64 {
        let pulls = ties[self.ties.clone()].iter().map(|&(spring, tie)| tie * tensions[spring]);
        -(self.slope + self.coupling.dot(twist) + pulls.sum::<f64>()) / self.curvature
    }
}

#[derive(Clone)]
pub(super) struct Front {
    /// The second derivatives by the twist: angular with angular, angular with linear, and linear
    /// with linear.
    turning: DMat3,
    mixed: DMat3,
    sliding: DMat3,
    slope: Spatial,
    pub open: Vec<Open>,
    /// The second derivatives by the open springs' tensions.
    pub compliance: DMatrix<f64>,
}

impl Front {
    pub fn new() -> Self {
        let [turning, mixed, sliding] = [DMat3::ZERO; 3];
        let (slope, compliance) = (Spatial::default(), DMatrix::zeros(0, 0));
        Self { turning, mixed, sliding, slope, open: Vec::new(), compliance }
    }

    /// An atom that costs `gradient · d + weight d² / 2` to move by d.
    pub fn add_atom(&mut self, lever: DVec3, weight: f64, gradient: DVec3) {
        let diagonal = |value| DMat3::from_diagonal(DVec3::splat(value));
        self.turning += (diagonal(lever.length_squared()) - outer(lever, lever)) * weight;
        self.mixed += cross(lever * weight);
        self.sliding += diagonal(weight);
        self.slope.add(Spatial::force(gradient, lever), 1.0);
    }

    /// Makes a turn by ω cost `drag ω² / 2` more.
    pub fn add_drag(&mut self, drag: f64) {
        self.turning += DMat3::from_diagonal(DVec3::splat(drag));
    }

    /// One end of a spring, whose moving along `direction` stretches it further than `stretch`.
    pub fn add_end(&mut self, end: usize, lever: DVec3, direction: DVec3, stretch: f64) {
        let end = Open::new(end, Spatial::force(direction, lever), stretch);
        self.include([end], &DMatrix::zeros(0, 0));
    }

    /// Adds a child whose origin lies at `lever`.
    pub fn absorb(&mut self, mut child: Self, lever: DVec3) {
        let shift = cross(lever);
        let mixed = child.mixed + shift * child.sliding;
        self.turning += child.turning + shift * child.mixed.transpose() - mixed * shift;
        self.add_drag(TAUTNESS * child.slope.linear.length() * lever.length());
        self.mixed += mixed;
        self.sliding += child.sliding;
        self.slope.add(child.slope.shifted(lever), 1.0);

        child.open.iter_mut().for_each(|open| open.coupling = open.coupling.shifted(lever));
        if self.open.len() < child.open.len() {
            std::mem::swap(&mut self.open, &mut child.open);
            std::mem::swap(&mut self.compliance, &mut child.compliance);
        }
        self.include(child.open, &child.compliance);
    }

    /// Adds ends, with the `compliance` among them, and returns their places among the open springs.
    pub fn include(
        &mut self,
        ends: impl IntoIterator<Item = Open>,
        compliance: &DMatrix<f64>,
    ) -> Vec<usize> {
        let place = |end: Open| {
            let Some(place) = self.open.iter().position(|open| open.spring() == end.spring())
            else {
                self.open.push(end);
                return self.open.len() - 1;
            };
            let open = &mut self.open[place];
            open.coupling.add(end.coupling, 1.0);
            (open.slope, open.has_both_ends) = (open.slope + end.slope, true);
            place
        };
        let places: Vec<usize> = ends.into_iter().map(place).collect();
        if self.compliance.nrows() < self.open.len() {
            self.compliance.resize_mut(self.open.len(), self.open.len(), 0.0);
        }
        for (column, &there) in compliance.column_iter().zip(&places) {
            for (value, &here) in column.iter().zip(&places) {
                self.compliance[(here, there)] += value;
            }
        }
        places
    }

    /// Lets the joint with this `screw` take its best step, whatever the parent's twist.
    pub fn release(&mut self, screw: Spatial, damping: f64, ties: &mut Vec<(usize, f64)>) -> Pivot {
        let coupling = Spatial {
            angular: self.turning * screw.angular + self.mixed * screw.linear,
            linear: self.mixed.transpose() * screw.angular + self.sliding * screw.linear,
        };
        let start = ties.len();
        ties.extend(self.open.iter().map(|open| (open.spring(), open.coupling.dot(screw))));
        let (slope, curvature) = (self.slope.dot(screw), coupling.dot(screw).max(0.0) + damping);
        self.eliminate(Pivot { coupling, slope, curvature, ties: start..ties.len() }, ties)
    }

    /// Removes a spring that has both its ends here, if there is one.
    pub fn settle(
        &mut self,
        stiffness: f64,
        ties: &mut Vec<(usize, f64)>,
    ) -> Option<(usize, Pivot)> {
        let place = self.open.iter().position(|open| open.has_both_ends)?;
        let open @ Open { coupling, slope, .. } = self.open.remove(place);
        let curvature = self.compliance[(place, place)].min(0.0) - stiffness.recip();
        let others = std::mem::take(&mut self.compliance).remove_row(place);
        let start = ties.len();
        ties.extend(
            self.open.iter().enumerate().map(|(row, it)| (it.spring(), others[(row, place)])),
        );
        self.compliance = others.remove_column(place);
        let pivot = Pivot { coupling, slope, curvature, ties: start..ties.len() };
        Some((open.spring(), self.eliminate(pivot, ties)))
    }

    /// The Schur complement.
    fn eliminate(&mut self, pivot: Pivot, ties: &[(usize, f64)]) -> Pivot {
        let (Spatial { angular, linear }, scale) = (pivot.coupling, -pivot.curvature.recip());
        // Rounding must leave these symmetric, or its errors grow from one body to the next.
        self.turning =
            (self.turning + self.turning.transpose()) * 0.5 + outer(angular, angular) * scale;
        self.mixed += outer(angular, linear) * scale;
        self.sliding += outer(linear, linear) * scale;
        self.slope.add(pivot.coupling, pivot.slope * scale);
        let ties = &ties[pivot.ties.clone()];
        let columns = self.compliance.as_mut_slice().chunks_mut(ties.len().max(1));
        for ((open, &(_, tie)), column) in self.open.iter_mut().zip(ties).zip(columns) {
            open.coupling.add(pivot.coupling, tie * scale);
            open.slope += pivot.slope * tie * scale;
            column.iter_mut().zip(ties).for_each(|(value, other)| *value += tie * other.1 * scale);
        }
        pivot
    }
}
