// Decoupled look-back for any value, grouped in the same way on every run.
//
// Each tile publishes its *aggregate*, which is its fold from its last head. The aggregate is *closed* if
// the tile holds a head, since nothing earlier then matters to later tiles. A tile's *prefix* is the fold of
// the earlier aggregates, back to the nearest closed one. If that one is within 31 tiles, a warp gets them
// all in one read. Otherwise the tiles are taken in groups of 32:
//
//     prefix = (aggregates of earlier groups, back to a closed one) then (earlier tiles of this group)
//
// A group's last tile publishes the group's aggregate. Every 32nd group publishes the fold of its whole
// segment so far instead, which counts as closed. So one read of 32 groups always finds a closed one, and
// the only serial chain makes one hop for every 1,024 tiles.
//
// Which values are combined, and in what order, depends on the heads alone and never on timing.
#pragma once
#include <kinscan/scan/ticket.cuh>
#include <kinscan/scan/warp_scan.cuh>

namespace kinscan {

namespace detail {

// The prefix of the group that a persistent block looked up last, which its next tile may need again.
// Keep it in shared memory and call `clear` first. It has the very bits that a new look-back would give.
template <class T>
struct KeptPrefix {
  T value;
  u32 group;

  // Group 0 has no prefix, so it stands for none.
  __device__ __forceinline__ void clear() { group = 0; }
};

// Where the code for groups goes. Only segments of more than 31 tiles need much of it, so a kernel that seldom has those
// can keep it out of line.
enum class Groups { Inline, OutOfLine };

template <Groups GROUPS, class Work>
__device__ __forceinline__ auto for_groups(Work work) {
  if constexpr (GROUPS == Groups::OutOfLine) return out_of_line(work);
  else return work();
}

}  // namespace detail

// One chain of tiles in a `TileScratch`. Every 64-bit word has a tag that says whether it has been written,
// so a value of any size needs no separate flag and no fence. Without a fence, though, the arrival of a
// prefix does not mean that the earlier tiles' other writes can be read.
//
// Tiles are numbered along the chain, and a tile must not wait for one that may not have started.
template <class T>
class TileState {
 public:
  // Scratch words for `tiles` tiles. Rust's `TileScratch::state_words` is its twin.
  static __device__ __forceinline__ u64 words(u32 tiles) { return u64(entries_for(tiles)) * PLANES * PLANE_WORDS; }

  // A second state in the same scratch starts at `first_word = words(tiles)` of the first.
  __device__ __forceinline__ TileState(const TileScratch& scratch, const Ticket& ticket, u32 tiles, u64 first_word = 0)
      : base(scratch.words + first_word), tiles(tiles), epoch(ticket.epoch) {}

  // One thread of every tile calls this, once. `aggregate` runs from the tile's last head, or from its
  // start if it has none, to its end. Tile 0 always counts as having a head.
  template <detail::Groups GROUPS = detail::Groups::Inline>
  __device__ __forceinline__ void publish(u32 tile, const T& aggregate, bool has_head) const {
    const bool closed = has_head || tile == 0;
    write(tile, aggregate, closed);
    if (closed && tile % GROUP == GROUP - 1) detail::for_groups<GROUPS>([=, *this] { write(tiles + tile / GROUP, aggregate, true); });
  }

  // Brings the state of the tile `distance` further on into L2. A launch that streams more data than L2
  // holds has evicted the state since the last launch, and the look-back would then wait for memory. The
  // call is optional. All threads of every tile make it, or just the first warp.
  //
  // The tiles in between should read a few megabytes. Any further ahead, the state is evicted again.
  __device__ __forceinline__ void prefetch(u32 tile, int distance = 512) const {
    const u32 later = tile + distance;
    if (later >= tiles || later % 2 != 0 || threadIdx.x >= PLANES) return;
    detail::prefetch(address(later, threadIdx.x));
    if (later % GROUP == 0 && later + GROUP <= tiles) detail::prefetch(address(tiles + later / GROUP, threadIdx.x));
  }

  // Brings the tile's own state into L2 instead. It suits a chain that is too short to look far ahead in.
  // All lanes of one warp call it, well before `publish`.
  __device__ __forceinline__ void prefetch_own(u32 tile) const {
    if (lane_place() < PLANES) detail::prefetch(address(tile, lane_place()));
  }

  // Waits for the fold of everything from the nearest earlier head to the start of `tile`, which is not
  // tile 0. All lanes of one warp call it, after the tile's `publish`, and all get the result.
  //
  // A tile with a head may skip this call. A tile without one must make it, as later tiles rely on it.
  template <detail::Groups GROUPS = detail::Groups::Inline, class Combine>
  __device__ __forceinline__ T prefix(u32 tile, Combine combine, detail::KeptPrefix<T>* kept = nullptr) const {
    // Lane 30 reads the tile before, and ends with the prefix. Lane 31 reads this tile if it ends a
    // group, and ends with the group's aggregate.
    constexpr u32 BEFORE = WARP_SIZE - 2, OWN = WARP_SIZE - 1, OWN_BIT = 1u << OWN;
    const u32 lane = lane_place(), group = tile / GROUP, place = tile % GROUP;
    const bool ends_group = place == GROUP - 1;

    T value{};
    const bool reads = lane == OWN ? ends_group : tile + lane >= OWN;
    const u32 closed = await(tile + lane - OWN, reads, ~OWN_BIT, value);
    const bool found_head = closed & ~OWN_BIT;
    const bool owes_group = ends_group && !(closed & OWN_BIT);
    const u32 first = found_head ? detail::highest_bit(closed & ~OWN_BIT) : OWN - place;
    value = warp_segmented_scan(value, detail::bits_through(first) | (owes_group ? 0 : OWN_BIT), combine);

    auto with_groups = [=, *this]() mutable {
      const bool completes_group = found_head || group % GROUP != GROUP - 1;
      if (owes_group && completes_group && lane == OWN) write(tiles + group, value, found_head);
      if (found_head) return value;
      const T earlier_groups = group_prefix(group, combine, kept);
      const bool holds_value = lane == OWN ? owes_group : lane == BEFORE && place > 0;
      value = holds_value ? combine(earlier_groups, value) : earlier_groups;
      if (owes_group && !completes_group && lane == OWN) write(tiles + group, value, true);
      return value;
    };
    if (owes_group || !found_head) value = detail::for_groups<GROUPS>(with_groups);
    return shuffle(value, BEFORE);
  }

 private:
  using Words = detail::Words<T>;
  static constexpr u32 GROUP = WARP_SIZE;
  // An *entry* holds one aggregate. Its words are spread over *planes*, each with up to two words of every
  // entry, so that a warp reads 32 neighbouring entries in coalesced accesses.
  static constexpr u32 PLANE_WORDS = Words::COUNT == 1 ? 1 : 2;
  static constexpr u32 PLANES = (Words::COUNT + 1) / 2;

  // The tiles' entries come first, and then the groups'. Their number is rounded up to keep what follows aligned.
  static __device__ __forceinline__ u32 entries_for(u32 tiles) { return (tiles + tiles / GROUP + 15) / 16 * 16; }

  __device__ __forceinline__ u64* address(u32 entry, u32 plane) const {
    return base + (u64(plane) * entries_for(tiles) + entry) * PLANE_WORDS;
  }

  __device__ __forceinline__ void write(u32 entry, const T& value, bool closed) const {
    const u32 tag = detail::tag_of(epoch, closed ? detail::CLOSED : detail::OPEN);
    const Words words = Words::of(value);
    if constexpr (PLANE_WORDS == 1) {
      detail::store_relaxed(address(entry, 0), detail::tagged(tag, words.word[0]));
    } else {
#pragma unroll
      for (u32 plane = 0; plane < PLANES; ++plane) {
        const u32 second = 2 * plane + 1 < Words::COUNT ? words.word[2 * plane + 1] : 0;
        detail::store_relaxed_pair(address(entry, plane), detail::tagged(tag, words.word[2 * plane]),
                                   detail::tagged(tag, second));
      }
    }
  }

  // A launch writes each entry only once, so an entry is complete when all its words have this launch's tag.
  __device__ __forceinline__ detail::Status read(u32 entry, T& value) const {
    Words words;
    u32 tag = 0, differing = 0;
    if constexpr (PLANE_WORDS == 1) {
      const u64 word = detail::load_relaxed(address(entry, 0));
      words.word[0] = u32(word);
      tag = word >> 32;
    } else {
#pragma unroll
      for (u32 plane = 0; plane < PLANES; ++plane) {
        u64 first, second;
        detail::load_relaxed_pair(address(entry, plane), first, second);
        if (plane == 0) tag = first >> 32;
        differing |= (tag ^ u32(first >> 32)) | (tag ^ u32(second >> 32));
        words.word[2 * plane] = u32(first);
        if (2 * plane + 1 < Words::COUNT) words.word[2 * plane + 1] = u32(second);
      }
    }
    value = words.value();
    return differing == 0 ? detail::status_of(tag, epoch) : detail::UNWRITTEN;
  }

  // Each lane that `reads` polls its entry until it is written. Once one of the `stoppers` lanes has found a
  // closed entry, the lower lanes' values are not needed, and they stop. Returns a bit for each closed lane.
  __device__ __forceinline__ u32 await(u32 entry, bool reads, u32 stoppers, T& value) const {
    detail::Status status = detail::UNWRITTEN;
    while (true) {
      if (reads) status = read(entry, value);
      const u32 closed = __ballot_sync(ALL_LANES, status == detail::CLOSED);
      reads &= status == detail::UNWRITTEN && (closed & stoppers) >> lane_place() == 0;
      if (!__any_sync(ALL_LANES, reads)) return closed;
      detail::pause();
    }
  }

  template <class Combine>
  __device__ __forceinline__ T group_prefix(u32 group, Combine combine, detail::KeptPrefix<T>* kept) const {
    if (kept != nullptr && kept->group == group) return kept->value;
    const u32 lane = lane_place();
    T value{};
    const u32 closed = await(tiles + group + lane - WARP_SIZE, group + lane >= WARP_SIZE, ALL_LANES, value);
    value = warp_segmented_scan(value, detail::bits_through(detail::highest_bit(closed)), combine);
    if (kept != nullptr) {
      __syncwarp();
      if (lane == WARP_SIZE - 1) *kept = {value, group};
    }
    return shuffle(value, WARP_SIZE - 1);
  }

  u64* base;
  u32 tiles;
  u32 epoch;
};

namespace detail {

// The type of what `look_back` returns.
template <class T, class Combine>
struct LookBack {
  TileState<T> state;
  u32 tile;
  Combine combine;
  KeptPrefix<T>* kept;

  __device__ __forceinline__ T operator()(const T& aggregate, bool has_head, bool needs_prefix) const {
    if (lane_place() == 0) state.publish(tile, aggregate, has_head);
    return needs_prefix ? state.prefix(tile, combine, kept) : aggregate;
  }
};

}  // namespace detail

// The callback for `BlockSegmentedScan::scan_with_prefix` that calls `publish` and then `prefix`.
template <class T, class Combine>
__device__ __forceinline__ detail::LookBack<T, Combine> look_back(const TileState<T>& state, u32 tile, Combine combine,
                                                                  detail::KeptPrefix<T>* kept = nullptr) {
  return {state, tile, combine, kept};
}

}  // namespace kinscan
