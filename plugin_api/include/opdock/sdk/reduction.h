// How a loss is reduced over its batch.
#pragma once

#include <opdock/sdk/portable.h>

#include <cstdint>

namespace opdock::sdk {

/// In the order of the `reduction` attribute's choices.
enum class Reduction { none, sum, mean, token_mean };

/// What a sum of losses is multiplied by. The mean of nothing is 0.
OPDOCK_INLINE double reduction_factor(Reduction reduction, int64_t items, int64_t tokens = 0) {
  if (reduction == Reduction::none || reduction == Reduction::sum) return 1;
  return 1 / static_cast<double>(greater<int64_t>(reduction == Reduction::mean ? items : tokens, 1));
}

}  // namespace opdock::sdk
