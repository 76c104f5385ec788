// Dual numbers, which carry a derivative along with each value. The twin of `cpu/dual.rs`.
//
// A second-order pass is a first-order one, compiled with `Real` as a dual number.
#pragma once

namespace kinscan::kinematics {

// Its functions are friends, so that they hide none of CUDA's own from plain numbers.
template <class T>
struct Dual {
  T value, rate;

  Dual() = default;
  __device__ constexpr Dual(T value, T rate) : value(value), rate(rate) {}
  template <class Constant>
  __device__ constexpr Dual(Constant value) : value(value), rate(0) {}

  friend __device__ __forceinline__ Dual operator-(Dual a) { return {-a.value, -a.rate}; }
  friend __device__ __forceinline__ Dual operator+(Dual a, Dual b) { return {a.value + b.value, a.rate + b.rate}; }
  friend __device__ __forceinline__ Dual operator-(Dual a, Dual b) { return {a.value - b.value, a.rate - b.rate}; }
  friend __device__ __forceinline__ Dual operator*(Dual a, Dual b) { return {a.value * b.value, a.rate * b.value + a.value * b.rate}; }

  friend __device__ __forceinline__ Dual operator/(Dual a, Dual b) {
    const T inverse = T(1) / b.value, value = a.value * inverse;
    return {value, (a.rate - value * b.rate) * inverse};
  }

  friend __device__ __forceinline__ bool operator<(Dual a, Dual b) { return a.value < b.value; }
  friend __device__ __forceinline__ bool operator>(Dual a, Dual b) { return a.value > b.value; }
  friend __device__ __forceinline__ bool operator<=(Dual a, Dual b) { return a.value <= b.value; }
  friend __device__ __forceinline__ bool isinf(Dual a) { return isinf(a.value); }

  friend __device__ __forceinline__ Dual fma(Dual a, Dual b, Dual c) {
    return {fma(a.value, b.value, c.value), c.rate + a.rate * b.value + a.value * b.rate};
  }

  friend __device__ __forceinline__ Dual fabs(Dual a) { return a.value < T(0) ? -a : a; }
  friend __device__ __forceinline__ Dual fmax(Dual a, Dual b) { return a.value > b.value ? a : b; }
  friend __device__ __forceinline__ Dual quotient(Dual a, Dual b) { return a / b; }
  friend __device__ __forceinline__ Dual log(Dual a) { return {log(a.value), a.rate / a.value}; }

  friend __device__ __forceinline__ Dual rsqrt(Dual a) {
    const T value = rsqrt(a.value);
    return {value, T(-0.5) * a.rate * value * value * value};
  }
};

}  // namespace kinscan::kinematics
