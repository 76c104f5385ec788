// The lists of steps that threads follow through a tile. `src/kinematics/gpu/steps.rs` writes them.
//
// No loop that does geometry over steps is unrolled. A multiprocessor's blocks are all at different places in the kernel,
// so its whole path should fit in the instruction cache. On Hopper that holds about 2,000 instructions.
#pragma once
#include <kinscan/scan/types.cuh>

namespace kinscan::kinematics {

// One node to place, in 16 bits. A word of zero ends a list.
struct Step {
  // A BOND or JUMP hangs from the node of the step before. LOAD names a node that is already placed, which on the spine
  // is a segment's head. Any lower code is a bond from a parent that the code itself locates.
  static constexpr u32 BOND = 29, JUMP = 30, LOAD = 31;
  u32 word;

  __device__ __forceinline__ u32 cell() const { return word & 1023; }
  // A later step or generation reads this node's frame from shared memory.
  __device__ __forceinline__ bool is_kept() const { return word & 1024; }
  __device__ __forceinline__ u32 code() const { return word >> 11; }
  __device__ __forceinline__ bool is_bond() const { return word < JUMP << 11; }
  __device__ __forceinline__ bool is_load() const { return word >= LOAD << 11; }
  __device__ __forceinline__ bool names_parent() const { return word < BOND << 11; }
  // Codes 1 to 24 count the cells of the two octets before the node's, and then of its own.
  __device__ __forceinline__ u32 parent() const { return (word & 1016) + code() - 17; }
};

// Up to four steps of one thread, and then zeros. A warp's 32 chunks make a *line*.
struct alignas(8) Chunk {
  static constexpr u32 STEPS = 4;
  u32 low, high;

  __device__ __forceinline__ Step operator[](u32 index) const { return {(index < 2 ? low : high) >> index % 2 * 16 & 0xffff}; }

  __device__ __forceinline__ bool is_empty() const { return low == 0; }

  // Without its first step.
  __device__ __forceinline__ Chunk rest() const { return {__funnelshift_r(low, high, 16), high >> 16}; }

  // Returns the last step.
  template <class Visit>
  __device__ __forceinline__ Step descend(Visit visit) const {
    Step step{};
#pragma unroll 1
    for (Chunk left = *this; !left.is_empty(); left = left.rest()) visit(step = left[0]);
    return step;
  }

  // Likewise, but the last step is not visited.
  template <class Visit>
  __device__ __forceinline__ Step descend_to_last(Visit visit) const {
    Chunk left = *this;
#pragma unroll 1
    for (; left.low > 0xffff; left = left.rest()) visit(left[0]);
    return {left.low};
  }

  template <class Visit>
  __device__ __forceinline__ void ascend(Visit visit) const {
    Chunk left = high == 0 ? Chunk{0, low} : *this;
    if (left.high >> 16 == 0) left = left.raised();
#pragma unroll 1
    for (; left.high != 0; left = left.raised()) visit(Step{left.high >> 16});
  }

 private:
  __device__ __forceinline__ Chunk raised() const { return {low << 16, __funnelshift_l(low, high, 16)}; }
};

}  // namespace kinscan::kinematics
