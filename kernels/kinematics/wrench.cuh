// Forces and torques, and the derivatives that are their components. The twin of part of `cpu/gradient.rs`.
#pragma once
#include <kinscan/kinematics/trigonometry.cuh>

namespace kinscan::kinematics {

// A subtree's total force, and its torque about the parent of its top node.
struct Wrench {
  Vector force, torque;
};

// A bonded node's row of the gradient. `pull` is its subtree's force along the bond, and `torque` its torque about the
// parent, in the node's frame. All three axes pass through the parent.
__device__ __forceinline__ Row bond_gradient(Real angle, Real torsion, Real pull, const Vector& torque) {
  const SineCosine bend = sin_cos(angle), twist = sin_cos(torsion);
  const Real in_plane = twist.sine * torque.z - twist.cosine * torque.y;
  const Real normal = twist.sine * torque.y + twist.cosine * torque.z;
  return {pull, -normal, torque.x, bend.sine * in_plane - bend.cosine * torque.x};
}

// The gradient with respect to a rotation vector, from the torque in the turned frame: the transposed right Jacobian.
__device__ __forceinline__ Vector turn_gradient(const Vector& turn, const Vector& torque) {
  const Real square = dot(turn, turn);
  if (isinf(square)) return torque;
  const auto [scale, cosine] = half_sinc_cos(square);
  // (1 − cos a) / a² and (a − sin a) / a³. For a small angle the polynomials give the second with nothing to cancel.
  const Real first = 2 * scale * scale;
  const Real second = square <= Real(PI * PI)
                          ? -2 * (polynomial(square, KINSCAN_HALF_SINE) + scale * polynomial(square, KINSCAN_HALF_COSINE))
                          : quotient(1 - 2 * scale * cosine, square);
  const Vector across = cross(turn, torque);
  return add_cross(torque + across * first, turn * second, across);
}

}  // namespace kinscan::kinematics
