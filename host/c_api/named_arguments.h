// A C caller's named tensors and values, put in the order of the op's own lists.
#pragma once

#include <boost/container/small_vector.hpp>

#include "c_api/dlpack_tensors.h"

namespace opdock::c_api {

/// It borrows what it is given.
class NamedArguments {
 public:
  /// With `forward`, the op is its gradient op, which is also offered all that the forward call had.
  NamedArguments(const OpSchema& op, const OpSchema* forward, const opdock_arguments& given, bool with_outputs);

  CallSignature signature() const { return {view(input_types_), view(attributes_), view(wanted_)}; }
  Device device() const { return device_.value_or(kCpu); }

  /// Refuses outputs of other types than the call writes, and any tensor without data.
  void require_fitting(const BoundCall& call) const;
  std::span<void* const> inputs() const { return view(input_data_); }
  std::span<void* const> outputs() const { return view(output_data_); }

 private:
  template <class T>
  using PerPort = boost::container::small_vector<T, 8>;
  template <class T>
  static std::span<const T> view(const PerPort<T>& list) {
    return {list.data(), list.size()};
  }

  void place(const opdock_named_tensor& named, std::optional<TypeView>& type, void*& data);

  const OpSchema& op_;
  std::optional<Device> device_;
  PerPort<std::optional<TypeView>> input_types_;
  PerPort<void*> input_data_;
  PerPort<std::optional<Value>> attributes_;
  PerPort<std::string> wanted_;
  PerPort<std::optional<TypeView>> output_types_;
  PerPort<void*> output_data_;
};

}  // namespace opdock::c_api
