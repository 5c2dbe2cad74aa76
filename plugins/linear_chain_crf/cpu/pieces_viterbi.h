// Viterbi for one long sequence, in pieces, with the very path and score of the uncut sweep.
//
// Each step subtracts its maximum, so a piece's states soon have the bits of the true ones. Going back, paths merge in
// the same way. At each joint, the two pieces must have equal states, and the same tag.
#pragma once

#include <numeric>

#include "cpu/joints.h"
#include "cpu/lanes_viterbi.h"

OPDOCK_KERNELS_BEGIN

template <class T>
class PiecesViterbi {
 public:
  /// `arena` has at least the room of the sequence's rows, and each worker has that of a LanesViterbi.
  PiecesViterbi(const Decoding<T>& decoding, const ViterbiModel<T>& model, const Cut<T>& cut, Arena arena)
      : decoding_(decoding),
        model_(model),
        cut_(cut),
        states_(cut, model.tags, arena),
        tags_(cut, 1, arena),
        block_shifts_(arena.take<double>(ceil_div(cut.steps, kBlockSteps))) {}

  /// If it is solved, it has written the path, and `ending` is that of a legal one.
  CutOutcome run(const Call& call, const WorkerScratch& workers, const T* emission, int64_t* path,
                 BestEnding& ending) const {
    const auto sweep = [&](int64_t group, int64_t /*task*/, int worker) {
      return sweep_group(group, emission, path, ending, workers.of(worker));
    };
    const auto agree = [&](int64_t group) { return states_.are_equal(group) && tags_.are_equal(group); };
    if (const CutOutcome outcome = sweep_groups(call, cut_, sweep, agree); outcome != CutOutcome::solved)
      return outcome;
    ending.score += std::accumulate(block_shifts_, block_shifts_ + ceil_div(cut_.steps, kBlockSteps), 0.0);
    return ending.is_path() ? CutOutcome::solved : CutOutcome::unsound;
  }

 private:
  static constexpr int kL = kLanes<T>;

  // The last group gives `ending`, but for the shifts. Returns false if it met a NaN.
  HWY_NOINLINE bool sweep_group(int64_t group, const T* emission, int64_t* path, BestEnding& ending,
                                Arena arena) const {
    const int pieces = cut_.pieces_in(group);
    detail::Run<const T> emissions[kL];
    ComingRows coming(model_.tags * int64_t{sizeof(T)});
    for (int lane = 0; lane < pieces; ++lane)
      emissions[lane] = {emission + cut_.begin_of(group, lane) * model_.tags,
                         cut_.length_of(group, lane) * model_.tags};
    for (int lane = 0; lane < cut_.pieces_in(group + 1); ++lane)
      coming.add(emission + cut_.begin_of(group + 1, lane) * model_.tags, cut_.length_of(group + 1, lane));
    const LanesViterbi<T> lanes(model_, emissions, arena);
    lanes.forward(coming);

    BestEnding endings[kL] = {};
    for (int lane = 0; lane < pieces; ++lane) {
      endings[lane] = lanes.ending_of(decoding_, lane, 0);
      if (std::isnan(endings[lane].score)) return false;
    }
    const bool is_last = group + 1 == cut_.groups();
    if (is_last) ending = endings[pieces - 1];
    lanes.trace_back(endings);

    const int64_t own_end = cut_.own_end(group);
    states_.record(group, lanes.states(cut_.overlap - 1), lanes.states(own_end - 1));
    HWY_ALIGN T tags[2][kL];
    std::copy_n(lanes.tags(cut_.overlap - 1), kL, tags[0]);
    std::copy_n(lanes.tags(own_end - 1), kL, tags[1]);
    tags_.record(group, tags[0], tags[1]);
    write_steps(lanes, group, {cut_.overlap, own_end}, 0, pieces - (is_last ? 1 : 0), path);
    if (group == 0) write_steps(lanes, group, {0, cut_.overlap}, 0, 1, path);
    if (is_last) write_steps(lanes, group, {cut_.overlap, cut_.length_of(group, pieces - 1)}, pieces - 1, pieces, path);
    return true;
  }

  // Of the lanes from `first_lane` to before `end_lane`.
  void write_steps(const LanesViterbi<T>& lanes, int64_t group, RowSpan steps, int first_lane, int end_lane,
                   int64_t* path) const {
    for (int64_t first = steps.begin; first < steps.end; first += kBlockSteps) {
      const int64_t end = lesser(first + kBlockSteps, steps.end);
      const auto sums = lanes.sum_block(first, end);
      for (int lane = first_lane; lane < end_lane; ++lane) {
        const int64_t step = cut_.begin_of(group, lane) + first;
        block_shifts_[step / kBlockSteps] = sums[lane];
        lanes.write_path(lane, first, end, path + step);
      }
    }
  }

  const Decoding<T>& decoding_;
  const ViterbiModel<T>& model_;
  Cut<T> cut_;
  Joints<T> states_;
  Joints<T> tags_;
  double* block_shifts_;
};

OPDOCK_KERNELS_END
