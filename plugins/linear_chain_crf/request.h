// What a call asks of forward-backward.
#pragma once

#include <cmath>

#include "layout.h"
#include "methods.h"

OPDOCK_KERNELS_BEGIN

enum class Job {
  loss,
  gradient,
  marginals,
  partition_gradient,     ///< crf_marginals' gradient, if one arrives only at LogPartition.
  other_scores_gradient,  ///< crf_expected_score's gradient for the other CRF's scores.
};

inline bool is_loss(Job job) { return job == Job::loss || job == Job::gradient; }

template <class T>
struct Request {
  Layout layout;
  Floats<T> emission;
  Floats<T> transition;
  Reduction reduction = Reduction::none;
  const T* upstream = nullptr;
  MethodCounters counters;

  // Each is null unless it is wanted.
  T* totals = nullptr;  ///< The losses, or the log partitions.
  Floats<T> per_step;   ///< Emission's gradient, or the marginals.
  Floats<T> transition_gradient;
  Floats<T> alpha;
  Floats<T> emission_exps;
  Floats<T> transition_exps;
  bool counts_moves = false;  ///< Whether Transition's gradient is wanted.

  Request(const Call& call, Job job)
      : layout(call, is_loss(job)),
        emission(call.input("Emission").floats<T>()),
        transition(call.input("Transition").floats<T>()),
        counters(call) {
    const auto differentiate = [&](const char* arriving, const char* of_steps, const char* of_moves) {
      upstream = call.input(arriving).data<const T>();
      per_step = call.output(of_steps).floats<T>();
      transition_gradient = call.output(of_moves).floats<T>();
      counts_moves = static_cast<bool>(call.output(of_moves));
    };
    if (is_loss(job)) {
      reduction = call.attribute("reduction").choice<Reduction>();
      totals = call.output("LogLikelihood").data<T>();
    }
    switch (job) {
      case Job::loss:
        alpha = call.output("Alpha").floats<T>();
        emission_exps = call.output("EmissionExps").floats<T>();
        transition_exps = call.output("TransitionExps").floats<T>();
        break;
      case Job::marginals:
        per_step = call.output("Marginals").floats<T>();
        totals = call.output("LogPartition").data<T>();
        break;
      case Job::gradient: differentiate("LogLikelihood@GRAD", "Emission@GRAD", "Transition@GRAD"); break;
      case Job::partition_gradient: differentiate("LogPartition@GRAD", "Emission@GRAD", "Transition@GRAD"); break;
      case Job::other_scores_gradient:
        differentiate("ExpectedScore@GRAD", "OtherEmission@GRAD", "OtherTransition@GRAD");
    }
  }

  OPDOCK_KERNEL_INLINE bool needs_backward() const { return per_step || transition_gradient; }

  /// What a sequence's marginals are multiplied by. `factor` is the reduction's.
  OPDOCK_KERNEL_INLINE T weight_of(int64_t sequence, double factor) const {
    return upstream ? static_cast<T>(upstream[reduction == Reduction::none ? sequence : 0] * factor) : T{1};
  }

  /// Where Transition holds the move to `tag`; from the start if `previous` is negative.
  OPDOCK_KERNEL_INLINE int64_t move_index(int64_t previous, int64_t tag) const {
    return (previous < 0 ? int64_t{kStartRow} : kFirstMoveRow + previous) * layout.tags + tag;
  }
};

/// Rounding may leave the difference a little below 0. A NaN stays.
OPDOCK_KERNEL_INLINE double loss_from(double log_partition, double gold) {
  if (gold == -kInfinity<double>) return kInfinity<double>;
  return log_partition < gold ? 0 : log_partition - gold;
}

/// Forward-backward as a part of another op's kernel. Each device's posterior source defines both functions.
template <class T>
struct PosteriorPart {
  /// Takes from the arena what run() will use of it.
  static void reserve(const Call& call, Arena& arena, Job job);
  static void run(const Call& call, Arena arena, Job job);
};

/// `Kernel` takes the job as its constructor's last argument.
template <template <class> class Kernel, auto kJob>
struct ForJob {
  template <class T>
  struct Type : Kernel<T> {
    Type(const Call& call, Arena& arena) : Kernel<T>(call, arena, kJob) {}
  };
};

template <template <class> class Kernel>
consteval std::array<KernelEntry, 6> posterior_kernels() {
  const auto loss = kernels<ForJob<Kernel, Job::loss>::template Type>("linear_chain_crf");
  const auto gradient = gradient_kernels<ForJob<Kernel, Job::gradient>::template Type>("linear_chain_crf");
  const auto marginals = kernels<ForJob<Kernel, Job::marginals>::template Type>("crf_marginals");
  return {loss[0], loss[1], gradient[0], gradient[1], marginals[0], marginals[1]};
}

OPDOCK_KERNELS_END
