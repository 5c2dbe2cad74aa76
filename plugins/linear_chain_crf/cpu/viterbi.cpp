// The CPU kernels of crf_decoding and crf_nbest.

#include <cmath>
#include <numeric>

#include "alone.h"
#include "cpu/pieces_viterbi.h"
#include "cpu/rows_viterbi.h"
#include "next_best.h"

OPDOCK_KERNELS_BEGIN

/// What a group needs in any arrangement.
template <class T>
struct DecodingScratch {
  DecodingScratch(int tags, int paths, int64_t steps, Arena& arena)
      : staging(arena.take<T>(steps, tags)),
        rows(arena.take<int64_t>(paths > 1 ? steps : 0)),
        found(arena.take<FoundPath>(paths > 1 ? paths : 0)) {}

  T* staging;
  int64_t* rows;  ///< Of each live step. This and the next are only for the paths after the best.
  FoundPath* found;
};

/// What Groups asks about.
template <class T>
struct ViterbiCosts {
  int tags;
  int paths;
  /// Only rows keep the scores as next_best.h reads them.
  StepCycles cycles = paths > 1 ? StepCycles{1, 0, kViterbiCuts[0]} : StepCycles::of_viterbi<T>(tags);

  int64_t lanes_bytes(int64_t longest, int64_t steps) const {
    return bytes_for<DecodingScratch<T>>(tags, paths, steps) +
           bytes_for<typename LanesViterbi<T>::Scratch>(tags, longest);
  }
  int64_t rows_bytes(int64_t steps) const {
    return bytes_for<DecodingScratch<T>>(tags, paths, steps) + bytes_for<typename RowsLattice<T>::Scratch>(tags, steps);
  }
};

template <class T>
class Viterbi {
 public:
  Viterbi(const Call& call, Arena& arena)
      : call_(call),
        decoding_(call),
        layout_(decoding_.layout),
        sequences_(layout_, arena),
        groups_(call, layout_, {layout_.tags, decoding_.count}, arena),
        model_(layout_.tags, arena),
        for_pieces_(call,
                    bytes_for<typename LanesViterbi<T>::Scratch>(layout_.tags, longest_piece<T>(layout_, kViterbiCuts)),
                    arena) {}

  void run() {
    sequences_.survey();
    groups_.form(sequences_.all());
    model_.fill(decoding_.transition);
    for (const Group& group : groups_.in_pieces()) decode(group, {}, groups_.scratch_for(group, 0));
    const int64_t tasks = task_count();
    call_.parallel_for(tasks, [&](int64_t task, int worker) {
      groups_.for_each_of_task(task, tasks, [&](const Group& group, std::span<const Sequence> next) {
        decode(group, next, groups_.scratch_for(group, worker));
      });
    });
    for (const Sequence& sequence : groups_.empty_sequences()) finish_outputs(sequence, {0, 0});
  }

 private:
  int64_t task_count() const {
    constexpr double kLeastTaskMoves = 2e6;  // About 30 us, which pays for waking a thread.
    const double moves =
        static_cast<double>(sequences_.steps()) * (layout_.tags + 8) * (layout_.tags + 8 * decoding_.count);
    return static_cast<int64_t>(
        std::clamp(moves / kLeastTaskMoves, 1.0, greater(static_cast<double>(groups_.uncut().size()), 1.0)));
  }

  // Each arrangement writes a path's tags one after another, from its sequence's first live row on.
  int64_t* path_of(const Sequence& sequence) const { return decoding_.paths + sequence.begin; }

  void decode(const Group& group, std::span<const Sequence> next, Arena arena) const {
    const DecodingScratch<T> scratch(layout_.tags, decoding_.count, group.steps, arena);
    detail::Run<const T> emissions[kMostGroupSize];
    T* staging = scratch.staging;
    for (size_t at = 0; at < group.sequences.size(); staging += emissions[at++].size) {
      const Sequence& sequence = group.sequences[at];
      emissions[at] = {contiguous_rows(decoding_.emission, layout_, sequence, staging), sequence.steps * layout_.tags};
    }
    if (group.arrangement == Arrangement::lanes) return decode_in_lanes(group, emissions, next, arena);
    if (group.arrangement == Arrangement::pieces && decode_in_pieces(group.sequences[0], emissions[0].data, arena))
      return;
    decode_in_rows(group, emissions, scratch, arena);
  }

  void decode_in_lanes(const Group& group, const detail::Run<const T>* emissions, std::span<const Sequence> next,
                       Arena arena) const {
    detail::Run<const T> by_lane[kLanes<T>];
    std::copy_n(emissions, kLanes<T>, by_lane);
    const LanesViterbi<T> lanes(model_, by_lane, arena);
    lanes.forward(coming_scores(decoding_.emission, layout_.tags, next));
    const auto count = static_cast<int>(group.sequences.size());
    BestEnding endings[kLanes<T>] = {};
    for (int lane = 0; lane < count; ++lane) {
      const double subtracted = sum_of_shifts(lanes.shifts(0) + lane, group.sequences[lane].steps, kLanes<T>);
      endings[lane] = lanes.ending_of(decoding_, lane, subtracted);
    }
    lanes.trace_back(endings);
    for (int lane = 0; lane < count; ++lane) {
      lanes.write_path(lane, 0, group.sequences[lane].steps, path_of(group.sequences[lane]));
      finish_outputs(group.sequences[lane], endings[lane]);
    }
  }

  bool decode_in_pieces(const Sequence& sequence, const T* emission, Arena arena) const {
    BestEnding ending{};
    CutOutcome outcome = CutOutcome::joints_differ;
    for (const CutSizes sizes : kViterbiCuts) {
      const Cut<T> cut(sequence.steps, sizes);
      if (cut.pieces == 0 || outcome != CutOutcome::joints_differ) break;
      outcome =
          PiecesViterbi<T>(decoding_, model_, cut, arena).run(call_, for_pieces_, emission, path_of(sequence), ending);
    }
    if (outcome == CutOutcome::solved) finish_outputs(sequence, ending);
    return outcome == CutOutcome::solved;
  }

  void decode_in_rows(const Group& group, const detail::Run<const T>* emissions, const DecodingScratch<T>& scratch,
                      Arena arena) const {
    const typename RowsLattice<T>::Scratch rows(layout_.tags, group.steps, arena);
    RowsLattice<T> lattices[kMostGroupSize];
    int64_t first = 0;
    for (size_t at = 0; at < group.sequences.size(); first += group.sequences[at++].steps)
      lattices[at] = {model_, emissions[at].data, group.sequences[at].steps, rows, first};
    RowsLattice<T>::forward({lattices, group.sequences.size()});

    for (size_t at = 0; at < group.sequences.size(); ++at) {
      const Sequence& sequence = group.sequences[at];
      const BestEnding ending = lattices[at].ending(decoding_);
      if (ending.is_path()) lattices[at].trace_back(ending.tag, path_of(sequence));
      finish_outputs(sequence, ending);
      if (decoding_.count == 1 || !ending.is_path()) continue;
      for_each_step(layout_, sequence, [&](int64_t row, int64_t step) { scratch.rows[step] = row; });
      lattices[at].rows = scratch.rows;
      NextBest<Alone, T, RowsLattice<T>>(decoding_, lattices[at], scratch.found).run(sequence.index, ending.score);
    }
  }

  // Moves the best path to the live rows, writes its score, and marks all else as missing.
  void finish_outputs(const Sequence& sequence, BestEnding ending) const {
    const RowSpan owned = layout_.owned(sequence.index);
    const RowSpan filled = ending.is_path() ? RowSpan{sequence.begin, sequence.end} : RowSpan{owned.end, owned.end};
    int64_t step = sequence.steps;
    for (int64_t row = filled.end - 1; sequence.has_holes() && row >= filled.begin; --row)
      decoding_.paths[row] = layout_.is_live(row) ? path_of(sequence)[--step] : -1;
    for (int rank = 0; rank < decoding_.count; ++rank) {
      int64_t* const path = decoding_.paths + rank * layout_.rows;
      std::fill(path + owned.begin, path + (rank == 0 ? filled.begin : filled.end), -1);
      std::fill(path + filled.end, path + owned.end, -1);
      decoding_.scores[sequence.index * decoding_.count + rank] =
          rank == 0 || std::isnan(ending.score) ? static_cast<T>(ending.score) : -kInfinity<T>;
    }
  }

  const Call& call_;
  Decoding<T> decoding_;
  const Layout& layout_;
  Sequences sequences_;
  Groups<T, ViterbiCosts<T>> groups_;
  ViterbiModel<T> model_;
  WorkerScratch for_pieces_;
};

const Registration kViterbi(kernels<Viterbi>("crf_decoding"), kernels<Viterbi>("crf_nbest"));

OPDOCK_KERNELS_END
