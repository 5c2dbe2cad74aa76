// One thread's share of the loss, its gradient or the marginals. run() is the whole way from Emission to the outputs.
#pragma once

#include <functional>

#include "cpu/forward_backward.h"
#include "cpu/task_sums.h"

OPDOCK_KERNELS_BEGIN

/// For a group's rows that cannot be read or written where they lie, because of holes or half precision.
template <class T>
struct Staging {
  Staging(const Layout& layout, int64_t steps, Arena& arena)
      : scores(arena.take<T>(steps, layout.tags)),
        marginals(arena.take<T>(steps, layout.tags)),
        labels(arena.take<int32_t>(steps)),
        labelled_scores(arena.take<T>(layout.may_be_partial ? steps : 0, layout.tags)),
        labelled_marginals(arena.take<T>(layout.may_be_partial ? steps : 0, layout.tags)) {}

  T* scores;
  T* marginals;
  int32_t* labels;
  T* labelled_scores;  ///< These two are for the paths that agree with partial labels.
  T* labelled_marginals;
};

/// What Groups asks about.
template <class T>
struct PosteriorCosts {
  const Layout& layout;
  StepCycles cycles = StepCycles::of_forward_backward<T>(layout.tags);

  int64_t lanes_bytes(int64_t longest, int64_t steps) const {
    return bytes_for<Staging<T>>(std::cref(layout), steps) + ForwardBackward<T>::lanes_bytes(layout.tags, longest);
  }
  int64_t rows_bytes(int64_t steps) const {
    return bytes_for<Staging<T>>(std::cref(layout), steps) + ForwardBackward<T>::rows_bytes(layout.tags, steps);
  }
};

template <class T>
class PosteriorTask {
 public:
  /// `sums` is this task's part of Transition's gradient, with padded rows, or null.
  PosteriorTask(const PosteriorCall<T>& shared, double* sums, T* lane_sums)
      : shared_(shared),
        request_(shared.request),
        layout_(request_.layout),
        tags_(layout_.tags),
        stride_(shared.scaled_model.padded_tags),
        sums_(sums),
        solver_(shared, {sums ? sums + kFirstMoveRow * stride_ : nullptr, shared.weight_unit}, lane_sums) {}

  /// `next` is what this task will run after the group.
  void run(const Group& group, std::span<const Sequence> next, Arena arena) {
    const Staging<T> staging(layout_, group.steps, arena);
    Chain<T> storage[kMostGroupSize];
    const std::span<Chain<T>> chains(storage, group.sequences.size());
    gather(group, staging, chains);
    if (layout_.may_be_partial) solve_labelled_paths(group, staging, chains, arena);
    solver_.solve(chains, group.arrangement, coming_scores(request_.emission, tags_, next), arena);
    if (layout_.may_be_partial) subtract_labelled_paths(group, staging, chains);
    for (size_t at = 0; at < chains.size(); ++at) write_results(group.sequences[at], chains[at]);
  }

  void finish() { solver_.finish(); }

 private:
  void gather(const Group& group, const Staging<T>& staging, std::span<Chain<T>> chains) const {
    group.for_each([&](const Sequence& sequence, size_t at, int64_t row) {
      T* marginals = request_.needs_backward() ? staging.marginals + row * tags_ : nullptr;
      if (request_.per_step && !sequence.has_holes())
        marginals = writable(request_.per_step, sequence.begin * tags_, marginals);
      chains[at] = {contiguous_rows(request_.emission, layout_, sequence, staging.scores + row * tags_), marginals,
                    sequence.steps, request_.weight_of(sequence.index, shared_.factor),
                    layout_.labelled && !sequence.partial ? contiguous_labels(layout_, sequence, staging.labels + row)
                                                          : Integers{}};
    });
  }

  // With partial labels, the gold score is log Z of the paths that agree with them.
  void solve_labelled_paths(const Group& group, const Staging<T>& staging, std::span<Chain<T>> chains, Arena arena) {
    Chain<T> labelled[kMostGroupSize];
    Chain<T>* owners[kMostGroupSize];
    size_t count = 0;
    group.for_each([&](const Sequence& sequence, size_t at, int64_t row) {
      if (!sequence.partial) return;
      Chain<T>& chain = *(owners[count] = chains.data() + at);
      T* const scores = staging.labelled_scores + row * tags_;
      keep_labelled_tags(sequence, chain.scores, scores);
      labelled[count++] = {scores, chain.marginals ? staging.labelled_marginals + row * tags_ : nullptr, chain.steps,
                           -chain.weight};
    });
    if (count > 0) solver_.solve({labelled, count}, group.arrangement, ComingRows(0), arena);
    for (size_t at = 0; at < count; ++at) owners[at]->gold = labelled[at].log_partition;
  }

  // Where a step's tag is known, all others are forbidden. What a vector writes past a row, the next row overwrites.
  void keep_labelled_tags(const Sequence& sequence, const T* scores, T* kept) const {
    const Layout layout = layout_;
    const Vec<T> lanes = hn::Iota(kTag<T>, 0);
    for_each_step(layout, sequence, [&](int64_t row, int64_t step) OPDOCK_INLINE_LAMBDA {
      const int label = layout.known_tag(row);
      const auto is_unknown = splat(static_cast<T>(label)) == splat(T{kUnknownTag});
      for (int at = 0; at < layout.tags; at += kLanes<T>) {
        const int64_t first = step * layout.tags + at;
        const int64_t left = sequence.steps * layout.tags - first;
        auto stays = hn::Or(is_unknown, lanes + splat(static_cast<T>(at)) == splat(static_cast<T>(label)));
        if (layout.candidates) stays = hn::And(stays, candidates_at(row * layout.tags + at));
        store_up_to(hn::IfThenElse(stays, load_up_to(scores + first, left, T{0}), splat(-kInfinity<T>)), left,
                    kept + first);
      }
    });
  }

  HWY_INLINE auto candidates_at(int64_t first) const {
    uint8_t bytes[kLanes<T>] = {};
    const int64_t left = layout_.rows * tags_ - first;
    left >= kLanes<T> ? std::memcpy(bytes, layout_.candidates + first, kLanes<T>)
                      : std::memcpy(bytes, layout_.candidates + first, left);
    const hn::Rebind<int32_t, hn::ScalableTag<T>> integers;
    const auto flags = hn::PromoteTo(integers, hn::LoadU(hn::Rebind<uint8_t, hn::ScalableTag<T>>(), bytes));
    if constexpr (std::is_same_v<T, float>) {
      return hn::ConvertTo(kTag<T>, flags) > splat(T{0});
    } else {
      return hn::PromoteTo(kTag<T>, flags) > splat(T{0});
    }
  }

  void subtract_labelled_paths(const Group& group, const Staging<T>& staging, std::span<Chain<T>> chains) const {
    group.for_each([&](const Sequence& sequence, size_t at, int64_t row) {
      const Chain<T>& chain = chains[at];
      if (!sequence.partial || !chain.marginals || chain.is_forbidden()) return;
      const T* const negated = staging.labelled_marginals + row * tags_;
      const int64_t size = chain.steps * tags_;
      for (int64_t first = 0; first < size; first += kLanes<T>) {
        const auto some_of = [&](const T* all) { return load_up_to(all + first, size - first, T{0}); };
        store_up_to(some_of(chain.marginals) + some_of(negated), size - first, chain.marginals + first);
      }
    });
  }

  void write_results(const Sequence& sequence, const Chain<T>& chain) const {
    shared_.totals[sequence.index] =
        layout_.labelled ? loss_from(chain.log_partition, chain.gold) : chain.log_partition;
    const T* const rows = chain.is_forbidden() ? nullptr : chain.marginals;
    if (rows && sums_) add_end_rows(rows, chain.steps, tags_, stride_, sums_);
    if (request_.per_step) scatter_rows(rows, layout_, sequence, request_.per_step);
  }

  const PosteriorCall<T>& shared_;
  const Request<T>& request_;
  const Layout& layout_;
  int tags_;
  int64_t stride_;
  double* sums_;
  ForwardBackward<T> solver_;
};

OPDOCK_KERNELS_END
