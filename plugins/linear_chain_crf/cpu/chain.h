// What a pass of forward-backward takes and gives, whatever its method and arrangement.
#pragma once

#include <opdock/sdk/cpu/vector.h>

OPDOCK_KERNELS_BEGIN

/// One sequence, with its steps' rows one after another.
template <class T>
struct Chain {
  const T* scores;
  T* marginals;  ///< Gets weight * each marginal. It is null if only log Z is wanted.
  int64_t steps;
  T weight;
  Integers labels{};  ///< Each step's tag, if the gold path is to be scored, and taken from the marginals and counts.
  bool has_start = true;  ///< Without these two, as for a piece, every tag may start or end it with a weight of 1.
  bool has_end = true;

  double log_partition = 0;
  double gold = 0;
  bool passed_guard = false;  ///< If not, the pass added nothing to the counts, and left junk in the marginals.

  bool is_forbidden() const { return gold == -kInfinity<double>; }
};

/// Where a pass adds the weighted, expected moves.
struct MoveCounts {
  double* sums = nullptr;  ///< A row of padded tags for each tag. Null if they are not wanted.
  double unit = 1;         ///< The largest weight. Sums in T take a chain's share of it, which cannot overflow.

  template <class T>
  T share_of(const Chain<T>& chain) const {
    return static_cast<T>(chain.weight / unit);
  }
};

/// A float sum of this many terms has lost about four bits. Then it is moved into a double. With few tags that comes
/// sooner, because a sequence's terms are so alike that they all round the same way.
inline int64_t most_terms_in_float(int tags) { return lesser(16 * tags, 256); }

OPDOCK_KERNELS_END
