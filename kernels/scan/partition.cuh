// Cutting segmented items into tiles of equal work.
//
// Merge path lines up the items and the segments' ends in one sequence, in which a segment's end comes just
// after its last item. It cuts that sequence into equal parts, so a tile has a bounded number of both items
// and ends, whatever the segments' lengths.
#pragma once
#include <kinscan/scan/warp_scan.cuh>

namespace kinscan {

// Segment `s` is items `offsets[s]` to `offsets[s + 1] - 1`. The `count + 1` offsets are sorted, start
// at 0 and end at `items`. `Offsets` is a pointer, or anything else that can be indexed.
template <class Offsets>
struct Segments {
  Offsets offsets;
  u32 count;
  u64 items;
};

// A place between two tiles: the numbers of items and of segment ends before it.
struct alignas(16) Split {
  u64 item;
  u32 segment;
};

// Items `begin.item` to `end.item - 1`, which lie in segments `begin.segment` to `end.segment`. Each
// segment before `end.segment` ends in this tile, and in no other.
struct Tile {
  Split begin, end;
};

enum class Partition {
  // A tile holds at most `slots` items and ends together.
  MergePath,
  // A tile holds at most `slots` items, and any number of ends.
  EqualItems,
};

// The number of tiles, at least one. With merge path it is `(items + segments) / slots`, rounded up.
template <Partition PARTITION = Partition::MergePath, class Offsets>
__device__ __forceinline__ u32 tile_count(const Segments<Offsets>& segments, u32 slots) {
  const u64 total = segments.items + (PARTITION == Partition::MergePath ? segments.count : 0);
  return total == 0 ? 1 : (total + slots - 1) / slots;
}

namespace detail {

// The search for the split after the first `position` items and ends. The number of ends before that split
// is known to lie between `low` and `high`, both included.
template <Partition PARTITION, class Offsets>
struct SplitSearch {
  static constexpr bool MERGES = PARTITION == Partition::MergePath;
  const Segments<Offsets>& segments;
  u64 position;
  u32 low, high;

  __device__ __forceinline__ SplitSearch(const Segments<Offsets>& segments, u64 wanted, u32 at_least)
      : segments(segments), position(lesser(wanted, segments.items + (MERGES ? segments.count : 0))) {
    if (MERGES) {
      low = greater<u64>(at_least, position - lesser(position, segments.items));
      high = lesser<u64>(position, segments.count);
    } else {
      high = wanted == 0 ? 0 : segments.count;
      low = position == segments.items ? high : at_least;
    }
  }

  __device__ __forceinline__ bool ends_before(u32 segment) const {
    const u64 end = segments.offsets[u64(segment) + 1];
    return MERGES ? end + segment < position : end <= position;
  }

  __device__ __forceinline__ Split split() const { return {MERGES ? position - low : position, low}; }
};

}  // namespace detail

// The split before `tile`, by one thread's binary search. `at_least` is any lower bound on its
// `segment`, such as an earlier tile's.
template <Partition PARTITION = Partition::MergePath, class Offsets>
__device__ __forceinline__ Split find_split(const Segments<Offsets>& segments, u32 tile, u32 slots, u32 at_least = 0) {
  detail::SplitSearch<PARTITION, Offsets> search(segments, u64(tile) * slots, at_least);
  // The search settles one bit of the answer at a time, from the highest. Neighbouring threads then read the
  // same offsets until their answers differ, which saves memory traffic.
  u32 ends = 0;
  for (u32 bit = 1u << detail::highest_bit(search.high | 1); bit > 0; bit /= 2) {
    const u32 more = ends | bit;
    if (more <= search.low || (more <= search.high && search.ends_before(more - 1))) ends = more;
  }
  search.low = ends;
  return search.split();
}

namespace detail {

// Finds both splits of `tile`. Each half of a warp searches for one, and reads 16 offsets at a time, so it
// waits for memory a quarter as often as `find_split`. All lanes call it, and all get the result.
template <Partition PARTITION = Partition::MergePath, class Offsets>
__device__ __forceinline__ Tile find_tile(const Segments<Offsets>& segments, u32 tile, u32 slots, u32 at_least = 0,
                                          u32 at_most = 0xffffffffu) {
  constexpr u32 PROBES = WARP_SIZE / 2;
  const u32 half = lane_place() / PROBES, probe = lane_place() % PROBES;
  SplitSearch<PARTITION, Offsets> search(segments, (u64(tile) + half) * slots, at_least);
  search.high = lesser(search.high, at_most);
  while (__any_sync(ALL_LANES, search.low < search.high)) {
    const u64 stride = (search.high - search.low) / PROBES + 1;
    const u64 segment = search.low + (probe + 1) * stride - 1;
    const u32 votes = __ballot_sync(ALL_LANES, segment < search.high && search.ends_before(segment));
    search.low += __popc(votes >> half * PROBES & bits_through(PROBES - 1)) * stride;
    search.high = lesser<u64>(search.high, search.low + stride - 1);
  }
  return {shuffle(search.split(), 0), shuffle(search.split(), PROBES)};
}

}  // namespace detail
}  // namespace kinscan
