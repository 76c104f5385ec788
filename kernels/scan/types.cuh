// Integer names and word-wise access to values. NVRTC has no standard headers to take them from.
//
// Throughout these headers a value type `T` is trivially copyable and trivially constructible, and an
// operator is an associative `combine(earlier, later)`. It need not commute or have an identity.
// Blocks are one-dimensional and hold whole warps.
#pragma once

namespace kinscan {

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;

constexpr u32 WARP_SIZE = 32;
constexpr u32 ALL_LANES = 0xffffffffu;

namespace detail {

template <class T>
__device__ __forceinline__ T lesser(T a, T b) {
  return b < a ? b : a;
}

template <class T>
__device__ __forceinline__ T greater(T a, T b) {
  return a < b ? b : a;
}

// The place of the highest set bit, which must exist.
__device__ __forceinline__ u32 highest_bit(u32 bits) { return 31 - __clz(bits); }

// Bits 0 to `last`, both included.
__device__ __forceinline__ u32 bits_through(u32 last) { return ALL_LANES >> (31 - last); }

// The lowest `count` bits, or all 32 if `count` is more than that.
__device__ __forceinline__ u32 bits_below(u32 count) { return __funnelshift_lc(ALL_LANES, 0, count); }

// Calls `rare()`, whose code is put after the kernel's. That leaves the usual path in one piece, which suits the
// instruction cache. What `rare` captures by reference has to live in local memory, so it should capture copies.
template <class Rare>
__device__ __noinline__ auto out_of_line(Rare rare) {
  return rare();
}

// A value as 32-bit words, the last filled up with zeros.
template <class T>
struct Words {
  static constexpr u32 COUNT = (sizeof(T) + 3) / 4;
  u32 word[COUNT];

  static __device__ __forceinline__ Words of(const T& value) {
    Words words;
    words.word[COUNT - 1] = 0;
    memcpy(words.word, &value, sizeof(T));
    return words;
  }

  __device__ __forceinline__ T value() const {
    T value;
    memcpy(&value, word, sizeof(T));
    return value;
  }
};

}  // namespace detail
}  // namespace kinscan
