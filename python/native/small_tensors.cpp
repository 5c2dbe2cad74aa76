// The few steps around a kernel that PyTorch's own ops would take longer for than a small kernel does.
#include <cmath>

#include "per_port.h"
#include "pytorch.h"

namespace opdock::python {
namespace {

// The elements of a dense float32 or float64 tensor on the CPU.
struct Elements {
  void* data = nullptr;
  int64_t count = 1;
  bool is_double = false;

  explicit Elements(nb::handle tensor)
      : data(PyTorch::get().address_of(tensor)), is_double(PyTorch::get().dtype_of(tensor) == DType::float64) {
    for (const nb::handle extent : PyTorch::get().shape_of(tensor)) count *= PyLong_AsLongLong(extent.ptr());
  }

  size_t bytes() const { return count * (is_double ? sizeof(double) : sizeof(float)); }
  template <class Visit>
  void visit(const Visit& with) const {
    is_double ? with(std::span(static_cast<double*>(data), count)) : with(std::span(static_cast<float*>(data), count));
  }
};

bool is_float(std::optional<DType> dtype) { return dtype == DType::float32 || dtype == DType::float64; }

void multiply(nb::handle tensor, double factor) {
  constexpr int64_t kMostForOneThread = 1 << 17;
  const Elements elements(tensor);
  if (elements.count > kMostForOneThread) return static_cast<void>(call_python(attribute_of(tensor, "mul_"), factor));
  elements.visit([factor]<class T>(std::span<T> all) {
    for (T& each : all) each *= static_cast<T>(factor);
  });
}

bool negate_finite(nb::handle scalar) {
  bool is_finite = false;
  Elements(scalar).visit([&](auto number) { is_finite = std::isfinite(number[0] = -number[0]); });
  return is_finite;
}

nb::object joined_rows(const nb::tuple& parts, nb::handle allowed) {
  const PyTorch& torch = PyTorch::get();
  const auto is_readable = [&](nb::handle tensor) { return torch.has_memory(tensor) && torch.is_on_cpu(tensor); };
  if (!torch.is_unwatched() || !std::all_of(parts.begin(), parts.end(), is_readable)) return nb::none();
  const std::optional<DType> dtype = torch.dtype_of(parts[0]);
  if (!is_float(dtype)) return nb::none();

  PerPort<nb::object> held;
  PerPort<Elements> sources;
  int64_t columns = 0;
  int64_t count = 0;
  for (const nb::handle part : parts) {
    const nb::tuple shape = torch.shape_of(part);
    const int64_t width = shape.empty() ? 0 : PyLong_AsLongLong(nb::handle(shape[shape.size() - 1]).ptr());
    if (torch.dtype_of(part) != dtype || width == 0 || (columns != 0 && width != columns)) return nb::none();
    columns = width;
    count += sources.emplace_back(held.emplace_back(torch.dense(part))).count;
  }
  const nb::tuple shape = nb::make_tuple(count / columns, columns);
  if (!allowed.is_none() &&
      (!is_readable(allowed) || torch.dtype_of(allowed) != DType::boolean || !torch.shape_of(allowed).equal(shape)))
    return nb::none();

  nb::object whole = torch.new_empty(parts[0], shape);
  const Elements target(whole);
  auto* to = static_cast<std::byte*>(target.data);
  for (const Elements& source : sources)
    to = std::copy_n(static_cast<const std::byte*>(source.data), source.bytes(), to);
  if (allowed.is_none()) return whole;
  const auto* const flags = static_cast<const uint8_t*>(torch.address_of(held.emplace_back(torch.dense(allowed))));
  target.visit([flags]<class T>(std::span<T> all) {
    for (size_t at = 0; at < all.size(); ++at) all[at] = flags[at] != 0 ? all[at] : -std::numeric_limits<T>::infinity();
  });
  return whole;
}

nb::object scaled(const nb::tuple& slopes, nb::handle upstream, double factor, const nb::tuple& parts_of_last) {
  const PyTorch& torch = PyTorch::get();
  if (torch.records_gradients() || !torch.is_unwatched() || !torch.has_memory(upstream)) return nb::none();
  // A hook on saved tensors may give back anything.
  const auto has_elements = [&](nb::handle slope) {
    return torch.has_memory(slope) && torch.is_on_cpu(slope) && is_float(torch.dtype_of(slope)) &&
           torch.dense(slope).is(slope);
  };
  if (!std::all_of(slopes.begin(), slopes.end(), has_elements)) return nb::none();
  const double scale = factor * torch.number_in(upstream);
  // A kernel has its own rules for these.
  if (scale == 0 || !std::isfinite(scale)) return nb::none();
  PerPort<nb::object> results = {nb::none()};
  for (const nb::handle slope : slopes) {
    results.push_back(torch.alias_of(slope));
    if (scale != 1) multiply(results.back(), scale);
  }
  if (parts_of_last.empty()) return tuple_of(results);

  const nb::object whole = std::move(results.back());
  results.pop_back();
  const Elements source(whole);
  size_t taken = 0;
  for (const nb::handle like : parts_of_last) {
    const Elements part(results.emplace_back(torch.new_empty(whole, torch.shape_of(like))));
    if (taken + part.bytes() > source.bytes()) throw nb::value_error("a parameter has grown since the forward pass");
    std::copy_n(static_cast<const std::byte*>(source.data) + std::exchange(taken, taken + part.bytes()), part.bytes(),
                static_cast<std::byte*>(part.data));
  }
  return tuple_of(results);
}

}  // namespace

void bind_small_tensors(nb::module_& module) {
  module.def("joined_rows", joined_rows, nb::arg("parts"), nb::arg("allowed").none());
  module.def("negate_finite", negate_finite);
  module.def("scaled", scaled);
}

}  // namespace opdock::python
