// A tile's items in shared memory. Private to the device-wide scan.
//
// While a tile waits for its prefix, its items stay here and not in registers. A multiprocessor then holds
// several tiles, and some of them keep the memory busy while the others wait. The block moves the items to
// and from global memory in coalesced *chunks* of 16 bytes. Each thread works on a *run* of RUN neighbouring
// items, and reads them a *packet* at a time: a chunk of small items, or one item of any other size.
#pragma once
#include <kinscan/scan/partition.cuh>
#include <kinscan/scan/ptx.cuh>

extern __shared__ __align__(16) unsigned char dynamic_shared[];

namespace kinscan::detail {

template <u32 BYTES> struct Unit { using Type = uint4; };
template <> struct Unit<1> { using Type = u8; };
template <> struct Unit<2> { using Type = u16; };
template <> struct Unit<4> { using Type = u32; };
template <> struct Unit<8> { using Type = u64; };

// src/scan/cuda/shape.rs chooses RUN and PADDING. PADDING is the bytes between two runs, which make
// neighbouring threads use different banks.
template <class T, u32 THREADS, u32 RUN, u32 PADDING>
class Staging {
  static constexpr u32 SIZE = sizeof(T), CHUNK = 16, LINE = 128, RUN_BYTES = RUN * SIZE;
  static constexpr bool IN_CHUNKS = CHUNK % SIZE == 0 || SIZE % CHUNK == 0;

 public:
  static constexpr u32 PACKET = CHUNK % SIZE == 0 ? CHUNK / SIZE : 1;
  static_assert(RUN % PACKET == 0 && (IN_CHUNKS || PADDING == 0));

  struct Packet {
    T item[PACKET];
  };

  // Slot 0 is the item `origin`, and the tile's items are slots `begin` to `end - 1`.
  const u64 origin;
  const u32 begin, end;

  __device__ __forceinline__ explicit Staging(const Tile& tile)
      : origin(tile.begin.item / PACKET * PACKET),
        begin(tile.begin.item % PACKET),
        end(tile.end.item - origin),
        shift(IN_CHUNKS ? 0 : origin * SIZE % CHUNK) {}

  // `finish_copies` and a barrier must follow. Chunks at the edges bring a few bytes of the neighbouring
  // tiles along, which are never used.
  __device__ __forceinline__ void start_loading(const T* input, u64 items) const {
    const u8* global = reinterpret_cast<const u8*>(input) + first_byte();
    if (reinterpret_cast<u64>(input) % CHUNK != 0) {
      return for_each_unit([&](u32 byte) { copy<alignof(T)>(shared(byte), global + byte); });
    }
    const u32 whole = lesser<u64>(end_byte() + CHUNK - 1, items * SIZE - first_byte()) / CHUNK;
    for_each_chunk(global, 0, whole, [](u8* staged, const u8* stored) { start_copy(staged, stored); });
    const u32 byte = whole * CHUNK + threadIdx.x;
    if (SIZE % CHUNK != 0 && byte < end_byte()) *shared(byte) = global[byte];
  }

  // Prefetches as many bytes as the tile has into L2, from `distance` bytes further on. All tiles together
  // prefetch each line once, and so the memory stays busy while they wait for one another.
  __device__ __forceinline__ void prefetch_ahead(const T* input, u64 items, long long distance) const {
    const u64 start = first_byte() + distance;
    const u32 to_line = (LINE - (reinterpret_cast<u64>(input) + start) % LINE) % LINE;
#pragma unroll 1
    for (u32 byte = to_line + threadIdx.x * LINE; byte < end_byte(); byte += THREADS * LINE) {
      if (start + byte < items * SIZE) prefetch(reinterpret_cast<const u8*>(input) + (start + byte));
    }
  }

  // The results are marked to leave L2 first, which leaves more room there for the prefetched input.
  __device__ __forceinline__ void store(T* output) const {
    u8* global = reinterpret_cast<u8*>(output) + first_byte();
    if (reinterpret_cast<u64>(output) % CHUNK != 0) {
      return for_each_unit([&](u32 byte) { copy<alignof(T)>(global + byte, shared(byte)); });
    }
    const u32 first = (begin_byte() + CHUNK - 1) / CHUNK, last = end_byte() / CHUNK;
    for_each_chunk(global, first, last, [](const u8* staged, u8* stored) {
      __stcs(reinterpret_cast<uint4*>(stored), *reinterpret_cast<const uint4*>(staged));
    });
    if (SIZE % CHUNK != 0 && threadIdx.x < 2 * CHUNK) {
      // Half a warp stores the bytes before the first whole chunk, and the other half those after the
      // last. If the tile lies inside one chunk, the first half stores all of it.
      const bool leading = threadIdx.x < CHUNK;
      const u32 byte = leading ? begin_byte() + threadIdx.x : greater(first, last) * CHUNK + threadIdx.x - CHUNK;
      if (byte < end_byte() && (!leading || byte < first * CHUNK)) global[byte] = *shared(byte);
    }
  }

  __device__ __forceinline__ T item(u32 slot) const { return read<T>(shared(shift + slot * SIZE)); }
  __device__ __forceinline__ void set_item(u32 slot, const T& value) const { write(shared(shift + slot * SIZE), value); }

  __device__ __forceinline__ Packet packet(u32 run, u32 number) const { return read<Packet>(in_run(run, number)); }
  __device__ __forceinline__ void set_packet(u32 run, u32 number, const Packet& packet) const {
    if constexpr (SIZE == 1) {
      u8 bytes[CHUNK];
      memcpy(bytes, &packet, CHUNK);
      const auto word = [&](u32 i) { return pack_bytes(bytes[i], bytes[i + 1], bytes[i + 2], bytes[i + 3]); };
      write(in_run(run, number), uint4{word(0), word(4), word(8), word(12)});
    } else {
      write(in_run(run, number), packet);
    }
  }

  // Stores one value in global memory. A matrix, for example, is aligned only as its floats are, but can be
  // stored in wider accesses if `array` happens to be aligned for them.
  static __device__ __forceinline__ void store_one(T* array, u32 index, const T& value) {
    if (reinterpret_cast<u64>(array) % sizeof(UnitOf<T>) == 0) {
      write(reinterpret_cast<u8*>(array + index), value);
    } else {
      array[index] = value;
    }
  }

  // Likewise loads one, from an `array` that starts on a chunk.
  static __device__ __forceinline__ T load_one(const T* array, u32 index) {
    return read<T>(reinterpret_cast<const u8*>(array + index));
  }

 private:
  // Bytes are counted from the start of the chunk in which item `origin` begins. It begins at byte `shift`.
  const u32 shift;

  __device__ __forceinline__ u64 first_byte() const { return origin * SIZE - shift; }
  __device__ __forceinline__ u32 begin_byte() const { return shift + begin * SIZE; }
  __device__ __forceinline__ u32 end_byte() const { return shift + end * SIZE; }

  static __device__ __forceinline__ u32 padded(u32 byte) { return byte + byte / RUN_BYTES * PADDING; }
  static __device__ __forceinline__ u8* shared(u32 byte) { return dynamic_shared + padded(byte); }

  __device__ __forceinline__ u8* in_run(u32 run, u32 number) const {
    return dynamic_shared + shift + run * (RUN_BYTES + PADDING) + number * PACKET * SIZE;
  }

  // The widest access that any `V` in the tile is aligned for: the lowest set bit of its size.
  template <class V>
  using UnitOf = typename Unit<sizeof(V) & (~sizeof(V) + 1)>::Type;

  template <class V>
  static __device__ __forceinline__ V read(const u8* from) {
    UnitOf<V> units[sizeof(V) / sizeof(UnitOf<V>)];
#pragma unroll
    for (u32 i = 0; i < sizeof(V) / sizeof(units[0]); ++i) units[i] = reinterpret_cast<const UnitOf<V>*>(from)[i];
    V value;
    memcpy(&value, units, sizeof(V));
    return value;
  }

  template <class V>
  static __device__ __forceinline__ void write(u8* to, const V& value) {
    UnitOf<V> units[sizeof(V) / sizeof(UnitOf<V>)];
    memcpy(units, &value, sizeof(V));
#pragma unroll
    for (u32 i = 0; i < sizeof(V) / sizeof(units[0]); ++i) reinterpret_cast<UnitOf<V>*>(to)[i] = units[i];
  }

  template <u32 BYTES>
  static __device__ __forceinline__ void copy(u8* to, const u8* from) {
    using Type = typename Unit<BYTES>::Type;
    *reinterpret_cast<Type*>(to) = *reinterpret_cast<const Type*>(from);
  }

  // Visits chunks `first` to `last - 1`, where `first` is 0 or 1. The threads are rotated so that each warp
  // covers whole lines of global memory.
  template <class Byte, class Visit>
  static __device__ __forceinline__ void for_each_chunk(Byte* global, u32 first, u32 last, Visit visit) {
    // One check of the end serves a batch of rounds. With a check for each round, the compiler works out
    // both addresses afresh each time, in up to 22 instructions.
    constexpr u32 ROUND_BYTES = THREADS * CHUNK, BATCH = RUN_BYTES > 8 * CHUNK ? 4 : 2;
    u32 byte = (threadIdx.x + THREADS - u32(reinterpret_cast<u64>(global) % LINE / CHUNK)) % THREADS * CHUNK;
    if (byte < first * CHUNK) byte += ROUND_BYTES;
#pragma unroll 1
    for (; byte + (BATCH - 1) * ROUND_BYTES < last * CHUNK; byte += BATCH * ROUND_BYTES) {
#pragma unroll
      for (u32 ahead = 0; ahead < BATCH * ROUND_BYTES; ahead += ROUND_BYTES) {
        // Where a round is whole runs, each address is the first plus a constant.
        visit(ROUND_BYTES % RUN_BYTES == 0 ? shared(byte) + padded(ahead) : shared(byte + ahead), global + byte + ahead);
      }
    }
#pragma unroll 1
    for (; byte < last * CHUNK; byte += ROUND_BYTES) visit(shared(byte), global + byte);
  }

  // The slower way, for a buffer that is aligned only as its values are.
  template <class Visit>
  __device__ __forceinline__ void for_each_unit(Visit visit) const {
    constexpr u32 STEP = sizeof(typename Unit<alignof(T)>::Type);
#pragma unroll 4
    for (u32 byte = begin_byte() + threadIdx.x * STEP; byte < end_byte(); byte += THREADS * STEP) visit(byte);
  }
};

}  // namespace kinscan::detail
