// The arithmetic that a Rust `Formula` is written out in. Each function is the twin of one in
// src/scan/scalar.rs: integers wrap, and dividing one by zero gives zero. Private to the crate.
#pragma once
#include <kinscan/scan/types.cuh>

namespace kinscan {

template <class T, u32 N>
struct Array {
  T element[N];

  __device__ __forceinline__ T& operator[](u32 i) { return element[i]; }
  __device__ __forceinline__ const T& operator[](u32 i) const { return element[i]; }
};

namespace number {

template <class S>
constexpr bool IS_FLOAT = S(0.5) != S(0);

// The type in which sums and products of `S` cannot overflow into undefined behaviour.
template <class S>
__device__ __forceinline__ auto wrapping(S a) {
  if constexpr (IS_FLOAT<S>) {
    return a;
  } else if constexpr (sizeof(S) == 8) {
    return u64(a);
  } else {
    return u32(a);
  }
}

template <class S>
__device__ __forceinline__ S from_bits(u64 bits) {
  S value;
  memcpy(&value, &bits, sizeof(S));
  return value;
}

template <class S>
__device__ __forceinline__ S Add(S a, S b) { return wrapping(a) + wrapping(b); }
template <class S>
__device__ __forceinline__ S Sub(S a, S b) { return wrapping(a) - wrapping(b); }
template <class S>
__device__ __forceinline__ S Mul(S a, S b) { return wrapping(a) * wrapping(b); }
template <class S>
__device__ __forceinline__ S Neg(S a) { return -wrapping(a); }

// The least signed integer divided by -1 overflows.
template <class S>
__device__ __forceinline__ bool is_minus_one(S a) { return S(-1) < S(1) && a == S(-1); }

template <class S>
__device__ __forceinline__ S Div(S a, S b) {
  if constexpr (IS_FLOAT<S>) {
    return a / b;
  } else {
    return b == 0 ? S(0) : is_minus_one(b) ? Neg(a) : S(a / b);
  }
}

template <class S>
__device__ __forceinline__ S Rem(S a, S b) { return b == 0 || is_minus_one(b) ? S(0) : S(a % b); }
template <class S>
__device__ __forceinline__ S And(S a, S b) { return a & b; }
template <class S>
__device__ __forceinline__ S Or(S a, S b) { return a | b; }
template <class S>
__device__ __forceinline__ S Xor(S a, S b) { return a ^ b; }

template <class S>
__device__ __forceinline__ S Min(S a, S b) { return detail::lesser(a, b); }
template <class S>
__device__ __forceinline__ S Max(S a, S b) { return detail::greater(a, b); }
__device__ __forceinline__ float Min(float a, float b) { return fminf(a, b); }
__device__ __forceinline__ float Max(float a, float b) { return fmaxf(a, b); }
__device__ __forceinline__ double Min(double a, double b) { return fmin(a, b); }
__device__ __forceinline__ double Max(double a, double b) { return fmax(a, b); }

__device__ __forceinline__ float Sqrt(float a) { return sqrtf(a); }
__device__ __forceinline__ float Exp(float a) { return expf(a); }
__device__ __forceinline__ float Ln(float a) { return logf(a); }
__device__ __forceinline__ double Sqrt(double a) { return sqrt(a); }
__device__ __forceinline__ double Exp(double a) { return exp(a); }
__device__ __forceinline__ double Ln(double a) { return log(a); }

// Equal infinities would give a NaN as their difference.
__device__ __forceinline__ float LogAddExp(float a, float b) {
  return (a < b ? b : a) + log1pf(expf(a == b ? 0 : -fabsf(a - b)));
}
__device__ __forceinline__ double LogAddExp(double a, double b) {
  return (a < b ? b : a) + log1p(exp(a == b ? 0 : -fabs(a - b)));
}

template <class S>
__device__ __forceinline__ bool Less(S a, S b) { return a < b; }
template <class S>
__device__ __forceinline__ bool Equal(S a, S b) { return a == b; }

}  // namespace number
}  // namespace kinscan
