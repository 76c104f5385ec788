// Shuffles of any value, and the segmented scan of one warp. All 32 lanes must make each call.
#pragma once
#include <kinscan/scan/types.cuh>

namespace kinscan {

// The order in which a scan visits threads. `Reversed` starts with the last.
enum class Order { Forward, Reversed };

// The `value` of lane `source`.
template <class T>
__device__ __forceinline__ T shuffle(const T& value, u32 source) {
  auto words = detail::Words<T>::of(value);
#pragma unroll
  for (u32 i = 0; i < words.COUNT; ++i) words.word[i] = __shfl_sync(ALL_LANES, words.word[i], source);
  return words.value();
}

// The `value` of the lane `distance` places earlier, or the lane's own where there is none.
template <Order ORDER = Order::Forward, class T>
__device__ __forceinline__ T shuffle_from_earlier(const T& value, u32 distance) {
  auto words = detail::Words<T>::of(value);
#pragma unroll
  for (u32 i = 0; i < words.COUNT; ++i) {
    words.word[i] = ORDER == Order::Forward ? __shfl_up_sync(ALL_LANES, words.word[i], distance)
                                            : __shfl_down_sync(ALL_LANES, words.word[i], distance);
  }
  return words.value();
}

// This lane's place in the scan's order.
template <Order ORDER = Order::Forward>
__device__ __forceinline__ u32 lane_place() {
  return (ORDER == Order::Forward ? threadIdx.x : ~threadIdx.x) % WARP_SIZE;
}

// Every lane's `head`, as one bit a place in the scan's order.
template <Order ORDER = Order::Forward>
__device__ __forceinline__ u32 warp_heads(bool head) {
  u32 heads = __ballot_sync(ALL_LANES, head);
  return ORDER == Order::Forward ? heads : __brev(heads);
}

// The inclusive scan of one value a lane. A segment starts at each bit of `heads`, which is the same
// in all lanes. It takes only as many steps as the longest segment needs.
//
// If a lane has nothing to scan, make it a head, and the lane after it too. `combine` then never sees its value.
template <Order ORDER = Order::Forward, class T, class Combine>
__device__ __forceinline__ T warp_segmented_scan(T value, u32 heads, Combine combine) {
  const u32 own_bit = 1u << lane_place<ORDER>();
  // The lanes whose segment reaches at least `distance` places back.
  u32 reaching = ~heads & ~1u;
#pragma unroll(sizeof(T) <= 8 ? 5 : 1)
  for (u32 distance = 1; distance < WARP_SIZE; distance *= 2) {
    if (reaching == 0) break;
    T earlier = shuffle_from_earlier<ORDER>(value, distance);
    if (reaching & own_bit) value = combine(earlier, value);
    reaching &= reaching << distance;
  }
  return value;
}

}  // namespace kinscan
