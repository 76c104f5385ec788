// What the host hands to the device-wide kernels. Private; src/scan/cuda has a twin of each type.
#pragma once
#include <kinscan/scan/partition.cuh>
#include <kinscan/scan/ticket.cuh>

namespace kinscan::detail {

enum class Kind { Inclusive, Exclusive, Reduce };
enum class Initial { None, One, PerSegment };
enum class Scheduling { BlockPerTile, Persistent };

// Offsets of 32 or 64 bits. The width is not a template parameter, so one kernel serves both.
struct AnyOffsets {
  const void* address;
  u64 wide;

  __device__ __forceinline__ u64 operator[](u64 i) const {
    return wide ? __ldg(static_cast<const u64*>(address) + i) : __ldg(static_cast<const u32*>(address) + i);
  }
};

// Calls `visit` with `segments` over a plain pointer. A loop that chose the width for each offset would
// wait for each load before it started the next.
template <class Visit>
__device__ __forceinline__ void with_known_width(const Segments<AnyOffsets>& segments, Visit visit) {
  if (segments.offsets.wide) {
    visit(Segments<const u64*>{static_cast<const u64*>(segments.offsets.address), segments.count, segments.items});
  } else {
    visit(Segments<const u32*>{static_cast<const u32*>(segments.offsets.address), segments.count, segments.items});
  }
}

struct Parameters {
  Segments<AnyOffsets> segments;
  TileScratch scratch;
  // The split before each tile and one after the last, or null if the blocks search for their own.
  Split* splits;
  // One `Aggregate` for each tile, in reduce-then-scan.
  void* pyramid;
  const void* input;
  void* output;
  const void* initial_values;
  u32 tiles;
  // How far ahead of itself a tile prefetches the splits and the tile state, and how far the input.
  u32 prefetch_tiles;
  long long prefetch_bytes;
  u64 initial[32];
};

}  // namespace kinscan::detail
