#include "model/sparse_rows.h"

#include "model/table.h"

namespace opdock {
namespace {

Tensor view_of(const Tensor& whole, int64_t first, int64_t count) {
  return {{whole.dtype(), {count}},
          static_cast<char*>(whole.data()) + first * size_of(whole.dtype()),
          kCpu,
          std::make_shared<Tensor>(whole)};
}

// `entry` gives the column and the value at a position, with a negative column for none.
template <class Entry>
SparseRows gathered(const std::vector<int64_t>& starts, const Entry& entry) {
  SparseRows made{Tensor({DType::float64, {starts.back()}}), Tensor({DType::int32, {starts.back()}}), {0}};
  const std::span<double> values = made.values.elements<double>();
  const std::span<int32_t> ids = made.ids.elements<int32_t>();
  int64_t count = 0;
  for (size_t row = 0; row + 1 < starts.size(); ++row) {
    for (int64_t at = starts[row]; at < starts[row + 1]; ++at) {
      std::tie(ids[count], values[count]) = entry(at);
      count += ids[count] >= 0 ? 1 : 0;
    }
    made.starts.push_back(count);
  }
  return {view_of(made.values, 0, count), view_of(made.ids, 0, count), std::move(made.starts)};
}

}  // namespace

SparseRows SparseRows::of(const FeatureLists& lists, const std::function<int32_t(int32_t)>& column_of) {
  return gathered(lists.starts, [&](int64_t at) { return std::pair(column_of(lists.features[at]), lists.values[at]); });
}

SparseRows SparseRows::part(std::span<const std::pair<int64_t, int64_t>> runs) const {
  std::vector<int64_t> new_starts = {0};
  for (const auto& [first, end] : runs) {
    for (int64_t row = first; row < end; ++row) new_starts.push_back(new_starts.back() + starts[row + 1] - starts[row]);
  }
  const auto joined = [&](const Tensor& whole) {
    if (runs.size() == 1) return view_of(whole, starts[runs[0].first], new_starts.back());
    Tensor made({whole.dtype(), {new_starts.back()}});
    const char* const from = static_cast<const char*>(whole.data());
    const size_t size = size_of(whole.dtype());
    char* to = static_cast<char*>(made.data());
    for (const auto& [first, end] : runs) to = std::copy(from + starts[first] * size, from + starts[end] * size, to);
    return made;
  };
  return {joined(values), joined(ids), std::move(new_starts)};
}

SparseRows SparseRows::without_zeros() const {
  const std::vector<double> all = values.to_doubles();
  const std::span<const int32_t> columns = ids.elements<int32_t>();
  SparseRows made = gathered(starts, [&](int64_t at) { return std::pair(all[at] == 0 ? -1 : columns[at], all[at]); });
  made.values = made.values.as(values.dtype());
  return made;
}

Tensor SparseRows::dense(int64_t columns) const {
  const int64_t rows = std::ssize(starts) - 1;
  require_table_fits(rows, columns);
  Tensor matrix = Tensor::filled({DType::float64, {rows, columns}}, 0);
  const std::span<double> cells = matrix.elements<double>();
  const std::vector<double> all = values.to_doubles();
  const std::span<const int32_t> column = ids.elements<int32_t>();
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t at = starts[row]; at < starts[row + 1]; ++at) cells[row * columns + column[at]] += all[at];
  }
  return matrix;
}

}  // namespace opdock
