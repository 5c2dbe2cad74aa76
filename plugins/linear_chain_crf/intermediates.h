// The loss's optional outputs. They exist for Fluid's users, so they are exact rather than fast.
#pragma once

#include "log_domain.h"
#include "request.h"

OPDOCK_KERNELS_BEGIN

/// Alpha and EmissionExps for the rows that a sequence owns. `work` has room for two rows.
template <class Team, class T>
OPDOCK_KERNEL_INLINE void write_intermediates(const Request<T>& request, int64_t sequence, double* work) {
  struct Rows {
    const Request<T>& request;
    OPDOCK_KERNEL_INLINE double score(int64_t row, int tag) const {
      return request.emission[row * request.layout.tags + tag];
    }
  };
  const Rows rows{request};
  const Layout& layout = request.layout;
  const int tags = layout.tags;
  const LogDomain<Team, T> log_domain{request.transition, tags};
  const int64_t end = layout.span(sequence).end;
  double* alpha = nullptr;

  for (int64_t row = layout.owned(sequence).begin; row < layout.owned(sequence).end; ++row) {
    const bool live = row < end && layout.is_live(row);
    if (live && request.alpha) {
      const double* const before = alpha;
      alpha = alpha == work ? work + tags : work;
      log_domain.advance(rows, row, before, alpha);
    }
    double peak = -kInfinity<double>;
    for (int tag = Team::rank(); live && tag < tags; tag += Team::size()) peak = greater(peak, rows.score(row, tag));
    peak = Team::largest(peak);
    for (int tag = Team::rank(); tag < tags; tag += Team::size()) {
      if (request.alpha) request.alpha.set(row * tags + tag, static_cast<T>(live ? std::exp(alpha[tag]) : 0));
      if (request.emission_exps)
        request.emission_exps.set(row * tags + tag, static_cast<T>(live ? std::exp(rows.score(row, tag) - peak) : 0));
    }
  }
}

template <class T>
OPDOCK_KERNEL_INLINE void write_transition_exps(const Request<T>& request, int64_t first, int64_t stride) {
  const int64_t size = int64_t{request.layout.tags + kFirstMoveRow} * request.layout.tags;
  for (int64_t at = first; request.transition_exps && at < size; at += stride)
    request.transition_exps.set(at, std::exp(request.transition[at]));
}

OPDOCK_KERNELS_END
