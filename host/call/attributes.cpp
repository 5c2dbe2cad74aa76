#include "call/attributes.h"

#include <opdock/bound_call.h>

#include <cmath>

#include "core/json.h"
#include "core/wording.h"

namespace opdock {
namespace {

// It holds every int64 exactly.
long double number_in(const Value& value) {
  const auto* real = std::get_if<double>(&value);
  return real ? static_cast<long double>(*real) : static_cast<long double>(std::get<int64_t>(value));
}

struct IsAllowed {
  const AttributeSchema& attribute;

  bool operator()(const std::string& text) const {
    return attribute.choices.empty() || std::ranges::count(attribute.choices, text) > 0;
  }
  template <class T>
  bool operator()(const std::vector<T>& list) const {
    return std::ranges::all_of(list, *this);
  }
  template <class T>
  bool operator()(T scalar) const {
    const auto number = static_cast<long double>(scalar);
    const auto& low = attribute.minimum;
    const auto& high = attribute.maximum;
    return (!low || (attribute.above_minimum ? number > number_in(*low) : number >= number_in(*low))) &&
           (!high || (attribute.below_maximum ? number < number_in(*high) : number <= number_in(*high)));
  }
};

Value widened(const Value& given, ValueType type) {
  if (const auto* integer = std::get_if<int64_t>(&given); integer && type == ValueType::real) {
    return static_cast<double>(*integer);
  }
  if (const auto* list = std::get_if<std::vector<int64_t>>(&given)) {
    if (type == ValueType::reals) return std::vector<double>(list->begin(), list->end());
    if (type == ValueType::strings && list->empty()) return std::vector<std::string>();
  }
  return given;
}

opdock_value table_of(const AttributeSchema& attribute, const Value& value, std::vector<const char*>& strings) {
  opdock_value table{};
  table.struct_size = sizeof table;
  table.type = OPDOCK_VALUE_DOUBLE + static_cast<int>(value.index());
  if (const auto* real = std::get_if<double>(&value)) table.real = *real;
  if (const auto* integer = std::get_if<int64_t>(&value)) table.integer = *integer;
  if (const auto* flag = std::get_if<bool>(&value)) table.integer = *flag ? 1 : 0;
  if (const auto* text = std::get_if<std::string>(&value)) {
    table.string = text->c_str();
    table.integer = std::ranges::find(attribute.choices, *text) - attribute.choices.begin();
  }
  if (const auto* list = std::get_if<std::vector<double>>(&value)) {
    table.count = list->size();
    table.reals = list->data();
  }
  if (const auto* list = std::get_if<std::vector<int64_t>>(&value)) {
    table.count = list->size();
    table.integers = list->data();
  }
  if (const auto* list = std::get_if<std::vector<std::string>>(&value)) {
    for (const std::string& text : *list) strings.push_back(text.c_str());
    table.count = list->size();
    table.strings = strings.data();
  }
  return table;
}

Value read_list(const JsonPlace& place) {
  const std::vector<JsonPlace> items = place.items();
  if (std::ranges::all_of(items, &JsonPlace::is_integer)) {
    std::vector<int64_t> integers(items.size());
    std::ranges::transform(items, integers.begin(), [](const JsonPlace& item) { return item.integer(); });
    return integers;
  }
  if (items[0].is_string()) return place.strings();
  std::vector<double> reals(items.size());
  std::ranges::transform(items, reals.begin(), &JsonPlace::number);
  return reals;
}

}  // namespace

Value read_value(const JsonPlace& place) {
  if (place.is_integer()) return place.integer();
  if (place.is_number()) return place.number();
  if (place.is_boolean()) return place.boolean();
  if (place.is_string()) return place.string();
  if (!place.is_array()) place.expected("a number, a boolean, a string or a list");
  return read_list(place);
}

std::vector<std::optional<Value>> in_order(const OpSchema& op, const Attributes& attributes) {
  std::vector<std::optional<Value>> values(op.attributes.size());
  for (const auto& [name, value] : attributes) values[attribute_position(op, name)] = value;
  return values;
}

Value checked_value(const AttributeSchema& attribute, const Value& given) {
  Value value = widened(given, attribute.type);
  if (static_cast<ValueType>(value.index()) != attribute.type) {
    fail("{} is {}; it must be of type {}", attribute.name, text_of(given), name_of(attribute.type));
  }
  if (!std::visit(IsAllowed{attribute}, value)) {
    fail("{} is {}; it must be {}", attribute.name, text_of(given), attribute.allowed());
  }
  return value;
}

Attributes attributes_for(const OpSchema& op, const Attributes& attributes) {
  Attributes kept = attributes;
  std::erase_if(kept, [&](const auto& entry) { return index_of(op.attributes, entry.first) < 0; });
  return kept;
}

BoundAttributes::BoundAttributes(const OpSchema& op, const Attributes& given)
    : strings_(op.attributes.size()), tables_(op.attributes.size()), pointers_(op.attributes.size()) {
  for (const auto& [name, value] : given)
    values_[name] = checked_value(op.attributes[attribute_position(op, name)], value);
  for (size_t index = 0; index < op.attributes.size(); ++index) {
    const AttributeSchema& attribute = op.attributes[index];
    if (!values_.contains(attribute.name)) {
      if (attribute.required) fail("the attribute {} is required", attribute.name);
      if (!attribute.default_value) continue;
      values_[attribute.name] = checked_value(attribute, *attribute.default_value);
    }
    tables_[index] = table_of(attribute, values_[attribute.name], strings_[index]);
    pointers_[index] = &tables_[index];
  }
}

}  // namespace opdock
