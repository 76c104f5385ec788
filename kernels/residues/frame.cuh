// Frames in the caller's matrices, and their gradients through the moves that made them. The twin of `cpu/frame.rs`.
#pragma once
#include <kinscan/residues/arguments.cuh>

namespace kinscan::residues {

// An angle by its sine and cosine.
using Turn = SineCosine;

// Half a turn further on.
__device__ __forceinline__ Turn opposite(const Turn& turn) { return {-turn.sine, -turn.cosine}; }

__device__ __forceinline__ Turn doubled(const Turn& half) {
  return {(half.sine + half.sine) * half.cosine, (half.cosine - half.sine) * (half.cosine + half.sine)};
}

// From the first three rows of matrix `number`. A caller's matrices may be aligned only as their numbers are.
__device__ __forceinline__ Frame load_frame(const Real* matrices, u64 number) {
  const Real* const numbers = matrices + 16 * number;
  const auto row = [&](u32 at) -> Row {
    if (reinterpret_cast<u64>(matrices) % alignof(Row) == 0) return reinterpret_cast<const Row*>(numbers)[at];
    return {numbers[4 * at], numbers[4 * at + 1], numbers[4 * at + 2], numbers[4 * at + 3]};
  };
  const Row a = row(0), b = row(1), c = row(2);
  return {{a.x, b.x, c.x}, {a.y, b.y, c.y}, {a.z, b.z, c.z}, {a.w, b.w, c.w}};
}

// As matrix `number` of an aligned array. `corner` is 1 in a frame, and 0 in a gradient.
__device__ __forceinline__ void store_frame(const Frame& frame, Real* matrices, u64 number, Real corner) {
  const auto& [x, y, z, origin] = frame;
  Row* const rows = reinterpret_cast<Row*>(matrices) + 4 * number;
  rows[0] = {x.x, y.x, z.x, origin.x};
  rows[1] = {x.y, y.y, z.y, origin.y};
  rows[2] = {x.z, y.z, z.z, origin.z};
  rows[3] = {0, 0, 0, corner};
}

// A frame and a function's gradient with respect to it, taken back through the moves that made the frame. Undoing a
// move gives the derivative with respect to its angle or length. The frame's origin is not needed, and not kept up.
// The result is exact also for a frame that is not rigid.
struct Pullback {
  Frame frame, gradient;

  // Adds the gradient with respect to `frame.point(local)`.
  __device__ __forceinline__ void add(const Vector& local, const Vector& force) {
    gradient = gradient + Frame{force * local.x, force * local.y, force * local.z, force};
  }

  __device__ __forceinline__ Real untwist(const Turn& turn) {
    const Real derivative = dot(gradient.y, frame.z) - dot(gradient.z, frame.y);
    *this = {frame.twisted(reversed(turn)), gradient.twisted(reversed(turn))};
    return derivative;
  }

  __device__ __forceinline__ Real unbend(const Turn& turn) {
    const Real derivative = dot(gradient.x, frame.y) - dot(gradient.y, frame.x);
    *this = {frame.bent(reversed(turn)), gradient.bent(reversed(turn))};
    return derivative;
  }

  __device__ __forceinline__ Real retreat(Real length) {
    gradient.x = gradient.x + gradient.origin * length;
    return dot(gradient.origin, frame.x);
  }
};

}  // namespace kinscan::residues
