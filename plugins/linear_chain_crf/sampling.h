// What a call of crf_sample asks for, and its draws by the method of log products.
#pragma once

#include "log_product_sweeps.h"
#include "methods.h"

OPDOCK_KERNELS_BEGIN

template <class T>
struct Sampling : ValuedScores<T> {
  int64_t samples;
  uint32_t noise_port;
  const T* noise;
  int64_t* paths;
  MethodCounters counters;

  explicit Sampling(const Call& call)
      : ValuedScores<T>(call, /*is_loss=*/false),
        samples(call.input("Noise").dim(0)),
        noise_port(call.input_position("Noise")),
        noise(call.input("Noise").data<const T>()),
        paths(call.output("Paths").data<int64_t>()),
        counters(call) {}

  /// Of a row, in both Noise and Paths.
  OPDOCK_KERNEL_INLINE int64_t place(int64_t sample, int64_t row) const { return sample * this->layout.rows + row; }

  /// Comes after the draws, and takes back a path whose noise was bad or NaN. Returns false, and fills `fault`, for
  /// noise outside its range.
  template <class Rows>
  OPDOCK_KERNEL_INLINE bool review_noise(int64_t sample, const LiveSteps<Rows>& steps, Fault& fault) const {
    bool in_range = true;
    bool spoilt = false;
    for (int64_t step = steps.count - 1; step >= 0; --step) {
      const int64_t at = place(sample, steps.rows(step));
      spoilt |= !(noise[at] >= 0 && noise[at] <= 1);
      if (!(noise[at] < 0 || noise[at] > 1)) continue;
      // A fault holds only whole numbers.
      constexpr T kLargest = 1e18;
      const T outward =
          noise[at] < 0 ? std::floor(greater(noise[at], -kLargest)) : std::ceil(lesser(noise[at], kLargest));
      fault = {noise_port, kNoiseIsUniform, at, static_cast<int64_t>(outward), 1};
      in_range = false;
    }
    for (int64_t step = 0; spoilt && step < steps.count; ++step) paths[place(sample, steps.rows(step))] = -1;
    return in_range;
  }
};

/// The lowest tag whose cumulative weight is above `threshold`, or else the last that has any weight.
template <class T, class Weight>
OPDOCK_KERNEL_INLINE int first_tag_above(T threshold, int tags, const Weight& weight_of) {
  int drawn = 0;
  T sum = 0;
  for (int tag = 0; tag < tags && sum <= threshold; ++tag) {
    const T weight = weight_of(tag);
    if (weight > 0) drawn = tag;
    sum += weight;
  }
  return drawn;
}

/// Draws all of a sequence's samples, and returns whether it has a distribution. The whole team calls it, and a thread
/// draws the samples that its rank gives it.
template <class Team, class T, class Rows>
OPDOCK_KERNEL_INLINE bool sample_in_logs(const Sampling<T>& sampling, const LogProductModel& model,
                                         const LogHistory& history, double* rows, const LiveSteps<Rows>& steps) {
  using Sweeps = LogProductSweeps<Team, T, PathValue::none>;
  using Step = typename Sweeps::Step;
  const Sweeps sweeps(sampling, model, history, rows);
  if (!std::isfinite(sweeps.forward(steps).log_partition)) return false;
  const Step& products = sweeps.step();
  const double* const weights = products.row(Step::kWeight);

  const auto draw = [&](const LogState& state, int to, double noise) OPDOCK_INLINE_LAMBDA {
    double total = 0;
    const auto weight_of = [&](int from) {
      return weights[from] * model.reversed_moves.weights[int64_t{to} * model.stride + from];
    };
    for (int from = 0; to != Step::kEnd && from < model.tags; ++from) total += weight_of(from);
    if (total >= Step::kLeastTotal) return first_tag_above(noise * total, model.tags, weight_of);
    const Arrival arrival = products.exact_arrival(state, to);
    return first_tag_above(noise, model.tags, [&](int from) {
      return Step::exp_of_gap(arrival.top - (state.log_alphas[from] + products.move_score(from, to)) + arrival.spill);
    });
  };
  for (int64_t step = steps.count - 1; step >= 0; --step) {
    products.find_weights(history.at(step).log_alphas);
    for (int64_t sample = Team::rank(); sample < sampling.samples; sample += Team::size()) {
      const int64_t at = sampling.place(sample, steps.rows(step));
      const int64_t to =
          step + 1 == steps.count ? Step::kEnd : sampling.paths[sampling.place(sample, steps.rows(step + 1))];
      sampling.paths[at] = draw(history.at(step), static_cast<int>(to), sampling.noise[at]);
    }
    Team::sync();
  }
  return true;
}

OPDOCK_KERNELS_END
