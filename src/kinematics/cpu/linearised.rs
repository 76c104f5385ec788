//! How one node's rows change with the points of its stencil, both ways. The twin of `linearised.cuh`.
//!
//! A *corner* is two vectors in a row: an axis into a vertex, and a bond out of it. A motion changes
//! the bond's length and the angle, and turns the corner's plane about each of the two. A torsion or an
//! offset is the difference between the turns of two planes about the line that they share.

use super::axes::Axes;
use super::measure::twists;
use super::number::{Number, Scalar, Vector};
use crate::kinematics::Real;
use crate::kinematics::index::Node;
use crate::kinematics::topology::stencil::Stencil;

/// A vector with no length has no direction, and collinear ones have no normal. Each is then zero
/// here, and so is every rate that needs it.
#[derive(Clone, Copy)]
struct Corner<N> {
    axis: Vector<N>,
    own: Vector<N>,
    normal: Vector<N>,
    inverse_axis: N,
    inverse_own: N,
    cosine: N,
    inverse_sine: N,
}

impl<N: Number> Corner<N> {
    #[inline(always)]
    fn new<T: Real>(axis: Vector<N>, own: Vector<N>) -> Self {
        let inverse_axis = axis.dot(axis).inverse_root(T::LEAST_SQUARE);
        let inverse_own = own.dot(own).inverse_root(T::LEAST_SQUARE);
        let (axis, own) = (axis * inverse_axis, own * inverse_own);
        let (across, cosine) = (axis.cross(own), axis.dot(own));
        let inverse_sine = across.dot(across).inverse_root(T::LEAST_SQUARE_SINE);
        let normal = across * inverse_sine;
        Self { axis, own, normal, inverse_axis, inverse_own, cosine, inverse_sine }
    }

    /// How fast the plane turns about the axis, and about the bond.
    #[inline(always)]
    fn turns(&self, axis_rate: Vector<N>, own_rate: Vector<N>) -> [N; 2] {
        let axis_tilt = self.normal.dot(axis_rate) * self.inverse_axis * self.inverse_sine;
        let own_tilt = self.normal.dot(own_rate) * self.inverse_own * self.inverse_sine;
        [own_tilt - self.cosine * axis_tilt, self.cosine * own_tilt - axis_tilt]
    }

    /// The gradient of the angle with respect to the axis, and to the bond.
    #[inline(always)]
    fn angle_slopes(&self) -> [Vector<N>; 2] {
        [
            self.normal.cross(self.axis) * self.inverse_axis,
            self.own.cross(self.normal) * self.inverse_own,
        ]
    }

    /// The gradient of the plane's turn about the axis, times `by`, with respect to the same two
    /// vectors.
    #[inline(always)]
    fn axis_turn_slopes(&self, by: N) -> [Vector<N>; 2] {
        let tilt = self.normal * (by * self.inverse_sine);
        [tilt * -(self.cosine * self.inverse_axis), tilt * self.inverse_own]
    }

    /// The same for the plane's turn about the bond.
    #[inline(always)]
    fn own_turn_slopes(&self, by: N) -> [Vector<N>; 2] {
        let tilt = self.normal * (by * self.inverse_sine);
        [tilt * -self.inverse_axis, tilt * (self.cosine * self.inverse_own)]
    }
}

/// Something at each point of a stencil, in the order of [`Stencil::points`].
pub(super) type Points<N> = [Vector<N>; 5];

/// A bonded node. Its caller masks the torsion and the offset where the tree fixes them.
///
/// A node on its parent's axis has no plane of its own. Its torsion is then the torsion here less the
/// offset here.
pub(super) struct LinearBond<N> {
    own: Corner<N>,
    sibling: Corner<N>,
    child: Corner<N>,
}

#[inline(always)]
fn bonds<N: Number>([node, parent, grandparent, sibling, child]: Points<N>) -> [Vector<N>; 4] {
    [parent - grandparent, node - parent, sibling - parent, child - node]
}

impl<N: Number> LinearBond<N> {
    #[inline(always)]
    pub fn new<T: Real>(positions: Points<N>) -> Self {
        let [axis, own, sibling, child] = bonds(positions);
        Self {
            own: Corner::new::<T>(axis, own),
            sibling: Corner::new::<T>(axis, sibling),
            child: Corner::new::<T>(own, child),
        }
    }

    #[inline(always)]
    pub fn rates(&self, velocities: Points<N>) -> [N; 4] {
        let [axis, own, sibling, child] = bonds(velocities);
        let ([by_axis, by_own], turns) = (self.own.angle_slopes(), self.own.turns(axis, own));
        [
            self.own.own.dot(own),
            by_axis.dot(axis) + by_own.dot(own),
            self.child.turns(own, child)[0] - turns[1],
            turns[0] - self.sibling.turns(axis, sibling)[0],
        ]
    }

    #[inline(always)]
    pub fn gradient(&self, [length, angle, torsion, offset]: [N; 4]) -> Points<N> {
        let (bend, own) = (self.own.angle_slopes(), &self.own);
        let (about_axis, about_own) = (own.axis_turn_slopes(offset), own.own_turn_slopes(-torsion));
        let [from_sibling, sibling] = self.sibling.axis_turn_slopes(-offset);
        let [from_child, child] = self.child.axis_turn_slopes(torsion);
        let axis = bend[0] * angle + about_axis[0] + about_own[0] + from_sibling;
        let bond = own.own * length + bend[1] * angle + about_axis[1] + about_own[1] + from_child;
        [bond - child, axis - bond - sibling, -axis, sibling, child]
    }
}

/// The frame that the inverse pass gives a node, with the same stand-ins for what is undefined.
struct LinearFrame<N> {
    /// The ends of the x axis, and of a line in the xy plane. A stand-in has none.
    ends: [Option<[Node; 2]>; 2],
    corner: Corner<N>,
    axes: Axes<N>,
}

impl<N: Scalar> LinearFrame<N> {
    fn new<T: Real>(stencil: Stencil, position: &impl Fn(Node) -> Vector<N>) -> Self {
        let Stencil { node, parent, grandparent, sibling, child } = stencil;
        let (ends, sign) = match () {
            () if node == parent => ([[grandparent, node], [node, sibling]], 1.0),
            () if node != child => ([[parent, node], [node, child]], 1.0),
            () if node == grandparent => ([[node, parent], [parent, sibling]], -1.0),
            () => ([[parent, node], [parent, grandparent]], 1.0),
        };
        let line = |[from, to]: [Node; 2]| position(to) - position(from);
        let is_line = |&own: &[Node; 2]| line(own).dot(line(own)).value() > T::LEAST_SQUARE;
        let mut ends = ends.map(|own| Some(own).filter(is_line));
        let [axis, other] = ends.map(|own| own.map_or(Vector::unit(0), line));
        let mut corner = Corner::new::<T>(axis, other);
        if corner.inverse_sine.value() == 0.0 {
            let stand_in = Vector::unit(if corner.axis.1.value().abs() < 0.7 { 1 } else { 2 });
            (ends[1], corner) = (None, Corner::new::<T>(axis, stand_in));
        }
        let (x, z) = (corner.axis * N::new(sign), corner.normal);
        Self { ends, corner, axes: Axes { x, y: z.cross(x), z } }
    }

    fn spin(&self, velocity: &impl Fn(Node) -> Vector<N>) -> Vector<N> {
        let rate = |[from, to]: [Node; 2]| velocity(to) - velocity(from);
        let [axis, other] = self.ends.map(|own| own.map_or(Vector::default(), rate));
        let Corner { axis: x, inverse_axis, .. } = self.corner;
        x.cross(axis) * inverse_axis + x * self.corner.turns(axis, other)[0]
    }

    fn gradient(&self, torque: Vector<N>, add: &mut impl FnMut(Node, Vector<N>)) {
        let Corner { axis: x, inverse_axis, .. } = self.corner;
        let [axis, other] = self.corner.axis_turn_slopes(torque.dot(x));
        for (ends, own) in self.ends.into_iter().zip([axis + torque.cross(x) * inverse_axis, other])
        {
            if let Some([from, to]) = ends {
                add(to, own);
                add(from, -own);
            }
        }
    }
}

/// A root or jump.
pub(super) struct LinearJump<N> {
    node: Node,
    parent_node: Node,
    own: LinearFrame<N>,
    parent: LinearFrame<N>,
    step: Vector<N>,
    turn: Vector<N>,
    /// The factor of turn × (turn × spin) in the inverse of the rotation vector's Jacobian.
    coefficient: N,
}

impl<N: Scalar> LinearJump<N> {
    /// Takes what `Stencils::of_jump` gives, and an ensemble's shifts.
    pub fn new<T: Real>(
        stencils: [Stencil; 2],
        shifts: &[[T; 4]],
        position: impl Fn(Node) -> Vector<N>,
    ) -> Self {
        let [mut own, mut parent] =
            stencils.map(|stencil| LinearFrame::new::<T>(stencil, &position));
        let [after, before] = twists(shifts, stencils[0].node).map(N::new);
        (own.axes, parent.axes) = (own.axes.twisted(after), parent.axes.twisted(-before));
        let [node, parent_node] = stencils.map(|stencil| stencil.node);
        let [x, y, z] = [own.axes.x, own.axes.y, own.axes.z].map(|it| parent.axes.resolve(it));
        let (axis, cosine) = Axes { x, y, z }.quaternion();
        let square = axis.dot(axis);
        // The scale is the angle over the sine of its half. For a small one, both come from series.
        let (scale, coefficient) = if square.value() < 1e-4 {
            let scale = square.polynomial(&[2.0, 1.0 / 3.0, 3.0 / 20.0, 5.0 / 56.0]);
            let terms = [1.0 / 12.0, 1.0 / 720.0, 1.0 / 30240.0];
            (scale, (scale * scale * square).polynomial(&terms))
        } else {
            let inverse = square.inverse_root(0.0);
            let half = (square * inverse).atan2(cosine) * inverse;
            (
                half + half,
                (N::new(1.0) - half * cosine) * (N::new(4.0) * half * half * square).recip(),
            )
        };
        let step = position(node) - position(parent_node);
        Self { node, parent_node, own, parent, step, turn: axis * scale, coefficient }
    }

    /// `sign` is −1 from a spin to the rotation vector's rate, and 1 for the transpose.
    fn inverse_jacobian(&self, given: Vector<N>, sign: f64) -> Vector<N> {
        let across = self.turn.cross(given);
        given + across * N::new(0.5 * sign) + self.turn.cross(across) * self.coefficient
    }

    /// The rates of the translation and of the rotation vector.
    pub fn rates(&self, velocity: impl Fn(Node) -> Vector<N>) -> [Vector<N>; 2] {
        let (spin, axes) = (self.parent.spin(&velocity), &self.parent.axes);
        let mut relative = velocity(self.node);
        if self.parent_node != self.node {
            relative = relative - velocity(self.parent_node) - spin.cross(self.step);
        }
        let turning = axes.resolve(self.own.spin(&velocity) - spin);
        [axes.resolve(relative), self.inverse_jacobian(turning, -1.0)]
    }

    pub fn gradient(&self, by: [Vector<N>; 2], mut add: impl FnMut(Node, Vector<N>)) {
        let force = self.parent.axes.compose(by[0]);
        let torque = self.parent.axes.compose(self.inverse_jacobian(by[1], 1.0));
        add(self.node, force);
        self.own.gradient(torque, &mut add);
        if self.parent_node != self.node {
            add(self.parent_node, -force);
            self.parent.gradient(-torque - self.step.cross(force), &mut add);
        }
    }
}
