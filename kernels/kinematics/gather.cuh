// Rearranges items of any size, a run for each member of a batch. The twin of `src/kinematics/gather.rs`.
#pragma once
#include <kinscan/scan/partition.cuh>

namespace kinscan::kinematics {

// The output from item `first` to the next run's. A last entry holds only the total.
struct Run {
  // Each place's item, counted from the input's item `source`, or a negative number for none. Without a map the items
  // come in order.
  const int* map;
  u32 first, source;
  // Later places have no item.
  u32 map_length, padding;
};

struct Gathering {
  const Run* runs;
  const void* input;
  void* output;
  // In one repeat. The repeats follow one another in both buffers.
  u32 run_count, input_items, output_items;
  // A word is the widest power of two that the items and both addresses allow.
  u32 word_bytes, words_per_item, blocks_per_repeat;
};

struct RunStarts {
  const Run* runs;

  __device__ __forceinline__ u32 operator[](u64 run) const { return runs[run].first; }
};

constexpr u32 NO_ITEM = 0xffffffffu;

// A warp writes the 32 items from `first` on, coalesced. Each lane has found the `source` of one.
template <class Word>
__device__ __forceinline__ void copy_items(const Gathering& job, u64 repeat, u32 first, u32 source) {
  const u32 words = job.words_per_item;
  const Word* input = static_cast<const Word*>(job.input) + repeat * job.input_items * words;
  Word* output = static_cast<Word*>(job.output) + (repeat * job.output_items + first) * words;
  for (u32 word = lane_place(); word < WARP_SIZE * words; word += WARP_SIZE) {
    const u32 item = word / words, from = shuffle(source, item);
    if (item < job.output_items - first) output[word] = from == NO_ITEM ? Word{} : input[u64(from) * words + word % words];
  }
}

extern "C" __global__ void gather(const Gathering job) {
  const u32 repeat = blockIdx.x / job.blocks_per_repeat;
  const u32 item = blockIdx.x % job.blocks_per_repeat * blockDim.x + threadIdx.x, first = item - lane_place();
  if (first >= job.output_items) return;
  u32 source = NO_ITEM;
  if (item < job.output_items) {
    const Segments<RunStarts> runs{{job.runs}, job.run_count, job.output_items};
    const Run run = job.runs[find_split<Partition::EqualItems>(runs, item, 1).segment];
    const u32 place = item - run.first;
    if (place < run.map_length) {
      const u32 index = run.map == nullptr ? place : run.map[place];
      if (run.map == nullptr || int(index) >= 0) source = run.source + index;
    }
  }
  switch (job.word_bytes) {
    case 1: return copy_items<u8>(job, repeat, first, source);
    case 2: return copy_items<u16>(job, repeat, first, source);
    case 4: return copy_items<u32>(job, repeat, first, source);
    case 8: return copy_items<u64>(job, repeat, first, source);
    default: return copy_items<uint4>(job, repeat, first, source);
  }
}

}  // namespace kinscan::kinematics
