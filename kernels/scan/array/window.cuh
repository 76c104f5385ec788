// A tile's window on the arrays, and its copies in shared memory.
//
// A tile is RUNS runs of RUN rows, by WIDTH channels. If that is not the whole row, the tiles side by
// side are a *band*, and those above one another a *strip*. In shared memory each run is followed by
// PADDING bytes, so that threads at the same row of different runs use different banks.
#pragma once
#include <kinscan/scan/array/arguments.cuh>
#include <kinscan/scan/array/arithmetic.cuh>

namespace kinscan::array {

template <class Config>
struct Window {
  using Stored = typename Arithmetic<Config>::Stored;
  static constexpr u32 THREADS = Config::THREADS, RUN = Config::RUN, WIDTH = Config::WIDTH, RUNS = THREADS / WIDTH;
  static constexpr u32 ROWS = RUNS * RUN, ROW_BYTES = WIDTH * sizeof(Stored), RUN_BYTES = RUN * ROW_BYTES;
  static constexpr u32 RUN_PITCH = RUN_BYTES + Config::PADDING, CHUNK = 16;
  static_assert(RUN_PITCH % CHUNK == 0 && RUN_BYTES % CHUNK == 0, "runs start and end on a chunk");

  // The tile's place in its strip, in the scan's order.
  u32 band, strip;
  u64 first_row, first_channel;
  // How much of the tile lies within the arrays.
  u32 rows, channels;
  // The bytes from one row of an array to the next.
  u64 pitch;

  __device__ __forceinline__ Window(const Arguments& arguments, u32 tile) {
    band = Config::WHOLE_ROWS ? tile : tile / arguments.strips;
    strip = Config::WHOLE_ROWS ? 0 : tile % arguments.strips;
    first_row = u64(Config::REVERSED ? arguments.bands - 1 - band : band) * ROWS;
    first_channel = u64(strip) * WIDTH;
    rows = detail::lesser<u64>(arguments.items - first_row, ROWS);
    channels = Config::WHOLE_ROWS ? WIDTH : detail::lesser<u64>(arguments.channels - first_channel, WIDTH);
    pitch = Config::WHOLE_ROWS ? ROW_BYTES : arguments.channels * sizeof(Stored);
  }

  // Where a run of one channel starts, in the copy of one array.
  static __device__ __forceinline__ char* staged(Role role, u32 run = 0, u32 channel = 0) {
    extern __shared__ uint4 kinscan_array_staging[];
    return reinterpret_cast<char*>(kinscan_array_staging) + (role * RUNS + run) * RUN_PITCH + channel * sizeof(Stored);
  }

  // Follow it with `finish_copies` and a barrier. What lies outside the arrays is left as it was.
  __device__ __forceinline__ void start_loading(Role role, const char* array) const {
    for_each_piece(
        [&](u32 to, u64 from) { detail::start_copy(staged(role) + to, array + from); },
        [&](u32 to, u64 from) { at<Bits>(staged(role) + to) = __ldg(reinterpret_cast<const Bits*>(array + from)); });
  }

  __device__ __forceinline__ void store(Role role, char* array) const {
    for_each_piece([&](u32 from, u64 to) { at<uint4>(array + to) = at<uint4>(staged(role) + from); },
                   [&](u32 from, u64 to) { at<Bits>(array + to) = at<Bits>(staged(role) + from); });
  }

  // Asks for the tile to be brought into L2.
  __device__ __forceinline__ void prefetch(const char* array) const {
    for_every<128, 1>([&](u32, u64 from) { detail::prefetch(array + from); });
  }

  template <class T>
  static __device__ __forceinline__ T& at(char* address) { return *reinterpret_cast<T*>(address); }

 private:
  using Bits = typename Config::Bits;

  // Covers the tile with chunks where the arrays are aligned for that, and with single numbers elsewhere.
  template <class VisitChunk, class VisitNumber>
  __device__ __forceinline__ void for_each_piece(VisitChunk chunk, VisitNumber number) const {
    if constexpr (!Config::ALIGNED) {
      for_every<sizeof(Bits), sizeof(Bits)>(number);
    } else {
      for_every<CHUNK, CHUNK>(chunk);
      if constexpr (ROW_BYTES % CHUNK != 0) {
        const u32 byte = rows * ROW_BYTES / CHUNK * CHUNK + threadIdx.x * sizeof(Bits);
        if (byte < rows * ROW_BYTES) number(padded(byte), first_row * ROW_BYTES + byte);
      }
    }
  }

  static __device__ __forceinline__ u32 padded(u32 byte) { return byte + byte / RUN_BYTES * Config::PADDING; }

  // Visits every STEP bytes of the tile at which SIZE bytes lie within the arrays, with their places in
  // shared and in global memory.
  template <u32 STEP, u32 SIZE, class Visit>
  __device__ __forceinline__ void for_every(Visit visit) const {
    constexpr u32 ROUNDS = (RUNS * RUN_BYTES + STEP * THREADS - 1) / (STEP * THREADS);
    const u64 origin = first_row * pitch + first_channel * sizeof(Stored);
#pragma unroll 8
    for (u32 round = 0; round < ROUNDS; ++round) {
      const u32 byte = (round * THREADS + threadIdx.x) * STEP;
      if constexpr (Config::WHOLE_ROWS) {
        if (byte + SIZE <= rows * ROW_BYTES) visit(padded(byte), origin + byte);
      } else {
        const u32 row = byte / ROW_BYTES, column = byte % ROW_BYTES;
        if (row < rows && column < channels * u32(sizeof(Stored))) visit(padded(byte), origin + row * pitch + column);
      }
    }
  }
};

}  // namespace kinscan::array
