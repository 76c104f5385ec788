// Sums a vector over every subtree of a tile: a walk of the branches, then a reversed segmented scan of the spine.
//
// The vectors are the first three numbers of a `Row` of shared memory for each cell. The fourth is left as it is.
// A `Crossing` gives what a sum gains as it passes from a jump to the jump's parent:
//
//     any          whether there is anything to gain, in the whole tile
//     gain(row)    for the jump that has this row
#pragma once
#include <kinscan/kinematics/descent.cuh>
#include <kinscan/scan/block_scan.cuh>

namespace kinscan::kinematics {

struct AddVectors {
  __device__ __forceinline__ Vector operator()(const Vector& earlier, const Vector& later) const { return earlier + later; }
};

using GradientWork = Work<GRADIENT_THREADS>;
using SumCarry = Carry<GRADIENT_THREADS, Vector, AddVectors, Order::Reversed>;

__device__ __forceinline__ Row added(const Row& sum, const Vector& more) { return Row::of(sum.vector() + more, sum.w); }

// Leaves each branch node its subtree's sum, and each spine node its own vector plus its branches'. `last` is the
// last chunk of this thread's branches. GAINS is `crossing.any`, which keeps its test out of the loop.
template <bool GAINS, class Crossing>
__device__ __forceinline__ void sum_branches(const Branches& branches, Chunk last, SharedRows sums, const Crossing& crossing) {
  // What the node of the step just taken passes on, if it hangs from that of the step before it.
  Vector passed{};
  branches.ascend(last, [&](Step step) {
    const u32 parent = step.names_parent() ? step.parent() : step.cell();
    const Row before = sums[parent], own = added(sums[step.cell()], passed);
    sums.set(step.cell(), own);
    sums.set_if(step.names_parent(), parent, added(before, own.vector()));
    passed = step.code() == Step::BOND || step.code() == Step::JUMP ? own.vector() : Vector{};
    if (GAINS && step.code() == Step::JUMP) passed = passed + crossing.gain(own);
  });
}

// The threads take the runs of the spine in reverse order.
__device__ __forceinline__ Chunk mirrored_run(const GradientWork& work) {
  const u32 mirror = work.tile.spine_threads() - 1 - threadIdx.x;
  return mirror < GRADIENT_THREADS ? work.own.chunks()[mirror] : Chunk{};
}

// Adds to the parent of each jump in a run what the jump's sum gains. The parent of the run's first node is another
// thread's, so that gain is returned.
template <class Crossing>
__device__ __forceinline__ Vector add_gains(Chunk run, SharedRows sums, const Crossing& crossing) {
#pragma unroll
  for (u32 i = 1; i < Chunk::STEPS; ++i) {
    const u32 parent = run[i - 1].cell();
    if (run[i].code() == Step::JUMP) sums.set(parent, added(sums[parent], crossing.gain(sums[run[i].cell()])));
  }
  return run[0].code() == Step::JUMP ? crossing.gain(sums[run[0].cell()]) : Vector{};
}

// Completes the spine's sums, but for what later tiles add to the carried nodes. All threads call this, once they
// all see the branches' sums. It holds one barrier, and stores after it.
//
// Nothing flows on from a head, so going backwards each one starts a new segment with a sum of zero.
template <class Crossing>
__device__ __forceinline__ void sum_spine(const SumCarry& carry, Chunk run, SharedRows sums, const Crossing& crossing) {
  __shared__ BlockSegmentedScan<Vector, GRADIENT_THREADS> scan;
  const Tile& tile = carry.work.tile;
  const bool has_run = threadIdx.x < tile.spine_threads(), starts = threadIdx.x == 0 && !tile.is_continued();
  // What the run passes on to the thread that has its parent.
  Vector leaving{};
  Heads heads(starts, starts | run[0].is_load());
  if (has_run) {
    if (crossing.any) leaving = detail::out_of_line([=] { return add_gains(run, sums, crossing); });
    Row own[Chunk::STEPS];
#pragma unroll
    for (u32 i = 0; i < Chunk::STEPS; ++i) own[i] = run[i].word != 0 ? sums[run[i].cell()] : Row{};
#pragma unroll
    for (u32 i = Chunk::STEPS; i-- > 1;) {
      heads.any |= run[i].is_load();
      if (!run[i].is_load()) own[i - 1] = added(own[i - 1], own[i].vector());
    }
    // Held across the scan, these would spill registers.
#pragma unroll
    for (u32 i = 0; i < Chunk::STEPS; ++i) sums.set_if(run[i].word != 0, run[i].cell(), own[i]);
    if (!run[0].is_load()) leaving = leaving + own[0].vector();
  }
  const Scanned<Vector> scanned = scan.scan(leaving, heads, AddVectors{}, tile.spine_threads());
  if (!has_run) return;
  if (threadIdx.x == tile.spine_threads() - 1) carry.publish(scanned.inclusive, !scanned.inclusive_open);

  // The later runs' sum reaches back as far as the last head.
  bool is_reached = threadIdx.x > 0;
#pragma unroll
  for (u32 i = Chunk::STEPS; i-- > 0;) {
    if (is_reached & run[i].word != 0) sums.set(run[i].cell(), added(sums[run[i].cell()], scanned.exclusive));
    is_reached &= !run[i].is_load();
  }
}

// The second warp waits for what later tiles add to the carried nodes, and leaves it in `rest`. The first may be
// waiting for a rotation.
__device__ __forceinline__ void await_rest(const SumCarry& carry, Vector& rest) {
  if (threadIdx.x / WARP_SIZE != 1 || !carry.work.tile.is_continued()) return;
  const Vector found = carry.prefix();
  if (lane_place() == 0) rest = found;
}

}  // namespace kinscan::kinematics
