// Offsets cut rows into runs, such as sequences or queries. They start at 0, never fall, and end at the row count.
#pragma once

#include <opdock/sdk/elements.h>
#include <opdock/sdk/error.h>

#include <string>
#include <vector>

namespace opdock::sdk {

/// An op with offsets starts its rules with offset_rules(), and numbers its own from kFirstOwnRule.
enum OffsetRule : uint32_t {
  kOffsetsStartAtZero,
  kOffsetsNeverFall,
  kOffsetsEndAtRows,
  kOffsetsWithinRows,
  kFirstOwnRule
};

inline std::vector<std::string> offset_rules(const std::vector<std::string>& own = {}) {
  std::vector<std::string> rules = {
      "the offsets must start at 0", "the offsets must never fall, and the one before is {}",
      "the last offset must be the number of rows, {}", "an offset cannot exceed the number of rows, {}"};
  rules.insert(rules.end(), own.begin(), own.end());
  return rules;
}

struct Offsets {
  Integers values;
  uint32_t input = 0;
  int64_t runs = 0;
  int64_t rows = 0;

  OPDOCK_INLINE explicit operator bool() const { return static_cast<bool>(values); }
  OPDOCK_INLINE int64_t operator[](int64_t index) const { return values[index]; }

  /// Returns false, and fills `fault`, for a bad one. `index` runs from 0 to `runs`, both included.
  OPDOCK_INLINE bool check(int64_t index, Fault& fault) const {
    const int64_t value = values[index];
    const auto refuse = [&](OffsetRule rule, int64_t limit) {
      fault = {input, rule, index, value, limit};
      return false;
    };
    if (index == 0 && value != 0) return refuse(kOffsetsStartAtZero, 0);
    if (index > 0 && value < values[index - 1]) return refuse(kOffsetsNeverFall, values[index - 1]);
    if (index == runs && value != rows) return refuse(kOffsetsEndAtRows, rows);
    return value <= rows || refuse(kOffsetsWithinRows, rows);
  }

  /// For a CPU kernel: throws the first Fault.
  void require_good() const {
    Fault fault;
    for (int64_t index = 0; values && index <= runs; ++index) {
      if (!check(index, fault)) throw Fault(fault);
    }
  }

  /// The run that holds a row. The offsets must be good.
  OPDOCK_INLINE int64_t run_of(int64_t row) const {
    int64_t low = 0;
    for (int64_t high = runs; high - low > 1;) {
      const int64_t middle = low + (high - low) / 2;
      (values[middle] <= row ? low : high) = middle;
    }
    return low;
  }
};

}  // namespace opdock::sdk
