// Vectors, quaternions, frames and angles, of any kind of number. All of kinscan's own kernels share them.
#pragma once

namespace kinscan::kinematics {

constexpr double PI = 3.14159265358979323846;

// The same angle within [−π, π].
template <class T>
__device__ __forceinline__ T wrapped(T angle) {
  constexpr T TURN = T(2 * PI), REST = T(2 * PI - TURN + 2.4492935982947064e-16), HALF = T(PI);
  if (!(fabs(angle) > HALF)) return angle;
  const T turns = rint(angle * T(0.5 / PI));
  angle = fma(-turns, REST, fma(-turns, TURN, angle));
  // Only rounding, or an angle whose last digit exceeds a turn, can leave it out of range.
  return angle > HALF ? HALF : angle < -HALF ? -HALF : angle;
}

template <class T>
struct SineCosineOf {
  T sine, cosine;
};

template <class T>
__device__ __forceinline__ SineCosineOf<T> reversed(const SineCosineOf<T>& turn) {
  return {-turn.sine, turn.cosine};
}

template <class T>
struct Vector3 {
  T x, y, z;

  __device__ __forceinline__ Vector3 operator+(const Vector3& v) const { return {x + v.x, y + v.y, z + v.z}; }
  __device__ __forceinline__ Vector3 operator-(const Vector3& v) const { return {x - v.x, y - v.y, z - v.z}; }
  __device__ __forceinline__ Vector3 operator*(T scale) const { return {x * scale, y * scale, z * scale}; }
};

template <class T>
__device__ __forceinline__ T dot(const Vector3<T>& a, const Vector3<T>& b) {
  return a.x * b.x + a.y * b.y + a.z * b.z;
}

template <class T>
__device__ __forceinline__ T squared(const Vector3<T>& v) {
  return dot(v, v);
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

// The dihedral angle of three bonds in a row. Its sine and cosine are both times the same positive factor, the lengths
// of the two planes' normals.
template <class T>
__device__ __forceinline__ SineCosineOf<T> dihedral(const Vector3<T>& first, const Vector3<T>& middle, const Vector3<T>& last,
                                                    T middle_length) {
  const Vector3<T> last_normal = cross(middle, last);
  return {middle_length * dot(first, last_normal), dot(cross(first, middle), last_normal)};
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

// Three axes and an origin. Every move is linear in them, so a caller's frame need not be exactly rigid.
template <class T>
struct FrameOf {
  Vector3<T> x, y, z, origin;

  static __device__ __forceinline__ FrameOf of(const Quaternion4<T>& rotation, const Vector3<T>& origin) {
    const Vector3<T> x = rotation.x_axis(), y = rotation.y_axis();
    return {x, y, cross(x, y), origin};
  }

  __device__ __forceinline__ FrameOf operator+(const FrameOf& other) const {
    return {x + other.x, y + other.y, z + other.z, origin + other.origin};
  }

  // About x: a torsion.
  __device__ __forceinline__ FrameOf twisted(const SineCosineOf<T>& turn) const {
    return {x, y * turn.cosine + z * turn.sine, z * turn.cosine - y * turn.sine, origin};
  }

  // About z: the supplement of a bond angle.
  __device__ __forceinline__ FrameOf bent(const SineCosineOf<T>& turn) const {
    return {x * turn.cosine + y * turn.sine, y * turn.cosine - x * turn.sine, z, origin};
  }

  // Along x: a bond.
  __device__ __forceinline__ FrameOf advanced(T length) const { return {x, y, z, origin + x * length}; }

  __device__ __forceinline__ Vector3<T> vector(const Vector3<T>& local) const { return x * local.x + y * local.y + z * local.z; }

  // Small terms come first, so that the sum is rounded once at the origin's size.
  __device__ __forceinline__ Vector3<T> point(const Vector3<T>& local) const { return vector(local) + origin; }
};

// The rotation with these x and z axes: from the largest of its four components, so that nothing cancels.
template <class T>
__device__ __forceinline__ Quaternion4<T> rotation_of(const Vector3<T>& x, const Vector3<T>& z) {
  using Q = Quaternion4<T>;
  const Vector3<T> y = cross(z, x);
  const Q q = z.z <= 0 ? (y.y <= x.x ? Q{1 + x.x - y.y - z.z, x.y + y.x, x.z + z.x, y.z - z.y}
                                     : Q{x.y + y.x, 1 - x.x + y.y - z.z, y.z + z.y, z.x - x.z})
              : x.x + y.y <= 0 ? Q{x.z + z.x, y.z + z.y, 1 - x.x - y.y + z.z, x.y - y.x}
                               : Q{y.z - z.y, z.x - x.z, x.y - y.x, 1 + x.x + y.y + z.z};
  const T scale = rsqrt(q.x * q.x + q.y * q.y + q.z * q.z + q.w * q.w);
  return {q.x * scale, q.y * scale, q.z * scale, q.w * scale};
}

}  // namespace kinscan::kinematics
