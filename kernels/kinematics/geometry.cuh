// Vectors, quaternions and rigid transforms. Private to kinscan's own kernels, as is this whole folder.
//
// The source that `src/kinematics/gpu/kernels.rs` writes defines `Real`, `ENSEMBLE`, the blocks' shapes and the
// polynomials' coefficients before it includes any of these headers.
#pragma once
#include <kinscan/scan/types.cuh>

namespace kinscan::kinematics {

template <class T>
struct Vector3 {
  T x, y, z;

  __device__ __forceinline__ Vector3 operator+(const Vector3& v) const { return {x + v.x, y + v.y, z + v.z}; }
  __device__ __forceinline__ Vector3 operator-(const Vector3& v) const { return {x - v.x, y - v.y, z - v.z}; }
  __device__ __forceinline__ Vector3 operator*(T scale) const { return {x * scale, y * scale, z * scale}; }
};

using Vector = Vector3<Real>;

template <class T>
__device__ __forceinline__ T dot(const Vector3<T>& a, const Vector3<T>& b) {
  return a.x * b.x + a.y * b.y + a.z * b.z;
}

template <class T>
__device__ __forceinline__ Vector3<T> cross(const Vector3<T>& a, const Vector3<T>& b) {
  return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

// sum + a × b, in six fused operations.
template <class T>
__device__ __forceinline__ Vector3<T> add_cross(const Vector3<T>& sum, const Vector3<T>& a, const Vector3<T>& b) {
  return {sum.x + a.y * b.z - a.z * b.y, sum.y + a.z * b.x - a.x * b.z, sum.z + a.x * b.y - a.y * b.x};
}

template <class T>
struct Quaternion4 {
  T x, y, z, w;

  __device__ __forceinline__ Quaternion4 operator*(const Quaternion4& q) const {
    return {w * q.x + x * q.w + y * q.z - z * q.y, w * q.y - x * q.z + y * q.w + z * q.x,
            w * q.z + x * q.y - y * q.x + z * q.w, w * q.w - x * q.x - y * q.y - z * q.z};
  }

  __device__ __forceinline__ Quaternion4 inverse() const { return {-x, -y, -z, w}; }

  // One Newton step toward unit length, which is enough after a few products.
  __device__ __forceinline__ Quaternion4 renormalised() const {
    const T excess = T(0.5) * (T(1) - x * x - y * y - z * z - w * w);
    return {x + excess * x, y + excess * y, z + excess * z, w + excess * w};
  }

  __device__ __forceinline__ Vector3<T> rotate(const Vector3<T>& v) const {
    const Vector3<T> axis{x, y, z};
    return add_cross(v, axis * T(2), add_cross(v * w, axis, v));
  }

  __device__ __forceinline__ Vector3<T> x_axis() const {
    return {w * w + x * x - y * y - z * z, T(2) * (x * y + w * z), T(2) * (x * z - w * y)};
  }

  __device__ __forceinline__ Vector3<T> y_axis() const {
    return {T(2) * (x * y - w * z), w * w - x * x + y * y - z * z, T(2) * (y * z + w * x)};
  }
};

using Quaternion = Quaternion4<Real>;

// A homogeneous transform in seven numbers.
struct Pose {
  Quaternion rotation;
  Vector position;
};

// Four numbers that move as one.
struct alignas(16) Row {
  Real x, y, z, w;

  static __device__ __forceinline__ Row of(const Vector& v, Real w = 0) { return {v.x, v.y, v.z, w}; }
  static __device__ __forceinline__ Row of(const Quaternion& q) { return {q.x, q.y, q.z, q.w}; }
  __device__ __forceinline__ Vector vector() const { return {x, y, z}; }
  __device__ __forceinline__ Quaternion quaternion() const { return {x, y, z, w}; }
};

}  // namespace kinscan::kinematics
