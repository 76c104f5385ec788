// Angles to rotations and back, by short polynomials. The twin of `cpu/trigonometry.rs`.
#pragma once
#include <kinscan/kinematics/geometry.cuh>
#include <kinscan/kinematics/ptx.cuh>

namespace kinscan::kinematics {

// Lowest power first.
template <class T, class... Rest>
__device__ __forceinline__ T polynomial(T x, double first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return T(first);
  } else {
    return polynomial(x, rest...) * x + T(first);
  }
}

using SineCosine = SineCosineOf<Real>;

// Of half of `angle`, which lies in [−π, π].
__device__ __forceinline__ SineCosineOf<Scalar> half_sin_cos(Scalar angle) {
  const Scalar square = angle * angle;
  return {fma(angle, Scalar(0.5), angle * square * polynomial(square, KINSCAN_HALF_SINE)),
          Scalar(1) + square * polynomial(square, KINSCAN_HALF_COSINE)};
}

// Of an angle in [−π, π]. The card's own f32 functions are off by up to 4e-7, so they serve only where errors do not
// add up along a chain.
__device__ __forceinline__ SineCosineOf<Scalar> sin_cos(Scalar angle) {
  if constexpr (sizeof(Scalar) == 4) return {__sinf(angle), __cosf(angle)};
  const auto [sine, cosine] = half_sin_cos(angle);
  return {(sine + sine) * cosine, cosine * cosine - sine * sine};
}

// These are good to a unit or two in the last place, for a divisor or a square that is far from zero and infinity. In f64
// they refine the card's rough reciprocals, and leave out the calls that the exact functions make for the other cases.
__device__ __forceinline__ float quotient(float above, float below) { return above * rough_reciprocal(below); }

__device__ __forceinline__ double quotient(double above, double below) {
  const double rough = rough_reciprocal(below), error = fma(-below, rough, 1), reciprocal = fma(rough, fma(error, error, error), rough);
  const double found = above * reciprocal;
  return fma(fma(-below, found, above), reciprocal, found);
}

__device__ __forceinline__ float rough_root(float square) { return square * rough_reciprocal_root(square); }

__device__ __forceinline__ double rough_root(double square) {
  const double rough = rough_reciprocal_root(square), error = fma(-square * rough, rough, 1);
  const double reciprocal = fma(rough * error, fma(error, 0.375, 0.5), rough), found = square * reciprocal;
  return fma(fma(-found, found, square), 0.5 * reciprocal, found);
}

// The angle of the point (x, y), which is not the origin, in (−π, π].
__device__ __forceinline__ Scalar arctangent(Scalar y, Scalar x) {
  constexpr Scalar EIGHTH_TURN = 0.78515625, EIGHTH_TURN_REST = 0.0002419133974483096;
  const bool is_steep = fabs(y) > fabs(x);
  const Scalar low = fabs(is_steep ? x : y), high = fabs(is_steep ? y : x);
  // The angle is a whole number of eighth turns, and a rest within a sixteenth either way.
  Scalar eighths = low > high * Scalar(0.41421356237309515) ? 1 : 0;
  const Scalar ratio = quotient(low - eighths * high, high + eighths * low), square = ratio * ratio;
  Scalar rest = ratio + ratio * square * polynomial(square, KINSCAN_ARCTANGENT);
  if (is_steep) eighths = 2 - eighths, rest = -rest;
  if (x < 0) eighths = 4 - eighths, rest = -rest;
  const Scalar angle = eighths * EIGHTH_TURN + (eighths * EIGHTH_TURN_REST + rest);
  return y < 0 && angle < Scalar(PI) ? -angle : angle;
}

__device__ __forceinline__ Scalar arctangent(const SineCosineOf<Scalar>& point) { return arctangent(point.sine, point.cosine); }

// Of any angle, to the last place also where the sine is small.
__device__ __forceinline__ SineCosineOf<Scalar> exact_sin_cos(Scalar angle) { return {sin(angle), cos(angle)}; }

// The same functions of dual numbers, by their exact derivatives.
template <class T>
__device__ __forceinline__ SineCosineOf<Dual<T>> turning(const SineCosineOf<T>& own, T rate) {
  return {{own.sine, own.cosine * rate}, {own.cosine, -own.sine * rate}};
}

template <class T>
__device__ __forceinline__ Dual<T> wrapped(Dual<T> angle) { return {wrapped(angle.value), angle.rate}; }

template <class T>
__device__ __forceinline__ SineCosineOf<Dual<T>> half_sin_cos(Dual<T> angle) { return turning(half_sin_cos(angle.value), T(0.5) * angle.rate); }

template <class T>
__device__ __forceinline__ SineCosineOf<Dual<T>> sin_cos(Dual<T> angle) { return turning(sin_cos(angle.value), angle.rate); }

template <class T>
__device__ __forceinline__ SineCosineOf<Dual<T>> exact_sin_cos(Dual<T> angle) { return turning(exact_sin_cos(angle.value), angle.rate); }

template <class T>
__device__ __forceinline__ Dual<T> arctangent(Dual<T> y, Dual<T> x) {
  return {arctangent(y.value, x.value), (x.value * y.rate - y.value * x.rate) / (x.value * x.value + y.value * y.value)};
}

// The angles of a few bonds.
template <u32 COUNT>
struct BondAngles {
  struct Angles {
    Real angle, torsion, offset;
  } of[COUNT];

  // Torsions are what callers change, so the others are tested first.
  __device__ __forceinline__ BondAngles all_wrapped() const {
    BondAngles found = *this;
    bool is_outside = false;
#pragma unroll
    for (Angles& own : found.of) own.torsion = wrapped(own.torsion), is_outside |= fmax(fabs(own.angle), fabs(own.offset)) > Real(PI);
    if (!is_outside) return found;
#pragma unroll
    for (Angles& own : found.of) own.angle = wrapped(own.angle), own.offset = wrapped(own.offset);
    return found;
  }
};

// Rx(offset) · Rz(π − angle) · Rx(torsion), from a wrapped row.
__device__ __forceinline__ Quaternion bond_rotation(const Row& row) {
  const auto [straight, bent] = half_sin_cos(row.y);
  const SineCosine torsion = half_sin_cos(row.z), offset = half_sin_cos(row.w);
  const Real cosines = offset.cosine * torsion.cosine, by_torsion = offset.cosine * torsion.sine;
  return {straight * (by_torsion + offset.sine * torsion.cosine), bent * (by_torsion - offset.sine * torsion.cosine),
          bent * (cosines + offset.sine * torsion.sine), straight * (cosines - offset.sine * torsion.sine)};
}

// Of half the angle whose square is given, with the sine divided by the angle. Up to a half turn that takes no root
// and no division. An infinite square has no meaningful angle, and counts as none.
template <class T>
__device__ __forceinline__ SineCosineOf<T> half_sinc_cos(T square) {
  if (square <= T(PI * PI)) {
    return {T(0.5) + square * polynomial(square, KINSCAN_HALF_SINE), T(1) + square * polynomial(square, KINSCAN_HALF_COSINE)};
  }
  return detail::out_of_line([=]() -> SineCosineOf<T> {
    if (isinf(square)) return {0, 1};
    const T inverse = rsqrt(square), rough = square * inverse;
    const auto [sine, cosine] = half_sin_cos(wrapped(fma(fma(-rough, rough, square), T(0.5) * inverse, rough)));
    return {sine * inverse, cosine};
  });
}

// The rotation by |turn| about `turn`.
__device__ __forceinline__ Quaternion rotation_from_vector(const Vector& turn) {
  const auto [scale, cosine] = half_sinc_cos(dot(turn, turn));
  return Quaternion{turn.x * scale, turn.y * scale, turn.z * scale, cosine}.renormalised();
}

// The gradient with respect to a rotation vector, from the torque in the turned frame: the transposed right Jacobian.
template <class T>
__device__ __forceinline__ Vector3<T> turn_gradient(const Vector3<T>& turn, const Vector3<T>& torque) {
  const T square = dot(turn, turn);
  if (isinf(square)) return torque;
  const auto [scale, cosine] = half_sinc_cos(square);
  // (1 − cos a) / a² and (a − sin a) / a³. For a small angle the polynomials give the second with nothing to cancel.
  const T first = 2 * scale * scale;
  const T second = square <= T(PI * PI)
                          ? -2 * (polynomial(square, KINSCAN_HALF_SINE) + scale * polynomial(square, KINSCAN_HALF_COSINE))
                          : quotient(1 - 2 * scale * cosine, square);
  const Vector3<T> across = cross(turn, torque);
  return add_cross(torque + across * first, turn * second, across);
}

}  // namespace kinscan::kinematics
