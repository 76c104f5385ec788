// Takes a tile from local transforms to frames: a segmented scan along the spine, then a walk of the branches.
//
// `Frames` says what a frame is and where it lives in shared memory. The forward pass has whole poses, the
// tangent pass their motions too, and the gradient pass only rotations. It offers:
//
//     Value                              a frame
//     identity(), combine(earlier, later), renormalised(value)
//     load(cell), store(step, value)     all of a frame is stored only if the step is kept
//     Bond, bond_at(cell)                what a bonded node holds until it is placed
//     advance(before, step, bond)        the frame of a step's node, from its parent's; `bond` is from the step's cell
#pragma once
#include <kinscan/kinematics/work.cuh>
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

  // The first warp brings into L2 the state of a tile that starts later. L2 holds a line for only a few hundred tiles.
  __device__ __forceinline__ void prefetch() const {
    constexpr int TILES = 160;
    const int distance = work.sweep.lookahead > 0 ? TILES : -TILES;
    if (threadIdx.x < WARP_SIZE) state().prefetch(place(), ORDER == Order::Forward ? distance : -distance);
  }

  __device__ __forceinline__ void publish(const T& aggregate, bool has_head) const {
    state().template publish<detail::Groups::OutOfLine>(place(), aggregate, has_head);
  }

  __device__ __forceinline__ T prefix() const { return state().template prefix<detail::Groups::OutOfLine>(place(), Combine{}); }
};

// The spine is placed in three stages, with a barrier before each. Its open nodes are placed as if the tile's prefix
// were the identity.
//
// First, once heads hold their frames, each thread folds its run from its last head. It leaves the result in the cell
// of the run's last node, its *end*.
template <class Frames>
__device__ __forceinline__ void fold_run(const Run& run, const Frames& frames) {
  if (run.steps.is_empty()) return;
  auto value = Frames::identity();
  const Step end = run.steps.descend([&](Step step) { value = frames.advance(value, step, frames.bond_at(step.cell())); });
  frames.store(end, Frames::renormalised(value));
}

// A tile's fold from its last head, or from its start if it has none.
template <class Value>
struct Aggregate {
  Value value;
  bool has_head;
};

// Then one warp scans the ends in place, which takes half the instructions that a scan by the whole block would. Each
// lane has a few neighbouring ends, as steps: a LOAD if the run holds a head, and else a JUMP. The last lane gets the
// tile's aggregate.
template <class Frames>
__device__ __forceinline__ Aggregate<typename Frames::Value> scan_ends(Chunk ends, const Frames& frames) {
  using Value = typename Frames::Value;
  Value value = ends.is_empty() ? Frames::identity() : frames.load(ends[0].cell());
  const auto join = [&](Step end) {
    const Value own = frames.load(end.cell());
    value = end.is_load() ? own : Frames::combine(value, own);
  };
  bool has_head = ends[0].is_load();
  ends.rest().descend([&](Step end) { join(end), has_head |= end.is_load(); });
  const u32 heads = warp_heads(has_head);
  const Value inclusive = warp_segmented_scan(value, heads, CombineFrames<Frames>{});
  value = shuffle_from_earlier(inclusive, 1);
  if (lane_place() == 0) value = Frames::identity();
  const Step last = ends.descend_to_last([&](Step end) { join(end), frames.store(end, value); });
  if (!ends.is_empty()) frames.store(last, inclusive);
  return {inclusive, heads != 0};
}

// Last, each thread places the rest of its run from the end of the run before.
template <class Frames>
__device__ __forceinline__ void place_run(const Run& run, const Frames& frames) {
  if (run.steps.is_empty()) return;
  auto value = Frames::identity();
  if (threadIdx.x > 0) value = frames.load(run.before.cell());
  run.steps.descend_to_last([&](Step step) {
    value = frames.advance(value, step, frames.bond_at(step.cell()));
    frames.store(step, value);
  });
}

// All three stages, and a barrier after each.
template <u32 THREADS, class Frames, class Carry>
__device__ __forceinline__ void place_spine(const Work<THREADS>& work, const Run& run, const Frames& frames, const Carry& carry) {
  const Chunk ends = work.run_ends();
  fold_run(run, frames);
  __syncthreads();
  Aggregate<typename Frames::Value> aggregate;
  if (work.scans_ends()) aggregate = scan_ends(ends, frames);
  // The first warps have nothing else to do meanwhile.
  carry.prefetch();
  work.prefetch_tile(THREADS / WARP_SIZE / 4);
  __syncthreads();
  // After the barrier, so that the block does not wait for it.
  if (threadIdx.x == THREADS - 1) carry.publish(aggregate.value, aggregate.has_head);
  place_run(run, frames);
  __syncthreads();
}

// Places the branches, once all threads see the spine. No other thread touches this one's.
template <class Frames>
__device__ __forceinline__ void place_branches(const Branches& branches, Chunk first, const Frames& frames) {
  auto value = Frames::identity();
  branches.descend(first, [&](Step step) {
    if (step.names_parent()) value = frames.load(step.parent());
    value = frames.advance(value, step, frames.bond_at(step.cell()));
    frames.store(step, value);
  });
}

// If any node is open, the first warp waits for `carry.prefix()` and leaves it in `prefix`. That warp has the shortest
// branches, so after them the look-back takes time that it has to spare.
template <u32 THREADS, class Carry, class Value>
__device__ __forceinline__ void await_prefix(const Work<THREADS>& work, const Carry& carry, Value& prefix) {
  if (threadIdx.x >= WARP_SIZE || work.tile.open == 0) return;
  const Value found = carry.prefix();
  if (lane_place() == 0) prefix = found;
}

}  // namespace kinscan::kinematics
