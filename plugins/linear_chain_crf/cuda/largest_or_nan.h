// A maximum that passes a NaN on, unlike the SDK's Largest.
#pragma once

#include <opdock/sdk/cuda/team.h>

OPDOCK_KERNELS_BEGIN

struct LargestOrNaN {
  template <class T>
  OPDOCK_KERNEL_INLINE T operator()(T a, T b) const {
    return a > b || a != a ? a : b;
  }
};

/// Of term(0) to term(count - 1), for every member.
template <class Team, class T, class Term>
OPDOCK_KERNEL_INLINE T team_peak(int64_t count, const Term& term) {
  T peak = -kInfinity<T>;
  for (int64_t at = Team::rank(); at < count; at += Team::size()) peak = LargestOrNaN()(peak, term(at));
  return Team::reduce(peak, LargestOrNaN());
}

OPDOCK_KERNELS_END
