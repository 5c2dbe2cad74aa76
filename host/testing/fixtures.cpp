// What a plugin's tests start from.
#include <opdock/testing.h>

#include <cstdlib>
#include <random>

#include "call/direct_call.h"
#include "core/fail.h"
#include "core/wording.h"

namespace opdock::testing {
namespace {

template <class Distribution>
Tensor random_tensor(Shape shape, uint64_t seed, Distribution distribution) {
  using T = typename Distribution::result_type;
  Tensor tensor({dtype_of<T>(), std::move(shape)});
  std::mt19937_64 engine(seed);
  for (T& element : tensor.elements<T>()) element = distribution(engine);
  return tensor;
}

}  // namespace

Op op_under_test(std::string_view name) {
  const char* const file = std::getenv("OPDOCK_TEST_PLUGIN");
  if (!file) fail("set OPDOCK_TEST_PLUGIN to the plugin's file, or run the test through ctest");
  static const std::vector<Op> ops = load_ops(file);
  const std::vector<OpSchema>& schemas = ops[0].plugin_schema().ops;
  const int index = index_of(schemas, name);
  if (index < 0) fail("{} has no op {}{}", file, in_quotes(name), suggestion(name, names_of(schemas)));
  return ops[index];
}

std::vector<CallOptions> every_target(const Op& op) {
  std::vector<CallOptions> targets;
  const std::vector<KernelSchema>& kernels = op.schema().kernels;
  for (const Isa isa : {Isa::baseline, Isa::avx2, Isa::avx512}) {
    const auto is_this = [&](const KernelSchema& kernel) {
      return kernel.device == DeviceKind::cpu && kernel.isa == isa;
    };
    if (isa <= best_isa() && std::ranges::any_of(kernels, is_this)) targets.push_back({.isa = isa});
  }
  const bool has_kernel = std::ranges::count(kernels, DeviceKind::cuda, &KernelSchema::device) > 0;
  const std::string why_not = has_kernel ? why_unavailable(kCuda) : op.title() + " has no CUDA kernel";
  if (why_not.empty()) targets.push_back({.device = kCuda});
  if (!why_not.empty() && std::getenv("OPDOCK_REQUIRE_GPU")) fail("OPDOCK_REQUIRE_GPU is set, but {}", why_not);
  return targets;
}

std::string text_of(const CallOptions& target) {
  return target.device.is_cpu() ? fmt::format("cpu {}", name_of(target.isa.value_or(best_isa())))
                                : target.device.name();
}

Tensor random_normal(Shape shape, uint64_t seed, double deviation) {
  return random_tensor(std::move(shape), seed, std::normal_distribution(0.0, deviation));
}

Tensor random_uniform(Shape shape, uint64_t seed, double low, double high) {
  return random_tensor(std::move(shape), seed, std::uniform_real_distribution(low, high));
}

Tensor random_integers(Shape shape, uint64_t seed, int64_t low, int64_t high) {
  return random_tensor(std::move(shape), seed, std::uniform_int_distribution(low, high));
}

Tensors floats_as(const Tensors& tensors, DType dtype) {
  Tensors converted = tensors;
  for (auto& [name, tensor] : converted) {
    if (is_floating(tensor.dtype())) tensor = tensor.as(dtype);
  }
  return converted;
}

std::string error_of(const std::function<void()>& action) {
  try {
    action();
    return {};
  } catch (const Error& error) {
    return error.what();
  }
}

}  // namespace opdock::testing
