// Units as they are stored and as they are computed with, and the operators on them. The twin of
// src/scan/array/cpu/rules.rs.
#pragma once
#include <kinscan/scan/number.cuh>

namespace kinscan::array {

enum class Operator { Sum, Product, Min, Max, LogSumExp, MatrixProduct, RigidProduct, Recurrence, MatrixRecurrence };

struct Half {
  u16 bits;

  Half() = default;
  __device__ __forceinline__ explicit Half(float value) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value)); }
  __device__ __forceinline__ explicit operator float() const {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
  }
};

struct BFloat16 {
  u16 bits;

  BFloat16() = default;
  __device__ __forceinline__ explicit BFloat16(float value) {
#if __CUDA_ARCH__ >= 800
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
#else
    // Rounds to the nearest value, and a tie to the even one.
    const u32 word = __float_as_uint(value);
    bits = value != value ? 0x7fff : (word + 0x7fff + (word >> 16 & 1)) >> 16;
#endif
  }
  __device__ __forceinline__ explicit operator float() const { return __uint_as_float(u32(bits) << 16); }
};

template <class Config>
struct Arithmetic {
  using S = typename Config::Wide;
  static constexpr u32 N = Config::NUMBERS;
  static constexpr Operator OPERATOR = Config::OPERATOR;
  static constexpr bool GATED = OPERATOR == Operator::Recurrence || OPERATOR == Operator::MatrixRecurrence;

  using Unit = Array<S, N>;
  using Stored = Array<typename Config::Stored, N>;
  // What is scanned. It holds a result and, for a recurrence, also the product of the gates so far.
  using Value = Array<Unit, GATED ? 2 : 1>;

  static __device__ __forceinline__ Unit widen(const Stored& stored) {
    return tabulate<Unit>([&](u32 i) { return S(stored[i]); });
  }

  static __device__ __forceinline__ Stored narrow(const Unit& unit) {
    return tabulate<Stored>([&](u32 i) { return typename Config::Stored(unit[i]); });
  }

  // Matrices go row by row and have four columns, so every fifth number is on the diagonal.
  static __device__ __forceinline__ Unit identity() {
    return tabulate<Unit>([](u32 i) { return i % 5 == 0 ? number::from_bits<S>(Config::IDENTITY) : S(0); });
  }

  // A value that only ever stands first in its segment, so that its gate does not matter.
  static __device__ __forceinline__ Value seed(const Unit& unit) { return {{unit}}; }

  static __device__ __forceinline__ Unit plus(const Unit& a, const Unit& b) {
    return tabulate<Unit>([&](u32 i) { return number::Add(a[i], b[i]); });
  }

  // Twelve numbers are a matrix without its last row, 0 0 0 1.
  static __device__ __forceinline__ Unit times(const Unit& a, const Unit& b) {
    if constexpr (N == 1) {
      return {{number::Mul(a[0], b[0])}};
    } else {
      return tabulate<Unit>([&](u32 i) {
        const u32 column = i % 4, row = i - column;
        const S sum = a[row] * b[column] + a[row + 1] * b[4 + column] + a[row + 2] * b[8 + column];
        if constexpr (N == 16) {
          return sum + a[row + 3] * b[12 + column];
        } else {
          return column == 3 ? sum + a[i] : sum;
        }
      });
    }
  }

  __device__ __forceinline__ Value operator()(const Value& earlier, const Value& later) const {
    const Unit &a = earlier[0], &b = later[0];
    if constexpr (GATED) {
      return {{plus(times(a, later[1]), b), times(earlier[1], later[1])}};
    } else if constexpr (OPERATOR == Operator::Sum) {
      return {{plus(a, b)}};
    } else if constexpr (OPERATOR == Operator::Min) {
      return seed({{number::Min(a[0], b[0])}});
    } else if constexpr (OPERATOR == Operator::Max) {
      return seed({{number::Max(a[0], b[0])}});
    } else if constexpr (OPERATOR == Operator::LogSumExp) {
      return seed({{number::LogAddExp(a[0], b[0])}});
    } else {
      return {{times(a, b)}};
    }
  }

 private:
  template <class Result, class Element>
  static __device__ __forceinline__ Result tabulate(Element element) {
    Result result;
#pragma unroll
    for (u32 i = 0; i < N; ++i) result[i] = element(i);
    return result;
  }
};

}  // namespace kinscan::array
