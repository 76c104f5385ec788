// One thread's work: a run of rows in one channel, which it folds and later finishes in shared memory.
//
// Rows and channels past the arrays' ends hold whatever was in shared memory. Those rows come after the last
// item or before a head, so they change no result, and the built-in operators are safe on any bits.
//
// The gradient of x[i] = gate[i] x[i - 1] + input[i] is a recurrence in the other direction. Let `pull` be the
// gradient with respect to x. What passes back through gate i is then m[i] = gate[i] (m[i + 1] + pull[i]), and:
//
//     the input's gradient          is  m[i + 1] + pull[i]
//     the gate's gradient           is  the input's gradient times x[i - 1]
//     the initial value's gradient  is  m at the segment's first item
#pragma once
#include <kinscan/scan/array/offsets.cuh>
#include <kinscan/scan/array/window.cuh>

namespace kinscan::array {

template <class Config>
class Run {
  using Math = Arithmetic<Config>;
  using Tile = Window<Config>;
  using Unit = typename Math::Unit;
  using Stored = typename Math::Stored;
  using Value = typename Math::Value;
  static constexpr u32 RUN = Config::RUN;
  static constexpr bool REVERSED = Config::REVERSED, GRADIENT = Config::GRADIENT, SEEDED = Config::SEEDED;
  static_assert(32 % RUN == 0, "a run's boundaries are bits of one word");

 public:
  // The run's place among the tile's in the scan's order, and the channel's place in the tile. A few
  // threads are left over if WIDTH does not divide THREADS.
  const u32 place = threadIdx.x / Config::WIDTH, lane = threadIdx.x % Config::WIDTH;
  const bool active = Config::THREADS % Config::WIDTH == 0 || place < Tile::RUNS;
  // A bit for each row that starts a segment, and for each that ends one, in the scan's order.
  u32 heads = 0, tails = 0;

  // The constructor reads only global memory, so it can run while the tile is still loading.
  __device__ __forceinline__ Run(const Arguments& arguments, const Tile& tile)
      : arguments(arguments),
        run(REVERSED ? Tile::RUNS - 1 - place : place),
        first_row(tile.first_row + run * RUN),
        // A lane past the last channel reads that channel's initial values.
        channel(tile.first_channel + detail::lesser(lane, tile.channels - 1)),
        stores_totals(lane < tile.channels && arguments.totals != nullptr) {
    if (!active || run * RUN >= tile.rows) return;
    const u32 rows = detail::lesser(tile.rows - run * RUN, RUN);
    u64 boundaries = first_row == 0;
    if (arguments.boundaries != nullptr) {
      const u32* words = arguments.boundaries + first_row / 32;
      boundaries = (u64(__ldg(words + 1)) << 32 | __ldg(words)) >> first_row % 32;
    }
    if (first_row + rows == arguments.items) boundaries |= 1ull << rows;
    heads = u32(REVERSED ? boundaries >> 1 : boundaries) & detail::bits_through(rows - 1);
    tails = u32(REVERSED ? boundaries : boundaries >> 1) & detail::bits_through(rows - 1);

    if constexpr (GRADIENT) {
      const u64 row = REVERSED ? first_row - 1 : first_row + RUN;
      if (place == Tile::RUNS - 1 && row < arguments.items) {
        state_beyond = reinterpret_cast<const Stored*>(arguments.inputs[STATES])[row * arguments.channels + channel];
      }
    }
  }

  __device__ __forceinline__ bool starts_with_head() const { return heads >> (REVERSED ? RUN - 1 : 0) & 1; }

  // The run's fold from its last head.
  __device__ __forceinline__ Value fold() const {
    // Only the last head's initial value can reach the result.
    Value start{}, running{};
    if (SEEDS_HEADS && heads != 0) start = Math::seed(initial_at(REVERSED ? __ffs(heads) - 1 : detail::highest_bit(heads)));
    for_each_row<false>([&](u32 i, Stored& value, Stored& gate) {
      const Value own = item(value, gate);
      const bool head = has_bit(heads, i), first = i == (REVERSED ? RUN - 1 : 0);
      if (SEEDS_HEADS && head) running = start;
      running = (SEEDS_HEADS ? first && !head : first || head) ? own : Math()(running, own);
    });
    return running;
  }

  // Replaces the items by their results. `running` is what comes before the run, unless a head starts it.
  __device__ __forceinline__ void finish(Value running) const {
    constexpr bool REDUCES = Config::KIND == Kind::Reduce;
    if (REDUCES && tails == 0) return;
    for_each_row<!REDUCES>([&](u32 i, Stored& value, Stored& gate) {
      const Value own = item(value, gate);
      const bool head = has_bit(heads, i), tail = has_bit(tails, i);
      if (head) running = Math::seed(SEEDS_HEADS ? initial_at(i) : Math::identity());
      const Unit before = running[0];
      // An exclusive scan gives the identity as a result, but never combines with it: 0 + -0 would be 0.
      running = head && !SEEDS_HEADS ? own : Math()(running, own);
      if constexpr (GRADIENT) {
        const Unit gradient = Math::plus(before, Math::widen(value));
        Unit gate_gradient = Math::times(gradient, Math::widen(state_after(i)));
        if (tail) gate_gradient = SEEDED ? Math::times(gradient, initial_at(i)) : Unit{};
        value = Math::narrow(gradient);
        gate = Math::narrow(gate_gradient);
      } else {
        value = Math::narrow(Config::KIND == Kind::Exclusive ? before : running[0]);
      }
      if ((REDUCES || (GRADIENT && SEEDED)) && tail && stores_totals) {
        store_total<Config>(arguments, segment_at(i), channel, running[0]);
      }
    });
  }

 private:
  // A gradient goes against its scan, so it needs the initial values at its segments' last rows instead.
  static constexpr bool SEEDS_HEADS = SEEDED && !GRADIENT;
  // With one channel a thread's rows are neighbours, and it takes a chunk of them at a time.
  static constexpr u32 PACKET = Config::WIDTH == 1 && Math::N == 1 ? Tile::CHUNK / sizeof(Stored) : 1;
  static constexpr u32 PACKET_BYTES = PACKET * sizeof(Stored);

  struct alignas(PACKET_BYTES % 16 == 0 ? 16 : PACKET_BYTES % 8 == 0 ? 8 : PACKET_BYTES) Packet {
    Stored row[PACKET];
  };

  // Avoids the compiler's fault that `detail::has_bit` describes. These runs have no branch between their rows,
  // and do run out of predicates, so here the bits are moved into predicates one at a time.
  static __device__ __forceinline__ bool has_bit(u32 bits, u32 i) {
    int shifted;
    asm("shl.b32 %0, %1, %2;" : "=r"(shifted) : "r"(bits), "r"(31 - i));
    return shifted < 0;
  }

  static __device__ __forceinline__ Value item(const Stored& value, const Stored& gate) {
    Value item = Math::seed(Math::widen(value));
    if constexpr (Math::GATED) item[1] = Math::widen(gate);
    if constexpr (GRADIENT) item[0] = Math::times(item[0], item[1]);
    return item;
  }

  // Row `i` must be the first or last of its segment. If another stream changes the offsets during the call, the
  // row's owner may never have been written, so it is clamped to a valid segment.
  __device__ __forceinline__ u32 segment_at(u32 i) const {
    return arguments.owners == nullptr ? 0 : detail::lesser(__ldg(arguments.owners + first_row + i), u32(arguments.segments - 1));
  }

  __device__ __forceinline__ Unit initial_at(u32 i) const { return initial_of<Config>(arguments, segment_at(i), channel); }

  // The recurrence's state in the row that this scan meets after row `i`.
  __device__ __forceinline__ Stored state_after(u32 i) const {
    const auto state = [&](u32 run, u32 i) { return Tile::template at<Stored>(Tile::staged(STATES, run, lane) + i * Tile::ROW_BYTES); };
    if (i != (REVERSED ? 0 : RUN - 1)) return state(run, REVERSED ? i - 1 : i + 1);
    if (place == Tile::RUNS - 1) return state_beyond;
    return REVERSED ? state(run - 1, RUN - 1) : state(run + 1, 0);
  }

  // Visits the run in the scan's order. `i` counts from the run's start in memory.
  template <bool WRITES, class Visit>
  __device__ __forceinline__ void for_each_row(Visit visit) const {
    constexpr u32 PACKETS = RUN / PACKET;
    // Unrolled, a large operator's code would overflow the instruction cache.
#pragma unroll(Math::N > 1 ? 1 : Config::OPERATOR == Operator::LogSumExp ? 2 : PACKETS)
    for (u32 step = 0; step < PACKETS; ++step) {
      const u32 first = (REVERSED ? PACKETS - 1 - step : step) * PACKET;
      const auto packet = [&](Role role) -> Packet& {
        return Tile::template at<Packet>(Tile::staged(role, run, lane) + first * Tile::ROW_BYTES);
      };
      Packet values = packet(VALUES), gates{};
      if constexpr (Math::GATED) gates = packet(GATES);
#pragma unroll
      for (u32 inner = 0; inner < PACKET; ++inner) {
        const u32 row = REVERSED ? PACKET - 1 - inner : inner;
        visit(first + row, values.row[row], gates.row[row]);
      }
      if constexpr (WRITES) packet(VALUES) = values;
      if constexpr (WRITES && GRADIENT) packet(GATES) = gates;
    }
  }

  const Arguments& arguments;
  // The run's place in memory.
  const u32 run;
  const u64 first_row, channel;
  const bool stores_totals;
  // For the tile's last run: the state in the first row of the next tile.
  Stored state_beyond{};
};

}  // namespace kinscan::array
