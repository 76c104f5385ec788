// Tickets: tile numbers in the order in which blocks really start, and scratch that is never cleared.
//
// A block waits only for tiles with lower tickets, whose blocks are already running. So look-back
// cannot deadlock, in whatever order the card starts blocks.
//
// The counter's upper half is the *epoch*, which counts the launches. Every word of tile state is tagged with
// the epoch that wrote it, so a word from an earlier launch reads as not yet written. Nothing needs resetting
// between launches, and a launch that is captured in a graph can be replayed.
#pragma once
#include <kinscan/scan/ptx.cuh>

namespace kinscan {

// The kernel parameter that Rust's `TileScratch::argument` gives. One launch at a time may use it, but
// successive launches may lay out different states in it.
struct TileScratch {
  u64* counter;
  u64* words;
  u64 word_count;
};

struct Ticket {
  // 0 for the first draw of a launch, then 1, 2 and so on.
  u32 number;
  // The same for all of a launch's tickets.
  u32 epoch;
};

namespace detail {

// A word of tile state is 32 bits of value under a tag: 30 bits of epoch and two of status.
enum Status : u32 { UNWRITTEN = 0, OPEN = 1, CLOSED = 2 };
constexpr u32 STATUS_BITS = 2;

__device__ __forceinline__ u32 tag_of(u32 epoch, Status status) { return epoch << STATUS_BITS | status; }

__device__ __forceinline__ u64 tagged(u32 tag, u32 value) { return u64(tag) << 32 | value; }

__device__ __forceinline__ Status status_of(u32 tag, u32 epoch) {
  const u32 status = tag ^ epoch << STATUS_BITS;
  return status <= CLOSED ? Status(status) : UNWRITTEN;
}

// Epochs repeat after 2^30 launches, and a word that old would look new. So twice in that time, one thread
// clears every word that an earlier launch wrote. It clears by compare-and-swap, which spares any word that
// another block of this launch has written in the meantime.
constexpr u32 LAUNCHES_BETWEEN_SWEEPS = 1u << 29;

// It is not inlined, so that this rare code stays out of the instruction cache.
__device__ __noinline__ inline void sweep_old_words(TileScratch scratch, u32 epoch) {
#pragma unroll 1
  for (u64 i = 0; i < scratch.word_count; ++i) {
    const u64 word = load_relaxed(scratch.words + i);
    if (word != 0 && status_of(word >> 32, epoch) == UNWRITTEN) atomicCAS(scratch.words + i, word, 0ull);
  }
}

}  // namespace detail

// Draws the next ticket; one thread calls it. A launch must draw exactly `draws` tickets in all: one
// a block, or `tiles + gridDim.x` if each block draws until its number is not below `tiles`.
__device__ __forceinline__ Ticket draw_ticket(const TileScratch& scratch, u32 draws) {
  const u64 count = atomicAdd(scratch.counter, 1ull);
  const Ticket ticket{u32(count), u32(count >> 32)};
  if (ticket.number == draws - 1) {
    atomicAdd(scratch.counter, (1ull << 32) - draws);
    if ((ticket.epoch + 1) % detail::LAUNCHES_BETWEEN_SWEEPS == 0) detail::sweep_old_words(scratch, ticket.epoch);
  }
  return ticket;
}

// Draws one ticket for the whole block, through a `__shared__` variable. All threads call it. It holds
// one barrier, and another must come before the next call.
__device__ __forceinline__ Ticket draw_block_ticket(const TileScratch& scratch, u32 draws, Ticket& shared) {
  if (threadIdx.x == 0) shared = draw_ticket(scratch, draws);
  __syncthreads();
  return shared;
}

}  // namespace kinscan
