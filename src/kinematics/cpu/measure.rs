//! The row of any one node, however degenerate its geometry. The twin of `measure.cuh`.

use glam::{DQuat, DVec3};

use crate::kinematics::Real;
use crate::kinematics::angles::{angle, rotation_vector, wrap};
use crate::kinematics::index::{Node, Numbered};
use crate::kinematics::topology::stencil::{JumpStencil, Stencil};

/// The directions in a stencil, and the normals of the planes that they span.
struct Axes {
    length: f64,
    parent: DVec3,
    own: DVec3,
    sibling_plane: DVec3,
    own_plane: DVec3,
    child_plane: DVec3,
}

impl Axes {
    fn new<T: Real>(positions: &[[T; 3]], stencil: Stencil) -> Self {
        let Stencil { node, parent, grandparent, sibling, child } = stencil;
        let direction = |from, to| direction(point(positions, to) - point(positions, from));
        let ((parent_axis, _), (own, length)) =
            (direction(grandparent, parent), direction(parent, node));
        let sibling_plane = normal(parent_axis, direction(parent, sibling).0);
        let on_axis = node == parent || node == grandparent;
        let own_plane = if on_axis { sibling_plane } else { normal(parent_axis, own) };
        // A root or jump takes the axes that it would give its children as a parent.
        let own = if node == parent { parent_axis } else { own };
        let has_child = child != node && node != parent;
        let child_plane = if has_child { normal(own, direction(node, child).0) } else { own_plane };
        Self { length, parent: parent_axis, own, sibling_plane, own_plane, child_plane }
    }

    fn rotation(&self) -> DQuat {
        DQuat::from_rotation_axes(self.own, self.child_plane.cross(self.own), self.child_plane)
            .normalize()
    }
}

pub(super) fn measure_bond<T: Real>(positions: &[[T; 3]], stencil: Stencil) -> [T; 4] {
    let axes = Axes::new(positions, stencil);
    let angle = angle(-axes.parent, axes.own);
    let torsion = turn(axes.own, axes.own_plane, axes.child_plane);
    [
        T::from_f64(axes.length),
        T::from_f64(angle),
        torsion,
        turn(axes.parent, axes.sibling_plane, axes.own_plane),
    ]
}

/// The turns about x that an ensemble's `shifts` make after and before a jump's measured rotation.
pub(super) fn twists<T: Real>(shifts: &[[T; 4]], jump: Node) -> [f64; 2] {
    shifts.get(jump.index()).map_or([0.0; 2], |row| [row[2].to_f64(), row[3].to_f64()])
}

/// A root's or jump's translation row and rotation row.
pub(super) fn measure_jump<T: Real>(
    positions: &[[T; 3]],
    jump: JumpStencil,
    parents: &[Stencil],
    shifts: &[[T; 4]],
) -> [[T; 4]; 2] {
    let JumpStencil { node, grandparent, sibling, parent_entry } = jump;
    let mut translation = point(positions, node);
    let mut rotation = DQuat::IDENTITY;
    if grandparent != node {
        rotation =
            Axes::new(positions, Stencil { node, parent: node, grandparent, sibling, child: node })
                .rotation();
    }
    let [after, before] = twists(shifts, node).map(DQuat::from_rotation_x);
    rotation *= after;
    if parent_entry != JumpStencil::ROOT {
        let parent = parents[parent_entry as usize];
        let into_parent = before * Axes::new(positions, parent).rotation().conjugate();
        translation = into_parent * (translation - point(positions, parent.node));
        rotation = into_parent * rotation;
    }
    let turn = rotation_vector(rotation);
    [translation, turn].map(|vector| vector.extend(0.0).to_array().map(T::from_f64))
}

fn point<T: Real>(positions: &[[T; 3]], node: Node) -> DVec3 {
    positions[node.index()].map(T::to_f64).into()
}

/// The direction and length of `vector`. No length at all points along x.
fn direction(vector: DVec3) -> (DVec3, f64) {
    if vector == DVec3::ZERO {
        return (DVec3::X, 0.0);
    }
    // Scaling first keeps the squares from overflowing or vanishing.
    let scale = vector.abs().max_element();
    let (scaled, length) = (vector / scale, (vector / scale).length());
    (scaled / length, length * scale)
}

/// A unit vector across `axis` and `other`. Where they are collinear it depends on `axis` alone.
fn normal(axis: DVec3, other: DVec3) -> DVec3 {
    let mut across = axis.cross(other).reject_from_normalized(axis);
    if across.length() < 8.0 * f64::EPSILON {
        across = axis.cross(if axis.y.abs() < 0.7 { DVec3::Y } else { DVec3::Z });
    }
    across / across.length()
}

/// The angle about `axis` between two unit vectors across it, in (−π, π].
fn turn<T: Real>(axis: DVec3, from: DVec3, to: DVec3) -> T {
    wrap(T::from_f64(from.cross(to).dot(axis).atan2(from.dot(to)) + 0.0))
}
