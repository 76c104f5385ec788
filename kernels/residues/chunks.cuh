// Cutting chains into chunks: runs of up to 32 residues, each taken by one warp, a residue to a lane.
//
// Chunks are counted from a chain's own start, and each chain has a tile state of its own. So the grouping of a scan,
// and with it every bit of a chain's result, depends on that chain alone.
#pragma once
#include <kinscan/residues/arguments.cuh>
#include <kinscan/scan/block_scan.cuh>
#include <kinscan/scan/tile_state.cuh>

namespace kinscan::residues {

__device__ __forceinline__ u32 chunks_in(u32 residues) { return (residues + WARP_SIZE - 1) / WARP_SIZE; }

// Taken from one lane, it shows the compiler that all lanes agree on it and on the branches that follow from it.
__device__ __forceinline__ u32 warp_in_block() { return __shfl_sync(ALL_LANES, threadIdx.x / WARP_SIZE, 0); }

// How many residues ahead of itself a scan prefetches its inputs, and a gradient its forces. On an H100, half these
// distances cost 4%, twice them up to 19%, and no prefetching 10 to 22%.
constexpr int AHEAD = 60000, FORCES_AHEAD = 30000;

struct Chunk : ChunkEntry {
  // The warp's number in the launch, and its residues. It has none if `count` is 0.
  u32 warp, first, count;
  // The offsets are malformed. Chunks then cover the residues with no regard to chains, only to mark their results.
  bool faulty;

  __device__ __forceinline__ Chunk(const Arguments& arguments, u32 warp) : ChunkEntry{}, warp(warp), faulty(false) {
    if (warp < arguments.warp_count) {
      if (arguments.entries == nullptr) {
        const u32 chunks = chunks_in(arguments.length);
        chain = warp / chunks, rank = warp % chunks;
        begin = chain * arguments.length, end = begin + arguments.length;
      } else {
        ChunkEntry::operator=(arguments.entries[warp]);
        faulty = *arguments.fault != 0;
        if (faulty) ChunkEntry::operator=({0, 0, warp < chunks_in(arguments.residue_count) ? arguments.residue_count : 0, warp});
      }
    }
    first = begin + rank * WARP_SIZE;
    count = end == 0 ? 0 : detail::lesser(end - first, WARP_SIZE);
  }

  // For a kernel whose warps never wait for one another.
  static __device__ __forceinline__ Chunk of_block(const Arguments& arguments) {
    return {arguments, blockIdx.x * WARPS + warp_in_block()};
  }

  // For a scan, whose warps wait only for those with an earlier ticket.
  template <Order ORDER>
  static __device__ __forceinline__ Chunk of_ticket(const Arguments& arguments, const Ticket& ticket) {
    const u32 number = ticket.number * WARPS + warp_in_block();
    return {arguments, ORDER == Order::Forward ? number : gridDim.x * WARPS - 1 - number};
  }

  // A lane past the chunk's end repeats the last residue, so that it can load as the others do.
  __device__ __forceinline__ u32 own_residue() const { return first + detail::lesser(lane_place(), count - 1); }

  // Asks L2 for the rows of `array` that lie `distance` residues on. All chunks together ask for each line about once.
  template <u32 ROW_LENGTH, class T>
  __device__ __forceinline__ void prefetch(const Arguments& arguments, const T* array, int distance) const {
    constexpr u32 LINE = 128 / sizeof(T);
    const u32 later = first + distance;
    if (later >= arguments.residue_count || later + count > arguments.residue_count) return;
#pragma unroll
    for (u32 start = 0; start < WARP_SIZE * ROW_LENGTH; start += WARP_SIZE * LINE) {
      const u32 at = start + lane_place() * LINE;
      if (at < count * ROW_LENGTH) detail::prefetch(array + u64(later) * ROW_LENGTH + at);
    }
  }

  // Likewise for what a chunk of a chain loads first. A scan's warps spend much of their time waiting for one another,
  // and this keeps the memory busy meanwhile.
  __device__ __forceinline__ void prefetch_inputs(const Arguments& arguments, int distance) const {
    prefetch<1>(arguments, arguments.kinds, distance);
    prefetch<TORSION_NUMBERS>(arguments, arguments.inputs.torsions, distance);
    const u32 later = warp + distance / int(WARP_SIZE);
    if (arguments.entries && warp % 2 == 0 && later < arguments.warp_count) detail::prefetch(arguments.entries + later);
  }

  // Sets this chunk's rows of `array`, if there is one.
  template <class T>
  __device__ __forceinline__ void fill(T* array, u32 row_length, T value) const {
    if (array == nullptr) return;
#pragma unroll 1
    for (u32 i = lane_place(); i < count * row_length; i += WARP_SIZE) array[u64(first) * row_length + i] = value;
  }
};

// The segmented scan of one value a lane, as a part of the chunk's chain. All lanes make each call.
template <class T, Order ORDER>
class ChainScan {
 public:
  // Make it as early as possible. Streaming has pushed the tile state out of L2, and on an H100 the look-back's wait for
  // memory would add a third to the whole kernel.
  __device__ __forceinline__ ChainScan(const Arguments& arguments, const TileScratch& scratch, const Ticket& ticket,
                                       const Chunk& chunk)
      : tiles(chunks_in(chunk.end - chunk.begin)),
        tile(ORDER == Order::Forward ? chunk.rank : tiles - 1 - chunk.rank),
        state(scratch, ticket, tiles, first_word(arguments, chunk)) {
    if (CHAINED && tiles > 1) state.prefetch_own(tile);
  }

  template <class Combine>
  __device__ __forceinline__ Scanned<T> scan(const T& value, bool head, Combine combine) const {
    const u32 heads = warp_heads<ORDER>(head), lane = lane_place<ORDER>();
    Scanned<T> result{warp_segmented_scan<ORDER>(value, heads, combine)};
    if (tiles > 1 && lane == WARP_SIZE - 1) state.publish(tile, result.inclusive, heads != 0);
    // Only a chunk that starts in the middle of a chain has no head in its first lane.
    T prefix{};
    if (!(heads & 1)) {
      prefix = state.prefix(tile, combine);
      if ((heads & detail::bits_through(lane)) == 0) result.inclusive = combine(prefix, result.inclusive);
    }
    result.exclusive = shuffle_from_earlier<ORDER>(result.inclusive, 1);
    if (lane == 0) result.exclusive = prefix;
    result.has_exclusive = !head;
    return result;
  }

 private:
  static __device__ __forceinline__ u64 first_word(const Arguments& arguments, const Chunk& chunk) {
    const u32 runs = chunk.begin >> arguments.slot_shift;
    const u64 slot = u64(chunk.chain) * arguments.slots_per_chain + runs + runs / WARP_SIZE;
    // The state of a single tile has 16 slots.
    return slot * (TileState<T>::words(1) / 16);
  }

  u32 tiles, tile;
  TileState<T> state;
};

// How many of `count` residues are masked, before the first that is not. They are `mask[0]`, `mask[step]` and so on.
__device__ __forceinline__ u32 count_padding(const u8* mask, int step, u32 count) {
  constexpr u32 IN_FLIGHT = 8;
  for (u32 start = 0; start < count; start += IN_FLIGHT * WARP_SIZE) {
    u32 found = count;
#pragma unroll
    for (u32 round = 0; round < IN_FLIGHT; ++round) {
      const u32 i = start + round * WARP_SIZE + lane_place();
      if (i < count && __ldg(mask + step * static_cast<long long>(i))) found = detail::lesser(found, i);
    }
    for (u32 distance = 1; distance < WARP_SIZE; distance *= 2) {
      found = detail::lesser(found, __shfl_xor_sync(ALL_LANES, found, distance));
    }
    if (found < count) return found;
  }
  return count;
}

// Fills the zeroed `entries`, a warp to a chain.
//
// As on a merge path, a chain's first entry is the number of whole chunks before it, plus some spare for each earlier
// chain. That leaves room for every chain's chunks, and needs no sum over the chains.
__device__ __forceinline__ void cut_chains(const Arguments& arguments, const TileScratch&) {
  const u32 chain = blockIdx.x * WARPS + warp_in_block();
  if (chain >= arguments.chain_count) return;
  const auto offset = [&](u32 i) -> u64 { return arguments.offsets ? arguments.offsets[i] : u64(i) * arguments.length; };
  const u64 begin = offset(chain), end = offset(chain + 1);
  if (begin > end || end > arguments.residue_count || (chain == 0 && begin != 0) ||
      (chain + 1 == arguments.chain_count && end != arguments.residue_count)) {
    *arguments.fault = 1;
    return;
  }

  ChunkEntry* entries = arguments.entries + begin / WARP_SIZE + u64(chain) * arguments.spare_warps;
  const auto cut = [&](u32 from, u32 to, bool scanned) {
#pragma unroll 1
    for (u32 rank = lane_place(); rank < chunks_in(to - from); rank += WARP_SIZE) {
      const u32 first = from + rank * WARP_SIZE;
      // Each chunk of padding stands alone, so that it keeps out of the chain's tile state.
      entries[rank] = scanned ? ChunkEntry{chain, from, to, rank} : ChunkEntry{chain, first, detail::lesser(first + WARP_SIZE, to), 0};
    }
    entries += chunks_in(to - from);
  };
  u32 from = begin, to = end;
  if (arguments.trims) {
    from += count_padding(arguments.mask + from, 1, to - from);
    to -= count_padding(arguments.mask + to - 1, -1, to - from);
  }
  cut(begin, from, false);
  cut(from, to, true);
  cut(to, end, false);
}

}  // namespace kinscan::residues
