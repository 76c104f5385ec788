// The forward pass: internal coordinates to positions or frames. The twin of `cpu/forward.rs`.
//
// A block reads its tile's rows and writes its results in the caller's order, coalesced. In between, everything
// stays in shared memory: 7 numbers a node, which hold first its local transform and then its frame.
#pragma once
#include <kinscan/kinematics/descent.cuh>
#include <kinscan/kinematics/output.cuh>

namespace kinscan::kinematics {

// Until a bonded node is placed, the first number of its position is its length.
template <bool KEEPS_ALL>
struct Poses {
  using Value = Pose;

  struct Bond {
    Quaternion rotation;
    Real length;
  };

  SharedRows rotations = SharedRows::first();
  Vector* positions = rotations.next().as<Vector>();

  static __device__ __forceinline__ Pose identity() { return {{0, 0, 0, 1}, {0, 0, 0}}; }

  static __device__ __forceinline__ Pose renormalised(const Pose& pose) {
    return {pose.rotation.renormalised(), pose.position};
  }

  static __device__ __forceinline__ Pose combine(const Pose& earlier, const Pose& later) {
    return {(earlier.rotation * later.rotation).renormalised(),
            earlier.position + earlier.rotation.rotate(later.position)};
  }

  __device__ __forceinline__ Pose load(u32 cell) const { return {rotations[cell].quaternion(), positions[cell]}; }

  __device__ __forceinline__ void store(u32 cell, const Pose& pose, bool whole = true) const {
    if (whole) rotations.set(cell, Row::of(pose.rotation));
    positions[cell] = pose.position;
  }

  __device__ __forceinline__ void store(Step step, const Pose& pose) const { store(step.cell(), pose, KEEPS_ALL || step.is_kept()); }

  __device__ __forceinline__ Bond bond_at(u32 cell) const { return {rotations[cell].quaternion(), positions[cell].x}; }

  // The new position lies along the new rotation's x axis.
  static __device__ __forceinline__ Pose bond(const Pose& parent, const Bond& bond) {
    const Quaternion rotation = parent.rotation * bond.rotation;
    const auto [x, y, z, w] = rotation;
    const Real twice = bond.length + bond.length;
    const Vector& from = parent.position;
    return {rotation, {from.x + (w * w + x * x - y * y - z * z) * bond.length, from.y + (x * y + w * z) * twice, from.z + (x * z - w * y) * twice}};
  }

  // A jump is a translation and then a bond of no length, and a load is a jump from the origin. So all steps end in the
  // same code, which a warp runs once. As with a bond, a rotation that is not a number then spoils the node's own position.
  __device__ __forceinline__ Pose advance(Pose before, Step step, Bond own) const {
    if (!step.is_bond()) {
      if (step.is_load()) before = {identity().rotation, positions[step.cell()]};
      else before.position = before.position + before.rotation.rotate(positions[step.cell()]);
      own.length = 0;
    }
    return bond(before, own);
  }
};

using ForwardWork = Work<FORWARD_THREADS>;

// Leaves every node's position, and its rotation if kept, in `poses`. Those of open nodes still lack `prefix`. All threads
// see them on return.
template <class Frames>
__device__ __forceinline__ void place_tile(const ForwardWork& work, Seats seats, const Frames& poses, Pose& prefix) {
  constexpr u32 THREADS = FORWARD_THREADS, SLOTS = ForwardWork::SLOTS, ROUND = ForwardWork::ROUND;
  const Tile& tile = work.tile;
  const Carry<THREADS, Pose, CombineFrames<Frames>> carry{work};
  const u32 count = tile.count;
  u32 nodes[SLOTS];
  Row rows[SLOTS];
  work.find_nodes(nodes);
  const Anchor anchor = work.first_anchor();
  work.rows().input(nodes, rows);
  const Run run = Run::of(work.own);
  const AnchorRows anchor_rows = work.with_rows(anchor);
#pragma unroll 1
  for (u32 first = threadIdx.x; first < count; first += ROUND * THREADS, seats = seats.after(ROUND)) {
    work.wrap_angles(rows, seats);
#pragma unroll
    for (u32 k = 0; k < ROUND; ++k) {
      if (work.skips(seats, k)) break;
      const u32 cell = seats.cell<THREADS>(first, k);
      if (seats.is_bond(k)) poses.positions[cell].x = rows[k].x;
      poses.rotations.set_if(seats.is_bond(k), cell, Row::of(bond_rotation(rows[k])));
    }
    // The last round needs no moves. The empty statement keeps the compiler from making them anyway.
    if (first >= (SLOTS - ROUND) * THREADS) continue;
    asm volatile("");
    work.next_round(rows);
  }
  work.each_anchor(anchor_rows, [&](const AnchorRows& anchor) {
    if (anchor.is_jump()) poses.store(anchor.seat.cell(), {rotation_from_vector(anchor.turn), anchor.translation});
  });
  const Branches branches(work.own, THREADS);
  const Chunk first_branches = branches.first();
  work.each_import([=](const Anchor& anchor) {
    const Step step = anchor.step();
    poses.store(step.cell(), poses.advance(work.exported()[anchor.import], step, poses.bond_at(step.cell())));
  });

  place_spine(work, run, poses, carry);
  const bool has_exports = tile.exports > 0;
  place_branches(branches, first_branches, poses);
  await_prefix(work, carry, prefix);
  __syncthreads();
  if (!has_exports) return;
  detail::out_of_line([work, poses, &prefix] {
    const Tile& tile = work.tile;
#pragma unroll 1
    for (u32 i = threadIdx.x; i < tile.exports; i += THREADS) {
      const Seat seat = work.own.exports()[i].seat;
      const Pose own = poses.load(seat.cell());
      work.exported()[tile.first_export + i] = seat.slot() < tile.open ? Frames::combine(prefix, own) : Frames::renormalised(own);
    }
  });
  __syncthreads();
}

extern "C" __global__ void __launch_bounds__(FORWARD_THREADS, FORWARD_BLOCKS)
    forward(const __grid_constant__ Sweep sweep, const __grid_constant__ Buffers buffers) {
  __shared__ Pose prefix;
  const auto work = ForwardWork::draw(sweep, buffers);
  const Seats seats = work.seats();
  const Poses<false> poses;
  place_tile(work, seats, poses, prefix);
  const Frame move = Frame::of(prefix.rotation, prefix.position);
  write_vectors(
      work, seats, poses.rotations, [&](u32, const Vector& local) { return move.point(local); }, [&](u32 cell) { return poses.positions[cell]; });
}

extern "C" __global__ void __launch_bounds__(FORWARD_THREADS)
    frames(const __grid_constant__ Sweep sweep, const __grid_constant__ Buffers buffers) {
  __shared__ Pose prefix;
  const auto work = ForwardWork::draw(sweep, buffers);
  const Poses<true> poses;
  place_tile(work, work.seats(), poses, prefix);
  const Frame move = Frame::of(prefix.rotation, prefix.position);
  write_columns(work, [&](Seat seat, u32 column, const Vector& axis) {
    const Pose pose = poses.load(seat.cell());
    const bool is_open = seat.slot() < work.tile.open;
    if (column == 3) return Row::of(is_open ? move.point(pose.position) : pose.position, 1);
    const Vector local = pose.rotation.renormalised().rotate(axis);
    return Row::of(is_open ? move.vector(local) : local);
  });
}

}  // namespace kinscan::kinematics
