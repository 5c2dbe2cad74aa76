#include "model/examples.h"

#include <numeric>

namespace opdock {

std::vector<int64_t> Examples::all_units() const {
  std::vector<int64_t> all(units());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

Examples Examples::batch(std::span<const int64_t> chosen) const {
  Examples part;
  if (!offsets.empty()) part.offsets.push_back(0);
  std::vector<std::pair<int64_t, int64_t>> runs;
  for (const int64_t unit : chosen) {
    if (runs.empty() || runs.back().second != first_row(unit)) runs.emplace_back(first_row(unit), 0);
    runs.back().second = first_row(unit + 1);
    part.rows += first_row(unit + 1) - first_row(unit);
    if (!offsets.empty()) part.offsets.push_back(part.rows);
  }
  for (const auto& [name, whole] : inputs) {
    TensorType type = whole.type();
    type.shape[0] = part.rows;
    char* to = static_cast<char*>((part.inputs[name] = Tensor(type)).data());
    const char* const from = static_cast<const char*>(whole.data());
    const size_t row_bytes = whole.bytes() / std::max<int64_t>(rows, 1);
    for (const auto& [first, end] : runs) to = std::copy(from + first * row_bytes, from + end * row_bytes, to);
  }
  for (const auto& [name, whole] : sparse_inputs) part.sparse_inputs[name] = whole.part(runs);
  return part;
}

void Examples::for_each_batch(const std::function<void(const Examples&)>& visit) const {
  constexpr int64_t kBatchRows = 16'384;
  const std::vector<int64_t> all = all_units();
  for (int64_t begin = 0, end = 0; begin < units(); begin = end) {
    while (end < units() && first_row(end) - first_row(begin) < kBatchRows) ++end;
    visit(batch(std::span(all).subspan(begin, end - begin)));
  }
}

}  // namespace opdock
