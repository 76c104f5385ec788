// One thread's run of neighbouring items in a tile, and the walk along it. Private to the device-wide scan.
//
// For values of a few bytes, the speed of the scan depends on the instructions spent on each item. So the
// walk checks the run's ends once a packet, not once an item, and reads the heads a word at a time.
#pragma once
#include <kinscan/scan/block_scan.cuh>
#include <kinscan/scan/boundaries.cuh>
#include <kinscan/scan/staging.cuh>

namespace kinscan::detail {

// Slots `begin` to `end - 1`.
struct Slots {
  u32 begin, end;
};

template <class Config>
class ThreadRun {
  using T = typename Config::Value;
  static constexpr u32 RUN = Config::RUN;
  static constexpr bool REVERSED = Config::REVERSED;
  using Items = Staging<T, Config::THREADS, RUN, Config::PADDING>;
  using Boundaries = BlockBoundaries<Config::THREADS, Config::THREADS * RUN>;
  // The run's heads are WORDS words, with a bit for each of WORD_SLOTS slots.
  static constexpr u32 PACKET = Items::PACKET, WORD_SLOTS = RUN < 32 ? RUN : 32, WORDS = RUN / WORD_SLOTS;
  static_assert(RUN % WORD_SLOTS == 0);

 public:
  // The slots that hold this thread's items.
  Slots own{};
  // Those that its fold needs: from the packet that holds the last head to the end, in the scan's order.
  Slots folded{};
  Heads heads = false;
  // False only if none of the items is the last of its segment, in the scan's order.
  bool may_end_segment = false;

  // The boundaries must be marked. Only the first `runs` threads have items. A reversed scan leaves the
  // items in memory order, and hands out the runs from the end.
  __device__ __forceinline__ ThreadRun(const Items& items, const Boundaries& boundaries, u32 runs)
      : items(items), boundaries(boundaries), number(REVERSED ? runs - 1 - threadIdx.x : threadIdx.x) {
    if (threadIdx.x >= runs) return;
    own = folded = {greater(number * RUN, items.begin), lesser(number * RUN + RUN, items.end)};
    u32 last_heads = 0, last_word_start = 0;
#pragma unroll
    for (u32 word = 0; word < WORDS; ++word) {
      const u32 first = word_start(word);
      // A boundary just past the run's last item marks a head of the next run.
      const u32 below_edge = bits_below(greater<int>((REVERSED ? own.begin : own.end) - first, 0));
      const u32 bits = heads_from(first) & (REVERSED ? ~below_edge & bits_below(WORD_SLOTS) : below_edge);
      if (bits != 0) last_heads = bits, last_word_start = first;
      may_end_segment |= (tails_from(first) & bits_below(WORD_SLOTS)) != 0;
    }
    heads = {(heads_from(REVERSED ? own.end - 1 : own.begin) & 1) != 0, last_heads != 0};
    if (!heads.any) return;
    const u32 last_head = last_word_start + (REVERSED ? __ffs(last_heads) - 1 : highest_bit(last_heads));
    if constexpr (REVERSED) {
      folded.end = lesser(own.end, last_head / PACKET * PACKET + PACKET);
    } else {
      folded.begin = greater(own.begin, last_head / PACKET * PACKET);
    }
  }

  // Calls `visit(slot, head, item)` for `slots`, which lie in this run, in the scan's order. If WRITES,
  // what it leaves in `item` is written back.
  template <bool WRITES, class Visit>
  __device__ __forceinline__ void for_each_item(Slots slots, Visit visit) const {
    if (slots.begin == slots.end) return;
    const u32 begin = lesser((slots.begin + PACKET - 1) / PACKET * PACKET, slots.end);
    const u32 end = greater(slots.end / PACKET * PACKET, begin);
    // Only the tile's first and last runs have items outside their whole packets.
    const Slots below{slots.begin, begin}, above{end, slots.end};
    if constexpr (PACKET > 1) one_by_one<WRITES>(REVERSED ? above : below, visit);
    in_packets<WRITES>({begin, end}, visit);
    if constexpr (PACKET > 1) one_by_one<WRITES>(REVERSED ? below : above, visit);
  }

 private:
  // Bit `i` is set if slot `first + i` is the first, or the last, of its segment in the scan's order.
  __device__ __forceinline__ u32 heads_from(u32 first) const { return boundaries.from(first) >> (REVERSED ? 1 : 0); }
  __device__ __forceinline__ u32 tails_from(u32 first) const { return boundaries.from(first) >> (REVERSED ? 0 : 1); }

  // The lowest slot of a word. Words are counted in the scan's order.
  __device__ __forceinline__ u32 word_start(u32 word) const {
    return number * RUN + (REVERSED ? WORDS - 1 - word : word) * WORD_SLOTS;
  }

  template <bool WRITES, class Visit>
  __device__ __forceinline__ void one_by_one(Slots slots, Visit visit) const {
#pragma unroll 1
    for (u32 step = 0; step < slots.end - slots.begin; ++step) {
      const u32 slot = REVERSED ? slots.end - 1 - step : slots.begin + step;
      T item = items.item(slot);
      visit(slot, heads_from(slot) & 1, item);
      if (WRITES) items.set_item(slot, item);
    }
  }

  template <bool WRITES, class Visit>
  __device__ __forceinline__ void in_packets(Slots slots, Visit visit) const {
    constexpr u32 PACKETS = WORD_SLOTS / PACKET;
#pragma unroll 1
    for (u32 word = 0; word < WORDS; ++word) {
      const u32 first = word_start(word), bits = heads_from(first);
      // Unrolled, a large operator's code would overflow the instruction cache.
#pragma unroll(sizeof(T) <= 16 ? PACKETS : 1)
      for (u32 step = 0; step < PACKETS; ++step) {
        const u32 place = (REVERSED ? PACKETS - 1 - step : step) * PACKET;
        if (first + place - slots.begin >= slots.end - slots.begin) continue;
        const u32 in_run = (first - number * RUN) / PACKET + place / PACKET;
        auto packet = items.packet(number, in_run);
#pragma unroll
        for (u32 inner = 0; inner < PACKET; ++inner) {
          const u32 i = REVERSED ? PACKET - 1 - inner : inner;
          visit(first + place + i, has_bit(bits, place + i), packet.item[i]);
        }
        if (WRITES) items.set_packet(number, in_run, packet);
      }
    }
  }

  const Items& items;
  const Boundaries& boundaries;
  // The run's place among the tile's, in memory order.
  const u32 number;
};

}  // namespace kinscan::detail
