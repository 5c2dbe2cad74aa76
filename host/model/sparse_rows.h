// A matrix that holds only some of its elements, row by row. The others are 0.
#pragma once

#include <functional>

#include "model/items.h"

namespace opdock {

struct SparseRows {
  Tensor values;
  Tensor ids;                   ///< int32: each value's column.
  std::vector<int64_t> starts;  ///< Of each row, and then the end.

  /// `column_of` gives a feature's column, or a negative number to leave it out.
  static SparseRows of(const FeatureLists& lists, const std::function<int32_t(int32_t)>& column_of);

  /// These runs of rows, each from its first to before its second. One run alone shares the elements.
  SparseRows part(std::span<const std::pair<int64_t, int64_t>> runs) const;
  SparseRows without_zeros() const;
  /// float64 [rows, columns].
  Tensor dense(int64_t columns) const;
};

}  // namespace opdock
