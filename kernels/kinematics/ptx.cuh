// The inline PTX of the kinematics kernels.
#pragma once
#include <kinscan/scan/types.cuh>

namespace kinscan::kinematics {

// Asks for the whole 16-byte pieces of a range of global memory to be brought into L2, on cards that can.
__device__ __forceinline__ void prefetch(const void* start, u32 bytes) {
#if __CUDA_ARCH__ >= 900
  const u64 first = (__cvta_generic_to_global(start) + 15) & ~15ull;
  const u64 end = (__cvta_generic_to_global(start) + bytes) & ~15ull;
  if (first < end) asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(first), "r"(u32(end - first)));
#endif
}

// An array in global memory that the launch does not change, at an address that was itself read from memory. Through a
// plain pointer the compiler would use the slower generic loads, and NVRTC 13.0 can hang on `__cvta_global_to_generic`.
template <class T>
struct Constant {
  u64 address;

  __device__ __forceinline__ Constant operator+(u32 count) const { return {address + count * sizeof(T)}; }

  __device__ __forceinline__ const T* pointer() const { return reinterpret_cast<const T*>(address); }

  __device__ __forceinline__ T operator[](u32 index) const {
    static_assert(alignof(T) >= 4);
    if constexpr (alignof(T) >= 16) return read<uint4>(pointer() + index);
    else if constexpr (alignof(T) == 8) return read<uint2>(pointer() + index);
    else return read<u32>(pointer() + index);
  }

 private:
  template <class Word>
  static __device__ __forceinline__ T read(const T* source) {
    Word words[sizeof(T) / sizeof(Word)];
#pragma unroll
    for (u32 i = 0; i < sizeof(T) / sizeof(Word); ++i) words[i] = __ldg(reinterpret_cast<const Word*>(source) + i);
    T value;
    memcpy(&value, words, sizeof(T));
    return value;
  }
};

// The same address in shared memory, held in a register. Otherwise the compiler derives it anew at each use, from a
// special register that takes tens of cycles to read.
template <class T>
__device__ __forceinline__ T* held(T* shared) {
  u32 address = __cvta_generic_to_shared(shared);
  asm volatile("" : "+r"(address));
  return static_cast<T*>(__cvta_shared_to_generic(address));
}

}  // namespace kinscan::kinematics
