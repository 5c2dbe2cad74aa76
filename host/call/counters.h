// The counters of <opdock/ext/counters.h>, for one run.
#pragma once

#include <opdock/kernel_count.h>
#include <opdock/tensor.h>

#include <algorithm>

namespace opdock {

class Counters {
 public:
  explicit Counters(Device device) : values_(Tensor::filled({DType::int64, {kMost}}, 0).to(device)) {}

  /// Null if there is no room for another.
  uint64_t* find(const std::string& op, const char* name) {
    const auto is_it = [&](const KernelCount& count) { return count.op == op && count.name == name; };
    const auto at = std::ranges::find_if(counts_, is_it) - counts_.begin();
    if (at == kMost) return nullptr;
    if (at == std::ssize(counts_)) counts_.push_back({op, name, 0});
    return static_cast<uint64_t*>(values_.data()) + at;
  }

  /// Once the run has ended.
  std::vector<KernelCount> read() const {
    const Tensor values = values_.to(kCpu);
    std::vector<KernelCount> counts = counts_;
    for (size_t at = 0; at < counts.size(); ++at) counts[at].value = values.elements<int64_t>()[at];
    return counts;
  }

 private:
  static constexpr int64_t kMost = 256;

  Tensor values_;
  std::vector<KernelCount> counts_;
};

}  // namespace opdock
