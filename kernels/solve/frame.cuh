// Stepping along a backbone, and random numbers. The twin of `frame.rs`.
#pragma once

#include <kinscan/kinematics/algebra.cuh>
#include <kinscan/scan/types.cuh>

namespace kinscan::solve {

constexpr float PI = kinematics::PI, TAU = 2 * PI;

__device__ inline float infinity() { return __int_as_float(0x7f800000); }
__device__ inline float square(float value) { return value * value; }

using Vector = kinematics::Vector3<float>;

__device__ inline float norm(Vector vector) { return sqrtf(squared(vector)); }

// An angular and a linear part: a screw, or a moment and a force.
struct Spatial {
  Vector angular, linear;

  __device__ Spatial operator+(Spatial other) const { return {angular + other.angular, linear + other.linear}; }
  __device__ Spatial operator*(float scale) const { return {angular * scale, linear * scale}; }
};

__device__ inline float dot(Spatial a, Spatial b) { return dot(a.angular, b.angular) + dot(a.linear, b.linear); }

using Turn = kinematics::SineCosineOf<float>;

// Within half a turn of 0, the card's own functions are good to 4e-7.
__device__ inline Turn turn_of(float angle) {
  const float near = kinematics::wrapped(angle);
  return {__sinf(near), __cosf(near)};
}

using Frame = kinematics::FrameOf<float>;

// The next atom's frame.
__device__ inline Frame next_frame(const Frame& frame, Turn torsion, float length, Turn bend) {
  return frame.advanced(length).twisted(torsion).bent(bend);
}

// The inverse of `next_frame`.
__device__ inline Frame previous_frame(const Frame& frame, Turn torsion, float length, Turn bend) {
  return frame.bent(reversed(bend)).twisted(reversed(torsion)).advanced(-length);
}

// SplitMix64.
struct Random {
  u64 state;

  __device__ u64 bits() {
    u64 mixed = state += 0x9E3779B97F4A7C15ull;
    mixed = (mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9ull;
    mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EBull;
    return mixed ^ mixed >> 31;
  }

  __device__ float uniform() { return float(u32(bits() >> 40)) / float(1 << 24); }
  __device__ u32 below(u32 count) { return u32((bits() >> 32) * count >> 32); }
};

}  // namespace kinscan::solve
