// The row of any one node, however degenerate its geometry. The twin of `cpu/measure.rs`.
#pragma once
#include <kinscan/kinematics/stencils.cuh>
#include <kinscan/kinematics/tile.cuh>
#include <kinscan/kinematics/trigonometry.cuh>

namespace kinscan::kinematics {

using Wide = Vector3<double>;
using WideQuaternion = Quaternion4<double>;

__device__ __forceinline__ Wide point(const Vector* positions, u32 node) {
  const Vector position = positions[node];
  return {position.x, position.y, position.z};
}

template <class T>
__device__ __forceinline__ Row narrowed(const Vector3<T>& v) {
  return {Real(v.x), Real(v.y), Real(v.z), 0};
}

// Two nodes that share a nearly undefined plane must get the very same normal. So this and `normal` are never
// inlined: one copy of the code rounds in one way.
//
// No length at all points along x.
__device__ __noinline__ Wide direction(Wide vector) {
  if (vector.x == 0 && vector.y == 0 && vector.z == 0) return {1, 0, 0};
  // A power of two keeps the squares from overflowing or vanishing.
  const double size = fmax(fmax(fabs(vector.x), fabs(vector.y)), fabs(vector.z));
  vector = vector * (size > 0x1p400 ? 0x1p-600 : size < 0x1p-400 ? 0x1p600 : 1);
  return vector * rsqrt(dot(vector, vector));
}

// A unit vector across `axis` and `other`. Where they are collinear it depends on `axis` alone.
__device__ __noinline__ Wide normal(Wide axis, Wide other) {
  Wide across = cross(axis, other);
  across = across - axis * dot(across, axis);
  if (dot(across, across) < 0x1p-98) across = cross(axis, fabs(axis.y) < 0.7 ? Wide{0, 1, 0} : Wide{0, 0, 1});
  return across * rsqrt(dot(across, across));
}

// The row that holds a rotation as its axis times its angle.
template <class T>
__device__ __forceinline__ Row turn_row(const Quaternion4<T>& rotation) {
  const Vector3<T> axis{rotation.x, rotation.y, rotation.z};
  const T square = dot(axis, axis), sine = sqrt(square);
  const T half_angle = arctangent(sine, fabs(rotation.w));
  return narrowed(axis * copysign(square > T(1e-30) ? 2 * half_angle / sine : 2, rotation.w));
}

// The directions in a stencil, and the normals of the planes that they span.
struct Axes {
  Wide parent, own, sibling_plane, own_plane, child_plane;

  __device__ __forceinline__ Axes(const Vector* positions, const Stencil& stencil) {
    const auto [node, parent_node, grandparent, sibling, child] = stencil;
    const auto toward = [&](u32 from, u32 to) { return direction(point(positions, to) - point(positions, from)); };
    parent = toward(grandparent, parent_node);
    sibling_plane = normal(parent, toward(parent_node, sibling));
    // A root or jump takes the axes that it would give its children as a parent.
    own = node == parent_node ? parent : toward(parent_node, node);
    own_plane = node == parent_node || node == grandparent ? sibling_plane : normal(parent, own);
    child_plane = child != node && node != parent_node ? normal(own, toward(node, child)) : own_plane;
  }

  __device__ __forceinline__ WideQuaternion rotation() const { return rotation_of(own, child_plane); }
};

// The angle about `axis` between two unit vectors across it, in (−π, π].
__device__ __forceinline__ Real turn(const Wide& axis, const Wide& from, const Wide& to) {
  if (from.x == to.x && from.y == to.y && from.z == to.z) return 0;
  const Real angle = Real(atan2(dot(cross(from, to), axis), dot(from, to)) + 0.0);
  return angle <= -Real(PI) ? -angle : angle;
}

__device__ __noinline__ Row measure_bond(const Vector* positions, Stencil stencil) {
  const Axes axes(positions, stencil);
  const Wide across = cross(axes.parent, axes.own);
  return {Real(dot(point(positions, stencil.node) - point(positions, stencil.parent), axes.own)),
          Real(atan2(sqrt(dot(across, across)), -dot(axes.parent, axes.own))),
          turn(axes.own, axes.own_plane, axes.child_plane), turn(axes.parent, axes.sibling_plane, axes.own_plane)};
}

struct JumpRows {
  Row translation, rotation;
};

// `shift` is the jump's in an ensemble.
__device__ __noinline__ JumpRows measure_jump(const Vector* positions, JumpStencil jump, const Stencil* parents, Row shift) {
  const auto [node, grandparent, sibling, parent_entry] = jump;
  Wide translation = point(positions, node);
  WideQuaternion rotation{0, 0, 0, 1};
  if (grandparent != node) rotation = Axes(positions, {node, node, grandparent, sibling, node}).rotation();
  const auto twist = [](double angle) { return WideQuaternion{sin(angle / 2), 0, 0, cos(angle / 2)}; };
  if constexpr (ENSEMBLE) rotation = rotation * twist(shift.z);
  if (parent_entry != NONE) {
    const Stencil parent = parents[parent_entry];
    WideQuaternion into_parent = Axes(positions, parent).rotation().inverse();
    if constexpr (ENSEMBLE) into_parent = twist(shift.w) * into_parent;
    translation = into_parent.rotate(translation - point(positions, parent.node));
    rotation = into_parent * rotation;
  }
  return {narrowed(translation), turn_row(rotation)};
}

}  // namespace kinscan::kinematics
