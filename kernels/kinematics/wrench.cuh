// Forces and torques, and the derivatives that are their components. The twin of part of `cpu/gradient.rs`.
#pragma once
#include <kinscan/kinematics/trigonometry.cuh>

namespace kinscan::kinematics {

// A subtree's total force, and its torque about the parent of its top node.
struct Wrench {
  Vector force, torque;
};

// A bonded node's row of the gradient. `bend` is of its angle and `twist` of its torsion. `pull` is its subtree's force
// along the bond, and `torque` its torque about the parent, in the node's frame. All three axes pass through the parent.
__device__ __forceinline__ Row bond_gradient(const SineCosine& bend, const SineCosine& twist, Real pull, const Vector& torque) {
  const Real in_plane = twist.sine * torque.z - twist.cosine * torque.y;
  const Real normal = twist.sine * torque.y + twist.cosine * torque.z;
  return {pull, -normal, torque.x, bend.sine * in_plane - bend.cosine * torque.x};
}

// The transpose of `bond_gradient`: the spin that a row's rates give a node, in its own frame.
__device__ __forceinline__ Vector bond_spin(const Row& row, const Row& rates) {
  const SineCosine bend = sin_cos(row.y), twist = sin_cos(row.z);
  const Real in_plane = bend.sine * rates.w;
  return {rates.z - bend.cosine * rates.w, -twist.sine * rates.y - twist.cosine * in_plane, twist.sine * in_plane - twist.cosine * rates.y};
}

}  // namespace kinscan::kinematics
