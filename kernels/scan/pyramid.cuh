// The middle step of reduce-then-scan: a segmented scan of the tiles' aggregates, in place. Private.
//
// The aggregates are the lowest level of a *pyramid*. Going up, each block folds THREADS entries of a level
// into one entry of the level above. Going down, each block scans its entries again. Its prefix is the entry
// of the block before it in the level above, which is scanned by then. No block waits for another.
#pragma once
#include <kinscan/scan/block_scan.cuh>

namespace kinscan::detail {

template <class T>
struct alignas(alignof(T) > 16 ? alignof(T) : 16) Aggregate {
  T value;
  bool has_head;
};

enum class Direction { Up, Down };

// `above` is not read by a level's first block, so the top level needs none.
template <Direction DIRECTION, u32 THREADS, class T, class Combine>
__device__ __forceinline__ void pyramid_block(Aggregate<T>* level, u32 entries, Aggregate<T>* above, Combine combine) {
  __shared__ BlockSegmentedScan<T, THREADS> block;
  const u32 first = blockIdx.x * THREADS, count = lesser(entries - first, THREADS);
  Aggregate<T>& own = level[first + lesser<u32>(threadIdx.x, count - 1)];
  Aggregate<T> entry{};
  if (threadIdx.x < count) entry = own;
  Scanned<T> scanned = block.scan(entry.value, entry.has_head, combine, count);
  if constexpr (DIRECTION == Direction::Up) {
    if (threadIdx.x == count - 1) above[blockIdx.x] = {scanned.inclusive, !scanned.open};
  } else if (threadIdx.x < count) {
    if (scanned.open) scanned.prepend(above[blockIdx.x - 1].value, combine);
    own.value = scanned.inclusive;
  }
}

}  // namespace kinscan::detail
