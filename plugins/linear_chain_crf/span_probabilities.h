// What a call of crf_span_probability asks for, and each span's probability from a sequence's alphas and marginals.
#pragma once

#include "log_product_sweeps.h"

OPDOCK_KERNELS_BEGIN

/// A sequence's steps are kept from the first row that it owns.
template <class T>
struct Spans : ValuedScores<T> {
  int64_t count;
  uint32_t starts_port;
  uint32_t tags_port;
  Integers starts;
  Integers tags;
  Offsets offsets;
  const uint8_t* tags_before;
  const uint8_t* tags_after;
  T* probabilities;

  LogProductModel model;
  LogHistory history;
  double* marginals;
  double* log_partitions;

  Spans(const Call& call, Arena& arena)
      : ValuedScores<T>(call, /*is_loss=*/false),
        count(call.input("SpanStarts").size()),
        starts_port(call.input_position("SpanStarts")),
        tags_port(call.input_position("SpanTags")),
        starts(call.input(starts_port).integers()),
        tags(call.input(tags_port).integers()),
        offsets{call.input("SpanOffsets").integers(), call.input_position("SpanOffsets"), count,
                call.input(tags_port).size()},
        tags_before(call.input("TagsBefore").data<const uint8_t>()),
        tags_after(call.input("TagsAfter").data<const uint8_t>()),
        probabilities(call.output("Probability").data<T>()),
        model(this->layout.tags, /*with_values=*/false, /*with_reversed=*/true, arena),
        history(this->layout.tags, this->layout.rows, PathValue::none, arena),
        marginals(arena.take<double>(this->layout.rows, this->layout.tags)),
        log_partitions(arena.take<double>(this->layout.sequences)) {}

  /// The whole team calls it, for a sequence that has steps.
  template <class Team, class Rows>
  OPDOCK_KERNEL_INLINE void sweep(int64_t sequence, const LiveSteps<Rows>& steps, double* rows) const {
    const int64_t first = this->layout.owned(sequence).begin;
    const LogProductSweeps<Team, T, PathValue::none> sweeps(*this, model, history.from(first), rows);
    const ForwardResult result = sweeps.forward(steps);
    if (Team::rank() == 0) log_partitions[sequence] = result.log_partition;
    if (!std::isfinite(result.log_partition)) return;
    sweeps.backward(steps.count, result.end, 0, 0, nullptr, 0,
                    [&](int64_t step, int tag, double marginal, double /*slope*/)
                        OPDOCK_INLINE_LAMBDA { marginals[(first + step) * model.tags + tag] = marginal; });
  }

  /// Where a span lies in its sequence.
  struct Place {
    int64_t sequence;
    int64_t first_step;
    int64_t length;
  };

  /// Returns false, and fills `fault`, for a bad span. steps_of(sequence) gives its LiveSteps.
  template <class StepsOf>
  OPDOCK_KERNEL_INLINE bool locate(int64_t span, const StepsOf& steps_of, Place& place, Fault& fault) const {
    const Layout& layout = this->layout;
    if (!offsets.check(span, fault) || !offsets.check(span + 1, fault)) return false;
    // On a GPU, this may come before the report of an earlier fault, which then takes its place.
    fault = {offsets.input, kOffsetsStartAtZero, span, offsets[span], 0};
    if (offsets[span] < 0) return false;
    const int64_t row = starts[span];
    fault = {starts_port, kSpanStartIsLive, span, row, layout.rows};
    if (row < 0 || row >= layout.rows) return false;
    place = {layout.offsets ? layout.offsets.run_of(row) : row / layout.width, 0, offsets[span + 1] - offsets[span]};
    const auto steps = steps_of(place.sequence);
    for (int64_t end = steps.count; end - place.first_step > 1;) {
      const int64_t middle = (place.first_step + end) / 2;
      (steps.rows(middle) <= row ? place.first_step : end) = middle;
    }
    if (steps.count == 0 || steps.rows(place.first_step) != row) return false;
    fault = {starts_port, kSpanEndsInSequence, span, row, steps.count - place.first_step};
    if (place.length > fault.limit) return false;
    for (int64_t at = offsets[span]; at < offsets[span + 1]; ++at) {
      fault = {tags_port, kSpanTagIsTag, at, tags[at], layout.tags - 1};
      if (tags[at] < 0 || tags[at] >= layout.tags) return false;
    }
    return true;
  }

  /// A marginal, times the probability of each tag before it given the one after.
  template <class Rows>
  OPDOCK_KERNEL_INLINE double probability(int64_t span, const Place& place, const LiveSteps<Rows>& steps) const {
    const double log_partition = log_partitions[place.sequence];
    if (!std::isfinite(log_partition)) return log_partition < 0 ? 0 : kNaN<double>;
    if (place.length == 0) return 1;
    const int64_t first = this->layout.owned(place.sequence).begin;
    const LogHistory past = history.from(first);
    const auto tag_at = [&](int64_t step) { return static_cast<int>(tags[offsets[span] + step - place.first_step]); };
    const auto log_alpha = [&](int64_t step, int tag) { return past.at(step).log_alphas[tag]; };
    const auto log_move = [&](int64_t step, int from, int to) {
      return this->move_score(kFirstMoveRow + from, to) + this->step_score(steps.rows(step), to) - past.shifts[step];
    };

    // The logarithm of the weight of all ways to follow the span so far.
    int64_t step = place.first_step;
    double log_weight = log_alpha(step, tag_at(step));
    if (tags_before && step > 0) {
      log_weight = log_sum_exp<Alone>(model.tags, [&](int from) {
        const bool allowed = tags_before[span * model.tags + from] != 0;
        return allowed ? log_alpha(step - 1, from) + log_move(step, from, tag_at(step)) : -kInfinity<double>;
      });
    }
    for (; step + 1 < place.first_step + place.length; ++step)
      log_weight += log_move(step + 1, tag_at(step), tag_at(step + 1));

    const auto share = [&](int64_t last, int tag, double of_span) {
      const double marginal = marginals[(first + last) * model.tags + tag];
      return marginal == 0 ? 0 : marginal * std::exp(of_span - log_alpha(last, tag));
    };
    if (!tags_after || step + 1 == steps.count) return lesser(share(step, tag_at(step), log_weight), 1.0);
    double sum = 0;
    for (int to = 0; to < model.tags; ++to) {
      if (tags_after[span * model.tags + to] != 0)
        sum += share(step + 1, to, log_weight + log_move(step + 1, tag_at(step), to));
    }
    return lesser(sum, 1.0);
  }
};

OPDOCK_KERNELS_END
