// W and e of scaling.h. Nothing here depends on the step before, so it is all parallel.
#pragma once

#include "cuda/work.h"

OPDOCK_KERNELS_BEGIN

/// Unlike Largest, it passes a NaN on.
struct LargestOrNaN {
  template <class T>
  OPDOCK_KERNEL_INLINE T operator()(T a, T b) const {
    return a > b || a != a ? a : b;
  }
};

// A warp for each column.
template <class T>
__global__ void find_column_peaks(Work<T> work) {
  const int tags = work.request.layout.tags;
  const int64_t column = Warp::index();
  if (column >= tags) return;
  T peak = -kInfinity<T>;
  for (int from = Warp::rank(); from < tags; from += kWarpSize)
    peak = LargestOrNaN()(peak, work.request.transition[work.request.move_index(from, column)]);
  peak = Warp::reduce(peak, LargestOrNaN());
  if (Warp::rank() == 0) work.model.column_peaks[column] = peak;
}

template <class T, class Term>
OPDOCK_KERNEL_INLINE T block_peak(int64_t count, const Term& term) {
  T peak = -kInfinity<T>;
  for (int64_t at = Block::rank(); at < count; at += Block::size()) peak = LargestOrNaN()(peak, term(at));
  return Block::reduce(peak, LargestOrNaN());
}

template <class T>
OPDOCK_KERNEL_INLINE void write_peaks(const Work<T>& work, T move_peak) {
  const Request<T>& request = work.request;
  const int64_t tags = request.layout.tags;
  const T start = block_peak<T>(tags, [&](int64_t tag) { return request.transition[kStartRow * tags + tag]; });
  const T end = block_peak<T>(tags, [&](int64_t tag) { return request.transition[kEndRow * tags + tag]; });
  const T unit =
      block_peak<T>(request.reduction == Reduction::none ? request.layout.sequences : 1, [&](int64_t sequence) {
        const T weight = std::fabs(request.weight_of(sequence, 1));
        return weight < kInfinity<T> ? weight : 0;
      });
  if (Block::rank() != 0) return;
  *work.model.peaks = {start, end, move_peak,
                       is_usable_peak(start) && is_usable_peak(end) && is_usable_peak(move_peak)};
  *work.model.weight_unit = unit > 0 ? unit : 1;
}

template <class T>
__global__ void exponentiate_moves(Work<T> work) {
  const int64_t tags = work.request.layout.tags;
  const T move_peak = block_peak<T>(tags, [&](int64_t tag) { return work.model.column_peaks[tag]; });
  if (blockIdx.x == 0) write_peaks(work, move_peak);
  const int stride = work.model.stride;
  for (int64_t at = thread_in_grid(); at < tags * stride; at += threads_in_grid()) {
    const int from = static_cast<int>(at) / stride;
    const int to = static_cast<int>(at) % stride;
    if (to >= tags) {
      work.model.moves[at] = work.model.reversed_moves[at] = 0;
      continue;
    }
    const T peak = work.model.column_peaks[to];
    const T rest = work.request.transition[work.request.move_index(from, to)] - peak + bias_remainder(peak, move_peak);
    // Without usable peaks every sequence is redone, and its zeros in the counts must meet no NaN here.
    const T move = peak == -kInfinity<T> || !is_usable_peak(move_peak) ? 1 : std::exp(rest);
    work.model.moves[at] = work.model.reversed_moves[to * stride + from] = move;
  }
}

template <class T>
OPDOCK_KERNEL_INLINE void exponentiate_step(const Work<T>& work, int paths, const Step& step, int64_t at,
                                            LaneGroup group) {
  const Request<T>& request = work.request;
  const Peaks<T> peaks = *work.model.peaks;
  const int64_t row = request.layout.tags;
  const int tags = step.live && work.takes(paths, step.sequence) ? request.layout.tags : 0;

  T peak = -kInfinity<T>;
  for (int tag = group.rank(); tag < tags; tag += group.size)
    peak = LargestOrNaN()(peak, work.score(paths, step.position, tag));
  peak = group.reduce(peak, LargestOrNaN());
  const auto biased = [&](int tag) {
    const T bias = step.first ? request.transition[kStartRow * row + tag] - peaks.start
                              : work.model.column_peaks[tag] - peaks.move;
    const T score = work.score(paths, step.position, tag) - peak + bias;
    return step.last ? score + (request.transition[kEndRow * row + tag] - peaks.end) : score;
  };
  T biased_peak = -kInfinity<T>;
  for (int tag = group.rank(); tag < tags; tag += group.size) biased_peak = LargestOrNaN()(biased_peak, biased(tag));
  biased_peak = group.reduce(biased_peak, LargestOrNaN());

  const Trellis<T> trellis = work.trellis(paths);
  for (int tag = group.rank(); tag < tags; tag += group.size) trellis.e(at)[tag] = std::exp(biased(tag) - biased_peak);
  if (tags == 0 || group.rank() != 0) return;
  const bool sound = peaks.usable && biased_peak >= Guard<T>::kLowestStep;
  trellis.shifts[at] = sound ? static_cast<double>(peak) + static_cast<double>(biased_peak) : kNaN<double>;
}

// A group of lanes for each position.
template <class T>
__global__ void exponentiate_steps(Work<T> work, LaneGroup group) {
  const Request<T>& request = work.request;
  const int64_t at = group.index();
  const Step step(work.index, at, request.layout.rows);
  for (int paths = 0; paths < work.passes; ++paths) exponentiate_step(work, paths, step, at, group);

  if (!step.live || !request.layout.labels || step.sequence.partial || group.rank() != 0) return;
  const int tag = step.position.tag;
  double gold = work.score(kAllPaths, step.position, tag);
  gold += request.transition[request.move_index(step.first ? -1 : work.index.positions[at - 1].tag, tag)];
  if (step.last) gold += request.transition[int64_t{kEndRow} * request.layout.tags + tag];
  work.gold_steps[at] = gold;
}

OPDOCK_KERNELS_END
