// A warp's rows in shared memory, where each lane works on its own. They move to and from global memory 16 bytes a
// lane. All lanes of the warp make each call.
#pragma once
#include <kinscan/residues/chunks.cuh>

namespace kinscan::residues {

// Room for MOST values, which lie as far past a multiple of 16 bytes as they do in global memory.
template <class T, u32 MOST>
class Staging {
 public:
  // Starts to load values `first` to `first + count - 1` of an array of `length`, and says where they will be. `await`
  // must follow. Whole pieces bring a few of the neighbours' values along, which spares waiting for single ones.
  __device__ __forceinline__ const T* start_loading(const T* array, u64 length, u64 first, u32 count) {
    const u32 before = misalignment(array + first), pieces = (before + count + PIECE - 1) / PIECE;
    if (first >= before && first - before + pieces * PIECE <= length) {
      const T* source = array + first - before;
      for_each_piece(pieces, [&](u32 at) { detail::start_copy(values + at, source + at); });
    } else {
#pragma unroll 1
      for (u32 i = lane_place(); i < count; i += WARP_SIZE) values[before + i] = array[first + i];
    }
    return values + before;
  }

  static __device__ __forceinline__ void await() {
    detail::finish_copies();
    __syncwarp();
  }

  // Where to put the values that `store` will write to `target`. Whatever was loaded is lost.
  __device__ __forceinline__ T* room_for(const T* target) {
    __syncwarp();
    return values + misalignment(target);
  }

  // Likewise, and all of them are zero.
  __device__ __forceinline__ T* zeroed_room_for(const T* target) {
    __syncwarp();
    for_each_piece(PIECES, [&](u32 at) { *reinterpret_cast<uint4*>(values + at) = {}; });
    return room_for(target);
  }

  __device__ __forceinline__ void store(T* target, u32 count) const {
    __syncwarp();
    const T* staged = values + misalignment(target);
    const u32 before = detail::lesser((PIECE - misalignment(target)) % PIECE, count), pieces = (count - before) / PIECE;
    for_each_piece(pieces, [&](u32 at) {
      *reinterpret_cast<uint4*>(target + before + at) = *reinterpret_cast<const uint4*>(staged + before + at);
    });
    const u32 edge = lane_place() < before ? lane_place() : lane_place() + pieces * PIECE;
    if (edge < count) target[edge] = staged[edge];
  }

 private:
  static constexpr u32 PIECE = 16 / sizeof(T), PIECES = (MOST + 2 * PIECE - 2) / PIECE;

  static __device__ __forceinline__ u32 misalignment(const T* address) {
    return reinterpret_cast<u64>(address) / sizeof(T) % PIECE;
  }

  // Calls `visit` with the first value of each piece.
  template <class Visit>
  static __device__ __forceinline__ void for_each_piece(u32 pieces, Visit visit) {
#pragma unroll
    for (u32 first = 0; first < PIECES; first += WARP_SIZE) {
      if (first + lane_place() < pieces) visit((first + lane_place()) * PIECE);
    }
  }

  alignas(16) T values[PIECES * PIECE];
};

__device__ __forceinline__ Vector atom_at(const Real* row, u32 place) {
  return {row[3 * place], row[3 * place + 1], row[3 * place + 2]};
}

__device__ __forceinline__ void set_atom(Real* row, u32 place, const Vector& v) {
  row[3 * place] = v.x, row[3 * place + 1] = v.y, row[3 * place + 2] = v.z;
}

}  // namespace kinscan::residues
