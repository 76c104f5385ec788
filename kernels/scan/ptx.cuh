// The inline PTX of the scan. Private to these headers.
#pragma once
#include <kinscan/scan/types.cuh>

namespace kinscan::detail {

// Relaxed accesses are served by L2, and each 64-bit word is read or written whole.
__device__ __forceinline__ u64 load_relaxed(const u64* address) {
  u64 word;
  asm volatile("ld.relaxed.gpu.global.u64 %0, [%1];" : "=l"(word) : "l"(address) : "memory");
  return word;
}

__device__ __forceinline__ void store_relaxed(u64* address, u64 word) {
  asm volatile("st.relaxed.gpu.global.u64 [%0], %1;" ::"l"(address), "l"(word) : "memory");
}

// Two words in one instruction. They are not atomic together.
__device__ __forceinline__ void load_relaxed_pair(const u64* address, u64& first, u64& second) {
  asm volatile("ld.relaxed.gpu.global.v2.u64 {%0, %1}, [%2];" : "=l"(first), "=l"(second) : "l"(address) : "memory");
}

__device__ __forceinline__ void store_relaxed_pair(u64* address, u64 first, u64 second) {
  asm volatile("st.relaxed.gpu.global.v2.u64 [%0], {%1, %2};" ::"l"(address), "l"(first), "l"(second) : "memory");
}

// Bit `i` of `bits`, for unrolled loops over the bits of a word.
//
// Given `bits >> i & 1`, NVRTC 13.0 moves seven bits at a time from one byte of the word into predicates.
// If it then runs out of predicates, it can confuse two bytes of the word, and so take one bit for the
// bit eight places on. Here each byte first goes to a register of its own, in a way that it does not undo.
__device__ __forceinline__ bool has_bit(u32 bits, u32 i) {
  u32 byte;
  asm("prmt.b32 %0, %1, 0, %2;" : "=r"(byte) : "r"(bits), "r"(0x4440 + i / 8));
  return byte >> i % 8 & 1;
}

// Four bytes as one word, the first lowest. Written in C++, each byte costs an extra instruction that
// masks it, which makes a scan of bytes up to 3% slower on an H100.
__device__ __forceinline__ u32 pack_bytes(u16 a, u16 b, u16 c, u16 d) {
  u32 word;
  asm("{ .reg .b8 a, b, c, d; cvt.u8.u16 a, %1; cvt.u8.u16 b, %2; cvt.u8.u16 c, %3; cvt.u8.u16 d, %4;"
      "  mov.b32 %0, {a, b, c, d}; }"
      : "=r"(word) : "h"(a), "h"(b), "h"(c), "h"(d));
  return word;
}

// Waits a little between two polls of a word that another block will write.
__device__ __forceinline__ void pause() { asm volatile("nanosleep.u32 100;" ::: "memory"); }

// Asks for the 128-byte line at a global address to be brought into L2, and does not wait.
__device__ __forceinline__ void prefetch(const void* address) { asm volatile("prefetch.global.L2 [%0];" ::"l"(address)); }

// Starts to copy 16 aligned bytes from global to shared memory, past the registers where the card can.
__device__ __forceinline__ void start_copy(void* shared, const void* global) {
#if __CUDA_ARCH__ >= 800
  u32 address = static_cast<u32>(__cvta_generic_to_shared(shared));
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(address), "l"(global) : "memory");
#else
  *static_cast<uint4*>(shared) = *static_cast<const uint4*>(global);
#endif
}

// Waits for the copies that this thread started.
__device__ __forceinline__ void finish_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

}  // namespace kinscan::detail
