// label_smooth and its gradient are one computation: to = keep * from + the prior's part.
#pragma once

#include <opdock/sdk/real.h>

#include "ports.h"

OPDOCK_KERNELS_BEGIN

template <class T>
struct Mixture {
  Floats<T> from;
  Floats<T> to;
  Floats<T> prior;
  int64_t size;
  int64_t classes;
  T keep;
  T epsilon;
  T even_part = 0;  ///< Added where there is no prior.

  explicit Mixture(const Call& call)
      : to(call.output(0).floats<T>()),
        size(to ? call.input(smooth::kX).size() : 0),
        classes(call.input(smooth::kX).dim(-1)),
        keep(static_cast<T>(1 - call.attribute(smooth::kEpsilon).real())),
        epsilon(static_cast<T>(call.attribute(smooth::kEpsilon).real())) {
    const bool of_gradient = call.input_count() > smooth::kUpstream;
    from = call.input(of_gradient ? smooth::kUpstream : smooth::kX).floats<T>();
    if (of_gradient || classes == 0) return;
    prior = call.input(smooth::kPrior).floats<T>();
    even_part = epsilon / static_cast<T>(classes);
  }

  OPDOCK_KERNEL_INLINE Real<T> mix(Real<T> value, Real<T> part) const { return weighted(Real<T>(keep), value) + part; }
};

OPDOCK_KERNELS_END
