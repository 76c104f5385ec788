// A tile of the gradient pass in shared memory, and the steps that concern only its anchors.
#pragma once
#include <kinscan/kinematics/gradient_values.cuh>

namespace kinscan::kinematics {

struct GradientCells {
  static constexpr u32 THREADS = GRADIENT_THREADS;

  const GradientWork work;
  const Rotations rotations{};
  // A force and a length, and later a moment and a pull. The vectors become subtrees' sums.
  const SharedRows sums = rotations.rows.next();

  // A node's rotation, between the walk and the moments.
  __device__ __forceinline__ Quaternion placed(Seat seat, const Quaternion& prefix) const {
    const Quaternion own = rotations.load(seat.cell());
    return seat.slot() < work.tile.open ? prefix * own : own;
  }

  // Of the gradient with respect to a node's frame.
  __device__ __forceinline__ Vector column(u32 node, u32 which) const {
    return constant(reinterpret_cast<const StoredRow*>(work.buffers.second)[4 * u64(work.place_of(node)) + which]).vector();
  }

  // Adds the torque that such a gradient puts on the node's own axes.
  __device__ __forceinline__ Row with_own_torque(const Row& sum, u32 slot, const Quaternion& frame) const {
    if (!FRAMES || slot >= work.tile.count) return sum;
    const u32 node = work.node(slot);
    if (!work.holds(node)) return sum;
    const Frame axes = Frame::of(frame, {});
    return Row::of(add_cross(add_cross(add_cross(sum.vector(), axes.x, column(node, 0)), axes.y, column(node, 1)), axes.z, column(node, 2)), sum.w);
  }

  // A warp adds up the segments that hang from an export, in a fixed order.
  __device__ __forceinline__ void add_imports(Vector Wrench::*part) const {
    if (work.tile.exports == 0) return;
#pragma unroll 1
    for (u32 i = threadIdx.x / WARP_SIZE; i < work.tile.exports; i += THREADS / WARP_SIZE) {
      const Export node = work.own.exports()[i];
      Vector sum{};
      for (u32 own = node.first_wrench + lane_place(); own < node.end_wrench; own += WARP_SIZE) sum = sum + work.wrenches()[own].*part;
      sum = warp_segmented_scan(sum, 0, AddVectors{});
      if (lane_place() == WARP_SIZE - 1) sums.set(node.seat.cell(), added(sums[node.seat.cell()], sum));
    }
    __syncthreads();
  }

  // Gives each anchor's wrench its force. A jump's force also gives its translation's derivative, and its moment.
  __device__ __forceinline__ void anchor_moments(const Quaternion& prefix, const Vector& later) const {
    work.each_anchor(work.with_rows(work.first_anchor()), [&](const AnchorRows& anchor) {
      if (anchor.wrench == NONE) return;
      const Seat seat = anchor.seat;
      Wrench wrench{total(sums[seat.cell()], seat.is_carried(), later)};
      if (anchor.is_jump()) {
        const Quaternion own = placed(seat, prefix), parent = own * rotation_from_vector(anchor.turn).inverse();
        work.rows().write(work.node(seat.slot()), Row::of(parent.inverse().rotate(wrench.force)));
        wrench.torque = cross(parent.rotate(anchor.translation), wrench.force);
        rotations.rows.set(seat.cell(), Row::of(own));
        sums.set(seat.cell(), with_own_torque(JumpMoments::holding(anchor.wrench), seat.slot(), own));
      }
      work.wrenches()[anchor.wrench] = wrench;
    });
    __syncthreads();
  }

  // Completes each import's wrench, and writes the rotation rows.
  template <bool STAGED>
  __device__ __forceinline__ void resolve_anchors(const AnchorRows& first, const Vector& later) const {
    work.each_anchor(first, [&](const AnchorRows& anchor) {
      Vector torque = total(sums[anchor.seat.cell()], anchor.seat.is_carried(), later);
      if (STAGED && anchor.import != NONE) work.wrenches()[anchor.wrench].torque = work.wrenches()[anchor.wrench].torque + torque;
      if (!anchor.is_jump()) return;
      // A root's torque is along the axes that it turns from, and from there the turn is the opposite one.
      const bool is_root = anchor.wrench == NONE;
      if (!is_root) torque = rotations.load(anchor.seat.cell()).inverse().rotate(torque);
      work.rows().write(work.rotation_row(anchor), Row::of(turn_gradient(anchor.turn * Real(is_root ? -1 : 1), torque)));
    });
  }

  // A subtree's sum, from its part in this tile and its part in later ones.
  static __device__ __forceinline__ Vector total(const Row& sum, bool is_carried, const Vector& later) {
    return is_carried ? sum.vector() + later : sum.vector();
  }
};

}  // namespace kinscan::kinematics
