// The two ways in which a torsion is given. The twin of `cpu/turns.rs`.
#pragma once
#include <kinscan/residues/frame.cuh>

namespace kinscan::residues {

// A torsion that was given in radians. A default one is the angle 0.
struct Radians {
  Real angle = 0;

  static __device__ __forceinline__ Radians load(const Real* row, u32 column) { return {wrapped(__ldg(row + column))}; }
  __device__ __forceinline__ Turn turn() const { return sin_cos(angle); }
  __device__ __forceinline__ Turn half() const { return half_sin_cos(angle); }

  // Writes the gradient of the number that it was given as.
  static __device__ __forceinline__ void put_gradient(const Real*, Real* row, u32 column, Real derivative) { row[column] = derivative; }
};

// Likewise one that was given as any multiple of its sine and cosine. A pair of zeros counts as the angle 0.
struct Pair {
  Turn unit{0, 1};
  // One over the length that it had, or 0 if it had none.
  Real scale = 0;

  static __device__ __forceinline__ Pair load(const Real* row, u32 column) {
    Real sine = __ldg(row + 2 * column), cosine = __ldg(row + 2 * column + 1);
    // A power of two keeps the squares from overflowing or vanishing.
    constexpr Real LARGE = sizeof(Real) == 4 ? 0x1p45 : 0x1p400;
    const Real size = fabs(sine) + fabs(cosine), power = size > LARGE ? 1 / (LARGE * LARGE) : size < 1 / LARGE ? LARGE * LARGE : 1;
    sine *= power, cosine *= power;
    const Real inverse = rsqrt(sine * sine + cosine * cosine);
    return size == 0 ? Pair{} : Pair{{sine * inverse, cosine * inverse}, power * inverse};
  }

  __device__ __forceinline__ Turn turn() const { return unit; }

  // Or the opposite of that, which makes the same rotation. The form is chosen so that nothing cancels.
  __device__ __forceinline__ Turn half() const {
    const Real sum = 1 + fabs(unit.cosine), inverse = rsqrt(sum * sum + unit.sine * unit.sine);
    return unit.cosine >= 0 ? Turn{unit.sine * inverse, sum * inverse} : Turn{sum * inverse, unit.sine * inverse};
  }

  static __device__ __forceinline__ void put_gradient(const Real* given, Real* row, u32 column, Real derivative) {
    // A pair that was not used may be NaN.
    const Pair loaded = load(given, column), pair = derivative == 0 ? Pair{} : loaded;
    row[2 * column] = derivative * pair.scale * pair.unit.cosine;
    row[2 * column + 1] = -derivative * pair.scale * pair.unit.sine;
  }
};

template <bool> struct TorsionOf { using Type = Radians; };
template <> struct TorsionOf<true> { using Type = Pair; };
using Torsion = TorsionOf<PAIRS>::Type;

__device__ __forceinline__ Torsion torsion_at(const Arguments& arguments, u32 residue, u32 column) {
  return Torsion::load(arguments.inputs.torsions + u64(residue) * TORSION_NUMBERS, column);
}

}  // namespace kinscan::residues
