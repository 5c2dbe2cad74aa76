// The few steps around a kernel that PyTorch's own ops would take longer for than a small kernel does.
#include <cmath>

#include "per_port.h"
#include "pytorch.h"

namespace opdock::python {
namespace {

// A dense float32 or float64 tensor on the CPU.
struct Floats {
  nb::object tensor;
  DType dtype;
  PerPort<int64_t> shape;

  static Floats known(const nb::object& tensor) {
    const PyTorch& torch = PyTorch::get();
    return {tensor, torch.dtype_of(tensor).value(), torch.shape_of(tensor)};
  }
  // Empty for any other kind of tensor.
  static std::optional<Floats> of(nb::handle given) {
    const PyTorch& torch = PyTorch::get();
    if (!torch.has_memory(given) || !torch.is_on_cpu(given)) return std::nullopt;
    const std::optional<DType> dtype = torch.dtype_of(given);
    if (dtype != DType::float32 && dtype != DType::float64) return std::nullopt;
    return Floats{torch.dense(given), dtype.value(), torch.shape_of(given)};
  }
  static Floats empty(DType dtype, const PerPort<int64_t>& shape) {
    return {PyTorch::get().empty(dtype, all_of(shape)), dtype, shape};
  }

  int64_t count() const { return element_count(shape); }
  std::span<std::byte> bytes() const {
    return {static_cast<std::byte*>(PyTorch::get().address_of(tensor)), count() * size_of(dtype)};
  }
  template <class Visit>
  auto visit(const Visit& with) const {
    void* const data = PyTorch::get().address_of(tensor);
    return dtype == DType::float64 ? with(std::span(static_cast<double*>(data), count()))
                                   : with(std::span(static_cast<float*>(data), count()));
  }
};

void multiply(const Floats& floats, double factor) {
  constexpr int64_t kMostForOneThread = 1 << 17;
  if (floats.count() > kMostForOneThread)
    return static_cast<void>(call_python(attribute_of(floats.tensor, "mul_"), factor));
  floats.visit([factor]<class T>(std::span<T> all) {
#pragma GCC unroll 4
    for (T& each : all) each *= static_cast<T>(factor);
  });
}

bool negate_finite(nb::handle scalar) {
  const Floats number{nb::borrow(scalar), PyTorch::get().dtype_of(scalar).value(), {}};
  return number.visit([](auto only) { return std::isfinite(only[0] = -only[0]); });
}

nb::object joined_rows(const nb::tuple& parts, nb::handle allowed) {
  const PyTorch& torch = PyTorch::get();
  if (!torch.is_unwatched()) return nb::none();
  PerPort<Floats> sources;
  int64_t count = 0;
  for (const nb::handle part : parts) {
    std::optional<Floats> source = Floats::of(part);
    if (!source || source->shape.empty() || source->shape.back() == 0) return nb::none();
    const Floats& added = sources.emplace_back(std::move(*source));
    if (added.dtype != sources[0].dtype || added.shape.back() != sources[0].shape.back()) return nb::none();
    count += added.count();
  }
  const int64_t columns = sources.at(0).shape.back();
  const PerPort<int64_t> shape = {count / columns, columns};
  if (!allowed.is_none() && (!torch.has_memory(allowed) || !torch.is_on_cpu(allowed) ||
                             torch.dtype_of(allowed) != DType::boolean || torch.shape_of(allowed) != shape))
    return nb::none();

  const Floats whole = Floats::empty(sources[0].dtype, shape);
  auto to = whole.bytes().begin();
  for (const Floats& source : sources) to = std::ranges::copy(source.bytes(), to).out;
  if (allowed.is_none()) return whole.tensor;
  const nb::object held = torch.dense(allowed);
  const auto* const flags = static_cast<const uint8_t*>(torch.address_of(held));
  whole.visit([flags]<class T>(std::span<T> all) {
    for (size_t at = 0; at < all.size(); ++at) all[at] = flags[at] != 0 ? all[at] : -std::numeric_limits<T>::infinity();
  });
  return whole.tensor;
}

nb::object unsaved(const nb::tuple& slopes) {
  PerPort<nb::object> aliases;
  for (const nb::handle slope : slopes) {
    const std::optional<Floats> floats = Floats::of(slope);  // A hook on saved tensors may give back anything.
    if (!floats) return nb::none();
    aliases.push_back(PyTorch::get().alias_of(floats->tensor));
  }
  return tuple_of(aliases);
}

nb::object scaled(const nb::tuple& slopes, nb::handle upstream, double factor, const nb::tuple& parts_of_last) {
  const PyTorch& torch = PyTorch::get();
  if (torch.records_gradients() || !torch.is_unwatched() || !torch.has_memory(upstream)) return nb::none();
  const double scale = factor * torch.number_in(upstream);
  // A kernel has its own rules for these.
  if (scale == 0 || !std::isfinite(scale)) return nb::none();
  PerPort<nb::object> results = {nb::none()};
  for (const nb::handle slope : slopes) {
    results.push_back(nb::borrow(slope));
    if (scale != 1) multiply(Floats::known(results.back()), scale);
  }
  if (parts_of_last.empty()) return tuple_of(results);

  const Floats whole = Floats::known(results.back());
  results.pop_back();
  std::span<const std::byte> rest = whole.bytes();
  for (const nb::handle like : parts_of_last) {
    const Floats part = Floats::empty(whole.dtype, torch.shape_of(like));
    const std::span<std::byte> to = part.bytes();
    if (to.size() > rest.size()) throw nb::value_error("a parameter has grown since the forward pass");
    std::ranges::copy(rest.first(to.size()), to.begin());
    rest = rest.subspan(to.size());
    results.push_back(part.tensor);
  }
  return tuple_of(results);
}

}  // namespace

void bind_small_tensors(nb::module_& module) {
  module.def("joined_rows", joined_rows, nb::arg("parts"), nb::arg("allowed").none());
  module.def("negate_finite", negate_finite);
  module.def("unsaved", unsaved);
  module.def("scaled", scaled);
}

}  // namespace opdock::python
