// Frames as three axes and an origin, and the three moves that lead from one to the next. The twin of `cpu/frame.rs`.
//
// Every move is linear in the frame. So a caller's frame need not be exactly rigid, and its gradient is still exact.
#pragma once
#include <kinscan/residues/arguments.cuh>

namespace kinscan::residues {

// An angle by its sine and cosine.
using Turn = SineCosine;

__device__ __forceinline__ Turn reversed(const Turn& turn) { return {-turn.sine, turn.cosine}; }

// Half a turn further on.
__device__ __forceinline__ Turn opposite(const Turn& turn) { return {-turn.sine, -turn.cosine}; }

__device__ __forceinline__ Turn doubled(const Turn& half) {
  return {(half.sine + half.sine) * half.cosine, (half.cosine - half.sine) * (half.cosine + half.sine)};
}

struct Frame {
  Vector x, y, z, origin;

  static __device__ __forceinline__ Frame of(const Pose& pose) {
    const Vector x = pose.rotation.x_axis(), y = pose.rotation.y_axis();
    return {x, y, cross(x, y), pose.position};
  }

  // From the first three rows of matrix `number`. A caller's matrices may be aligned only as their numbers are.
  static __device__ __forceinline__ Frame load(const Real* matrices, u64 number) {
    const Real* const numbers = matrices + 16 * number;
    const auto row = [&](u32 at) -> Row {
      if (reinterpret_cast<u64>(matrices) % alignof(Row) == 0) return reinterpret_cast<const Row*>(numbers)[at];
      return {numbers[4 * at], numbers[4 * at + 1], numbers[4 * at + 2], numbers[4 * at + 3]};
    };
    const Row a = row(0), b = row(1), c = row(2);
    return {{a.x, b.x, c.x}, {a.y, b.y, c.y}, {a.z, b.z, c.z}, {a.w, b.w, c.w}};
  }

  // As matrix `number` of an aligned array. `corner` is 1 in a frame, and 0 in a gradient.
  __device__ __forceinline__ void store(Real* matrices, u64 number, Real corner) const {
    Row* const rows = reinterpret_cast<Row*>(matrices) + 4 * number;
    rows[0] = {x.x, y.x, z.x, origin.x};
    rows[1] = {x.y, y.y, z.y, origin.y};
    rows[2] = {x.z, y.z, z.z, origin.z};
    rows[3] = {0, 0, 0, corner};
  }

  __device__ __forceinline__ Frame operator+(const Frame& other) const {
    return {x + other.x, y + other.y, z + other.z, origin + other.origin};
  }

  // About x: a torsion.
  __device__ __forceinline__ Frame twisted(const Turn& turn) const {
    return {x, y * turn.cosine + z * turn.sine, z * turn.cosine - y * turn.sine, origin};
  }

  // About z: the supplement of a bond angle.
  __device__ __forceinline__ Frame bent(const Turn& turn) const {
    return {x * turn.cosine + y * turn.sine, y * turn.cosine - x * turn.sine, z, origin};
  }

  // Along x: a bond.
  __device__ __forceinline__ Frame advanced(Real length) const { return {x, y, z, origin + x * length}; }

  // Small terms come first, so that the sum is rounded once at the origin's size.
  __device__ __forceinline__ Vector point(const Vector& local) const {
    return x * local.x + y * local.y + z * local.z + origin;
  }
};

// A frame and a function's gradient with respect to it, taken back through the moves that made the frame. Undoing a
// move gives the derivative with respect to its angle or length. The frame's origin is not needed, and not kept up.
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
