// The device-wide searches: load-balancing search, and the first index that passes a test. Private.
#pragma once
#include <kinscan/scan/load_balance.cuh>
#include <kinscan/scan/parameters.cuh>

namespace kinscan::detail {

// Each block takes one merge-path tile.
template <u32 THREADS, u32 SLOTS, class Visit>
__device__ __forceinline__ void for_each_item(const Segments<AnyOffsets>& segments, Visit visit) {
  __shared__ BlockLoadBalance<THREADS, SLOTS> balance;
  const Tile tile = balance.load(segments, blockIdx.x);
#pragma unroll 4
  for (u64 index = tile.begin.item + threadIdx.x; index < tile.end.item; index += THREADS) {
    const Position at = balance.position(segments, index);
    visit(at.index, at.segment, at.rank);
  }
}

// `found` starts as `count`. The grid sweeps the indices in rising order, and each warp stops once it
// has passed a match, so that the work is proportional to the answer.
template <class Test>
__device__ __forceinline__ void find_first(u64 count, u64* found, Test test) {
  constexpr u32 IN_FLIGHT = 8, STRETCH = IN_FLIGHT * WARP_SIZE;
  const u64 warp = (u64(blockIdx.x) * blockDim.x + threadIdx.x) / WARP_SIZE;
  const u64 stride = u64(gridDim.x) * blockDim.x * IN_FLIGHT;
  for (u64 start = warp * STRETCH; __all_sync(ALL_LANES, start < load_relaxed(found)); start += stride) {
    u32 first = STRETCH;
#pragma unroll
    for (u32 round = 0; round < IN_FLIGHT; ++round) {
      const u32 place = round * WARP_SIZE + lane_place();
      if (start + place < count && test(start + place)) first = lesser(first, place);
    }
    if (__any_sync(ALL_LANES, first < STRETCH)) {
      for (u32 distance = 1; distance < WARP_SIZE; distance *= 2) {
        first = lesser(first, __shfl_xor_sync(ALL_LANES, first, distance));
      }
      if (lane_place() == 0) atomicMin(found, start + first);
      return;
    }
  }
}

}  // namespace kinscan::detail
