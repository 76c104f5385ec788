// Copies runs of packed coordinates between global and shared memory, 16 bytes at a time.
#pragma once
#include <kinscan/kinematics/geometry.cuh>

namespace kinscan::kinematics {

extern __shared__ __align__(16) unsigned char dynamic_shared[];

constexpr u32 PIECE = 16 / sizeof(Scalar);

// How many values `address` lies past a multiple of 16 bytes.
__device__ __forceinline__ u32 misalignment(const Scalar* address) {
  return reinterpret_cast<u64>(address) / sizeof(Scalar) % PIECE;
}

// All COPIERS threads of the block call this. Both sides have the same misalignment, and `count` ≤ MOST.
template <u32 COPIERS, u32 MOST>
__device__ __forceinline__ void copy_values(const Scalar* source, Scalar* target, u32 count, u32 misaligned) {
  const u32 before = detail::lesser((PIECE - misaligned) % PIECE, count), pieces = (count - before) / PIECE;
  const u32 edge = threadIdx.x < before ? threadIdx.x : threadIdx.x + pieces * PIECE;
  constexpr u32 ROUNDS = (MOST / PIECE + COPIERS - 1) / COPIERS;
  uint4 held[ROUNDS] = {};
  Scalar held_edge = 0;
#pragma unroll
  for (u32 round = 0; round < ROUNDS; ++round) {
    const u32 piece = round * COPIERS + threadIdx.x;
    if (piece < pieces) held[round] = reinterpret_cast<const uint4*>(source + before)[piece];
  }
  if (edge < count) held_edge = source[edge];
#pragma unroll
  for (u32 round = 0; round < ROUNDS; ++round) {
    const u32 piece = round * COPIERS + threadIdx.x;
    if (piece < pieces) reinterpret_cast<uint4*>(target + before)[piece] = held[round];
  }
  if (edge < count) target[edge] = held_edge;
}

}  // namespace kinscan::kinematics
