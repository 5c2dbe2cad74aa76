// The schema of a loss that is computed element by element. pointwise.h makes its kernels.
#pragma once

#include <opdock/sdk/schema.h>

#include <cmath>
#include <string>
#include <vector>

namespace opdock::sdk {

/// Where `opdock check` draws an input's random values from. By default they are normal, around 0.
struct Domain {
  std::string input;
  double low;
  double high;
};

struct PointwiseLoss {
  std::string name;
  std::string doc;
  std::vector<Port> inputs;             ///< All have one shape.
  std::vector<Port> outputs;            ///< The loss, then any extras.
  std::vector<Attribute> attributes{};  ///< Doubles. `reduction` is added after them.
  std::vector<std::string> gradients;   ///< The inputs that have one, in the order of Point::slopes.
  std::vector<Domain> domains{};
  std::vector<Example> examples;
};

namespace detail {

inline void infer_pointwise(Inference& shapes) {
  for (int input = 1; input < shapes.input_count(); ++input) shapes.require_same_shape(input, 0);
  const DType dtype = computed_as(shapes.input(0).dtype());
  const bool reduced = shapes.attribute(shapes.attribute_count() - 1).choice<Reduction>() != Reduction::none;
  shapes.set_output(0, dtype, reduced ? std::vector<Dim>() : shapes.dims(0));
  for (int extra = 1; extra < std::ssize(shapes.outputs()); ++extra) shapes.set_output(extra, dtype, shapes.dims(0));
}

// A slip in a formula often vanishes at the default, such as 1 or 0.5. So this draws a value near it, within its
// bounds.
inline double sample_near_default(const Sampler& sampler, const Attribute& attribute) {
  const auto real = [](const std::optional<Value>& bound, double otherwise) {
    return bound && std::holds_alternative<double>(*bound) ? std::get<double>(*bound) : otherwise;
  };
  const double usual = real(attribute.value, 0);
  const double reach = usual == 0 ? 1 : std::abs(usual);
  const double low = std::max(real(attribute.at_least, real(attribute.above, -HUGE_VAL)), usual - reach);
  const double high = std::min(real(attribute.at_most, real(attribute.below, HUGE_VAL)), usual + reach);
  return low + (high - low) * static_cast<double>(sampler.choose(2, 15)) / 17;
}

inline void sample_pointwise(const Sampler& sampler, const PointwiseLoss& loss) {
  const int64_t columns = sampler.choose(1, 3);
  const Sampler::Shape shape = {ceil_div(sampler.size(), columns), columns};
  for (int input = 0; input < std::ssize(loss.inputs); ++input) {
    const auto domain = std::ranges::find(loss.domains, loss.inputs[input].name, &Domain::input);
    domain == loss.domains.end() ? sampler.normal(input, shape, 2)
                                 : sampler.uniform(input, shape, domain->low, domain->high);
  }
  const int reduction = static_cast<int>(loss.attributes.size()) - 1;
  for (int index = 0; index < reduction; ++index)
    sampler.set_real(index, sample_near_default(sampler, loss.attributes[index]));
  sampler.set_any_choice(reduction);
}

}  // namespace detail

inline Op pointwise_op(PointwiseLoss loss) {
  loss.attributes.push_back(reduction_attribute());
  for (Port& output : loss.outputs) output.dtypes = kFullFloats;
  for (size_t extra = 1; extra < loss.outputs.size(); ++extra) loss.outputs[extra].flags = kIntermediate;
  return {.name = loss.name,
          .doc = loss.doc,
          .inputs = loss.inputs,
          .outputs = loss.outputs,
          .attributes = loss.attributes,
          .infer = detail::infer_pointwise,
          .gradient = Gradient{.inputs = loss.gradients},
          .examples = loss.examples,
          .sample = [loss](const Sampler& sampler) { detail::sample_pointwise(sampler, loss); }};
}

}  // namespace opdock::sdk
