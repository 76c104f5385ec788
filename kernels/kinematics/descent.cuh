// Takes a tile from local transforms to frames: a segmented scan along the spine, then a walk of the branches.
//
// `Frames` says what a frame is and where it lives in shared memory. The forward pass has whole poses, the
// tangent pass their motions too, and the gradient pass only rotations. It offers:
//
//     Value                              a frame
//     identity(), combine(earlier, later), renormalised(value)
//     load(cell), store(step, value)
//     Bond, bond_at(cell)                what a bonded node holds until it is placed
//     advance(before, step, bond)        the frame of a step's node, from its parent's; `bond` is from the step's cell
#pragma once
#include <kinscan/kinematics/work.cuh>
#include <kinscan/scan/block_scan.cuh>
#include <kinscan/scan/tile_state.cuh>

namespace kinscan::kinematics {

template <class Frames>
struct CombineFrames {
  using Value = typename Frames::Value;

  __device__ __forceinline__ Value operator()(const Value& earlier, const Value& later) const {
    return Frames::combine(earlier, later);
  }
};

// What one scan carries from tile to tile. It finds its tile state only when called, so that no register holds it until then.
// A launch's scans are numbered, and only the last may have values larger than a quaternion.
template <u32 THREADS, class T, class Combine, Order ORDER = Order::Forward>
struct Carry {
  const Work<THREADS>& work;
  u32 scan_number = 0;

  __device__ __forceinline__ u32 place() const {
    return ORDER == Order::Forward ? work.own.place : work.sweep.places - 1 - work.own.place;
  }

  __device__ __forceinline__ TileState<T> state() const {
    const u32 places = opaque(work.sweep.places);
    return {work.sweep.scratch, work.own.ticket, places, scan_number * TileState<Quaternion>::words(places)};
  }

  // Brings into L2 the state of the tile that starts `tiles` later. L2 holds a line for only a few hundred tiles.
  __device__ __forceinline__ void prefetch(int tiles) const {
    const int distance = work.sweep.lookahead > 0 ? tiles : -tiles;
    if (threadIdx.x < WARP_SIZE) state().prefetch(place(), ORDER == Order::Forward ? distance : -distance);
  }

  __device__ __forceinline__ void publish(const T& aggregate, bool has_head) const {
    state().publish(place(), aggregate, has_head);
  }

  __device__ __forceinline__ T prefix() const { return state().prefix(place(), Combine{}); }
};

// Places the spine, its open nodes as if the tile's prefix were the identity. All threads call this, once heads hold
// their frames. It holds one barrier, and stores after it. One thread calls `carry.publish(aggregate, has_head)`.
template <u32 THREADS, class Frames, class Carry>
__device__ __forceinline__ void place_spine(const Work<THREADS>& work, Chunk run, const Frames& frames, const Carry& carry) {
  using Value = typename Frames::Value;
  __shared__ BlockSegmentedScan<Value, THREADS> scan;
  const Tile& tile = work.tile;

  Value value = Frames::identity();
  Heads heads(run.first().is_load());
  run.descend([&](Step step) {
    value = frames.advance(value, step, frames.bond_at(step.cell()));
    heads.any |= step.is_load();
  });
  const Scanned<Value> scanned = scan.scan(Frames::renormalised(value), heads, CombineFrames<Frames>{}, tile.spine_threads());
  if (threadIdx.x == tile.spine_threads() - 1) carry.publish(scanned.inclusive, !scanned.inclusive_open);
  value = threadIdx.x == 0 ? Frames::identity() : scanned.exclusive;
  run.descend([&](Step step) {
    value = frames.advance(value, step, frames.bond_at(step.cell()));
    frames.store(step, value);
  });
}

// Likewise the branches, once all threads see the spine. No other thread touches this one's.
//
// If any node is open, the first warp then calls `carry.prefix()` and leaves the result in `prefix`. That warp has the
// shortest branches, so the look-back takes time that it has to spare.
template <u32 THREADS, class Frames, class Carry, class Value>
__device__ __forceinline__ void place_branches(const Work<THREADS>& work, const Program& program, const Frames& frames,
                                               const Carry& carry, Value& prefix) {
  Value value = Frames::identity();
  program.descend([&](Step step) {
    if (step.names_parent()) value = frames.load(step.parent());
    value = frames.advance(value, step, frames.bond_at(step.cell()));
    frames.store(step, value);
  });
  if (threadIdx.x < WARP_SIZE && work.tile.open > 0) {
    const Value found = carry.prefix();
    if (lane_place() == 0) prefix = found;
  }
}

}  // namespace kinscan::kinematics
