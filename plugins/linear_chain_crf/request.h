// What a call of the loss, its gradient or the marginals asks of forward-backward.
#pragma once

#include <cmath>

#include "layout.h"
#include "methods.h"

OPDOCK_KERNELS_BEGIN

enum class Job { loss, gradient, marginals };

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

  Request(const Call& call, Job job)
      : layout(call, job != Job::marginals),
        emission(call.input("Emission").floats<T>()),
        transition(call.input("Transition").floats<T>()),
        counters(call) {
    if (job == Job::marginals) {
      per_step = call.output("Marginals").floats<T>();
      totals = call.output("LogPartition").data<T>();
      return;
    }
    reduction = call.attribute("reduction").choice<Reduction>();
    if (job == Job::gradient) {
      upstream = call.input("LogLikelihood@GRAD").data<const T>();
      per_step = call.output("Emission@GRAD").floats<T>();
      transition_gradient = call.output("Transition@GRAD").floats<T>();
      totals = call.output("LogLikelihood").data<T>();
    } else {
      totals = call.output("LogLikelihood").data<T>();
      alpha = call.output("Alpha").floats<T>();
      emission_exps = call.output("EmissionExps").floats<T>();
      transition_exps = call.output("TransitionExps").floats<T>();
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

/// `Kernel` takes the job as its constructor's last argument.
template <template <class> class Kernel, Job kJob>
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
