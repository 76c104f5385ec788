// The scan of arrays: the kernel that `ArrayScan` launches, after `mark_segments`.
//
// A block loads a tile (window.cuh), and each thread folds a run of one channel (run.cuh). One segmented
// scan of the block joins the runs of all channels. Each warp then looks back along the strip for a few
// channels, and the threads finish their runs.
#pragma once
#include <kinscan/scan/array/run.cuh>
#include <kinscan/scan/block_scan.cuh>
#include <kinscan/scan/tile_state.cuh>

namespace kinscan::array {

// What the threads of a tile tell one another.
template <class Config>
class Carries {
  using Math = Arithmetic<Config>;
  using Value = typename Math::Value;
  static constexpr u32 WIDTH = Config::WIDTH, RUNS = Window<Config>::RUNS;
  // The channels that look back together, and the number of such groups. Each has a warp.
  static constexpr u32 GROUP = Config::GROUP, GROUPS = (WIDTH + GROUP - 1) / GROUP;
  using Group = Array<Value, GROUP>;

 public:
  // One thread calls it, before a barrier.
  __device__ __forceinline__ void clear() { first_closed = RUNS; }

  // All threads call it early, and it brings the tile's state into L2.
  __device__ __forceinline__ void prefetch(const Arguments& arguments, const TileScratch& scratch, const Ticket& ticket,
                                           const Window<Config>& tile) const {
    if constexpr (Config::CHAINED) {
      if (arguments.bands > 1 && warp() < GROUPS) state(arguments, scratch, ticket, tile).prefetch_own(tile.band);
    }
  }

  // Scans the runs' folds within the tile. All threads call it, and it ends with a barrier.
  __device__ __forceinline__ void join(const Run<Config>& run) {
    const u32 closing = __ballot_sync(ALL_LANES, run.heads != 0);
    if (lane_place() + 1 == __ffs(closing)) atomicMin(&first_closed, run.place);
    if (threadIdx.x == 0) starts_with_head = run.starts_with_head();
    if (run.active) {
      folds[run.lane][run.place] = run.fold();
      if (run.lane == 0) closed[run.place] = run.heads != 0;
    }
    __syncthreads();
    if constexpr (RUNS > 1) {
      // The threads change places, so that each channel's runs are a segment of the block's scan.
      const u32 lane = detail::lesser(threadIdx.x / RUNS, WIDTH - 1), place = threadIdx.x % RUNS;
      const Value own = run.active ? folds[lane][place] : Value{};
      const Value inclusive = block.scan(own, place == 0 || closed[place], Math(), WIDTH * RUNS).inclusive;
      if (run.active) folds[lane][place] = inclusive;
      __syncthreads();
    }
  }

  // Publishes the tile's aggregates and gets its prefixes. All threads call it, and it ends with a barrier.
  __device__ __forceinline__ void look_back(const Arguments& arguments, const TileScratch& scratch, const Ticket& ticket,
                                            const Window<Config>& tile) {
    if constexpr (Config::CHAINED) {
      if (arguments.bands > 1 && warp() < GROUPS) {
        const TileState<Group> chain = state(arguments, scratch, ticket, tile);
        if (lane_place() == 0) {
          const Group aggregate = group_of([&](u32 i) { return folds[detail::lesser(warp() * GROUP + i, WIDTH - 1)][RUNS - 1]; });
          chain.publish(tile.band, aggregate, first_closed < RUNS);
        }
        if (tile.band > 0 && !starts_with_head) {
          const Group prefix = chain.prefix(tile.band, [](const Group& earlier, const Group& later) {
            return group_of([&](u32 i) { return Math()(earlier[i], later[i]); });
          });
          if (lane_place() == 0) prefixes[warp()] = prefix;
        }
      }
      __syncthreads();
    }
  }

  // What comes before the run in its segment. It means nothing for a run that a head starts.
  __device__ __forceinline__ Value before(const Run<Config>& run) const {
    const Value& earlier_runs = folds[run.lane][run.place == 0 ? 0 : run.place - 1];
    if (!Config::CHAINED || run.place > first_closed) return earlier_runs;
    const Value& prefix = prefixes[run.lane / GROUP][run.lane % GROUP];
    return run.place == 0 ? prefix : Math()(prefix, earlier_runs);
  }

 private:
  static __device__ __forceinline__ u32 warp() { return threadIdx.x / WARP_SIZE; }

  template <class Member>
  static __device__ __forceinline__ Group group_of(Member member) {
    Group group;
#pragma unroll
    for (u32 i = 0; i < GROUP; ++i) group[i] = member(i);
    return group;
  }

  // Each group of each strip is a chain of its own.
  static __device__ __forceinline__ TileState<Group> state(const Arguments& arguments, const TileScratch& scratch,
                                                           const Ticket& ticket, const Window<Config>& tile) {
    const u64 chain = u64(tile.strip) * GROUPS + warp();
    return {scratch, ticket, arguments.bands, chain * TileState<Group>::words(arguments.bands)};
  }

  // Rows of an odd length spread the channels over the banks.
  Value folds[WIDTH][RUNS | 1];
  Group prefixes[GROUPS];
  BlockSegmentedScan<Value, Config::THREADS> block;
  // The first run that has a head, or RUNS.
  u32 first_closed;
  bool closed[RUNS], starts_with_head;
};

template <class Config>
__device__ __forceinline__ void scan(const Arguments& arguments, const TileScratch& scratch) {
  constexpr u32 INPUTS = Config::GRADIENT ? 3 : Arithmetic<Config>::GATED ? 2 : 1;
  __shared__ Carries<Config> carries;
  __shared__ Ticket ticket;
  __shared__ bool faulty;
  if (threadIdx.x == 0) {
    ticket = arguments.bands > 1 ? draw_ticket(scratch, gridDim.x) : Ticket{blockIdx.x, 0};
    carries.clear();
  }
  if (threadIdx.x == WARP_SIZE) faulty = arguments.fault != nullptr && *arguments.fault != 0;
  __syncthreads();
  if (faulty) return poison<Config>(arguments);

  const Window<Config> tile(arguments, ticket.number);
#pragma unroll
  for (u32 role = 0; role < INPUTS; ++role) tile.start_loading(Role(role), arguments.inputs[role]);
  const Run<Config> run(arguments, tile);
  carries.prefetch(arguments, scratch, ticket, tile);
  // This keeps the memory busy while tiles wait for one another.
  if (arguments.prefetch_tiles < gridDim.x - ticket.number) {
    const Window<Config> later(arguments, ticket.number + arguments.prefetch_tiles);
#pragma unroll
    for (u32 role = 0; role < INPUTS; ++role) later.prefetch(arguments.inputs[role]);
  }
  detail::finish_copies();
  __syncthreads();

  carries.join(run);
  carries.look_back(arguments, scratch, ticket, tile);
  if (run.active) run.finish(carries.before(run));
  if constexpr (Config::KIND != Kind::Reduce) {
    __syncthreads();
    tile.store(VALUES, arguments.outputs[VALUES]);
    if constexpr (Config::GRADIENT) tile.store(GATES, arguments.outputs[GATES]);
  }
}

}  // namespace kinscan::array
