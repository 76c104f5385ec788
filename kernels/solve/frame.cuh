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

struct Turn {
  float cosine, sine;

  // Within half a turn of 0, the card's own functions are good to 4e-7.
  static __device__ Turn of(float angle) {
    const float near = kinematics::wrapped(angle);
    return {__cosf(near), __sinf(near)};
  }
};

struct Frame {
  Vector x, y, z, origin;

  __device__ Vector vector(Vector local) const { return x * local.x + y * local.y + z * local.z; }
  __device__ Vector point(Vector local) const { return origin + vector(local); }

  // The next atom's frame.
  __device__ Frame next(Turn torsion, float length, Turn bend) const {
    const Vector turned = y * torsion.cosine + z * torsion.sine;
    return {x * bend.cosine + turned * bend.sine, turned * bend.cosine - x * bend.sine,
            z * torsion.cosine - y * torsion.sine, origin + x * length};
  }

  // The inverse of `next`.
  __device__ Frame previous(Turn torsion, float length, Turn bend) const {
    const Vector along = x * bend.cosine - y * bend.sine, turned = y * bend.cosine + x * bend.sine;
    return {along, turned * torsion.cosine - z * torsion.sine, z * torsion.cosine + turned * torsion.sine,
            origin - along * length};
  }
};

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
