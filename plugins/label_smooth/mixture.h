// label_smooth and its gradient are one computation: to = keep * from + the prior's part.
#pragma once

#include <opdock/sdk/real.h>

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
        size(to ? call.input("X").size() : 0),
        classes(call.input("X").dim(-1)),
        keep(static_cast<T>(1 - call.attribute("epsilon").real())),
        epsilon(static_cast<T>(call.attribute("epsilon").real())) {
    const Tensor upstream = call.input_if_any("Out@GRAD");
    from = (upstream ? upstream : call.input("X")).floats<T>();
    if (upstream || classes == 0) return;
    prior = call.input("PriorDist").floats<T>();
    even_part = epsilon / static_cast<T>(classes);
  }

  OPDOCK_KERNEL_INLINE Real<T> mix(Real<T> value, Real<T> part) const { return weighted(Real<T>(keep), value) + part; }
};

OPDOCK_KERNELS_END
