// The score of an atom with all that stays put, on a grid. The twin of `field.rs`.
#pragma once

#include <kinscan/solve/frame.cuh>

namespace kinscan::solve {

// As `Kind` in `contacts.rs`.
constexpr u32 KINDS = 6, NEUTRAL = 1;

struct Field {
  const float* scores;
  Vector low;
  float per_length;
  // The fourth is padding.
  u32 shape[4];

  __device__ float score(Vector point, u32 kind, Vector& slope) const {
    const auto [x, y, z] = (point - low) * per_length;
    slope = {0, 0, 0};
    if (!(x >= 0 && y >= 0 && z >= 0 && x < shape[0] - 1 && y < shape[1] - 1 && z < shape[2] - 1)) return 0;
    const u32 width = shape[0], area = width * shape[1];
    const float* start = scores + (u32(z) * KINDS + kind) * area + u32(y) * width + u32(x);
    const Vector at{x - u32(x), y - u32(y), z - u32(z)};
    float score = 0;
#pragma unroll
    for (u32 edge = 0; edge < 4; ++edge) {
      const bool is_far = edge & 1, is_high = edge & 2;
      const float* ends = start + is_far * width + is_high * KINDS * area;
      const float near = __ldg(ends), rise = __ldg(ends + 1) - near, value = near + rise * at.x;
      const float by_y = is_far ? at.y : 1 - at.y, by_z = is_high ? at.z : 1 - at.z;
      score += value * by_y * by_z;
      slope = slope + Vector{rise * by_y * by_z, (is_far ? value : -value) * by_z, (is_high ? value : -value) * by_y};
    }
    slope = slope * per_length;
    return score;
  }
};

}  // namespace kinscan::solve
