#include "train/free_elements.h"

#include <cmath>

namespace opdock {
namespace {

// Each calls count(a row of the parameter, the row of the examples that uses it, how much).
template <class Count>
void count_moves(const Examples& examples, const Count& count) {
  for (int64_t unit = 0; unit < examples.units(); ++unit) {
    const int64_t end = examples.first_row(unit + 1);
    count(0, examples.first_row(unit), 1);
    count(1, end - 1, 1);
    for (int64_t row = examples.first_row(unit) + 1; row < end; ++row)
      count(2 + static_cast<int64_t>(examples.gold->values[row - 1]), row, 1);
  }
}

template <class Count>
void count_features(const Examples& examples, const std::string& input, const Count& count) {
  if (const auto sparse = examples.sparse_inputs.find(input); sparse != examples.sparse_inputs.end()) {
    const SparseRows& rows = sparse->second;
    const std::vector<double> values = rows.values.to_doubles();
    const std::span<const int32_t> ids = rows.ids.elements<int32_t>();
    for (int64_t row = 0; row < examples.rows; ++row) {
      for (int64_t at = rows.starts[row]; at < rows.starts[row + 1]; ++at) count(ids[at], row, values[at]);
    }
    return;
  }
  const Tensor table = examples.inputs.at(input).as(DType::int32);
  const std::span<const int32_t> ids = table.elements<int32_t>();
  for (int64_t at = 0; at < table.size(); ++at) {
    if (ids[at] >= 0) count(ids[at], at / table.shape()[1], 1);
  }
}

}  // namespace

std::vector<bool> free_elements(const Parameter& parameter, const Examples& examples) {
  if (!parameter.is_partly_fixed()) return {};
  const int64_t classes = parameter.value.shape()[1];
  std::vector<double> counts(parameter.value.size());
  std::vector<bool> is_free(counts.size(), !parameter.only_seen);
  const auto count = [&](int64_t row, int64_t example, double amount) {
    const int64_t element = row * classes + static_cast<int64_t>(examples.gold->values[example]);
    counts[element] += amount;
    is_free[element] = true;
  };
  parameter.is_transitions ? count_moves(examples, count) : count_features(examples, parameter.rows_by, count);
  for (int64_t element = 0; element < std::ssize(counts); ++element) {
    if (counts[element] < parameter.least_sum.value_or(-HUGE_VAL) || (!parameter.has_ends && element < 2 * classes))
      is_free[element] = false;
  }
  return is_free;
}

}  // namespace opdock
