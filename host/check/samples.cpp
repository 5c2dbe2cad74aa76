#include "check/samples.h"

#include <opdock/ext/samples.h>
#include <opdock/testing.h>

#include <random>

#include "call/plugin.h"
#include "core/fail.h"
#include "core/wording.h"
#include "load/examples.h"
#include "load/tables.h"
#include "testing/comparisons.h"

namespace opdock::check {
namespace {

// Around the widths of vectors, and then enough for several threads.
constexpr int64_t kSizes[] = {0, 1, 3, 7, 17, 33, 100, 250, 1001, 4099, 20'011, 70'001};

class Drawing {
 public:
  Drawing(const OpSchema& op, uint64_t seed) : op_(op), engine_(seed) {}

  Sample describe(const opdock_samples& table, const opdock_op* op, int64_t size) {
    const opdock_sampler sampler{sizeof sampler, size, op, this, choose, set_input, set_attribute};
    table.describe(&sampler);
    if (!misuse_.empty()) fail("its description of random inputs is faulty: {}", misuse_);
    sample_.name = fmt::format("random inputs of size {}", size);
    return sample_;
  }

 private:
  template <class Action>
  static void attempt(const opdock_sampler* self, const Action& action) {
    Drawing& drawing = *static_cast<Drawing*>(self->host_data);
    try {
      action(drawing);
    } catch (const std::exception& error) {
      drawing.misuse_ = error.what();
    }
  }

  static int64_t choose(const opdock_sampler* self, int64_t low, int64_t high) {
    return std::uniform_int_distribution(low, std::max(low, high))(static_cast<Drawing*>(self->host_data)->engine_);
  }

  static void set_input(const opdock_sampler* self, uint32_t input, uint32_t rank, const int64_t* shape,
                        opdock_distribution distribution, double a, double b) {
    attempt(self, [&](Drawing& drawing) {
      if (input >= drawing.op_.inputs.size()) fail("there is no input {}", input);
      const PortSchema& port = drawing.op_.inputs[input];
      const Tensor drawn = drawing.draw({shape, shape + rank}, distribution, a, b);
      if (distribution != OPDOCK_NORMAL) drawing.sample_.ranges[port.name] = {a, b};
      drawing.sample_.inputs[port.name] =
          drawn.as(is_floating(port.dtypes[0]) ? DType::float64 : port.dtypes[drawing.engine_() % port.dtypes.size()]);
    });
  }

  static void set_attribute(const opdock_sampler* self, uint32_t attribute, const opdock_value* value) {
    attempt(self, [&](Drawing& drawing) {
      if (attribute >= drawing.op_.attributes.size()) fail("there is no attribute {}", attribute);
      if (const std::optional<Value> read = read_value(value))
        drawing.sample_.attributes[drawing.op_.attributes[attribute].name] = *read;
    });
  }

  Tensor draw(const Shape& shape, opdock_distribution distribution, double a, double b) {
    if (distribution == OPDOCK_NORMAL) {
      Tensor tensor = testing::random_normal(shape, engine_(), b);
      for (double& element : tensor.elements<double>()) element += a;
      return tensor;
    }
    if (!(a <= b)) fail("a range runs from {} down to {}", a, b);
    if (distribution == OPDOCK_UNIFORM) return testing::random_uniform(shape, engine_(), a, b);
    if (distribution != OPDOCK_INTEGERS && distribution != OPDOCK_OFFSETS)
      fail("there is no distribution {}", distribution);
    Tensor tensor = testing::random_integers(shape, engine_(), static_cast<int64_t>(a), static_cast<int64_t>(b));
    if (const std::span<int64_t> offsets = tensor.elements<int64_t>();
        distribution == OPDOCK_OFFSETS && !offsets.empty()) {
      std::ranges::sort(offsets);
      offsets.front() = static_cast<int64_t>(a);
      offsets.back() = static_cast<int64_t>(b);
    }
    return tensor;
  }

  const OpSchema& op_;
  std::mt19937_64 engine_;
  Sample sample_;
  std::string misuse_;
};

const opdock_samples* samples_table(const Op& op) {
  const auto found = Plugin::code_of(op).extensions.find(OPDOCK_EXT_SAMPLES);
  return found == Plugin::code_of(op).extensions.end() ? nullptr : static_cast<const opdock_samples*>(found->second);
}

// The op that describes this one's inputs.
Op source_of(const Op& op) {
  const Op forward = forward_of(op).value_or(op);
  return op.schema().is_second_derivative ? forward_of(forward).value_or(forward) : forward;
}

Sample for_gradient_of(const Op& op, Sample sample) {
  const Tensors inputs = inputs_as(op.schema(), sample.inputs, testing::exact_dtype(op));
  sample.inputs = testing::gradient_inputs(op, inputs, sample.attributes, {});
  sample.attributes = attributes_for(op.gradient().value().schema(), sample.attributes);
  return sample;
}

std::vector<Sample> examples_of(const Op& op) {
  std::vector<Sample> samples;
  for (const Example& example : op.schema().examples)
    samples.push_back({"its example " + in_quotes(example.doc), example.inputs, example.attributes});
  return samples;
}

}  // namespace

std::optional<Op> forward_of(const Op& op) {
  for (const Op& other : ops_of(Plugin::of(op))) {
    if (other != op && other.schema().gradient == op.schema().name) return other;
  }
  return std::nullopt;
}

bool has_random_samples(const Op& op) { return samples_table(source_of(op)) != nullptr; }

std::optional<Sample> random_sample(const Op& op, int64_t size, uint64_t seed) {
  if (!has_random_samples(op)) return std::nullopt;
  const Op source = source_of(op);
  Sample sample = Drawing(source.schema(), seed).describe(*samples_table(source), Plugin::code_of(source).table, size);
  const Tensors inputs = inputs_as(source.schema(), sample.inputs, testing::exact_dtype(source));
  const std::string refusal = testing::error_of([&] { testing::all_outputs(source, inputs, sample.attributes); });
  if (size == 0 && !refusal.empty()) return std::nullopt;
  if (!refusal.empty()) fail("it refuses the {} that it described itself: {}", sample.name, refusal);
  for (Op stage = source; stage != op; stage = stage.gradient().value()) sample = for_gradient_of(stage, sample);
  return sample;
}

std::vector<Sample> samples_of(const Op& op, int64_t largest) {
  std::vector<Sample> samples = examples_of(op);
  if (op.schema().is_second_derivative) {
    const Op gradient = forward_of(op).value();
    for (const Sample& example : examples_of(gradient)) samples.push_back(for_gradient_of(gradient, example));
  }
  for (const int64_t size : kSizes) {
    if (size > largest) break;
    if (std::optional<Sample> sample = random_sample(op, size, size + 1)) samples.push_back(std::move(*sample));
  }
  return samples;
}

}  // namespace opdock::check
