// Copies runs of packed coordinates between global and shared memory, 16 bytes at a time.
#pragma once
#include <kinscan/kinematics/geometry.cuh>
#include <kinscan/kinematics/ptx.cuh>
#include <kinscan/scan/ptx.cuh>

namespace kinscan::kinematics {

extern __shared__ __align__(16) unsigned char dynamic_shared[];

constexpr u32 PIECE = 16 / sizeof(Scalar);

// How many values `address` lies past a multiple of 16 bytes.
__device__ __forceinline__ u32 misalignment(const Scalar* address) {
  return reinterpret_cast<u64>(address) / sizeof(Scalar) % PIECE;
}

// A run of values: `before` of them up to a multiple of 16 bytes, then `whole` in whole pieces, and then a few more.
// The first threads take one each of those at the two ends, and `edge` is this thread's.
struct Pieces {
  u32 before, whole, edge;

  __device__ __forceinline__ Pieces(u32 count, u32 misaligned)
      : before(detail::lesser((PIECE - misaligned) % PIECE, count)), whole((count - before) / PIECE * PIECE),
        edge(threadIdx.x < before ? threadIdx.x : threadIdx.x + whole) {}
};

// Starts to copy. All COPIERS threads of the block call this, and later `finish_copies` and a barrier.
// Both sides have the same misalignment.
template <u32 COPIERS>
__device__ __forceinline__ void load_values(const Scalar* global, Scalar* shared, u32 count, u32 misaligned) {
  const auto [before, whole, edge] = Pieces(count, misaligned);
  const Scalar* source = global + before + threadIdx.x * PIECE;
  const Scalar* const end = shared + before + whole;
#pragma unroll 1
  for (Scalar* target = shared + before + threadIdx.x * PIECE; target < end; target += COPIERS * PIECE, source += COPIERS * PIECE) {
    detail::start_copy(target, source);
  }
  if (edge < count) shared[edge] = global[edge];
}

// The other way, once the threads have written their share of `shared`. It holds the barrier, and ends the block's work.
template <u32 COPIERS>
__device__ __forceinline__ void store_values(const Scalar* shared, Scalar* global, u32 count, u32 misaligned) {
  release_to_bulk_copy();
  __syncthreads();
  if (HAS_BULK_COPY && threadIdx.x >= WARP_SIZE) return;
  const auto [before, whole, edge] = Pieces(count, misaligned);
  if (edge < count) global[edge] = shared[edge];
  if constexpr (HAS_BULK_COPY) {
    if (threadIdx.x == 0 && whole > 0) bulk_store(global + before, shared + before, whole * sizeof(Scalar));
  } else {
    for (u32 first = before + threadIdx.x * PIECE; first < before + whole; first += COPIERS * PIECE) {
      *reinterpret_cast<uint4*>(global + first) = *reinterpret_cast<const uint4*>(shared + first);
    }
  }
}

}  // namespace kinscan::kinematics
