// Sums a vector over every subtree of a tile: a walk of the branches, then a reversed segmented scan of the spine.
//
// The vectors are the first three numbers of a `Row` of shared memory for each slot. The fourth is left as it is.
// A `Crossing` gives what a sum gains as it passes from a jump to the jump's parent:
//
//     any          whether there is anything to gain, in the whole tile
//     gain(row)    for the jump that has this row
#pragma once
#include <kinscan/kinematics/descent.cuh>

namespace kinscan::kinematics {

struct AddVectors {
  __device__ __forceinline__ Vector operator()(const Vector& earlier, const Vector& later) const { return earlier + later; }
};

using GradientWork = Work<GRADIENT_THREADS>;
using SumCarry = Carry<GRADIENT_THREADS, Vector, AddVectors, Order::Reversed>;

__device__ __forceinline__ void add_to(Row& sum, const Vector& more) {
  const Row before = sum;
  sum = Row::of(before.vector() + more, before.w);
}

// Leaves each branch node its subtree's sum, and each spine node its own vector plus its branches'. `last` is the
// last chunk of this thread's branches. GAINS is `crossing.any`, which keeps its test out of the loop.
template <bool GAINS, class Crossing>
__device__ __forceinline__ void sum_branches(const Program& program, Chunk last, Row* sums, const Crossing& crossing) {
  // Whether the node of the step just taken hangs from that of the step before it.
  bool passes = false;
  Vector total{};
  program.ascend(last, [&](Step step) {
    const bool adds = step.is_bond() && step.back() > 0;
    Row &own = sums[step.slot()], *parent = &own - step.back();
    Row before;
    if (adds) before = *parent;
    const Row given = own;
    total = passes ? given.vector() + total : given.vector();
    if (passes) own = Row::of(total, given.w);
    if (adds) *parent = Row::of(before.vector() + total, before.w);
    if (GAINS && step.code() == Step::JUMP) total = total + crossing.gain(given);
    passes = step.code() == Step::BOND || step.code() == Step::JUMP;
  });
}

// The threads take the runs of the spine in reverse order.
__device__ __forceinline__ Chunk mirrored_run(const GradientWork& work) {
  const u32 mirror = work.tile.spine_threads() - 1 - threadIdx.x;
  return mirror < GRADIENT_THREADS ? work.own.chunks()[mirror] : Chunk{};
}

// Completes the spine's sums, but for what later tiles add to the carried nodes. All threads call this, once they
// all see the branches' sums. It holds one barrier, and stores after it.
//
// Nothing flows on from a head, so going backwards each one starts a new segment with a sum of zero.
template <class Crossing>
__device__ __forceinline__ void sum_spine(const SumCarry& carry, Chunk run, Row* sums, const Crossing& crossing) {
  __shared__ BlockSegmentedScan<Vector, GRADIENT_THREADS> scan;
  const Tile& tile = carry.work.tile;
  Row own[Chunk::STEPS] = {};
#pragma unroll
  for (u32 i = 0; i < Chunk::STEPS; ++i) {
    if (run[i].word != 0) own[i] = sums[run[i].slot()];
  }

  // The parent of a run's first node is another thread's.
  Vector leaving{};
  if (crossing.any) {
    if (run[0].code() == Step::JUMP) leaving = crossing.gain(own[0]);
#pragma unroll
    for (u32 i = 1; i < Chunk::STEPS; ++i) {
      if (run[i].code() == Step::JUMP) add_to(own[i - 1], crossing.gain(own[i]));
    }
  }

  Heads heads(threadIdx.x == 0 && !tile.is_continued());
  Vector total{};
#pragma unroll
  for (u32 i = Chunk::STEPS; i-- > 0;) {
    total = total + own[i].vector();
    if (run[i].code() == Step::LOAD) total = {}, heads.any = true;
  }
  const Scanned<Vector> scanned = scan.scan(total + leaving, heads, AddVectors{}, tile.spine_threads());
  if (threadIdx.x == tile.spine_threads() - 1) carry.publish(scanned.inclusive, !scanned.inclusive_open);

  total = threadIdx.x == 0 ? Vector{} : scanned.exclusive;
#pragma unroll
  for (u32 i = Chunk::STEPS; i-- > 0;) {
    total = total + own[i].vector();
    if (run[i].word != 0) sums[run[i].slot()] = Row::of(total, own[i].w);
    if (run[i].code() == Step::LOAD) total = {};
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
