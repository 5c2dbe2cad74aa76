// One thread's share of a call's means and slopes. run() is the whole way from Emission to the outputs.
#pragma once

#include "cpu/covariance_pieces.h"
#include "cpu/live_rows.h"
#include "cpu/task_sums.h"
#include "log_covariances.h"

OPDOCK_KERNELS_BEGIN

/// For a group's rows that cannot be read or written where they lie, because of holes or half precision.
template <class T>
struct ValuedStaging {
  ValuedStaging(int tags, int64_t steps, Arena& arena)
      : scores(arena.take<T>(steps, tags)),
        values(arena.take<T>(steps, tags)),
        slopes(arena.take<T>(steps, tags)),
        rows(arena.take<int64_t>(steps)) {}

  T* scores;
  T* values;
  T* slopes;
  int64_t* rows;
};

/// What Groups asks about.
template <class T>
struct CovarianceCosts {
  int tags;
  bool with_backward;
  StepCycles cycles = StepCycles::of_valued_sweeps<T>(tags);

  int64_t lanes_bytes(int64_t longest, int64_t steps) const {
    return beside_scaled(valued_bytes<T, LaneStrips<T>>(tags, tags * kLanes<T>, longest, 0, with_backward), longest,
                         steps);
  }
  int64_t rows_bytes(int64_t steps) const {
    const int64_t strips = RowStrips<T>::most_strips(steps);
    return beside_scaled(valued_bytes<T, RowStrips<T>>(tags, row_stride_for<T>(tags), strips, strips, with_backward),
                         steps, steps);
  }

  int64_t beside_scaled(int64_t bytes, int64_t longest, int64_t steps) const {
    return bytes_for<ValuedStaging<T>>(tags, steps) +
           greater(bytes, bytes_for<LogProductScratch>(tags, longest, PathValue::given));
  }
};

/// What all tasks of a call share.
template <class T>
struct CovarianceCall {
  const CovarianceRequest<T>& request;
  ValuedModel<T>& model;
  CovariancePieces<T>& pieces;
  double factor;  ///< The reduction's.
  double* means;  ///< For each sequence.
};

template <class T>
class CovarianceTask {
 public:
  /// `sums` is this task's part of Transition's slopes, or null.
  CovarianceTask(const CovarianceCall<T>& shared, double* sums)
      : shared_(shared),
        request_(shared.request),
        layout_(request_.layout),
        tags_(layout_.tags),
        stride_(shared.model.scaled.padded_tags),
        sums_(sums),
        move_sums_(sums ? sums + kFirstMoveRow * stride_ : nullptr) {}

  void run(const Group& group, Arena arena) const {
    const ValuedStaging<T> staging(tags_, group.steps, arena);
    Member members[kMostGroupSize];
    ValuedChain<T> chains[kMostGroupSize];
    Member* owners[kMostGroupSize];
    size_t count = 0;
    group.for_each([&](const Sequence& sequence, size_t at, int64_t row) {
      members[at] = gather(sequence, staging, row);
      if (!may_scale(members[at])) return;
      owners[count] = members + at;
      chains[count++] = chain_of(sequence, members[at].slopes, staging, row);
    });
    if (count > 0 && !(group.arrangement == Arrangement::pieces && concludes_in_pieces(chains[0], *owners[0]))) {
      group.arrangement == Arrangement::lanes ? solve_scaled<LaneStrips<T>>({chains, count}, owners, arena)
                                              : solve_scaled<RowStrips<T>>({chains, count}, owners, arena);
    }
    for (const Member& member : std::span(members, group.sequences.size())) {
      if (!member.is_solved) solve_in_logs(member, arena);
      request_.counters.add_one(member.is_solved ? Method::scaled : Method::log_domain);
      if (sums_) add_end_rows(member.slopes, member.steps.count, tags_, stride_, sums_);
      if (request_.emission_slopes) scatter_rows(member.slopes, layout_, *member.sequence, request_.emission_slopes);
    }
  }

 private:
  struct Member {
    const Sequence* sequence;
    LiveSteps<LiveRows> steps;
    T* slopes;
    double gold_value;
    bool is_solved;  ///< By the scaled method.
  };

  Member gather(const Sequence& sequence, const ValuedStaging<T>& staging, int64_t row) const {
    T* slopes = request_.needs_backward ? staging.slopes + row * tags_ : nullptr;
    if (request_.emission_slopes && !sequence.has_holes())
      slopes = writable(request_.emission_slopes, sequence.begin * tags_, slopes);
    return {&sequence, live_steps(layout_, sequence, staging.rows + row), slopes, 0, false};
  }

  // Partial labels forbid so many tags that they would seldom pass the guard.
  bool may_scale(Member& member) const {
    if (!shared_.model.scaled.peaks.usable || member.sequence->partial) return false;
    if (!layout_.labelled) return true;
    const GoldPath gold = gold_path_of<Alone>(request_, member.steps);
    member.gold_value = gold.value;
    return gold.score != -kInfinity<double>;
  }

  ValuedChain<T> chain_of(const Sequence& sequence, T* slopes, const ValuedStaging<T>& staging, int64_t row) const {
    const double weight = request_.weight_of(sequence.index, shared_.factor);
    return {contiguous_rows(request_.emission, layout_, sequence, staging.scores + row * tags_),
            request_.step_values
                ? contiguous_rows(request_.step_values, layout_, sequence, staging.values + row * tags_)
                : nullptr,
            slopes,
            sequence.steps,
            static_cast<T>(request_.kind == PathValue::surprisal ? -weight : weight),
            static_cast<T>(request_.offset_of(sequence.index))};
  }

  // The entropy is a difference here, so it is accepted only if that leaves it enough digits.
  bool accept(const ValuedTotals& totals, Member& member) const {
    constexpr double kLeastShare = sizeof(T) == sizeof(float) ? 0x1p-9 : 0x1p-14;
    const bool is_entropy = request_.kind == PathValue::surprisal;
    const double mean = is_entropy ? totals.log_partition - totals.mean : totals.mean - member.gold_value;
    shared_.means[member.sequence->index] = mean;
    return member.is_solved = std::isfinite(mean) && (!is_entropy || mean >= totals.rounded * kLeastShare);
  }

  // Returns false if the scaled method may yet serve the uncut chain.
  HWY_NOINLINE bool concludes_in_pieces(const ValuedChain<T>& chain, Member& member) const {
    ValuedTotals totals;
    const CutOutcome outcome = shared_.pieces.run(shared_.model, chain, sums_ != nullptr, totals);
    if (outcome == CutOutcome::solved && accept(totals, member) && sums_)
      shared_.pieces.add_counts(shared_.model.scaled, move_sums_);
    return outcome != CutOutcome::joints_differ;
  }

  template <class Strips>
  HWY_NOINLINE void solve_scaled(std::span<ValuedChain<T>> chains, Member* const* owners, Arena arena) const {
    if (chains[0].steps > ValuedForward<T, Strips>::kMostSteps) return;
    ValuedForward<T, Strips> forward(shared_.model, chains, arena);
    run_valued(forward);
    for (int at = 0; at < std::ssize(chains); ++at)
      chains[at].passed_guard = chains[at].passed_guard && accept(forward.totals_of(at), *owners[at]);
    if (!request_.needs_backward || std::ranges::none_of(chains, &ValuedChain<T>::passed_guard)) return;
    const ValuedBackward<T, Strips> backward(forward, arena);
    backward.sweep();
    backward.write_slopes();
    if (sums_) backward.count(move_sums_);
  }

  HWY_NOINLINE void solve_in_logs(const Member& member, Arena arena) const {
    const Sequence& sequence = *member.sequence;
    const LogProductScratch scratch(tags_, sequence.steps, request_.kind, arena);
    const Slopes<T> slopes{member.slopes, move_sums_, stride_, request_.weight_of(sequence.index, shared_.factor),
                           request_.offset_of(sequence.index)};
    const auto solve = [&](auto kind) {
      return LogCovariances<Alone, T, kind(), LiveRows>(request_, shared_.model.in_logs(), scratch.history,
                                                        scratch.rows, member.steps, slopes)
          .run(sequence.partial);
    };
    shared_.means[sequence.index] = request_.kind == PathValue::given
                                        ? solve(std::integral_constant<PathValue, PathValue::given>())
                                        : solve(std::integral_constant<PathValue, PathValue::surprisal>());
  }

  const CovarianceCall<T>& shared_;
  const CovarianceRequest<T>& request_;
  const Layout& layout_;
  int tags_;
  int64_t stride_;
  double* sums_;
  double* move_sums_;
};

OPDOCK_KERNELS_END
