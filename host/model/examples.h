// An encoded table, and batches of it. A unit is a sentence or a query, or a row where rows stand alone.
#pragma once

#include <opdock/tensor.h>

#include <functional>
#include <optional>
#include <span>

#include "model/label.h"
#include "model/sparse_rows.h"

namespace opdock {

struct Examples {
  int64_t rows = 0;
  std::vector<int64_t> offsets;  ///< Empty if rows stand alone.
  Tensors inputs;                ///< Each has a row for each row.
  std::optional<Gold> gold;
  Counts counts;
  std::vector<int64_t> lines{};  ///< Each row's, in its file.
  std::map<std::string, SparseRows> sparse_inputs{};

  int64_t units() const { return offsets.empty() ? rows : std::ssize(offsets) - 1; }
  int64_t first_row(int64_t unit) const { return offsets.empty() ? unit : offsets[unit]; }
  std::vector<int64_t> all_units() const;

  /// These units, without gold, counts or lines.
  Examples batch(std::span<const int64_t> chosen) const;
  /// Visits all units in order, in batches small enough that the values between nodes take little memory.
  void for_each_batch(const std::function<void(const Examples&)>& visit) const;
};

}  // namespace opdock
