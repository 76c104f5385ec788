// The caller's buffers, and how a pass reads and writes them in a plan, in an ensemble and to second order.
#pragma once
#include <kinscan/kinematics/geometry.cuh>
#include <kinscan/kinematics/ptx.cuh>

namespace kinscan::kinematics {

// As they are in memory, whatever `Real` is.
using StoredVector = Vector3<Scalar>;
using StoredRow = Row4<Scalar>;

// A number of the input, with its share of the direction. To first order that is not read.
template <class R = Real>
__device__ __forceinline__ R moving(Scalar value, const Scalar& direction) {
  if constexpr (SECOND_ORDER) return {value, direction};
  else return value;
}

// What a pass stores of a result: to second order, its derivative along the direction.
__device__ __forceinline__ Scalar result(Scalar number) { return number; }
__device__ __forceinline__ Scalar result(Dual<Scalar> number) { return number.rate; }
__device__ __forceinline__ StoredRow result(const Row& row) { return {result(row.x), result(row.y), result(row.z), result(row.w)}; }

__device__ __forceinline__ Row constant(const StoredRow& row) { return {row.x, row.y, row.z, row.w}; }
__device__ __forceinline__ Vector constant(const StoredVector& v) { return {v.x, v.y, v.z}; }

// A group of an ensemble has at most this many values. The twin of `MAX_VALUES` in `ensemble.rs`.
constexpr u32 MAX_VALUES = (1 << 23) - 1;

// The index that a number of an ensemble's rows holds. A fixed number is finite, and gives MAX_VALUES or more.
__device__ __forceinline__ u32 free_index(float number) { return 0x7fffffffu - __float_as_uint(number); }
__device__ __forceinline__ u32 free_index(double number) { return number != number ? __double2loint(number) : MAX_VALUES; }

// From the launch's first conformer on. `Pass` in `pass.rs` says what each holds. Where that is rows, an ensemble has
// only its free values.
struct Buffers {
  const Scalar *input, *second, *direction;
  // In an ensemble, one group's rows. A NaN stands for a free number, and holds its index in the group's values.
  const StoredRow* base;
  // For each of those rows, what the inverse pass adds to it, or null. `ensemble.rs` explains them.
  const StoredRow* shifts;
  Scalar* output;
  // What they hold of an ensemble, whose last group may not be full.
  u32 node_count, value_count;
  // A bit for each of a row's four numbers that is free in any row.
  u32 free_columns, padding;

  __device__ __forceinline__ bool holds(u32 node) const { return !ENSEMBLE || node < node_count; }

  // For a pass whose input is positions.
  __device__ __forceinline__ Vector position(u32 node) const {
    const Scalar *value = input + 3 * u64(node), *rate = direction + 3 * u64(node);
    return {moving(value[0], rate[0]), moving(value[1], rate[1]), moving(value[2], rate[2])};
  }

  // For a pass whose second input is velocities or forces.
  __device__ __forceinline__ Vector second_vector(u32 node) const {
    return constant(reinterpret_cast<const StoredVector*>(second)[node]);
  }
};

// The buffers' rows from `first` on. In an ensemble they are the base's, and its indices count from `first_value`.
struct Rows {
  const Buffers& buffers;
  u32 first, first_value;

  __device__ __forceinline__ Row input(u32 index) const {
    return with_direction(index, ENSEMBLE ? with_values<true>(fetch(index), buffers.input) : fetch(index));
  }

  // The same for several. Most ensembles free only torsions, and then need a quarter of the instructions.
  template <u32 COUNT>
  __device__ __forceinline__ void input(const u32 (&indices)[COUNT], Row (&found)[COUNT]) const {
    constexpr u32 TORSIONS = 1 << 2;
    StoredRow rows[COUNT];
#pragma unroll
    for (u32 k = 0; k < COUNT; ++k) rows[k] = fetch(indices[k]);
    if constexpr (ENSEMBLE) {
#pragma unroll
      for (StoredRow& row : rows) row.z = value_of<true>(row.z, buffers.input);
      if (buffers.free_columns != TORSIONS) {
        const auto fill = [&](Scalar& number) { number = value_of<true>(number, buffers.input); };
#pragma unroll
        for (StoredRow& row : rows) fill(row.x), fill(row.y), fill(row.w);
      }
    }
#pragma unroll
    for (u32 k = 0; k < COUNT; ++k) found[k] = with_direction(indices[k], rows[k]);
  }

  __device__ __forceinline__ Row second(u32 index) const { return constant(changes(buffers.second, index)); }

  __device__ __forceinline__ StoredRow shift(u32 index) const {
    return ENSEMBLE && buffers.shifts != nullptr ? buffers.shifts[first + index] : StoredRow{};
  }

  // An ensemble takes only its free numbers.
  __device__ __forceinline__ void write(u32 index, const Row& row) const {
    const StoredRow found = result(row);
    if constexpr (ENSEMBLE) {
      const StoredRow fixed = fetch(index);
      const auto put = [&](Scalar number, Scalar own) {
        const u32 value = free_index(number);
        if (value < value_limit()) buffers.output[first_value + value] = own;
      };
      put(fixed.x, found.x), put(fixed.y, found.y), put(fixed.z, found.z), put(fixed.w, found.w);
    } else {
      reinterpret_cast<StoredRow*>(buffers.output)[first + index] = found;
    }
  }

 private:
  __device__ __forceinline__ StoredRow fetch(u32 index) const {
    const StoredRow* const rows = ENSEMBLE ? buffers.base : reinterpret_cast<const StoredRow*>(buffers.input);
    return Constant<StoredRow>{reinterpret_cast<u64>(opaque(rows + first))}[index];
  }

  __device__ __forceinline__ Row with_direction(u32 index, const StoredRow& row) const {
    const StoredRow rates = SECOND_ORDER ? changes(buffers.direction, index) : StoredRow{};
    return {moving(row.x, rates.x), moving(row.y, rates.y), moving(row.z, rates.z), moving(row.w, rates.w)};
  }

  // The values that the buffers hold from this group's first on.
  __device__ __forceinline__ u32 value_limit() const { return detail::lesser(buffers.value_count - first_value, MAX_VALUES); }

  // A row of rates or of a gradient, in which an ensemble's fixed numbers have zero.
  __device__ __forceinline__ StoredRow changes(const Scalar* array, u32 index) const {
    if constexpr (ENSEMBLE) return with_values<false>(fetch(index), array);
    else return reinterpret_cast<const StoredRow*>(array)[first + index];
  }

  // The conformers that a last group lacks keep their NaNs, which stay within those trees and are not stored.
  template <bool KEEPS_FIXED>
  __device__ __forceinline__ Scalar value_of(Scalar number, const Scalar* array) const {
    const u32 value = free_index(number);
    if (!KEEPS_FIXED) number = 0;
    load_if(value < value_limit(), opaque(array + first_value) + value, number);
    return number;
  }

  template <bool KEEPS_FIXED>
  __device__ __forceinline__ StoredRow with_values(const StoredRow& row, const Scalar* array) const {
    const auto of = [&](Scalar number) { return value_of<KEEPS_FIXED>(number, array); };
    return {of(row.x), of(row.y), of(row.z), of(row.w)};
  }
};

}  // namespace kinscan::kinematics
