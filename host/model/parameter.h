// An input of a pipeline that training sets.
#pragma once

#include "model/feeds.h"

namespace opdock {

inline constexpr int64_t kLargestParameter = int64_t{1} << 30;

struct Parameter {
  /// A fed input's size, if one is named, plus a constant.
  struct Extent {
    std::string input;
    int64_t plus = 0;
  };

  Parameter(std::string input, const JsonPlace& place, const Recipe& recipe, const Feeds& feeds);

  /// Once the feeds have learnt their sizes.
  TensorType type(const Feeds& feeds) const;

  void save(Tensors& to) const;
  void restore(Tensors& from, const Feeds& feeds);

  std::string name;
  DType dtype;
  std::vector<Extent> shape;
  double l2 = 0;                ///< The penalty is l2 / 2 times the sum of the squares.
  double l1 = 0;                ///< And l1 times the sum of the magnitudes.
  double deviation = 0;         ///< Of its random start.
  std::string rows_by;          ///< The sparse input that picks its rows, if there is one.
  std::string features;         ///< The input that has a feature for each of its rows, if there is one.
  bool is_by_class = false;     ///< Whether it is a matrix with a column for each class.
  bool is_transitions = false;  ///< Whether its rows are the starts, the ends, and the moves from each class.
  /// These hold some elements at 0. An element's count is that of its feature or move, with its class, in training.
  bool only_seen = false;
  std::optional<double> least_sum;
  bool has_ends = true;
  std::vector<bool> is_free;  ///< In training, for each element, if any is held.
  Tensor value;

  bool is_partly_fixed() const { return only_seen || least_sum || !has_ends; }
  bool may_have_zeros() const { return l1 > 0 || is_partly_fixed(); }
};

}  // namespace opdock
