// Writes a tile's results from its cells to the caller's buffers, in the caller's order.
#pragma once
#include <kinscan/kinematics/work.cuh>

namespace kinscan::kinematics {

// All threads together write a vector for each node: `vector(cell)`, which for an open node is then passed through
// `moved(cell, vector)`. The vectors are lined up in `room`, which no thread reads any more.
template <u32 THREADS, class Open, class Closed>
__device__ __forceinline__ void write_vectors(const Work<THREADS>& work, Seats seats, SharedRows room, Open moved, Closed vector) {
  const Tile& tile = work.tile;
  constexpr u32 ROUND = Work<THREADS>::ROUND;
  Scalar* const output = work.buffers.output + 3 * u64(work.place_of(0));
  const u32 misaligned = misalignment(output), open = tile.open, count = tile.count;
  Scalar* const numbers = room.as<Scalar>() + misaligned;
  const auto line_up = [&](u32 slot, const Vector& own) {
    reinterpret_cast<StoredVector*>(numbers)[slot] = {result(own.x), result(own.y), result(own.z)};
  };
#pragma unroll 1
  for (u32 first = threadIdx.x; first < count; first += ROUND * THREADS, seats = seats.after(ROUND)) {
    // Any cell will do for a slot that has none, since nothing writes them now.
    const auto cell = [&](u32 k) { return work.has_cell(first + k * THREADS, k) ? seats.cell<THREADS>(first, k) : 0; };
    Vector found[ROUND];
#pragma unroll
    for (u32 k = 0; k < ROUND; ++k) found[k] = vector(cell(k));
    if (first < open) {
#pragma unroll
      for (u32 k = 0; k < ROUND; ++k) {
        const Vector own = moved(cell(k), found[k]);
        if (first + k * THREADS < open) found[k] = own;
      }
    }
#pragma unroll
    for (u32 k = 0; k < ROUND; ++k) line_up(first + k * THREADS, found[k]);
  }
  if (!work.is_gathered() && work.holds(count - 1)) return store_values<THREADS>(numbers, output, 3 * count, misaligned);
  __syncthreads();
#pragma unroll 1
  for (u32 i = threadIdx.x; i < 3 * count; i += THREADS) {
    const u32 own = work.node(i / 3);
    if (work.holds(own)) work.buffers.output[3 * u64(work.place_of(own)) + i % 3] = numbers[i];
  }
}

// Likewise a 4×4 matrix for each node, from `column_of(seat, column, axis)`. The axis is the column's unit vector.
template <u32 THREADS, class Column>
__device__ __forceinline__ void write_columns(const Work<THREADS>& work, Column column_of) {
  const u32 column = threadIdx.x % 4;
  const Vector axis{Real(column == 0), Real(column == 1), Real(column == 2)};
#pragma unroll 1
  for (u32 first = threadIdx.x / 4; first < THREADS; first += THREADS / 4) {
    Seats seats = work.own.seats()[first];
    for (u32 slot = first; slot < work.tile.count; slot += THREADS, seats = seats.after(1)) {
      const u32 own = work.node(slot);
      const Row found = column_of(Seat{slot | seats.cell<THREADS>(slot, 0) << 16}, column, axis);
      if (work.holds(own)) reinterpret_cast<StoredRow*>(work.buffers.output)[4 * u64(work.place_of(own)) + column] = result(found);
    }
  }
}

}  // namespace kinscan::kinematics
