// How one node's rows change with the points of its stencil, both ways. The twin of `cpu/linearised.rs`, which explains
// the formulas.
#pragma once
#include <kinscan/kinematics/stencils.cuh>
#include <kinscan/kinematics/trigonometry.cuh>

namespace kinscan::kinematics {

// Zero for a square that is not above `least`.
__device__ __forceinline__ Real inverse_root(Real square, Real least = Scalar(KINSCAN_LEAST_SQUARE)) {
  return square > least ? rsqrt(square) : Real(0);
}

// The rates of a corner, or a function's derivatives with respect to them.
struct CornerRates {
  Real length, angle, about_axis, about_own;
};

struct Corner {
  Vector axis, own, normal;
  Real inverse_axis, inverse_own, cosine, inverse_sine;

  __device__ __forceinline__ Corner(const Vector& to_vertex, const Vector& from_vertex) {
    inverse_axis = inverse_root(dot(to_vertex, to_vertex)), inverse_own = inverse_root(dot(from_vertex, from_vertex));
    axis = to_vertex * inverse_axis, own = from_vertex * inverse_own;
    normal = cross(axis, own), cosine = dot(axis, own);
    inverse_sine = inverse_root(dot(normal, normal), Scalar(KINSCAN_LEAST_SQUARE_SINE));
    normal = normal * inverse_sine;
  }

  __device__ __forceinline__ CornerRates rates(const Vector& axis_rate, const Vector& own_rate) const {
    const Real axis_tilt = dot(normal, axis_rate) * inverse_axis, own_tilt = dot(normal, own_rate) * inverse_own;
    return {dot(own, own_rate), dot(cross(normal, axis), axis_rate) * inverse_axis - dot(cross(normal, own), own_rate) * inverse_own,
            (own_tilt - cosine * axis_tilt) * inverse_sine, (cosine * own_tilt - axis_tilt) * inverse_sine};
  }

  __device__ __forceinline__ Vector axis_gradient(const CornerRates& by) const {
    return (cross(normal, axis) * by.angle - normal * ((by.about_axis * cosine + by.about_own) * inverse_sine)) * inverse_axis;
  }

  __device__ __forceinline__ Vector own_gradient(const CornerRates& by) const {
    const Vector across = normal * ((by.about_axis + by.about_own * cosine) * inverse_sine) - cross(normal, own) * by.angle;
    return own * by.length + across * inverse_own;
  }
};

// `position` and `velocity` give those of a node. A gradient goes to `add(node, vector)`.
struct LinearBond {
  Stencil points;
  Corner own, sibling, child;

  template <class Position>
  __device__ __forceinline__ LinearBond(const Stencil& stencil, Position position)
      : points(stencil),
        own(position(stencil.parent) - position(stencil.grandparent), position(stencil.node) - position(stencil.parent)),
        sibling(position(stencil.parent) - position(stencil.grandparent), position(stencil.sibling) - position(stencil.parent)),
        child(position(stencil.node) - position(stencil.parent), position(stencil.child) - position(stencil.node)) {}

  // Such a node has no plane of its own, and its torsion is measured from the sibling's.
  __device__ __forceinline__ bool is_on_axis() const { return points.grandparent == points.node; }
  __device__ __forceinline__ bool has_torsion() const { return points.child != points.node && points.child != points.sibling; }
  __device__ __forceinline__ bool has_offset() const { return !is_on_axis() && points.sibling != points.node; }

  template <class Velocity>
  __device__ __forceinline__ Row rates(Velocity velocity) const {
    const Vector node = velocity(points.node), parent = velocity(points.parent), axis = parent - velocity(points.grandparent);
    const CornerRates found = own.rates(axis, node - parent);
    const Real torsion = child.rates(node - parent, velocity(points.child) - node).about_axis - found.about_own;
    const Real offset = found.about_axis - sibling.rates(axis, velocity(points.sibling) - parent).about_axis;
    return {found.length, found.angle, !has_torsion() ? Real(0) : is_on_axis() ? torsion - offset : torsion, has_offset() ? offset : Real(0)};
  }

  template <class Add>
  __device__ __forceinline__ void gradient(const Row& by, Add add) const {
    const Real torsion = has_torsion() ? by.z : Real(0), offset = has_offset() ? by.w : is_on_axis() ? -torsion : Real(0);
    const CornerRates by_own{by.x, by.y, offset, -torsion}, by_sibling{0, 0, -offset, 0}, by_child{0, 0, torsion, 0};
    const Vector axis = own.axis_gradient(by_own) + sibling.axis_gradient(by_sibling);
    const Vector bond = own.own_gradient(by_own) + child.axis_gradient(by_child);
    const Vector to_sibling = sibling.own_gradient(by_sibling), to_child = child.own_gradient(by_child);
    add(points.node, bond - to_child), add(points.parent, axis - bond - to_sibling), add(points.grandparent, axis * Real(-1));
    add(points.sibling, to_sibling), add(points.child, to_child);
  }
};

// The frame that the inverse pass gives a node.
struct LinearFrame {
  // The x axis runs between the first two, and the line between the other two lies in the xy plane.
  u32 axis_from, axis_to, other_from, other_to;
  bool axis_moves, other_moves;
  Corner corner{{}, {}};
  Vector x, y, z;

  template <class Position>
  __device__ __forceinline__ LinearFrame(const Stencil& stencil, Position position) {
    const auto [node, parent, grandparent, sibling, child] = stencil;
    const bool has_child = node != parent && child != node, like_root = !has_child && (node == parent || node == grandparent);
    axis_from = like_root ? grandparent : parent, axis_to = like_root ? parent : node;
    other_from = has_child ? node : parent, other_to = has_child ? child : like_root ? sibling : grandparent;
    Vector axis = position(axis_to) - position(axis_from), other = position(other_to) - position(other_from);
    axis_moves = inverse_root(dot(axis, axis)) > Real(0), other_moves = inverse_root(dot(other, other)) > Real(0);
    if (!axis_moves) axis = {1, 0, 0};
    if (!other_moves) other = {1, 0, 0};
    corner = Corner(axis, other);
    if (!(corner.inverse_sine > Real(0))) {
      other_moves = false;
      corner = Corner(axis, fabs(corner.axis.y) < Real(0.7) ? Vector{0, 1, 0} : Vector{0, 0, 1});
    }
    x = corner.axis * Real(like_root && node != parent ? -1 : 1), z = corner.normal, y = cross(z, x);
  }

  __device__ __forceinline__ void twist(Scalar angle) {
    const auto [sine, cosine] = exact_sin_cos(angle);
    z = z * cosine - y * sine, y = cross(z, x);
  }

  __device__ __forceinline__ Vector into(const Vector& v) const { return {dot(x, v), dot(y, v), dot(z, v)}; }
  __device__ __forceinline__ Vector out_of(const Vector& v) const { return x * v.x + y * v.y + z * v.z; }

  template <class Velocity>
  __device__ __forceinline__ Vector spin(Velocity velocity) const {
    const Vector axis = axis_moves ? velocity(axis_to) - velocity(axis_from) : Vector{};
    const Vector other = other_moves ? velocity(other_to) - velocity(other_from) : Vector{};
    return cross(corner.axis, axis) * corner.inverse_axis + corner.axis * corner.rates(axis, other).about_axis;
  }

  template <class Add>
  __device__ __forceinline__ void gradient(const Vector& torque, Add add) const {
    const CornerRates by{0, 0, dot(torque, corner.axis), 0};
    const Vector axis = cross(torque, corner.axis) * corner.inverse_axis + corner.axis_gradient(by), other = corner.own_gradient(by);
    if (axis_moves) add(axis_to, axis), add(axis_from, axis * Real(-1));
    if (other_moves) add(other_to, other), add(other_from, other * Real(-1));
  }
};

// A root's parent is a stencil of one point, whose frame is the identity.
struct LinearJump {
  u32 node, parent_node;
  LinearFrame own, parent;
  Vector step, turn;
  // Of turn × (turn × spin), in the inverse of the rotation vector's Jacobian.
  Real coefficient;

  template <class Position>
  __device__ __forceinline__ LinearJump(const Listed& listed, const Rows& rows, Position position)
      : node(listed.own.node), parent_node(listed.parent.node), own(listed.own, position), parent(listed.parent, position) {
    step = position(node) - position(parent_node);
    if constexpr (ENSEMBLE) {
      const StoredRow shift = rows.shift(node);
      own.twist(shift.z), parent.twist(-shift.w);
    }
    const Quaternion rotation = rotation_of(parent.into(own.x), parent.into(own.z));
    const Vector axis{rotation.x, rotation.y, rotation.z};
    const Real square = dot(axis, axis), cosine = fabs(rotation.w);
    const bool is_small = square < Real(1e-4);
    const Real inverse = is_small ? Real(0) : rsqrt(square);
    const Real scale = is_small ? polynomial(square, 2, 1.0 / 3, 3.0 / 20, 5.0 / 56) : Real(2) * arctangent(square * inverse, cosine) * inverse;
    const Real angle_square = scale * scale * square;
    coefficient = is_small ? polynomial(angle_square, 1.0 / 12, 1.0 / 720, 1.0 / 30240) : (Real(1) - Real(0.5) * scale * cosine) / angle_square;
    turn = axis * (rotation.w < Real(0) ? -scale : scale);
  }

  // `sign` is −1 from a spin to the rotation vector's rate, and 1 for the transpose.
  __device__ __forceinline__ Vector inverse_jacobian(const Vector& given, Real sign) const {
    const Vector across = cross(turn, given);
    return add_cross(given + across * (Real(0.5) * sign), turn * coefficient, across);
  }

  template <class Velocity>
  __device__ __forceinline__ void rates(Velocity velocity, Row& translation, Row& rotation) const {
    const Vector spin = parent.spin(velocity), carried = parent_node == node ? Vector{} : add_cross(velocity(parent_node), spin, step);
    translation = Row::of(parent.into(velocity(node) - carried));
    rotation = Row::of(inverse_jacobian(parent.into(own.spin(velocity) - spin), -1));
  }

  template <class Add>
  __device__ __forceinline__ void gradient(const Row& translation, const Row& rotation, Add add) const {
    const Vector force = parent.out_of(translation.vector()), torque = parent.out_of(inverse_jacobian(rotation.vector(), 1));
    add(node, force);
    own.gradient(torque, add);
    if (parent_node == node) return;
    add(parent_node, force * Real(-1));
    parent.gradient(add_cross(torque, step, force) * Real(-1), add);
  }
};

}  // namespace kinscan::kinematics
