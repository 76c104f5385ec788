// The segmented scan of one block, one value a thread. Every other scan here is built on it.
#pragma once
#include <kinscan/scan/warp_scan.cuh>

namespace kinscan {

// Whether a thread's first item is a head, and whether any of its items is. With one item a thread, pass a
// plain `bool`. A thread with several items gives the block's scan their fold from its last head. It then
// scans the items themselves, starting from the `exclusive` that it gets back.
struct Heads {
  bool first, any;

  __device__ __forceinline__ Heads(bool head) : first(head), any(head) {}
  __device__ __forceinline__ Heads(bool first, bool any) : first(first), any(any) {}
};

// What a block's scan gives one thread. The compiler drops whatever is not read.
template <class T>
struct Scanned {
  // The segment's values up to and including this thread's.
  T inclusive;
  // The segment's values before this thread's. Meaningful only if `has_exclusive`.
  T exclusive;
  // False if the thread starts with a head, and for the tile's first thread while it is open.
  bool has_exclusive;
  // True if the tile has no head at or before this thread's first item. The segment then began in an
  // earlier tile, and `exclusive` still lacks the earlier tiles' prefix.
  bool open;
  // Likewise for its last item and `inclusive`. With one item a thread, the two are the same.
  bool inclusive_open;

  // Puts the earlier tiles' prefix in front, if this thread is open.
  template <class Combine>
  __device__ __forceinline__ void prepend(const T& prefix, Combine combine) {
    if (!open) return;
    if (inclusive_open) inclusive = combine(prefix, inclusive);
    exclusive = has_exclusive ? combine(prefix, exclusive) : prefix;
    has_exclusive = true;
    open = inclusive_open = false;
  }
};

// Declare one `__shared__`. All THREADS threads make each call, and a barrier must come between one
// call and the next on the same object.
//
// Only the first `count` threads, in the scan's order, hold values. The others' `value` and `head`
// are ignored, and their results mean nothing.
template <class T, u32 THREADS, Order ORDER = Order::Forward>
class BlockSegmentedScan {
  static_assert(THREADS % WARP_SIZE == 0 && THREADS > 0 && THREADS <= 1024, "a block holds 1 to 32 whole warps");

 public:
  // This thread's place in the scan's order.
  static __device__ __forceinline__ u32 place() {
    return ORDER == Order::Forward ? threadIdx.x : THREADS - 1 - threadIdx.x;
  }

  // Scans the tile by itself, with one barrier. In the thread at place `count - 1`, `inclusive` is the
  // tile's aggregate and `!inclusive_open` says whether the tile holds a head.
  template <class Combine>
  __device__ __forceinline__ Scanned<T> scan(const T& value, Heads head, Combine combine, u32 count = THREADS) {
    const u32 lane = lane_place<ORDER>(), warp = place() / WARP_SIZE;
    if (place() >= count) head = true;
    const u32 heads = warp_heads<ORDER>(head.any), firsts = warp_heads<ORDER>(head.first);
    Scanned<T> result;
    result.inclusive = warp_segmented_scan<ORDER>(value, heads, combine);
    result.inclusive_open = (heads & detail::bits_through(lane)) == 0;
    result.open = !head.first && (heads & detail::bits_through(lane) >> 1) == 0;
    result.has_exclusive = !head.first && place() > 0;
    if (lane == WARP_SIZE - 1) {
      warp_aggregates[warp] = result.inclusive;
      heads_of_warp[warp] = {(firsts & 1) != 0, heads != 0};
    }
    __syncthreads();

    T earlier_warps = result.inclusive;
    if (warp > 0 && (firsts & 1) == 0) {
      const u32 own_lane = lane_place();
      const u32 closed = __ballot_sync(ALL_LANES, own_lane < warp && heads_of_warp[own_lane].any);
      earlier_warps = fold_warps(detail::highest_bit(closed | 1), warp, combine);
      if (result.inclusive_open) result.inclusive = combine(earlier_warps, result.inclusive);
      if (closed != 0) result.open = result.inclusive_open = false;
    }
    result.exclusive = shuffle_from_earlier<ORDER>(result.inclusive, 1);
    if (lane == 0) result.exclusive = earlier_warps;
    return result;
  }

  // Scans the tile as one of a chain, so that no result is open. All lanes of one warp call
  //
  //     T prefix_of(const T& aggregate, bool has_head, bool needs_prefix)
  //
  // with the same arguments. `needs_prefix` is false if the tile starts with a head, as the chain's first
  // tile must. If it is true, the first lane's result is taken as the tile's prefix.
  template <class Combine, class PrefixOf>
  __device__ __forceinline__ Scanned<T> scan_with_prefix(const T& value, Heads head, Combine combine,
                                                         PrefixOf&& prefix_of, u32 count = THREADS) {
    Scanned<T> result = scan(value, head, combine, count);
    const bool needs_prefix = !starts_with_head();
    const u32 last = count > 0 ? count - 1 : 0;
    if (place() / WARP_SIZE == last / WARP_SIZE) {
      const u32 holder = (ORDER == Order::Forward ? last : ~last) % WARP_SIZE;
      const bool has_head = !shuffle(result.inclusive_open, holder);
      const T prefix = prefix_of(shuffle(result.inclusive, holder), has_head, needs_prefix);
      if (needs_prefix && lane_place() == 0) tile_prefix = prefix;
    }
    if (needs_prefix) {
      __syncthreads();
      result.prepend(tile_prefix, combine);
    }
    return result;
  }

  // Whether the tile's first item is a head, so that it needs no prefix. Any thread may ask after a scan.
  __device__ __forceinline__ bool starts_with_head() const { return heads_of_warp[0].first; }

 private:
  static constexpr u32 WARPS = THREADS / WARP_SIZE;

  // Gives all lanes the fold of the aggregates of warps `first` to `end - 1`. For a few warps, a loop over
  // shared memory is cheaper than a scan by shuffles.
  template <class Combine>
  __device__ __forceinline__ T fold_warps(u32 first, u32 end, Combine combine) const {
    if constexpr (WARPS <= 8) {
      T folded = warp_aggregates[first];
#pragma unroll 1
      for (u32 warp = first + 1; warp < end; ++warp) folded = combine(folded, warp_aggregates[warp]);
      return folded;
    } else {
      const u32 heads = detail::bits_through(first) | ~detail::bits_through(end - 1);
      return shuffle(warp_segmented_scan(warp_aggregates[lane_place() % WARPS], heads, combine), end - 1);
    }
  }

  alignas(16) alignas(T) T warp_aggregates[WARPS];
  T tile_prefix;
  struct alignas(2) {
    bool first, any;
  } heads_of_warp[WARPS];
};

}  // namespace kinscan
