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

}  // namespace

Parameter::Parameter(std::string input, const JsonPlace& place, const Recipe& recipe, const Feeds& feeds)
    : name(std::move(input)), dtype(recipe.input_type(name, place).dtype) {
  place.allow_keys({"shape", "l2", "init"});
  if (feeds.has(name)) place.refuse("that input is fed from the data too");
  if (dtype != DType::float32 && dtype != DType::float64)
    place.refuse("the input is {}, but a parameter must be float32 or float64", name_of(dtype));
  for (const JsonPlace& extent : place["shape"].items(kMostAxes)) shape.push_back(read_extent(extent, feeds));
  l2 = read_amount(place, "l2");
  deviation = read_amount(place, "init");
  if (!shape.empty() && shape[0].plus == 0 && feeds.is_sparse(shape[0].input)) rows_by = shape[0].input;
}

TensorType Parameter::type(const Feeds& feeds) const {
  TensorType known{dtype, {}};
  for (const auto& [input, plus] : shape) known.shape.push_back((input.empty() ? 0 : feeds.size_of(input)) + plus);
  return known;
}

}  // namespace opdock
