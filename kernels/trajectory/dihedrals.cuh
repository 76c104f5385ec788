// A list of torsions in every frame of a stack. The twin of `src/trajectory/dihedrals/cpu.rs`.
//
// A thread takes one torsion through a few frames. Neighbours in the list have atoms near each other, so a warp's loads
// share cache lines and each line of a frame comes from memory once. Lines with none of the atoms are never read.
//
// The source that `gpu.rs` writes defines `Real` and the constants in capitals before it includes this header.
#pragma once
#include <kinscan/kinematics/trigonometry.cuh>

namespace kinscan::trajectory {

using kinematics::Real;
using kinematics::Vector;

struct alignas(16) Quadruple {
  u32 atoms[4];
  // The square of the greatest length of each bond.
  float limits[3];
  u32 is_defined;
};

struct Stack {
  const Quadruple* list;
  const Vector* positions;
  // Three edges for each box, or null.
  const Vector* boxes;
  Real* angles;
  u64 frames, count;
  // `box_stride` is 0 if all frames share one box, and else 1.
  u32 atoms, box_stride;
};

struct Bonds {
  Vector first, middle, last;
};

__device__ __forceinline__ Vector read(const Vector* point) {
  return {__ldg(&point->x), __ldg(&point->y), __ldg(&point->z)};
}

// Exact for images under half the box's least width, as every bond is. A box under two REACH wide is none.
__device__ __forceinline__ Bonds nearest_images(const Bonds& bonds, const Vector* edges) {
  const Vector a = read(edges), b = read(edges + 1), c = read(edges + 2);
  const Vector across_a = cross(b, c), across_b = cross(c, a), across_c = cross(a, b);
  const Real volume = dot(a, across_a);
  const Real largest_face = fmax(dot(across_a, across_a), fmax(dot(across_b, across_b), dot(across_c, across_c)));
  if (!(volume != 0 && isfinite(volume) && volume * volume >= Real(4 * REACH * REACH) * largest_face)) return bonds;
  const Real scale = kinematics::quotient(Real(1), volume);
  const auto image = [&](const Vector& v) {
    return v - (a * rint(dot(v, across_a) * scale) + b * rint(dot(v, across_b) * scale) + c * rint(dot(v, across_c) * scale));
  };
  return {image(bonds.first), image(bonds.middle), image(bonds.last)};
}

__device__ __forceinline__ Vector squares_of(const Bonds& bonds) {
  return {dot(bonds.first, bonds.first), dot(bonds.middle, bonds.middle), dot(bonds.last, bonds.last)};
}

extern "C" __global__ void __launch_bounds__(THREADS) dihedrals(const Stack stack) {
  const u64 thread = u64(blockIdx.x) * THREADS + threadIdx.x;
  const u64 group = thread / stack.count, place = thread - group * stack.count;
  const u64 first = group * FRAMES_PER_THREAD, end = min(first + FRAMES_PER_THREAD, stack.frames);
  const Quadruple own = stack.list[place];
  const Real undefined = __int_as_float(0x7fc00000);
#pragma unroll 1
  for (u64 frame = first; frame < end; ++frame) {
    Real angle = undefined;
    if (own.is_defined) {
      const Vector* points = stack.positions + frame * stack.atoms;
      const Vector a = read(points + own.atoms[0]), b = read(points + own.atoms[1]);
      const Vector c = read(points + own.atoms[2]), d = read(points + own.atoms[3]);
      Bonds bonds{b - a, c - b, d - c};
      Vector squares = squares_of(bonds);
      if (fmax(squares.x, fmax(squares.y, squares.z)) > Real(REACH * REACH) && stack.boxes != nullptr) {
        bonds = nearest_images(bonds, stack.boxes + 3 * frame * stack.box_stride);
        squares = squares_of(bonds);
      }
      if (fmin(squares.x, fmin(squares.y, squares.z)) >= Real(SHORTEST_BOND * SHORTEST_BOND) && squares.x < own.limits[0] &&
          squares.y < own.limits[1] && squares.z < own.limits[2]) {
        angle = kinematics::arctangent(dihedral(bonds.first, bonds.middle, bonds.last, kinematics::rough_root(squares.y)));
      }
    }
    stack.angles[frame * stack.count + place] = angle;
  }
}

}  // namespace kinscan::trajectory
