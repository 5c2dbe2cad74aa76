#include "model/parameter.h"

#include "model/text.h"

namespace opdock {
namespace {

constexpr int64_t kLargestExtent = INT32_MAX;

Parameter::Extent read_extent(const JsonPlace& place, const Feeds& feeds) {
  if (!place.is_string()) return {"", place.integer(1, kLargestExtent)};
  const std::string text = place.string();
  const size_t sign = std::min(text.find('+'), text.size());
  const std::string input(trimmed(std::string_view(text).substr(0, sign)));
  const std::vector<std::string> sized = feeds.sized_inputs();
  if (std::ranges::count(sized, input) == 0)
    place.refuse("{} is no input with features or classes{}", in_quotes(input), suggestion(input, sized));
  const double plus = sign == text.size() ? 0 : number_in(trimmed(text.substr(sign + 1))).value_or(-1);
  if (plus < 0 || plus > kLargestExtent || plus != static_cast<double>(static_cast<int64_t>(plus)))
    place.expected(R"(a size, an input such as "tags", or a sum such as "tags+2")");
  return {input, static_cast<int64_t>(plus)};
}

double read_amount(const JsonPlace& owner, std::string_view key) {
  const std::optional<JsonPlace> place = owner.find(key);
  if (place && place->number() < 0) place->expected("at least 0");
  return place ? place->number() : 0;
}

// A file could otherwise ask for any amount of memory.
constexpr int64_t kMostElementsForEachStored = 8192;

Stored whole_parameters(Tensors& tensors) { return {tensors, "parameters/"}; }
Stored nonzeros_of(const std::string& name, Tensors& tensors) { return {tensors, "nonzeros/" + name + "/"}; }

}  // namespace

Parameter::Parameter(std::string input, const JsonPlace& place, const Recipe& recipe, const Feeds& feeds)
    : name(std::move(input)), dtype(recipe.input_type(name, place).dtype) {
  place.allow_keys({"shape", "l1", "l2", "init", "only_seen", "least_sum", "ends"});
  if (feeds.has(name)) place.refuse("that input is fed from the data too");
  if (dtype != DType::float32 && dtype != DType::float64)
    place.refuse("the input is {}, but a parameter must be float32 or float64", name_of(dtype));
  for (const JsonPlace& extent : place["shape"].items(kMostAxes)) shape.push_back(read_extent(extent, feeds));
  l1 = read_amount(place, "l1");
  l2 = read_amount(place, "l2");
  deviation = read_amount(place, "init");
  if (!shape.empty() && shape[0].plus == 0 && feeds.features_of(shape[0].input)) features = shape[0].input;
  if (feeds.picks_rows(features)) rows_by = features;
  is_by_class = shape.size() == 2 && shape[1].input == feeds.label_input() && shape[1].plus == 0;
  is_transitions = is_by_class && shape[0].input == feeds.label_input() && shape[0].plus == 2;

  if (const auto flag = place.find("only_seen")) only_seen = flag->boolean();
  if (const auto least = place.find("least_sum")) least_sum = least->number();
  if (const auto flag = place.find("ends")) has_ends = flag->boolean();
  if (!has_ends && !is_transitions) place["ends"].refuse(R"(it is only for a shape such as ["tags+2", "tags"])");
  if (is_partly_fixed() && !is_transitions && !(is_by_class && !rows_by.empty())) {
    place.refuse(R"("only_seen" and "least_sum" need a shape such as ["tags+2", "tags"], or ["features", "tags"] )"
                 "with templates, items or SVMlight");
  }
}

TensorType Parameter::type(const Feeds& feeds) const {
  TensorType known{dtype, {}};
  for (const auto& [input, plus] : shape) known.shape.push_back((input.empty() ? 0 : feeds.size_of(input)) + plus);
  return known;
}

void Parameter::save(Tensors& to) const {
  std::vector<int32_t> positions;
  std::vector<double> values = may_have_zeros() ? value.to_doubles() : std::vector<double>();
  for (int32_t at = 0; at < std::ssize(values); ++at) {
    if (values[at] != 0) positions.push_back(at);
  }
  std::erase(values, 0);
  const int64_t count = std::ssize(values);
  if (!may_have_zeros() || count * (size_of(dtype) + sizeof(int32_t)) >= value.bytes() ||
      value.size() > (count + 1) * kMostElementsForEachStored)
    return whole_parameters(to).put(name, value);
  nonzeros_of(name, to).put("positions", Tensor::of({count}, positions));
  nonzeros_of(name, to).put("values", Tensor::of({count}, values).as(dtype));
}

void Parameter::restore(Tensors& from, const Feeds& feeds) {
  const Stored stored = nonzeros_of(name, from);
  if (!stored.has("positions")) {
    value = whole_parameters(from).get(name, type(feeds));
    return;
  }
  const int64_t count = stored.get("positions").size();
  const std::span<const int32_t> positions = stored.get("positions", {DType::int32, {count}}).elements<int32_t>();
  const char* const values = static_cast<const char*>(stored.get("values", {dtype, {count}}).data());
  const int64_t size = type(feeds).size();
  if (size > std::min((count + 1) * kMostElementsForEachStored, kLargestParameter) ||
      std::ranges::any_of(positions, [&](int32_t at) { return at < 0 || at >= size; }))
    fail("it is damaged: the weights of {} do not fit its shape", in_quotes(name));
  value = Tensor::filled(type(feeds), 0);
  const size_t bytes = size_of(dtype);
  for (int64_t at = 0; at < count; ++at)
    std::copy_n(values + at * bytes, bytes, static_cast<char*>(value.data()) + positions[at] * bytes);
}

}  // namespace opdock
