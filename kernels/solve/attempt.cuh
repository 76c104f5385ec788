// The kernel of the loop sampler. With `conformation.cuh`, the twin of `attempt.rs`. A thread makes one attempt
// and shares nothing that is written, so the results do not depend on the launch.
#pragma once

#include <kinscan/solve/grow.cuh>
#include <kinscan/solve/relax.cuh>

namespace kinscan::solve {

// Each thread's scratch for a residue, in floats. As in `cuda.rs`.
constexpr u32 SCRATCH = 4 * 7 + 1 + 3 * 12 + SLOTS * 3 + 3 * 6;

struct Job {
  u64 stream;
  u32 parents[2];
  u32 first, last, middle, arms;
  float shake, cutoff;
};

// Leaves each job's outcome in `outcomes`, and its values in `found`.
extern "C" __global__ void __launch_bounds__(THREADS)
    attempt_loops(const __grid_constant__ Chain chain, const Job* jobs, u32 job_count, const float* parent_values,
                  const u32* parent_poses, float* scratch, Outcome* outcomes, float* found) {
  const u32 rank = blockIdx.x * THREADS + threadIdx.x, count = chain.count;
  if (rank >= job_count) return;
  const Job job = jobs[rank];
  Conformation own(chain, scratch + u64(blockIdx.x) * THREADS * SCRATCH * count + threadIdx.x);
  Random random{job.stream};
  for (u32 index = 0; index < count; ++index) {
    const u32 parent = index < job.middle ? job.parents[0] : job.parents[1];
    for (u32 place = 0; place < 7; ++place) {
      const u32 value = place < 6 ? 6 * index + place : 6 * count + index;
      own.values.set(value, parent == NONE ? chain.hinges[value].mean : parent_values[u64(parent) * 7 * count + value]);
      own.eases.set(value, 1);
      own.velocities.set(value, 0);
    }
    const bool is_drawn = parent == NONE || (job.first <= index && index <= job.last);
    own.poses.set(index, is_drawn ? chain.residues[index].pose : parent_poses[u64(parent) * count + index]);
    for (u32 slot = 0; slot < SLOTS; ++slot) own.points.set(SLOTS * index + slot, chain.residues[index].points[slot]);
  }
  own.joint = job.middle == 0 ? 0 : 3 * job.middle + 1;
  if (job.first <= job.last) regrow(own, {job.first, job.middle, job.last}, job.arms, random);
  for (u32 residue = 0; residue < count && job.shake > 0; ++residue) {
    const auto [phi, psi] = own.phi_psi(residue);
    own.try_phi_psi(residue, {phi + job.shake * (2 * random.uniform() - 1), psi + job.shake * (2 * random.uniform() - 1)});
  }
  const bool has_window = job.first < job.last;
  outcomes[rank] = relax(own, has_window ? job.first : 0, has_window ? job.last + 1 : count, job.cutoff);
  for (u32 value = 0; value < 7 * count; ++value) found[u64(rank) * 7 * count + value] = own.values[value];
}

}  // namespace kinscan::solve
