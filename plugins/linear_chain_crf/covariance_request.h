// What the ops that need covariances ask for, and the kernel that puts each such op together on any device.
#pragma once

#include <optional>

#include "path_values.h"
#include "request.h"

OPDOCK_KERNELS_BEGIN

enum class CovarianceJob {
  marginals_gradient,
  loss_second_derivative,
  entropy,
  entropy_gradient,
  expected_score,
  expected_score_gradient
};

/// A sequence's slope for a step's tag or a move is weight * (its covariance with the path's value + offset * its
/// marginal). For the loss, the labelled paths' mean and slopes are subtracted.
template <class T>
struct CovarianceRequest : ValuedScores<T> {
  PathValue kind = PathValue::given;
  Reduction reduction = Reduction::none;
  const T* weights = nullptr;    ///< 1 if it is null.
  const T* offsets = nullptr;    ///< 0 if it is null.
  bool spares_infinite = false;  ///< Whether an infinite mean has slopes of 0, and not NaN.
  MethodCounters counters;

  // Each is null unless it is wanted.
  T* means = nullptr;
  Floats<T> emission_slopes;
  Floats<T> transition_slopes;

  // These hold before there are any data.
  bool has_move_values = false;
  bool counts_moves = false;
  bool needs_backward = false;

  CovarianceRequest(const Call& call, CovarianceJob job)
      : ValuedScores<T>(call, job == CovarianceJob::loss_second_derivative), counters(call) {
    emission_slopes = call.output_if_any("Emission@GRAD").floats<T>();
    transition_slopes = call.output_if_any("Transition@GRAD").floats<T>();
    counts_moves = static_cast<bool>(call.output_if_any("Transition@GRAD"));
    needs_backward = counts_moves || call.output_if_any("Emission@GRAD");
    const auto take_values = [&](const char* of_steps, const char* of_moves) {
      this->step_values = call.input(of_steps).floats<T>();
      this->move_values = call.input(of_moves).floats<T>();
      has_move_values = static_cast<bool>(call.input(of_moves));
    };
    switch (job) {
      case CovarianceJob::marginals_gradient:
        this->step_values = call.input("Marginals@GRAD").floats<T>();
        offsets = call.input("LogPartition@GRAD").data<const T>();
        break;
      case CovarianceJob::loss_second_derivative:
        take_values("Emission@GRAD@GRAD", "Transition@GRAD@GRAD");
        reduction = call.attribute("reduction").choice<Reduction>();
        weights = call.input("LogLikelihood@GRAD").data<const T>();
        means = call.output("LogLikelihood@GRAD@GRAD").data<T>();
        break;
      case CovarianceJob::entropy:
      case CovarianceJob::entropy_gradient:
        kind = PathValue::surprisal;
        has_move_values = true;
        weights = call.input_if_any("Entropy@GRAD").data<const T>();
        means = call.output("Entropy").data<T>();
        break;
      case CovarianceJob::expected_score:
      case CovarianceJob::expected_score_gradient:
        take_values("OtherEmission", "OtherTransition");
        weights = call.input_if_any("ExpectedScore@GRAD").data<const T>();
        means = call.output("ExpectedScore").data<T>();
        spares_infinite = true;
    }
  }

  /// `factor` is the reduction's.
  OPDOCK_KERNEL_INLINE double weight_of(int64_t sequence, double factor) const {
    return weights ? weights[reduction == Reduction::none ? sequence : 0] * factor : 1;
  }
  OPDOCK_KERNEL_INLINE double offset_of(int64_t sequence) const { return offsets ? offsets[sequence] : 0; }
};

/// Where a gradient is only the marginals, forward-backward finds it. `Covariances` finds the rest.
template <template <class> class Covariances>
struct CovarianceOps {
  template <class T>
  class Kernel {
   public:
    Kernel(const Call& call, Arena& arena, CovarianceJob job) : call_(call), for_posterior_(arena) {
      bool needs_covariances = true;
      if (job == CovarianceJob::marginals_gradient && call.input("LogPartition@GRAD") &&
          !call.input("Marginals@GRAD")) {
        posterior_ = Job::partition_gradient;
        needs_covariances = false;
      } else if (job == CovarianceJob::expected_score_gradient) {
        if (call.output("OtherEmission@GRAD") || call.output("OtherTransition@GRAD"))
          posterior_ = Job::other_scores_gradient;
        needs_covariances =
            call.output("Emission@GRAD") || call.output("Transition@GRAD") || call.output("ExpectedScore");
      }
      // The two run in turn, so they share their memory.
      Arena beside = arena;
      if (needs_covariances) covariances_.emplace(call, arena, job);
      if (posterior_) PosteriorPart<T>::reserve(call, beside, *posterior_);
      if (beside.used() > arena.used()) arena = beside;
    }

    void run() {
      if (covariances_) covariances_->run();
      if (posterior_) PosteriorPart<T>::run(call_, for_posterior_, *posterior_);
    }

   private:
    const Call& call_;
    Arena for_posterior_;
    std::optional<Job> posterior_;
    std::optional<Covariances<T>> covariances_;
  };

  template <CovarianceJob kJob>
  using For = ForJob<Kernel, kJob>;

  static consteval std::array<KernelEntry, 12> entries() {
    using enum CovarianceJob;
    const std::array<KernelEntry, 2> pairs[] = {
        gradient_kernels<For<marginals_gradient>::template Type>("crf_marginals"),
        second_derivative_kernels<For<loss_second_derivative>::template Type>("linear_chain_crf"),
        kernels<For<entropy>::template Type>("crf_entropy"),
        gradient_kernels<For<entropy_gradient>::template Type>("crf_entropy"),
        kernels<For<expected_score>::template Type>("crf_expected_score"),
        gradient_kernels<For<expected_score_gradient>::template Type>("crf_expected_score")};
    std::array<KernelEntry, 12> all{};
    for (size_t at = 0; at < all.size(); ++at) all[at] = pairs[at / 2][at % 2];
    return all;
  }
};

OPDOCK_KERNELS_END
