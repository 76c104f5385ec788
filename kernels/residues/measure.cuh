// Torsions from atoms, and their gradient. The twin of `cpu/measure.rs`.
//
// A missing atom is read as NaN, and so is a neighbour beyond a chain's end or a gap. One test of a dihedral's bonds
// then covers every reason for it to be undefined.
#pragma once
#include <kinscan/residues/frame.cuh>
#include <kinscan/residues/staging.cuh>

namespace kinscan::residues {

struct Dihedral {
  Vector first, middle, last, first_normal, last_normal;
  bool defined;

  // Over four points in a row.
  __device__ __forceinline__ explicit Dihedral(const Vector* points)
      : first(points[1] - points[0]), middle(points[2] - points[1]), last(points[3] - points[2]),
        first_normal(cross(first, middle)), last_normal(cross(middle, last)) {
    const Real a = dot(first, first), b = dot(middle, middle), c = dot(last, last);
    const auto is_bond = [](Real square) { return (square > LEAST_SQUARE_BOND) & (square < MOST_SQUARE_BOND); };
    defined = is_bond(a) & is_bond(b) & is_bond(c) & (dot(first_normal, first_normal) > LEAST_SQUARE_SINE * a * b) &
              (dot(last_normal, last_normal) > LEAST_SQUARE_SINE * b * c);
  }

  // The angle 0, if it is undefined.
  __device__ __forceinline__ Turn turn(Real sign) const {
    const Real scale = sign * rsqrt(dot(first_normal, first_normal)) * rsqrt(dot(last_normal, last_normal));
    const auto [sine, cosine] = dihedral(first, middle, last, rough_root(dot(middle, middle)));
    return defined ? Turn{sine * scale, cosine * scale} : Turn{0, 1};
  }

  // Adds the angle's gradient, times `rate`, to four forces in a row.
  __device__ __forceinline__ void add_gradient(Real rate, Vector* forces) const {
    const Real square = dot(middle, middle), scale = rate * rough_root(square);
    const Vector on_first = first_normal * quotient(-scale, dot(first_normal, first_normal));
    const Vector on_last = last_normal * quotient(scale, dot(last_normal, last_normal));
    const Vector shared = on_first * quotient(dot(first, middle), square) - on_last * quotient(dot(last, middle), square);
    if (!defined) return;
    forces[0] = forces[0] + on_first, forces[1] = forces[1] - on_first - shared;
    forces[2] = forces[2] - on_last + shared, forces[3] = forces[3] + on_last;
  }
};

// A chunk's atoms in shared memory, with those of the residue on either side.
struct Neighbourhood {
  static constexpr u32 ROWS = WARP_SIZE + 2;
  Staging<Real, ROWS * ATOM_NUMBERS> positions;
  Staging<u8, ROWS * WIDTH> mask;
};

// The three paths along which a residue's torsions lie, each torsion over four points in a row.
struct Paths {
  // Where the torsions start on the backbone.
  static constexpr u32 PSI_BEFORE = 0, OMEGA_BEFORE = 1, OWN_PHI = 2, OWN_PSI = 3, OWN_OMEGA = 4, PHI_AFTER = 5;
  // N, CA and C of the residue before, of this one, and of the next.
  Vector backbone[9];
  // N, CA, CB, and the last atom of each chi.
  Vector side[3 + CHIS];
  // N, CA, C and O, over which AlphaFold measures psi.
  Vector carbonyl[4];
  u32 index, kind;
  bool has_before, has_after;

  // All lanes call it.
  __device__ __forceinline__ Paths(const Arguments& arguments, const Chunk& chunk, Neighbourhood& staging) {
    const u32 first = chunk.first - (chunk.first > chunk.begin);
    const u32 rows = detail::lesser(chunk.first + chunk.count + 1, chunk.end) - first;
    const u64 places = u64(arguments.residue_count) * WIDTH;
    const Real* positions = staging.positions.start_loading(arguments.inputs.positions, 3 * places, u64(first) * ATOM_NUMBERS, rows * ATOM_NUMBERS);
    const u8* mask = arguments.mask ? staging.mask.start_loading(arguments.mask, places, u64(first) * WIDTH, rows * WIDTH) : nullptr;
    index = chunk.own_residue(), kind = kind_at(arguments, index);
    has_before = index > chunk.begin, has_after = index + 1 < chunk.end;
    staging.positions.await();

    // One NaN is enough to mark an atom.
    const auto atom = [&](u32 residue, u32 place, bool exists) {
      Vector position = atom_at(positions + (residue - first) * ATOM_NUMBERS, place);
      if (!exists || (mask && !mask[(residue - first) * WIDTH + place])) position.x = not_a_number();
      return position;
    };
#pragma unroll
    for (u32 slot = N; slot <= C; ++slot) {
      backbone[slot] = atom(index - has_before, slot, has_before);
      backbone[3 + slot] = side[slot] = carbonyl[slot] = atom(index, slot, true);
      backbone[6 + slot] = atom(index + has_after, slot, has_after);
    }
    carbonyl[O] = atom(index, place_of(O, kind), true);
#pragma unroll
    for (u32 step = 2; step < 3 + CHIS; ++step) side[step] = atom(index, side_place(step), has_side_atom(step));

    const Real longest = arguments.longest_peptide_bond;
    const Vector incoming = backbone[3 + N] - backbone[C], outgoing = backbone[6 + N] - backbone[3 + C];
    if (dot(incoming, incoming) > longest * longest) backbone[C].x = not_a_number();
    if (dot(outgoing, outgoing) > longest * longest) backbone[6 + N].x = not_a_number();
  }

  __device__ __forceinline__ u32 side_place(u32 step) const { return step == 2 ? place_of(CB, kind) : CHI_PLACES[step - 3][kind]; }
  __device__ __forceinline__ bool has_side_atom(u32 step) const { return step == 2 || step - 3 < CHI_COUNTS[0][kind]; }
};

// AlphaFold's psi is half a turn from the dihedral to O.
constexpr Real PSI_SIGN = ALPHAFOLD ? -1 : 1;

__device__ __forceinline__ void measure(const Arguments& arguments, const TileScratch&) {
  __shared__ Neighbourhood stagings[WARPS];
  const Chunk chunk = Chunk::of_block(arguments);
  if (chunk.count == 0) return;
  if (chunk.faulty) {
    chunk.fill(arguments.outputs.torsions, TORSION_NUMBERS, not_a_number());
    chunk.fill(arguments.defined, TORSIONS, u8(0));
    return;
  }

  Neighbourhood& staging = stagings[warp_in_block()];
  const Paths paths(arguments, chunk, staging);
  Real* const torsions = arguments.outputs.torsions + u64(chunk.first) * TORSION_NUMBERS;
  u8* const defined = arguments.defined + u64(chunk.first) * TORSIONS;
  Real* const row = staging.positions.room_for(torsions) + lane_place() * TORSION_NUMBERS;
  u8* const flags = staging.mask.room_for(defined) + lane_place() * TORSIONS;
  const auto put = [&](u32 column, const Vector* points, Real sign) {
    const Dihedral dihedral(points);
    const auto [sine, cosine] = dihedral.turn(sign);
    flags[column] = dihedral.defined;
    if constexpr (PAIRS) {
      row[2 * column] = sine, row[2 * column + 1] = cosine;
    } else {
      row[column] = arctangent(sine, cosine);
    }
  };
  put(PHI, paths.backbone + Paths::OWN_PHI, 1);
  put(PSI, ALPHAFOLD ? paths.carbonyl : paths.backbone + Paths::OWN_PSI, PSI_SIGN);
  put(OMEGA, paths.backbone + (ALPHAFOLD ? Paths::OMEGA_BEFORE : Paths::OWN_OMEGA), 1);
#pragma unroll
  for (u32 k = 0; k < CHIS; ++k) put(CHI1 + k, paths.side + k, 1);
  staging.positions.store(torsions, chunk.count * TORSION_NUMBERS);
  staging.mask.store(defined, chunk.count * TORSIONS);
}

// A lane works out every torsion that its residue's atoms take part in, its neighbours' too, so that no sum needs atomics.
__device__ __forceinline__ void measure_gradient(const Arguments& arguments, const TileScratch&) {
  __shared__ Neighbourhood stagings[WARPS];
  const Chunk chunk = Chunk::of_block(arguments);
  if (chunk.count == 0) return;
  if (chunk.faulty) return chunk.fill(arguments.outputs.positions, ATOM_NUMBERS, not_a_number());

  // These loads come first, so that they are under way together with the atoms'.
  const u32 index = chunk.own_residue(), before = index - (index > chunk.begin), after = index + (index + 1 < chunk.end);
  const auto given = [&](u32 residue, u32 column) {
    const Real* numbers = arguments.inputs.torsions + u64(residue) * TORSION_NUMBERS;
    return PAIRS ? Turn{__ldg(numbers + 2 * column), __ldg(numbers + 2 * column + 1)} : Turn{__ldg(numbers + column)};
  };
  const Turn along_backbone[] = {given(before, PSI), given(ALPHAFOLD ? index : before, OMEGA), given(index, PHI),
                                 given(index, PSI),  given(ALPHAFOLD ? after : index, OMEGA),  given(after, PHI)};
  const Turn along_side[] = {given(index, CHI1), given(index, CHI1 + 1), given(index, CHI1 + 2), given(index, CHI1 + 3)};

  Neighbourhood& staging = stagings[warp_in_block()];
  const Paths paths(arguments, chunk, staging);
  const auto add = [](const Vector* points, const Turn& gradient, Real sign, Vector* forces) {
    const Dihedral dihedral(points);
    const Turn turn = dihedral.turn(sign);
    dihedral.add_gradient(PAIRS ? gradient.sine * turn.cosine - gradient.cosine * turn.sine : gradient.sine, forces);
  };
  Vector on_backbone[9] = {}, on_side[3 + CHIS] = {}, on_carbonyl[4] = {};
#pragma unroll
  for (u32 start = 0; start <= Paths::PHI_AFTER; ++start) {
    if (ALPHAFOLD && (start == Paths::PSI_BEFORE || start == Paths::OWN_PSI)) continue;
    add(paths.backbone + start, along_backbone[start], 1, on_backbone + start);
  }
  if (ALPHAFOLD) add(paths.carbonyl, along_backbone[Paths::OWN_PSI], PSI_SIGN, on_carbonyl);
#pragma unroll
  for (u32 k = 0; k < CHIS; ++k) add(paths.side + k, along_side[k], 1, on_side + k);

  Real* const target = arguments.outputs.positions + u64(chunk.first) * ATOM_NUMBERS;
  Real* const row = staging.positions.zeroed_room_for(target) + lane_place() * ATOM_NUMBERS;
#pragma unroll
  for (u32 slot = N; slot <= C; ++slot) {
    set_atom(row, slot, on_backbone[3 + slot] + on_carbonyl[slot] + (slot < C ? on_side[slot] : Vector{}));
  }
  if (ALPHAFOLD) set_atom(row, place_of(O, paths.kind), on_carbonyl[O]);
#pragma unroll
  for (u32 step = 2; step < 3 + CHIS; ++step) {
    if (paths.has_side_atom(step)) set_atom(row, paths.side_place(step), on_side[step]);
  }
  staging.positions.store(target, chunk.count * ATOM_NUMBERS);
}

}  // namespace kinscan::residues
