// A tile's rows in shared memory.
#pragma once
#include <kinscan/kinematics/geometry.cuh>
#include <kinscan/kinematics/ptx.cuh>
#include <kinscan/kinematics/staging.cuh>

namespace kinscan::kinematics {

// A row for each cell. One that is wider than 16 bytes is spread over planes, so that neighbouring cells are in different
// banks whatever the precision.
struct SharedRows {
  static constexpr u32 PLANES = sizeof(Row) / sizeof(uint4);
  uint4* planes;

  // At the start of the block's dynamic shared memory.
  static __device__ __forceinline__ SharedRows first() { return {held(reinterpret_cast<uint4*>(dynamic_shared))}; }

  // The memory that follows.
  __device__ __forceinline__ SharedRows next() const { return {planes + PLANES * TILE}; }

  template <class T>
  __device__ __forceinline__ T* as() const { return reinterpret_cast<T*>(planes); }

  __device__ __forceinline__ Row operator[](u32 cell) const {
    uint4 pieces[PLANES];
#pragma unroll
    for (u32 plane = 0; plane < PLANES; ++plane) pieces[plane] = planes[plane * TILE + cell];
    Row row;
    memcpy(&row, pieces, sizeof row);
    return row;
  }

  __device__ __forceinline__ void set(u32 cell, const Row& row) const {
    uint4 pieces[PLANES];
    memcpy(pieces, &row, sizeof row);
#pragma unroll
    for (u32 plane = 0; plane < PLANES; ++plane) planes[plane * TILE + cell] = pieces[plane];
  }

  __device__ __forceinline__ void set_if(bool wanted, u32 cell, const Row& row) const {
    uint4 pieces[PLANES];
    memcpy(pieces, &row, sizeof row);
#pragma unroll
    for (u32 plane = 0; plane < PLANES; ++plane) store_shared_if(wanted, planes + plane * TILE + cell, pieces[plane]);
  }
};

}  // namespace kinscan::kinematics
