// One lane's residue: what it is built from, given or ideal, and the transform that joins it to the one before.
//
// A residue's frame is AlphaFold's: its origin is CA, x points to C, and N lies in the xy plane at positive y.
#pragma once
#include <kinscan/residues/chunks.cuh>
#include <kinscan/residues/torsion.cuh>

namespace kinscan::residues {

// The backbone's bonds, in a row of lengths. A row of angles has the angle at the end of each.
constexpr u32 N_CA = 0, CA_C = 1, C_N = 2, BONDS = 3;

// `kind` is the residue's own, but for the peptide bond it is the next one's.
__device__ __forceinline__ Real length_at(const Arguments& arguments, u32 residue, u32 bond, u32 kind) {
  if (GEOMETRY && arguments.inputs.bond_lengths) return __ldg(arguments.inputs.bond_lengths + u64(residue) * BONDS + bond);
  return BOND_LENGTHS[bond][kind];
}

// Half the supplement of the angle at the end of a bond. Both angles of a peptide bond go by the next residue's `kind`.
__device__ __forceinline__ Turn half_bend_at(const Arguments& arguments, u32 residue, u32 bond, u32 kind) {
  if (GEOMETRY && arguments.inputs.bond_angles) {
    const Turn half = half_sin_cos(wrapped(__ldg(arguments.inputs.bond_angles + u64(residue) * BONDS + bond)));
    return {half.cosine, half.sine};
  }
  return {HALF_BENDS[2 * bond][kind], HALF_BENDS[2 * bond + 1][kind]};
}

// From one residue's CA to the next one's.
struct Peptide {
  Torsion psi, omega;
  Real ca_c, c_n, n_ca;
  Turn half_bend_at_c, half_bend_at_n;

  // Where there is no such bond, `before` and `after` may be the same residue.
  __device__ __forceinline__ Peptide(const Arguments& arguments, u32 before, u32 after) {
    const u32 kind = kind_at(arguments, after);
    psi = torsion_at(arguments, before, PSI);
    omega = torsion_at(arguments, ALPHAFOLD ? after : before, OMEGA);
    ca_c = length_at(arguments, before, CA_C, kind_at(arguments, before));
    c_n = length_at(arguments, before, C_N, kind);
    n_ca = length_at(arguments, after, N_CA, kind);
    half_bend_at_c = half_bend_at(arguments, before, CA_C, kind);
    half_bend_at_n = half_bend_at(arguments, before, C_N, kind);
  }
};

struct Residue {
  u32 index, kind;
  // Its neighbours in the chain, or itself at an end.
  u32 before, after;
  // Whether the lane has a residue that is not masked, and whether that is bonded to each neighbour.
  bool present, follows, precedes;
  // A chi that the kind lacks is 0, whatever was given.
  Torsion phi, psi, chi[CHIS];
  Real n_ca, ca_c;
  Turn half_bend_at_ca;

  __device__ __forceinline__ Residue(const Arguments& arguments, const Chunk& chunk)
      : index(chunk.own_residue()), kind(kind_at(arguments, index)) {
    before = index - (CHAINED && index > chunk.begin), after = index + (CHAINED && index + 1 < chunk.end);
    const auto unmasked = [&](u32 residue) { return arguments.mask == nullptr || __ldg(arguments.mask + residue); };
    present = (lane_place() < chunk.count) & unmasked(index);
    follows = present & (before != index) & unmasked(before);
    precedes = present & (after != index) & unmasked(after);
    phi = torsion_at(arguments, index, PHI), psi = torsion_at(arguments, index, PSI);
#pragma unroll
    for (u32 k = 0; k < CHIS; ++k) {
      const Torsion given = torsion_at(arguments, index, CHI1 + k);
      chi[k] = has_chi(k) ? given : Torsion{};
    }
    n_ca = length_at(arguments, index, N_CA, kind), ca_c = length_at(arguments, index, CA_C, kind);
    half_bend_at_ca = half_bend_at(arguments, index, N_CA, kind);
  }

  __device__ __forceinline__ bool has_chi(u32 k) const { return k < CHI_COUNTS[0][kind]; }
  __device__ __forceinline__ bool has_atom(u32 slot) const { return present && (slot <= O || slot < ATOM_COUNTS[0][kind]); }
  __device__ __forceinline__ bool has_oxt() const { return CHAINED && WIDTH > OXT_PLACE && present && !precedes; }

  // The frame at CA whose x axis comes from N. The side chain is rigid in it, whatever the angle at CA.
  __device__ __forceinline__ Turn to_amide() const { return reversed(doubled(half_bend_at_ca)); }

  // Psi's group has its y axis toward O, which is opposite the next N.
  __device__ __forceinline__ Turn to_carbonyl() const { return opposite(psi.turn()); }
  __device__ __forceinline__ Vector oxygen(u32 number) const { return {OXYGENS[2 * number][kind], OXYGENS[2 * number + 1][kind], 0}; }

  // A side chain leans out of the backbone's plane, and then takes four steps: each a bend, a bond and a chi. A step that
  // the kind lacks moves nothing. So after step k, the frame carries the atom in slot GAMMA + k, and after the last step
  // all further atoms. Only a second gamma atom is one step late.
  __device__ __forceinline__ Turn lean() const { return {LEANS[0][kind], LEANS[1][kind]}; }
  __device__ __forceinline__ Turn side_bend(u32 k) const { return {SIDE_BENDS[2 * k][kind], SIDE_BENDS[2 * k + 1][kind]}; }
  __device__ __forceinline__ Real side_length(u32 k) const { return SIDE_LENGTHS[k][kind]; }
  __device__ __forceinline__ bool has_two_gammas() const { return GAMMA_COUNTS[0][kind] == 2; }

  __device__ __forceinline__ Frame side_step(const Frame& frame, u32 k) const {
    return frame.bent(side_bend(k)).advanced(side_length(k)).twisted(chi[k].turn());
  }

  __device__ __forceinline__ Vector side_atom(u32 slot) const {
    return {SIDE_ATOMS[3 * slot][kind], SIDE_ATOMS[3 * slot + 1][kind], SIDE_ATOMS[3 * slot + 2][kind]};
  }

  // Its frame in that of the residue before.
  __device__ __forceinline__ Pose step(const Arguments& arguments) const {
    const Peptide peptide(arguments, before, index);
    // Rx(torsion) · Rz(bend).
    const auto joint = [](const Torsion& torsion, const Turn& bend) {
      const Turn twist = torsion.half();
      return Quaternion{twist.sine * bend.cosine, -twist.sine * bend.sine, twist.cosine * bend.sine, twist.cosine * bend.cosine};
    };
    const Quaternion at_c = joint(peptide.psi, peptide.half_bend_at_c), at_n = at_c * joint(peptide.omega, peptide.half_bend_at_n);
    const Vector ca = Vector{peptide.ca_c, 0, 0} + at_c.x_axis() * peptide.c_n + at_n.x_axis() * n_ca;
    return follows ? Pose{(at_n * joint(phi, half_bend_at_ca)).renormalised(), ca} : Pose{{0, 0, 0, 1}, {}};
  }
};

}  // namespace kinscan::residues
