// What the host hands to the scan of arrays. Private, as is this whole folder.
//
// An array is `items` rows of `channels` units, and a unit is one number or one matrix. `Config` holds
// the types and constants that src/scan/array/cuda/source.rs writes.
#pragma once
#include <kinscan/scan/parameters.cuh>

namespace kinscan::array {

using detail::Kind;

// A scan reads VALUES and GATES and writes VALUES. The gradient of a recurrence reads the states'
// gradient as VALUES, and writes the gradients of VALUES and GATES.
enum Role : u32 { VALUES, GATES, STATES };

struct Arguments {
  const char* inputs[3];
  char* outputs[2];
  // A row for each segment: a reduction's results, or the initial values' gradient. It may be null.
  void* totals;
  const void* initial;
  // With no address there is one segment, and `boundaries`, `owners` and `fault` are null too.
  detail::AnyOffsets offsets;
  // A bit for each item that starts a segment. It is all zeros at first.
  u32* boundaries;
  // For each item that is the first or last of its segment, that segment's number. It is null unless needed.
  u32* owners;
  // Set if the offsets are bad. It is zero at first.
  u32* fault;
  // A word in host memory. If an offset is bad, the word is set to that offset's number plus one.
  u64* report;
  u64 items, channels, segments;
  // The units from one segment's initial values to the next's: `channels`, or 0 if they share them.
  u64 initial_pitch;
  // Tiles along a row and down the rows, and how many tiles ahead of itself a tile prefetches.
  u32 strips, bands, prefetch_tiles;
  u32 signed_offsets;
};

}  // namespace kinscan::array
