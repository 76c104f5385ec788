// What a block knows of its tile's segments, in shared memory. Private; load_balance.cuh is its public face.
//
// A *slot* is an item's place in the tile. Slot 0 is the item `origin`, which is the tile's first item or
// one shortly before it, and the tile ends at or before slot SLOTS.
//
// Both classes are used in the same way. Declare one `__shared__`. All threads call `clear`, and after a
// barrier they call `mark`. After another barrier, any thread may read.
#pragma once
#include <kinscan/scan/partition.cuh>

namespace kinscan::detail {

// Calls `visit(segment, start, end)` for each segment that has an item or its end in the tile. All
// threads call it. Each takes a few neighbouring segments, and reads all their offsets before it uses
// any, so that it waits for memory only once.
template <u32 THREADS, class Offsets, class Visit>
__device__ __forceinline__ void for_each_segment(const Segments<Offsets>& segments, const Tile& tile, Visit visit) {
  constexpr u32 IN_FLIGHT = 4;
  const u64 end = lesser<u64>(u64(tile.end.segment) + 1, segments.count);
#pragma unroll 1
  for (u64 first = u64(tile.begin.segment) + threadIdx.x * IN_FLIGHT; first < end; first += THREADS * IN_FLIGHT) {
    const u32 count = lesser<u64>(end - first, IN_FLIGHT);
    u64 offset[IN_FLIGHT + 1];
#pragma unroll
    for (u32 i = 0; i <= IN_FLIGHT; ++i) offset[i] = segments.offsets[first + lesser(i, count)];
#pragma unroll
    for (u32 i = 0; i < IN_FLIGHT; ++i) {
      if (i < count) visit(u32(first + i), offset[i], offset[i + 1]);
    }
  }
}

// Where the segments start and end, as one bit for each slot. A plain scan needs no more than this.
template <u32 THREADS, u32 SLOTS>
class BlockBoundaries {
 public:
  __device__ __forceinline__ void clear() {
#pragma unroll
    for (u32 first = 0; first < WORDS; first += THREADS) {
      if (first + THREADS <= WORDS || first + threadIdx.x < WORDS) bits[first + threadIdx.x] = 0;
    }
  }

  // Sets a bit for each offset that lies in the tile or at its end. With tiny segments of small values,
  // the offsets have about as many bytes as the items, so they too are read in aligned chunks.
  template <class Offset>
  __device__ __forceinline__ void mark(const Segments<const Offset*>& segments, const Tile& tile, u64 origin) {
    constexpr u32 PER_CHUNK = sizeof(uint4) / sizeof(Offset);
    // These run from the start of the tile's first segment to the end of its last.
    const Offset* const offsets = segments.offsets + tile.begin.segment;
    const u64 count = u64(tile.end.segment - tile.begin.segment) + 1 + (tile.end.segment < segments.count);
    // Only the first and the last can lie outside the tile. The chunks leave those two out, and so
    // need no check. A few threads check one each of the offsets before and after the chunks.
    const u32 leading = PER_CHUNK - reinterpret_cast<u64>(offsets) / sizeof(Offset) % PER_CHUNK;
    const u32 chunks = count > leading ? (count - leading - 1) / PER_CHUNK : 0;
    const u64 own = threadIdx.x + (threadIdx.x < leading ? 0 : u64(chunks) * PER_CHUNK);
    const u64 offset = own < count ? __ldg(offsets + own) : ~0ull;
    mark_chunks<Offset>(reinterpret_cast<const uint4*>(offsets + leading), chunks, origin);
    if (offset >= tile.begin.item && offset <= tile.end.item) set(offset - origin);
  }

  // Bit `i`, for `i` from 0 to 32, is set if a boundary lies just before slot `first + i`.
  __device__ __forceinline__ u64 from(u32 first) const {
    return (u64(bits[first / 32 + 1]) << 32 | bits[first / 32]) >> first % 32;
  }

 protected:
  __device__ __forceinline__ void set(u32 slot) { atomicOr(&bits[slot / 32], 1u << slot % 32); }

 private:
  // A slot is small, so the low 32 bits of an offset and of `origin` are enough to find it.
  template <class Offset>
  __device__ __forceinline__ void mark_chunks(const uint4* chunks, u32 count, u32 origin) {
    constexpr u32 IN_FLIGHT = 4;
#pragma unroll 1
    for (u32 first = threadIdx.x; first < count; first += THREADS * IN_FLIGHT) {
      // A thread that runs out of chunks marks its first one again, which does no harm. With a branch
      // here instead, the compiler would make each load wait for the one before.
      uint4 own[IN_FLIGHT];
#pragma unroll
      for (u32 i = 0; i < IN_FLIGHT; ++i) own[i] = __ldg(chunks + (first + i * THREADS < count ? first + i * THREADS : first));
#pragma unroll
      for (const uint4& chunk : own) {
        set(chunk.x - origin);
        set(chunk.z - origin);
        if constexpr (sizeof(Offset) == sizeof(u32)) {
          set(chunk.y - origin);
          set(chunk.w - origin);
        }
      }
    }
  }

  static constexpr u32 WORDS = SLOTS / 32 + 2;
  u32 bits[WORDS];
};

// The boundaries, and also each slot's *owner*: the number of its segment.
template <u32 THREADS, u32 SLOTS>
class BlockOwners : public BlockBoundaries<THREADS, SLOTS> {
 public:
  // An owner is written only for each segment's first slot and for every 32nd slot. So a long segment
  // costs few writes, and `segment_at` finds the nearest written owner from one word of boundaries.
  template <class Offsets>
  __device__ __forceinline__ void mark(const Segments<Offsets>& segments, const Tile& tile, u64 origin) {
    for_each_segment<THREADS>(segments, tile, [&](u32 segment, u64 start, u64 end) {
      if (start >= tile.begin.item && start < tile.end.item) this->set(start - origin);
      // Any other end within the tile is the next segment's start.
      if (end == tile.end.item) this->set(end - origin);
      const u64 first = greater(start, tile.begin.item), after = lesser(end, tile.end.item);
      if (first >= after) return;
      const u32 slots = after - origin;
      u32 slot = first - origin;
      owners[start < tile.begin.item ? slot / 32 * 32 : slot] = segment;
#pragma unroll 1
      for (slot = slot / 32 * 32 + 32; slot < slots; slot += 32) owners[slot] = segment;
    });
  }

  __device__ __forceinline__ u32 segment_at(u32 slot) const {
    const u32 first = slot / 32 * 32;
    const u32 earlier = u32(this->from(first)) & bits_through(slot % 32);
    return owners[first + highest_bit(earlier | 1)];
  }

 private:
  u32 owners[SLOTS];
};

}  // namespace kinscan::detail
