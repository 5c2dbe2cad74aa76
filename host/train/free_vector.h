// The free elements of all parameters, end to end in one vector.
#pragma once

#include <Eigen/Core>

#include "train/objective.h"

namespace opdock {

class FreeVector {
 public:
  using Vector = Eigen::VectorXd;

  /// The objective must outlive it.
  explicit FreeVector(const Objective& objective);

  Vector weights() const;
  void set_weights(const Vector& weights) const;
  /// The objective's, which it clears.
  Vector take_gradient() const;

  /// Calls visit(a parameter, the place of its elements in such a vector).
  template <class Visit>
  void for_each_parameter(const Visit& visit) const {
    for (const Part& part : parts_) visit(*part.parameter, Eigen::seqN(part.first, part.size));
  }

 private:
  struct Part {
    const Parameter* parameter;
    Tensor gradient;
    int64_t first;
    int64_t size;
    std::vector<int32_t> positions;  ///< Within the parameter, unless all of it is free.
  };

  static void gather(const Part& part, const Tensor& from, Vector& to);

  std::vector<Part> parts_;
  int64_t size_ = 0;
};

}  // namespace opdock
