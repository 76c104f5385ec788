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

// To the last place or so in f32, and to 20 bits in f64. A subnormal number counts as zero.
__device__ __forceinline__ float rough_reciprocal(float number) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(number));
  return number;
}

__device__ __forceinline__ double rough_reciprocal(double number) {
  asm("rcp.approx.ftz.f64 %0, %0;" : "+d"(number));
  return number;
}

__device__ __forceinline__ float rough_reciprocal_root(float number) {
  asm("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(number));
  return number;
}

__device__ __forceinline__ double rough_reciprocal_root(double number) {
  asm("rsqrt.approx.ftz.f64 %0, %0;" : "+d"(number));
  return number;
}

#if __CUDA_ARCH__ >= 900
constexpr bool HAS_BULK_COPY = true;
#else
constexpr bool HAS_BULK_COPY = false;
#endif

// Every thread that has written the source of a `bulk_store` calls this, before the barrier that comes first.
__device__ __forceinline__ void release_to_bulk_copy() {
  if constexpr (HAS_BULK_COPY) asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

// Has the copy engine store whole 16-byte pieces, and waits until it has read them from shared memory.
__device__ __forceinline__ void bulk_store(void* global, const void* shared, u32 bytes) {
  if constexpr (HAS_BULK_COPY) {
    asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2; cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;"
                 ::"l"(__cvta_generic_to_global(global)), "r"(u32(__cvta_generic_to_shared(shared))), "r"(bytes) : "memory");
  }
}

// Given a plain `if`, the compiler would branch around the store and all the arithmetic that leads to it.
__device__ __forceinline__ void store_shared_if(bool wanted, uint4* target, const uint4& piece) {
  asm volatile("{ .reg .pred wanted; setp.ne.u32 wanted, %0, 0; @wanted st.shared.v4.u32 [%1], {%2, %3, %4, %5}; }"
               ::"r"(u32(wanted)), "r"(u32(__cvta_generic_to_shared(target))), "r"(piece.x), "r"(piece.y), "r"(piece.z), "r"(piece.w) : "memory");
}

// Likewise a load from an array that the launch does not change.
__device__ __forceinline__ void load_if(bool wanted, const float* source, float& number) {
  asm("{ .reg .pred wanted; setp.ne.u32 wanted, %1, 0; @wanted ld.global.nc.f32 %0, [%2]; }" : "+f"(number) : "r"(u32(wanted)), "l"(source));
}

__device__ __forceinline__ void load_if(bool wanted, const double* source, double& number) {
  asm("{ .reg .pred wanted; setp.ne.u32 wanted, %1, 0; @wanted ld.global.nc.f64 %0, [%2]; }" : "+d"(number) : "r"(u32(wanted)), "l"(source));
}

// An array in global memory that the launch does not change, at an address that was itself read from memory. Through a
// plain pointer the compiler would use the slower generic loads, and NVRTC 13.0 can hang on `__cvta_global_to_generic`.
template <class T>
struct Constant {
  u64 address;

  __device__ __forceinline__ Constant operator+(u32 count) const { return {address + count * sizeof(T)}; }

  __device__ __forceinline__ const T* pointer() const { return reinterpret_cast<const T*>(address); }

  __device__ __forceinline__ T operator[](u32 index) const {
    if constexpr (alignof(T) >= 16) return read<uint4>(pointer() + index);
    else if constexpr (alignof(T) == 8) return read<uint2>(pointer() + index);
    else if constexpr (alignof(T) == 4) return read<u32>(pointer() + index);
    else return read<u16>(pointer() + index);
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

// The same number, of which the compiler now knows nothing. So it cannot work ahead with it, and hold the results in
// registers.
__device__ __forceinline__ u32 opaque(u32 number) {
  asm volatile("" : "+r"(number));
  return number;
}

// Likewise it cannot take an address apart, and add up its terms again at each use.
template <class T>
__device__ __forceinline__ const T* opaque(const T* pointer) {
  asm("" : "+l"(pointer));
  return pointer;
}

// The same address in shared memory, held in a register. Otherwise the compiler derives it anew at each use, from a
// special register that takes tens of cycles to read.
template <class T>
__device__ __forceinline__ T* held(T* shared) {
  return static_cast<T*>(__cvta_shared_to_generic(opaque(__cvta_generic_to_shared(shared))));
}

}  // namespace kinscan::kinematics
