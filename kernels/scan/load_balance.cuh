// Load-balancing search in one block: for each item of a tile, its segment and its rank there.
#pragma once
#include <kinscan/scan/boundaries.cuh>

namespace kinscan {

struct Position {
  u64 index;
  u32 segment;
  // The item's place in its segment, from 0.
  u64 rank;
};

// Declare one `__shared__`. It serves a tile of up to SLOTS items, and any thread may ask about any item.
template <u32 THREADS, u32 SLOTS>
class BlockLoadBalance {
 public:
  // Finds merge-path tile `number` of `tile_count(segments, SLOTS)` and prepares it. All threads call
  // it. It holds two barriers, and another must come before the next call.
  template <class Offsets>
  __device__ __forceinline__ Tile load(const Segments<Offsets>& segments, u32 number) {
    if (threadIdx.x < WARP_SIZE) {
      const Tile found = detail::find_tile(segments, number, SLOTS);
      if (threadIdx.x == 0) tile = found;
    }
    owners.clear();
    __syncthreads();
    owners.mark(segments, tile, tile.begin.item);
    __syncthreads();
    return tile;
  }

  // The position of item `index` of the loaded tile.
  template <class Offsets>
  __device__ __forceinline__ Position position(const Segments<Offsets>& segments, u64 index) const {
    const u32 segment = owners.segment_at(index - tile.begin.item);
    return {index, segment, index - segments.offsets[segment]};
  }

 private:
  Tile tile;
  detail::BlockOwners<THREADS, SLOTS> owners;
};

}  // namespace kinscan
