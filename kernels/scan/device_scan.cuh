// The device-wide segmented scan: the kernel that `CudaPlan` launches. Private.
//
// It only wires the parts together. A block gets a tile (ticket.cuh, partition.cuh), and each thread folds
// a run of its items (tile_scan.cuh). The block scans those folds (block_scan.cuh), gets the earlier tiles'
// prefix (tile_state.cuh or pyramid.cuh), and finishes the runs.
#pragma once
#include <kinscan/scan/pyramid.cuh>
#include <kinscan/scan/tile_scan.cuh>
#include <kinscan/scan/tile_state.cuh>

namespace kinscan::detail {

// Look-back needs one pass over the items. Reduce-then-scan needs two, with the pyramid in between.
enum class Pass { LookBack, Upsweep, Downsweep };

template <class Config>
struct Combine {
  using T = typename Config::Value;
  __device__ __forceinline__ T operator()(const T& earlier, const T& later) const {
    return Config::combine(earlier, later);
  }
};

template <class Config>
__device__ __forceinline__ void partition(const Parameters& parameters) {
  const u64 tile = u64(blockIdx.x) * blockDim.x + threadIdx.x;
  if (tile > parameters.tiles) return;
  parameters.splits[tile] = find_split<Config::PARTITION>(parameters.segments, tile, Config::WORK);
}

// The tile that a block is working on.
template <class Config>
struct Assignment {
  static constexpr bool PERSISTENT = Config::SCHEDULING == Scheduling::Persistent;

  // The ticket's number counts tiles in the scan's order, so from the end if the scan is reversed.
  Ticket ticket;
  Tile tile;

  // The first warp calls this to get the block's next tile. A persistent block that has had a tile before
  // searches only the segments beyond that one.
  template <Pass PASS>
  __device__ __forceinline__ void take(const Parameters& parameters, bool first) {
    const u32 tiles = parameters.tiles;
    Ticket drawn{blockIdx.x, 0};
    if constexpr (PERSISTENT || PASS == Pass::LookBack) {
      if (threadIdx.x == 0) drawn = draw_ticket(parameters.scratch, PERSISTENT ? tiles + gridDim.x : tiles);
    }
    if (threadIdx.x == 0) ticket = drawn;
    if (PERSISTENT || parameters.splits == nullptr) {
      const u32 number = shuffle(drawn.number, 0);
      if (number >= tiles) return;
      const u32 at_least = first || Config::REVERSED ? 0 : tile.end.segment;
      const u32 at_most = first || !Config::REVERSED ? parameters.segments.count : tile.begin.segment;
      const Tile found =
          find_tile<Config::PARTITION>(parameters.segments, in_memory(number, tiles), Config::WORK, at_least, at_most);
      __syncwarp();
      if (threadIdx.x == 0) tile = found;
    } else if (threadIdx.x == 0) {
      const Split* splits = parameters.splits + in_memory(drawn.number, tiles);
      tile = {splits[0], splits[1]};
      const u32 later = drawn.number + parameters.prefetch_tiles;
      if (later < tiles) prefetch(parameters.splits + in_memory(later, tiles));
    }
  }

  static __device__ __forceinline__ u32 in_memory(u32 number, u32 tiles) {
    return Config::REVERSED ? tiles - 1 - number : number;
  }
};

template <class Config, Pass PASS, class Load, class Store>
__device__ __forceinline__ void scan_tiles(const Parameters& parameters, Load load, Store store) {
  using T = typename Config::Value;
  constexpr bool PERSISTENT = Assignment<Config>::PERSISTENT;
  __shared__ Assignment<Config> assignment;
  __shared__ TileSegments<Config> marks;
  __shared__ BlockSegmentedScan<T, Config::THREADS> block;
  __shared__ KeptPrefix<T> kept;
  const Combine<Config> combine;
  Aggregate<T>* const pyramid = static_cast<Aggregate<T>*>(parameters.pyramid);

  if (PERSISTENT && threadIdx.x == 0) kept.clear();
  for (bool first = true;; first = false) {
    if (threadIdx.x < WARP_SIZE) assignment.template take<PASS>(parameters, first);
    marks.clear();
    __syncthreads();
    const u32 number = assignment.ticket.number;
    if (PERSISTENT && number >= parameters.tiles) return;

    const TileScan<Config> tile(parameters, assignment.tile, marks);
    const ThreadRun<Config> run = tile.load(load);
    if constexpr (PASS == Pass::Upsweep) {
      const Scanned<T> scanned = block.scan(tile.fold(run), run.heads, combine, tile.runs());
      if (threadIdx.x + 1 == greater(tile.runs(), 1u)) pyramid[number] = {scanned.inclusive, !scanned.inclusive_open};
    } else if constexpr (PASS == Pass::Downsweep) {
      Scanned<T> scanned = block.scan(tile.fold(run), run.heads, combine, tile.runs());
      if (scanned.open) scanned.prepend(pyramid[number - 1].value, combine);
      tile.finish(run, scanned.exclusive, store);
    } else {
      const TileState<T> state(parameters.scratch, assignment.ticket, parameters.tiles);
      state.prefetch(number, parameters.prefetch_tiles);
      const auto prefix_of = look_back(state, number, combine, PERSISTENT ? &kept : nullptr);
      tile.finish(run, block.scan_with_prefix(tile.fold(run), run.heads, combine, prefix_of, tile.runs()).exclusive, store);
    }
    if (!PERSISTENT) return;
    __syncthreads();
  }
}

}  // namespace kinscan::detail
