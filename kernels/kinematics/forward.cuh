// The forward pass: internal coordinates to positions or frames. The twin of `cpu/forward.rs`.
//
// A block reads its tile's rows and writes its results in the caller's order, coalesced. In between, everything
// stays in shared memory: 7 numbers a node, which hold first its local transform and then its frame.
#pragma once
#include <kinscan/kinematics/descent.cuh>

namespace kinscan::kinematics {

// Until a bonded node is placed, the first number of its position is its length.
template <bool KEEPS_ALL>
struct Poses {
  using Value = Pose;

  struct Bond {
    Quaternion rotation;
    Real length;
  };

  Row* rotations;
  Vector* positions;

  static __device__ __forceinline__ Pose identity() { return {{0, 0, 0, 1}, {0, 0, 0}}; }

  static __device__ __forceinline__ Pose renormalised(const Pose& pose) {
    return {pose.rotation.renormalised(), pose.position};
  }

  static __device__ __forceinline__ Pose combine(const Pose& earlier, const Pose& later) {
    return {(earlier.rotation * later.rotation).renormalised(),
            earlier.position + earlier.rotation.rotate(later.position)};
  }

  __device__ __forceinline__ Pose load(u32 slot) const { return {rotations[slot].quaternion(), positions[slot]}; }

  __device__ __forceinline__ void store(u32 slot, const Pose& pose) const {
    rotations[slot] = Row::of(pose.rotation);
    positions[slot] = pose.position;
  }

  __device__ __forceinline__ void store(Step step, const Pose& pose) const {
    if (KEEPS_ALL || step.is_kept()) rotations[step.slot()] = Row::of(pose.rotation);
    positions[step.slot()] = pose.position;
  }

  __device__ __forceinline__ Bond bond_at(u32 slot) const { return {rotations[slot].quaternion(), positions[slot].x}; }

  static __device__ __forceinline__ Pose bond(const Pose& parent, const Bond& bond) {
    const Quaternion rotation = parent.rotation * bond.rotation;
    return {rotation, parent.position + rotation.x_axis() * bond.length};
  }

  __device__ __forceinline__ Pose jump(const Pose& parent, u32 slot) const { return combine(parent, load(slot)); }

  __device__ __forceinline__ Pose advance(const Pose& before, Step step, const Bond& own) const {
    if (step.is_bond()) return bond(before, own);
    return step.code() == Step::JUMP ? jump(before, step.slot()) : load(step.slot());
  }

  // All threads together put `prefix` before the first `count` poses. Unless all are kept, rotations are left out if
  // they can be.
  __device__ __forceinline__ void prepend(const Pose prefix, u32 count, bool needs_rotations) const {
    const Quaternion& turn = prefix.rotation;
    const Vector x = turn.x_axis(), y = turn.y_axis(), z = cross(x, y);
#pragma unroll 2
    for (u32 slot = threadIdx.x; slot < count; slot += FORWARD_THREADS) {
      const Vector local = positions[slot];
      positions[slot] = prefix.position + (x * local.x + y * local.y + z * local.z);
    }
    if (!KEEPS_ALL && !needs_rotations) return;
#pragma unroll 1
    for (u32 slot = threadIdx.x; slot < count; slot += FORWARD_THREADS) {
      rotations[slot] = Row::of(turn * rotations[slot].quaternion());
    }
  }
};

using ForwardWork = Work<FORWARD_THREADS>;

// Leaves every node's position, and its rotation if kept, in `poses`. All threads see them on return.
template <class Frames>
__device__ __forceinline__ void place_tile(const ForwardWork& work, const Frames& poses) {
  constexpr u32 THREADS = FORWARD_THREADS, SLOTS = ForwardWork::SLOTS, ROUND = ForwardWork::ROUND;
  const Tile& tile = work.tile;
  const Carry<THREADS, Pose, CombineFrames<Frames>> carry{work};
  u32 nodes[SLOTS];
  Row rows[SLOTS];
  work.find_nodes(nodes);
  const Anchor anchor = work.first_anchor();
  work.read_rows(nodes, rows);
  const Program program(work.own, THREADS);
  carry.prefetch();
#pragma unroll
  for (u32 k = 0; k < SLOTS; ++k) poses.positions[k * THREADS + threadIdx.x].x = rows[k].x;
  const AnchorRows anchor_rows = work.with_rows(anchor);
  work.wrap_angles(rows);
#pragma unroll 1
  for (u32 first = threadIdx.x;; work.next_round(rows)) {
#pragma unroll
    for (u32 k = 0; k < ROUND; ++k) poses.rotations[first + k * THREADS] = Row::of(bond_rotation(rows[k]));
    if (SLOTS == ROUND || (first += ROUND * THREADS) >= tile.count) break;
  }
  __syncthreads();

  if (tile.anchors > 0) {
    work.each_anchor(anchor_rows, [&](const AnchorRows& anchor) {
      const bool is_jump = anchor.is_jump();
      if (is_jump) poses.store(anchor.slot(), {rotation_from_vector(anchor.turn), anchor.translation});
      if (anchor.import != NONE) {
        const Pose parent = work.exported()[anchor.import];
        poses.store(anchor.slot(), is_jump ? poses.jump(parent, anchor.slot()) : poses.bond(parent, poses.bond_at(anchor.slot())));
      }
    });
    __syncthreads();
  }

  __shared__ Pose prefix;
  place_spine(work, program.spine, poses, carry);
  __syncthreads();
  place_branches(work, program, poses, carry, prefix);
  __syncthreads();
  if (tile.open > 0) {
    poses.prepend(prefix, tile.open, tile.exports > 0);
    __syncthreads();
  }
#pragma unroll 1
  for (u32 i = threadIdx.x; i < tile.exports; i += THREADS) {
    work.exported()[tile.first_export + i] = Frames::renormalised(poses.load(work.own.exports()[i].slot));
  }
}

extern "C" __global__ void __launch_bounds__(FORWARD_THREADS, FORWARD_BLOCKS)
    forward(const Sweep sweep, const Buffers buffers) {
  const auto work = ForwardWork::draw(sweep, buffers);
  Row* rotations = held(reinterpret_cast<Row*>(dynamic_shared));
  Real* coordinates = held(work.aligned_as_output(reinterpret_cast<Real*>(rotations + TILE)));
  place_tile(work, Poses<false>{rotations, reinterpret_cast<Vector*>(coordinates)});
  work.write_vectors(coordinates);
}

extern "C" __global__ void __launch_bounds__(FORWARD_THREADS) frames(const Sweep sweep, const Buffers buffers) {
  const auto work = ForwardWork::draw(sweep, buffers);
  Row* rotations = held(reinterpret_cast<Row*>(dynamic_shared));
  const Poses<true> poses{rotations, reinterpret_cast<Vector*>(rotations + TILE)};
  place_tile(work, poses);
  work.write_columns([&](u32 slot, u32 column, const Vector& axis) {
    const Pose pose = poses.load(slot);
    return column == 3 ? Row::of(pose.position, 1) : Row::of(pose.rotation.renormalised().rotate(axis));
  });
}

}  // namespace kinscan::kinematics
