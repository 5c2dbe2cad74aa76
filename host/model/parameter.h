// An input of a pipeline that training sets.
#pragma once

#include "model/feeds.h"

namespace opdock {

struct Parameter {
  /// A fed input's size, if one is named, plus a constant.
  struct Extent {
    std::string input;
    int64_t plus = 0;
  };

  Parameter(std::string input, const JsonPlace& place, const Recipe& recipe, const Feeds& feeds);

  /// Once the feeds have learnt their sizes.
  TensorType type(const Feeds& feeds) const;

  std::string name;
  DType dtype;
  std::vector<Extent> shape;
  double l2 = 0;         ///< The penalty is l2 / 2 times the sum of the squares.
  double deviation = 0;  ///< Of its random start.
  std::string rows_by;   ///< The sparse input that picks its rows, if there is one.
  Tensor value;
};

}  // namespace opdock
