#include <gtest/gtest.h>
#include <opdock/testing.h>

#include <cfloat>
#include <cmath>
#include <numbers>

namespace opdock::testing {
namespace {

using Exact = long double;

struct Function {
  const char* name;
  Exact (*exact)(Exact);
  double most_ulps;  // docs/plugins.md gives these.
};

// In the order of the op's `which`.
constexpr Function kFunctions[] = {
    {"sigmoid", [](Exact x) { return 1 / (1 + std::exp(-x)); }, 3},
    {"softplus", [](Exact x) { return std::max<Exact>(x, 0) + std::log1p(std::exp(-std::abs(x))); }, 3},
    {"tanh", [](Exact x) { return std::tanh(x); }, 4},
    {"expm1", [](Exact x) { return std::expm1(x); }, 4},
    {"erf", [](Exact x) { return std::erf(x); }, 3},
    {"sin", [](Exact x) { return std::sin(x); }, 4},
    {"cos", [](Exact x) { return std::cos(x); }, 4},
    {"lgamma", [](Exact x) { return std::lgamma(x); }, 6},
    {"abs", [](Exact x) { return std::abs(x); }, 0},
};

// A result below the normal range may be 0.
double ulps_between(double got, Exact exact, DType dtype) {
  const bool single = dtype == DType::float32;
  const double rounded = single ? static_cast<float>(exact) : static_cast<double>(exact);
  if (got == rounded || (std::isnan(got) && std::isnan(rounded))) return 0;
  if (!std::isfinite(got) || !std::isfinite(rounded)) return INFINITY;
  if (std::abs(got - exact) < 2 * (single ? FLT_MIN : DBL_MIN)) return 0;
  return static_cast<double>(std::abs(got - exact) / std::ldexp(Exact{1}, std::ilogb(exact) + (single ? -23 : -52)));
}

Tensor vector_of(const std::vector<double>& elements) { return Tensor::of({std::ssize(elements)}, elements); }

std::vector<double> arguments_of_every_size() {
  std::vector<double> all = {0, -0.0, INFINITY, -INFINITY, NAN, FLT_MAX, -FLT_MAX, DBL_MAX, FLT_MIN, 1e-42, 1e-310};
  for (const double reach : {1.0, 4.0, 12.0, 120.0, 800.0}) {
    for (const double x : random_uniform({2000}, all.size(), -reach, reach).to_doubles()) all.push_back(x);
  }
  for (const double power : random_uniform({1000}, 1, -40, 38).to_doubles())
    all.insert(all.end(), {std::pow(10, power), -std::pow(10, power)});
  // Beside the zeros of sin, cos and lgamma.
  for (int step = -80; step <= 80; ++step)
    all.insert(all.end(), {step * std::numbers::pi / 2, step * 0.5, 1 + step * 1e-5, 2 + step * 1e-5});
  return all;
}

TEST(Functions, KeepToTheirErrorsInUlps) {
  const Op op = op_under_test("function");
  for (const DType dtype : {DType::float32, DType::float64}) {
    const Tensor arguments = vector_of(arguments_of_every_size()).as(dtype);
    const std::vector<double> x = arguments.to_doubles();
    for (const CallOptions& target : every_target(op)) {
      for (int64_t which = 0; which < std::ssize(kFunctions); ++which) {
        const std::vector<double> got =
            op.call({{"X", arguments}}, {{"which", which}}, {}, target).at("Out").to_doubles();
        std::pair<double, double> worst;
        for (size_t at = 0; at < x.size(); ++at) {
          // CUDA's lgamma has no bound in ulps between its zeros below -2.
          if (!target.device.is_cpu() && kFunctions[which].name == std::string("lgamma") && x[at] < -2 && x[at] > -11)
            continue;
          worst = std::max(worst, {ulps_between(got[at], kFunctions[which].exact(x[at]), dtype), x[at]});
        }
        EXPECT_LE(worst.first, kFunctions[which].most_ulps)
            << kFunctions[which].name << "(" << worst.second << ") on " << text_of(target) << " " << name_of(dtype);
      }
    }
  }
}

TEST(Functions, PowKeepsToAnErrorThatGrowsWithItsExponent) {
  std::vector<double> bases;
  std::vector<double> exponents;
  for (const double reach : {1.0, 8.0, 100.0}) {
    for (const double exponent : random_uniform({3000}, 1, -reach, reach).to_doubles()) exponents.push_back(exponent);
    for (const double power : random_uniform({3000}, 2, -45 / reach, 45 / reach).to_doubles())
      bases.push_back(std::pow(10, power));
  }
  const std::vector<double> edges = {0, -0.0, 1, -1, 2, -2, 3, -3, 0.5, -0.5, 1e-42, INFINITY, -INFINITY, NAN};
  for (const double base : edges) {
    bases.insert(bases.end(), edges.size(), base);
    exponents.insert(exponents.end(), edges.begin(), edges.end());
  }

  const Op op = op_under_test("power");
  for (const DType dtype : {DType::float32, DType::float64}) {
    const Tensors inputs = floats_as({{"X", vector_of(bases)}, {"Y", vector_of(exponents)}}, dtype);
    const std::vector<double> x = inputs.at("X").to_doubles();
    const std::vector<double> y = inputs.at("Y").to_doubles();
    for (const CallOptions& target : every_target(op)) {
      const std::vector<double> got = op.call(inputs, {}, {}, target).at("Out").to_doubles();
      for (size_t at = 0; at < x.size(); ++at) {
        ASSERT_LE(ulps_between(got[at], std::pow(Exact{x[at]}, Exact{y[at]}), dtype),
                  4 + (std::isfinite(y[at]) ? 2 * std::abs(y[at]) : 0))
            << "pow(" << x[at] << ", " << y[at] << ") on " << text_of(target) << " " << name_of(dtype);
      }
    }
  }
}

TEST(Functions, BothDerivativesMatchFiniteDifferences) {
  const Tensors unary = {{"X", vector_of({-7.3, -2.5, -0.4, 0.03, 0.5, 1, 2, 3.7, 11, 25})}};
  const Tensors binary = {{"X", random_uniform({9}, 1, 0.2, 3)}, {"Y", random_normal({9}, 2)}};
  for (const CallOptions& target : every_target(op_under_test("function"))) {
    for (const auto error : {gradient_error, second_derivative_error}) {
      EXPECT_EQ(error(op_under_test("power"), binary, {}, target), "");
      for (int64_t which = 0; which < std::ssize(kFunctions); ++which)
        EXPECT_EQ(error(op_under_test("function"), unary, {{"which", which}}, target), "") << kFunctions[which].name;
    }
  }
}

// The first and second derivatives along X.
std::array<Tensor, 2> derivatives(const Op& op, Tensors inputs, const Attributes& attributes,
                                  const CallOptions& target) {
  const Op gradient = op.gradient().value();
  inputs["Out@GRAD"] = Tensor::filled(inputs.at("X").type(), 1);
  const Tensor first = gradient.call(inputs, attributes, {}, target).at("X@GRAD");
  inputs["X@GRAD@GRAD"] = inputs["Out@GRAD"];
  return {first, gradient.gradient().value().call(inputs, attributes, {}, target).at("X@GRAD")};
}

void expect_derivatives(const char* name, const Tensors& inputs, const Attributes& attributes,
                        const std::vector<double>& first, const std::vector<double>& second) {
  const Op op = op_under_test(name);
  for (const CallOptions& target : every_target(op)) {
    for (const DType dtype : {DType::float32, DType::float64}) {
      const auto got = derivatives(op, floats_as(inputs, dtype), attributes, target);
      EXPECT_EQ(difference({{"first", got[0]}, {"second", got[1]}},
                           {{"first", vector_of(first)}, {"second", vector_of(second)}}, 1e-6),
                "")
          << name << " on " << text_of(target) << " " << name_of(dtype);
    }
  }
}

TEST(Functions, SlopesAreFiniteWhereverTheTrueOnesAre) {
  expect_derivatives("power", {{"X", vector_of({0, 0, 0, 0, -2, 1e-30})}, {"Y", vector_of({0, 1, 2, 3, 3, 2})}}, {},
                     {0, 1, 0, 0, 12, 0}, {0, 0, 2, 0, -12, 2});
  const Tensors ends = {{"X", vector_of({-INFINITY, -1000, 0, 1000, INFINITY})}};
  const auto which = [](int64_t index) { return Attributes{{"which", index}}; };
  expect_derivatives("function", ends, which(0), {0, 0, 0.25, 0, 0}, {0, 0, 0, 0, 0});
  expect_derivatives("function", ends, which(1), {0, 0, 0.5, 1, 1}, {0, 0, 0.25, 0, 0});
  expect_derivatives("function", ends, which(2), {0, 0, 1, 0, 0}, {0, 0, 0, 0, 0});
  expect_derivatives("function", ends, which(3), {0, 0, 1, INFINITY, INFINITY}, {0, 0, 1, INFINITY, INFINITY});
  expect_derivatives("function", ends, which(4), {0, 0, 2 * std::numbers::inv_sqrtpi, 0, 0}, {0, 0, 0, 0, 0});
  expect_derivatives("function", ends, which(8), {-1, -1, 0, 1, 1}, {0, 0, 0, 0, 0});

  const Tensors at_zero = {{"X", vector_of({0})}, {"Y", vector_of({2})}};
  EXPECT_EQ(values_and_gradients(op_under_test("power"), at_zero).at("Y@GRAD").to_doubles()[0], 0);
}

}  // namespace
}  // namespace opdock::testing
