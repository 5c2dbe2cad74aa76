// One part's tensors in a model file, whose names share a prefix.
#pragma once

#include <opdock/tensor.h>

#include "core/fail.h"
#include "core/wording.h"

namespace opdock {

class Stored {
 public:
  Stored(Tensors& all, std::string prefix) : all_(all), prefix_(std::move(prefix)) {}

  void put(const std::string& name, const Tensor& tensor) const { all_[prefix_ + name] = tensor; }

  bool has(const std::string& name) const { return all_.contains(prefix_ + name); }

  const Tensor& get(const std::string& name) const {
    const auto found = all_.find(prefix_ + name);
    if (found == all_.end()) fail("it is damaged: the tensor {} is missing", in_quotes(prefix_ + name));
    return found->second;
  }

  const Tensor& get(const std::string& name, const TensorType& type) const {
    const Tensor& tensor = get(name);
    if (tensor.type() == type) return tensor;
    fail("it is damaged: the tensor {} is {}, but should be {}", in_quotes(prefix_ + name), text_of(tensor.type()),
         text_of(type));
  }

 private:
  Tensors& all_;
  std::string prefix_;
};

}  // namespace opdock
