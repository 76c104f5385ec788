// Angles to rotations and back, by short polynomials. The twin of `cpu/trigonometry.rs`.
#pragma once
#include <kinscan/kinematics/geometry.cuh>

namespace kinscan::kinematics {

constexpr double PI = 3.14159265358979323846;

// Lowest power first.
template <class... Rest>
__device__ __forceinline__ Real polynomial(Real x, double first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return Real(first);
  } else {
    return polynomial(x, rest...) * x + Real(first);
  }
}

// The same angle within [−π, π].
__device__ __forceinline__ Real wrapped(Real angle) {
  constexpr Real TURN = Real(2 * PI), REST = Real(2 * PI - TURN + 2.4492935982947064e-16), HALF = Real(PI);
  if (!(fabs(angle) > HALF)) return angle;
  const Real turns = rint(angle * Real(0.5 / PI));
  angle = fma(-turns, REST, fma(-turns, TURN, angle));
  // Only rounding, or an angle whose last digit exceeds a turn, can leave it out of range.
  return angle > HALF ? HALF : angle < -HALF ? -HALF : angle;
}

struct SineCosine {
  Real sine, cosine;
};

// Of half of `angle`, which lies in [−π, π].
__device__ __forceinline__ SineCosine half_sin_cos(Real angle) {
  const Real square = angle * angle;
  return {fma(angle, Real(0.5), angle * square * polynomial(square, KINSCAN_HALF_SINE)),
          Real(1) + square * polynomial(square, KINSCAN_HALF_COSINE)};
}

// Of an angle in [−π, π]. The card's own f32 functions are off by up to 4e-7, so they serve only where errors do not
// add up along a chain.
__device__ __forceinline__ SineCosine sin_cos(Real angle) {
  if constexpr (sizeof(Real) == 4) return {__sinf(angle), __cosf(angle)};
  const auto [sine, cosine] = half_sin_cos(angle);
  return {(sine + sine) * cosine, cosine * cosine - sine * sine};
}

__device__ __forceinline__ float quotient(float above, float below) { return __fdividef(above, below); }
__device__ __forceinline__ double quotient(double above, double below) { return above / below; }

// Good to a unit or two in the last place, for a square that is far from zero and infinity.
__device__ __forceinline__ float rough_root(float square) { return square * rsqrtf(square); }
__device__ __forceinline__ double rough_root(double square) { return sqrt(square); }

// The angle of the point (x, y), which is not the origin, in (−π, π].
__device__ __forceinline__ Real arctangent(Real y, Real x) {
  constexpr Real EIGHTH_TURN = 0.78515625, EIGHTH_TURN_REST = 0.0002419133974483096;
  const Real low = fmin(fabs(x), fabs(y)), high = fmax(fabs(x), fabs(y));
  // The angle is a whole number of eighth turns, and a rest within a sixteenth either way.
  Real eighths = low > high * Real(0.41421356237309515) ? 1 : 0;
  const Real ratio = quotient(low - eighths * high, high + eighths * low), square = ratio * ratio;
  Real rest = ratio + ratio * square * polynomial(square, KINSCAN_ARCTANGENT);
  if (fabs(y) > fabs(x)) eighths = 2 - eighths, rest = -rest;
  if (x < 0) eighths = 4 - eighths, rest = -rest;
  const Real angle = eighths * EIGHTH_TURN + (eighths * EIGHTH_TURN_REST + rest);
  return y < 0 && angle < Real(PI) ? -angle : angle;
}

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
__device__ __forceinline__ SineCosine half_sinc_cos(Real square) {
  if (square <= Real(PI * PI)) {
    return {Real(0.5) + square * polynomial(square, KINSCAN_HALF_SINE), Real(1) + square * polynomial(square, KINSCAN_HALF_COSINE)};
  }
  if (isinf(square)) return {0, 1};
  const Real inverse = rsqrt(square), rough = square * inverse;
  const auto [sine, cosine] = half_sin_cos(wrapped(fma(fma(-rough, rough, square), Real(0.5) * inverse, rough)));
  return {sine * inverse, cosine};
}

// The rotation by |turn| about `turn`.
__device__ __forceinline__ Quaternion rotation_from_vector(const Vector& turn) {
  const auto [scale, cosine] = half_sinc_cos(dot(turn, turn));
  return Quaternion{turn.x * scale, turn.y * scale, turn.z * scale, cosine}.renormalised();
}

}  // namespace kinscan::kinematics
