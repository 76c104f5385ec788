// Poses and rows in a pass's own numbers. Private to kinscan's own kernels, as is this whole folder.
//
// The source that `src/kinematics/gpu/programs.rs` writes defines the pass, the blocks' shapes and the polynomials'
// coefficients before it includes any of these headers. `Scalar` is a number in memory. `Real` is what a pass computes
// in: the same, or to second order a dual number.
#pragma once
#include <kinscan/kinematics/algebra.cuh>
#include <kinscan/kinematics/dual.cuh>
#include <kinscan/scan/types.cuh>

namespace kinscan::kinematics {

using Vector = Vector3<Real>;
using Quaternion = Quaternion4<Real>;
using Frame = FrameOf<Real>;

// A homogeneous transform in seven numbers.
struct Pose {
  Quaternion rotation;
  Vector position;
};

// Four numbers that move as one.
template <class T>
struct alignas(16) Row4 {
  T x, y, z, w;

  static __device__ __forceinline__ Row4 of(const Vector3<T>& v, T w = 0) { return {v.x, v.y, v.z, w}; }
  static __device__ __forceinline__ Row4 of(const Quaternion4<T>& q) { return {q.x, q.y, q.z, q.w}; }
  __device__ __forceinline__ Vector3<T> vector() const { return {x, y, z}; }
  __device__ __forceinline__ Quaternion4<T> quaternion() const { return {x, y, z, w}; }
};

using Row = Row4<Real>;

}  // namespace kinscan::kinematics
