// The CPU kernels of crf_decoding and crf_nbest.
#include <cmath>

#include "alone.h"
#include "cpu/narrow_viterbi.h"
#include "next_best.h"

OPDOCK_KERNELS_BEGIN

/// The costs that Groups asks about.
template <class T>
struct ViterbiMethod {
  int tags;
  int paths;

  /// What either arrangement needs beside its pass's own scratch.
  struct Shared {
    T* staging;
    int64_t* rows;  ///< Of each live step. This and the next are only for the paths after the best.
    FoundPath* found;
  };

  Shared take_shared(int64_t steps, Arena& arena) const {
    return {arena.take<T>(steps, tags), arena.take<int64_t>(paths > 1 ? steps : 0),
            arena.take<FoundPath>(paths > 1 ? paths : 0)};
  }

  static int rows_group_size() { return 1; }

  /// Rough cycles, fitted to measurements.
  bool prefers_lanes(int64_t longest, int64_t steps) const {
    const int64_t vectors = ceil_div(tags, kLanes<T>);
    const int64_t lanes_step = 3 * tags * tags / 2 + 10 * tags + 90;
    const int64_t rows_step = 2 * tags * vectors + 25 * vectors + 25;
    return paths == 1 && tags <= kMostTagsInLanes && longest * lanes_step < steps * rows_step;
  }

  int64_t lanes_bytes(int64_t longest, int64_t steps) const {
    Arena arena;
    take_shared(steps, arena);
    const typename LanesViterbi<T>::Scratch scratch(tags, longest, arena);
    return static_cast<int64_t>(arena.used());
  }

  int64_t rows_bytes(int64_t steps) const {
    Arena arena;
    take_shared(steps, arena);
    const typename RowsViterbi<T>::Scratch scratch(tags, steps, paths > 1, arena);
    return static_cast<int64_t>(arena.used());
  }
};

/// See next_best.h.
template <class T>
struct RowsLattice {
  typename RowsViterbi<T>::Scratch scratch;
  const T* reversed_moves;
  const int64_t* rows;
  int64_t step_count;

  int64_t steps() const { return step_count; }
  int64_t row(int64_t step) const { return rows[step]; }
  const T* best(int64_t step) const { return scratch.best(step); }
  int back(int64_t step, int tag) const { return scratch.back[step * scratch.stride + tag]; }
  T move(int from, int to) const { return reversed_moves[to * scratch.stride + from]; }

  HWY_INLINE bool may_turn(const T* scores, int to, double least) const {
    const Vec<T> bar = splat(static_cast<T>(least - 1e-6 * (1 + std::abs(least))));  // below any rounding
    size_t reaching = 0;
    for (int64_t at = 0; at < scratch.stride; at += kLanes<T>)
      reaching += hn::CountTrue(kTag<T>, load(scores + at) + load(reversed_moves + to * scratch.stride + at) >= bar);
    return reaching > 1;
  }
};

template <class T>
class Viterbi {
 public:
  Viterbi(const Call& call, Arena& arena)
      : call_(call),
        decoding_(call),
        layout_(decoding_.layout),
        method_{layout_.tags, decoding_.count},
        sequences_(layout_, arena),
        groups_(call, layout_, method_, arena),
        model_(layout_.tags, arena),
        reversed_moves_(arena.take<T>(decoding_.count > 1 ? layout_.tags : 0, model_.padded_tags)) {}

  void run() {
    constexpr double kLeastTaskMoves = 1e6;  // About 30 us, which pays for waking a thread.
    sequences_.survey();
    groups_.form(sequences_.all());
    model_.fill(decoding_.transition);
    for (int to = 0; decoding_.count > 1 && to < layout_.tags; ++to) {
      for (int from = 0; from < model_.padded_tags; ++from) {
        reversed_moves_[int64_t{to} * model_.padded_tags + from] =
            from < layout_.tags ? model_.row(kFirstMoveRow + from)[to] : 0;
      }
    }

    const double moves =
        static_cast<double>(sequences_.steps()) * (layout_.tags + 8) * (layout_.tags + 8 * decoding_.count);
    const auto tasks = static_cast<int64_t>(
        std::clamp(moves / kLeastTaskMoves, 1.0, greater(static_cast<double>(groups_.all().size()), 1.0)));
    call_.parallel_for(tasks, [&](int64_t task, int worker) {
      groups_.for_each_of_task(task, tasks, [&](const Group& group, std::span<const Sequence> next) {
        const Arena scratch = groups_.scratch_for(group, worker);
        group.arrangement == Arrangement::sequence_per_lane ? decode_in_lanes(group, next, scratch)
                                                            : decode_alone(group.sequences[0], scratch);
      });
    });
    for (const Sequence& sequence : groups_.empty_sequences()) begin_outputs(sequence, {0, 0});
  }

 private:
  // Writes the best score, and marks all that a path may not fill as missing.
  void begin_outputs(const Sequence& sequence, BestEnding ending) const {
    const RowSpan owned = layout_.owned(sequence.index);
    const bool fills_its_rows = ending.is_path() && sequence.steps == owned.end - owned.begin;
    for (int rank = 0; rank < decoding_.count; ++rank) {
      int64_t* const path = decoding_.paths + rank * layout_.rows;
      if (rank > 0 || !fills_its_rows) std::fill(path + owned.begin, path + owned.end, -1);
      decoding_.scores[sequence.index * decoding_.count + rank] =
          rank == 0 || std::isnan(ending.score) ? static_cast<T>(ending.score) : -kInfinity<T>;
    }
  }

  // Moves tags that were written one after another, from the sequence's first row on, to its live rows.
  void spread_over_holes(const Sequence& sequence) const {
    int64_t step = sequence.steps;
    for (int64_t row = sequence.end - 1; sequence.has_holes() && row >= sequence.begin; --row) {
      decoding_.paths[row] = layout_.is_live(row) ? decoding_.paths[sequence.begin + --step] : -1;
    }
  }

  void decode_in_lanes(const Group& group, std::span<const Sequence> next, Arena arena) const {
    const int tags = layout_.tags;
    T* staging = method_.take_shared(group.steps, arena).staging;
    const typename LanesViterbi<T>::Scratch scratch(tags, group.longest(), arena);
    Run<const T> emissions[kLanes<T>];
    for (size_t lane = 0; lane < group.sequences.size(); ++lane) {
      emissions[lane] = {contiguous_rows(decoding_.emission, layout_, group.sequences[lane], staging),
                         group.sequences[lane].steps * tags};
      staging += emissions[lane].size;
    }
    BestEnding endings[kLanes<T>];
    LanesViterbi<T>::run(decoding_, model_, emissions, scratch, coming_scores(decoding_.emission, tags, next), endings);

    for (size_t lane = 0; lane < group.sequences.size(); ++lane) begin_outputs(group.sequences[lane], endings[lane]);
    trace_lanes(group, scratch.back, endings);
    for (size_t lane = 0; lane < group.sequences.size(); ++lane) {
      if (endings[lane].is_path()) spread_over_holes(group.sequences[lane]);
    }
  }

  // The lanes go back side by side, so that their loads overlap. Their paths may lie a multiple of 4 KiB apart and
  // evict each other from L1, so each is written a block of steps at a time.
  void trace_lanes(const Group& group, const uint8_t* back, const BestEnding* endings) const {
    constexpr int64_t kBlockSteps = 32;
    int64_t steps[kLanes<T>] = {};
    int current[kLanes<T>] = {};
    for (size_t lane = 0; lane < group.sequences.size(); ++lane) {
      steps[lane] = endings[lane].is_path() ? group.sequences[lane].steps : 0;
      current[lane] = endings[lane].tag;
    }
    for (int64_t end = group.longest(); end > 0; end -= kBlockSteps) {
      const int64_t first = greater<int64_t>(end - kBlockSteps, 0);
      int64_t chosen[kLanes<T>][kBlockSteps];
      for (int64_t step = end - 1; step >= first; --step) {
        const uint8_t* const sources = back + step * layout_.tags * kLanes<T>;
        HWY_UNROLL(16)
        for (int lane = 0; lane < kLanes<T>; ++lane) {
          chosen[lane][step - first] = current[lane];
          if (step > 0 && step < steps[lane]) current[lane] = sources[current[lane] * kLanes<T> + lane];
        }
      }
      for (int lane = 0; lane < kLanes<T>; ++lane) {
        if (steps[lane] <= first) continue;
        std::copy_n(chosen[lane], lesser(end, steps[lane]) - first,
                    decoding_.paths + group.sequences[lane].begin + first);
      }
    }
  }

  template <class Narrow>
  void trace(const Narrow* back, int64_t steps, int64_t tag, int64_t* path) const {
    const int64_t stride = model_.padded_tags;
    for (int64_t step = steps - 1; step > 0; --step) tag = (back + step * stride)[path[step] = tag];
    path[0] = tag;
  }

  void decode_alone(const Sequence& sequence, Arena arena) const {
    const auto shared = method_.take_shared(sequence.steps, arena);
    const RowsLattice<T> lattice{
        {layout_.tags, sequence.steps, decoding_.count > 1, arena}, reversed_moves_, shared.rows, sequence.steps};
    const T* const emission = contiguous_rows(decoding_.emission, layout_, sequence, shared.staging);
    const int vectors = model_.padded_tags / kLanes<T>;
    auto* forward = RowsViterbi<T>::run;
    if (vectors <= kMostNarrowVectors && decoding_.count == 1)
      with_size<kMostNarrowVectors>(vectors, [&](auto size) { forward = NarrowViterbi<T, size()>::run; });
    if (layout_.tags <= kQuickLanes<T> && decoding_.count == 1) forward = NarrowViterbi<T, 1, kQuickLanes<T>>::run;
    const BestEnding ending = forward(decoding_, model_, emission, sequence.steps, lattice.scratch);
    begin_outputs(sequence, ending);
    if (!ending.is_path()) return;

    int64_t* const path = decoding_.paths + sequence.begin;
    const BackPointers back = lattice.scratch.back;
    back.wide ? trace(static_cast<const uint16_t*>(back.data), sequence.steps, ending.tag, path)
              : trace(static_cast<const uint8_t*>(back.data), sequence.steps, ending.tag, path);
    spread_over_holes(sequence);
    if (decoding_.count == 1) return;
    for_each_step(layout_, sequence, [&](int64_t row, int64_t step) { shared.rows[step] = row; });
    NextBest<Alone, T, RowsLattice<T>>(decoding_, lattice, shared.found).run(sequence.index, ending.score);
  }

  const Call& call_;
  Decoding<T> decoding_;
  const Layout& layout_;
  ViterbiMethod<T> method_;
  Sequences sequences_;
  Groups<T, ViterbiMethod<T>> groups_;
  PaddedScores<T> model_;
  T* reversed_moves_;
};

const Registration kViterbi(kernels<Viterbi>("crf_decoding"), kernels<Viterbi>("crf_nbest"));

OPDOCK_KERNELS_END
