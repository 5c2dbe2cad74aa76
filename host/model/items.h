// Rows that list only the features which they have.
#pragma once

#include <opdock/rows.h>

#include "model/vocabulary.h"

namespace opdock {

/// It fits float32, and its square fits float64.
inline constexpr double kLargestNumber = 1e30;

struct FeatureLists {
  std::vector<int32_t> features;
  std::vector<double> values;
  std::vector<int64_t> starts = {0};  ///< Of each row, and then the end.

  int64_t rows() const { return std::ssize(starts) - 1; }
  void add(int32_t feature, double value) {
    features.push_back(feature);
    values.push_back(value);
  }
  void end_row() { starts.push_back(std::ssize(features)); }
};

struct detail::Items {
  Vocabulary names;
  FeatureLists lists;
};

/// From CRFsuite's text for one: NAME or NAME:VALUE between tabs, where a name writes a colon or backslash after a
/// backslash.
void add_item(ItemList& items, std::string_view text);

}  // namespace opdock
