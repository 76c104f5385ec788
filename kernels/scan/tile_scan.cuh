// The work on one tile, shared by every operation and strategy. Private to the device-wide scan.
//
//     load    copies the items to shared memory, and marks the boundaries of the tile's segments
//     fold    combines each thread's run of items, from its last head
//             (the caller then scans those folds across the block, and across tiles)
//     finish  scans each thread's run from its prefix, and stores the results
//
// `Config` holds the types and constants that src/scan/cuda/source.rs writes for a plan.
#pragma once
#include <kinscan/scan/load_balance.cuh>
#include <kinscan/scan/parameters.cuh>
#include <kinscan/scan/thread_run.cuh>

namespace kinscan::detail {

// Stands for the `load` and `store` of a plan without fusion.
struct Unfused {};

// What a tile knows of its segments. Only some operations need each item's segment number.
template <class Config, bool NUMBERED = Config::NUMBERS_SEGMENTS>
struct TileSegments : BlockOwners<Config::THREADS, Config::THREADS * Config::RUN> {};

template <class Config>
struct TileSegments<Config, false> : BlockBoundaries<Config::THREADS, Config::THREADS * Config::RUN> {};

template <class Config>
class TileScan {
  using T = typename Config::Value;
  static constexpr u32 THREADS = Config::THREADS, RUN = Config::RUN;
  static constexpr bool REVERSED = Config::REVERSED, SEEDED = Config::INITIAL != Initial::None;
  using Items = Staging<T, THREADS, RUN, Config::PADDING>;

 public:
  __device__ __forceinline__ TileScan(const Parameters& parameters, const Tile& tile, TileSegments<Config>& marks)
      : parameters(parameters), tile(tile), marks(marks), items(tile) {}

  // Loads the tile, and returns this thread's run of it. `marks` must be clear. All threads call it, and
  // it ends with a barrier.
  template <class Load>
  __device__ __forceinline__ ThreadRun<Config> load(Load load_item) const {
    if constexpr (!Config::FUSED) {
      const T* const input = static_cast<const T*>(parameters.input);
      items.start_loading(input, segments().items);
      items.prefetch_ahead(input, segments().items, REVERSED ? -parameters.prefetch_bytes : parameters.prefetch_bytes);
    }
    with_known_width(segments(), [&](const auto& segments) { marks.mark(segments, tile, items.origin); });
    if constexpr (Config::FUSED) {
      __syncthreads();
      for_each_position([&](u32 slot, const Position& at) { items.set_item(slot, load_item(at.index, at.segment, at.rank)); });
    }
    finish_copies();
    __syncthreads();
    return {items, marks, runs()};
  }

  // The number of threads that have items.
  __device__ __forceinline__ u32 runs() const { return items.begin == items.end ? 0 : (items.end + RUN - 1) / RUN; }

  __device__ __forceinline__ T fold(const ThreadRun<Config>& run) const {
    T running{};
    bool started = false;
    run.template for_each_item<false>(run.folded, [&](u32 slot, bool head, T& item) {
      if (SEEDED && head) {
        running = Config::combine(initial_at(slot), item);
      } else if (head || !started) {
        running = item;
      } else {
        running = Config::combine(running, item);
      }
      started = true;
    });
    return running;
  }

  // `prefix` is all that comes before the run in its segment. It is not read if the run starts with a head.
  template <class Store>
  __device__ __forceinline__ void finish(const ThreadRun<Config>& run, const T& prefix, Store store) const {
    if (Config::KIND != Kind::Reduce || run.may_end_segment) scan_run(run, prefix);
    __syncthreads();
    if constexpr (Config::KIND == Kind::Reduce) {
      with_known_width(segments(), [&](const auto& segments) { store_totals(segments, store); });
    } else if constexpr (Config::FUSED) {
      for_each_position([&](u32 slot, const Position& at) { store(at.index, at.segment, at.rank, items.item(slot)); });
    } else {
      items.store(static_cast<T*>(parameters.output));
    }
  }

 private:
  __device__ __forceinline__ const Segments<AnyOffsets>& segments() const { return parameters.segments; }

  // The segment's initial value or, where the scan has none, the operator's identity.
  __device__ __forceinline__ T initial(u32 segment) const {
    if constexpr (Config::INITIAL == Initial::PerSegment) {
      return Items::load_one(static_cast<const T*>(parameters.initial_values), segment);
    } else {
      T value;
      memcpy(&value, parameters.initial, sizeof(T));
      return value;
    }
  }

  __device__ __forceinline__ T initial_at(u32 slot) const {
    if constexpr (Config::INITIAL == Initial::PerSegment) {
      return initial(marks.segment_at(slot));
    } else {
      return initial(0);
    }
  }

  // Replaces each item of the run by its result.
  __device__ __forceinline__ void scan_run(const ThreadRun<Config>& run, T running) const {
    run.template for_each_item<true>(run.own, [&](u32 slot, bool head, T& item) {
      if (head && (SEEDED || Config::KIND == Kind::Exclusive)) running = initial_at(slot);
      const T before = running;
      if (head && !SEEDED) {
        running = item;
      } else {
        running = Config::combine(running, item);
      }
      item = Config::KIND == Kind::Exclusive ? before : running;
    });
  }

  // The tile that holds a segment's last item, in the scan's order, stores its total. An empty segment
  // has no item, so the tile that holds its end does.
  template <class Offsets, class Store>
  __device__ __forceinline__ void store_totals(const Segments<Offsets>& segments, Store store) const {
    for_each_segment<THREADS>(segments, tile, [&](u32 segment, u64 start, u64 end) {
      const u64 last = REVERSED ? start : end - 1;
      if (start == end ? segment == tile.end.segment : last < tile.begin.item || last >= tile.end.item) return;
      const T total = start == end ? initial(segment) : items.item(last - items.origin);
      if constexpr (Config::FUSED) {
        store(segment, segment, 0, total);
      } else {
        Items::store_one(static_cast<T*>(parameters.output), segment, total);
      }
    });
  }

  // Neighbouring threads take neighbouring items, so that the user's accesses coalesce.
  template <class Visit>
  __device__ __forceinline__ void for_each_position(Visit visit) const {
#pragma unroll 4
    for (u32 slot = items.begin + threadIdx.x; slot < items.end; slot += THREADS) {
      const u64 index = items.origin + slot;
      const u32 segment = marks.segment_at(slot);
      visit(slot, Position{index, segment, index - segments().offsets[segment]});
    }
  }

  const Parameters& parameters;
  const Tile& tile;
  TileSegments<Config>& marks;
  const Items items;
};

}  // namespace kinscan::detail
