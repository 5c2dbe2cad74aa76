#include "train/free_vector.h"

#include "train/elements.h"

namespace opdock {

FreeVector::FreeVector(const Objective& objective) {
  for (size_t index = 0; index < objective.parameters().size(); ++index) {
    const Parameter& parameter = objective.parameters()[index];
    Part& part = parts_.emplace_back(Part{&parameter, objective.gradients()[index], size_, parameter.value.size(), {}});
    for (int32_t at = 0; at < std::ssize(parameter.is_free); ++at) {
      if (parameter.is_free[at]) part.positions.push_back(at);
    }
    if (parameter.is_partly_fixed()) part.size = std::ssize(part.positions);
    size_ += part.size;
  }
}

void FreeVector::gather(const Part& part, const Tensor& from, Vector& to) {
  visit_elements(from, [&](const auto& elements) {
    for (int64_t at = 0; at < part.size; ++at)
      to[part.first + at] = elements[part.positions.empty() ? at : part.positions[at]];
  });
}

FreeVector::Vector FreeVector::weights() const {
  Vector all(size_);
  for (const Part& part : parts_) gather(part, part.parameter->value, all);
  return all;
}

void FreeVector::set_weights(const Vector& weights) const {
  for (const Part& part : parts_) {
    visit_elements(part.parameter->value, [&]<class Array>(Array elements) {
      for (int64_t at = 0; at < part.size; ++at)
        elements[part.positions.empty() ? at : part.positions[at]] =
            static_cast<typename Array::Scalar>(weights[part.first + at]);
    });
  }
}

FreeVector::Vector FreeVector::take_gradient() const {
  Vector all(size_);
  for (const Part& part : parts_) {
    gather(part, part.gradient, all);
    visit_elements(part.gradient, [](auto sums) { sums.setZero(); });
  }
  return all;
}

}  // namespace opdock
