// The launch before the scan: it checks the offsets, and turns them into a bit for each item.
//
// The scan then never reads an offset. Its tiles are equal whatever the segments' lengths, and no
// address that it uses depends on an offset that has not been checked.
#pragma once
#include <kinscan/scan/array/arguments.cuh>
#include <kinscan/scan/array/arithmetic.cuh>

namespace kinscan::array {

// What a segment starts from in one channel.
template <class Config>
__device__ __forceinline__ auto initial_of(const Arguments& arguments, u32 segment, u64 channel) {
  using Math = Arithmetic<Config>;
  typename Math::Unit unit = Math::identity();
  if constexpr (Config::SEEDED) {
    const auto* numbers = static_cast<const typename Math::S*>(arguments.initial);
#pragma unroll
    for (u32 i = 0; i < Math::N; ++i) unit[i] = __ldg(numbers + (segment * arguments.initial_pitch + channel) * Math::N + i);
  }
  return unit;
}

template <class Config>
__device__ __forceinline__ void store_total(const Arguments& arguments, u32 segment, u64 channel,
                                            const typename Arithmetic<Config>::Unit& total) {
  using Math = Arithmetic<Config>;
  const u64 index = segment * arguments.channels + channel;
  if constexpr (Config::GRADIENT) {
    static_cast<typename Math::Unit*>(arguments.totals)[index] = total;
  } else {
    static_cast<typename Math::Stored*>(arguments.totals)[index] = Math::narrow(total);
  }
}

// A thread takes an offset, and the segment that starts there.
template <class Config>
__device__ __forceinline__ void mark_segments(const Arguments& arguments) {
  const u64 number = u64(blockIdx.x) * blockDim.x + threadIdx.x, items = arguments.items;
  const auto offset = [&](u64 i) -> u64 {
    if (arguments.offsets.address == nullptr) return i * items;
    // A negative offset becomes too large, whatever its width.
    const u64 read = arguments.offsets[i];
    return arguments.offsets.wide || !arguments.signed_offsets ? read : u64(int(read));
  };
  bool empty = false;
  if (number <= arguments.segments) {
    const bool last = number == arguments.segments;
    const u64 start = offset(number), end = last ? items : offset(number + 1);
    if (start > end || end > items || (number == 0 && start != 0) || (last && start != items)) {
      if (atomicExch(arguments.fault, 1u) == 0) *static_cast<volatile u64*>(arguments.report) = number + 1;
    } else if (start < end) {
      atomicOr(arguments.boundaries + start / 32, 1u << start % 32);
      if (arguments.owners != nullptr) arguments.owners[start] = arguments.owners[end - 1] = number;
    } else {
      empty = !last;
    }
  }

  // An empty segment has no item that could store its total, so that is done here. The lanes of the warp share
  // out the channels of a wide row.
  if (arguments.totals == nullptr) return;
  const auto fill = [&](u32 segment, u64 first, u32 step) {
    for (u64 channel = first; channel < arguments.channels; channel += step) {
      const auto total = Config::GRADIENT ? Arithmetic<Config>::identity() : initial_of<Config>(arguments, segment, channel);
      store_total<Config>(arguments, segment, channel, total);
    }
  };
  if constexpr (Config::WIDTH < 8 && Config::WHOLE_ROWS) {
    if (empty) fill(number, 0, 1);
  } else {
    for (u32 lanes = __ballot_sync(ALL_LANES, empty); lanes != 0; lanes &= lanes - 1) {
      fill(number - lane_place() + __ffs(lanes) - 1, lane_place(), WARP_SIZE);
    }
  }
}

// The whole grid sets every bit of the results, which makes a NaN of each float.
template <class Config>
__device__ __forceinline__ void poison(const Arguments& arguments) {
  using Math = Arithmetic<Config>;
  const auto fill = [&](void* array, u64 rows, u64 unit_bytes) {
    if (array == nullptr) return;
    const u64 count = rows * arguments.channels * unit_bytes / sizeof(u16), step = u64(gridDim.x) * blockDim.x;
#pragma unroll 1
    for (u64 i = u64(blockIdx.x) * blockDim.x + threadIdx.x; i < count; i += step) static_cast<u16*>(array)[i] = 0xffff;
  };
  fill(arguments.outputs[VALUES], arguments.items, sizeof(typename Math::Stored));
  fill(arguments.outputs[GATES], arguments.items, sizeof(typename Math::Stored));
  fill(arguments.totals, arguments.segments, Config::GRADIENT ? sizeof(typename Math::Unit) : sizeof(typename Math::Stored));
}

}  // namespace kinscan::array
