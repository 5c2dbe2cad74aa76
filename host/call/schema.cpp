#include <fmt/ranges.h>
#include <opdock/bound_call.h>
#include <opdock/schema.h>

#include "core/fail.h"
#include "core/wording.h"

namespace opdock {
namespace {

struct ValueText {
  std::string operator()(const std::string& text) const { return in_quotes(text); }
  template <class T>
  std::string operator()(const std::vector<T>& list) const {
    return fmt::format("[{}]", fmt::join(texts_of(list, *this), ", "));
  }
  template <class T>
  std::string operator()(T scalar) const {
    return fmt::to_string(scalar);
  }
};

template <class Named>
size_t required_position(const std::vector<Named>& list, std::string_view name, std::string_view what) {
  const int index = index_of(list, name);
  if (index < 0) fail("it has no {} {}{}", what, in_quotes(name), suggestion(name, names_of(list)));
  return index;
}

}  // namespace

size_t input_position(const OpSchema& op, std::string_view name) { return required_position(op.inputs, name, "input"); }

size_t output_position(const OpSchema& op, std::string_view name) {
  return required_position(op.outputs, name, "output");
}

size_t attribute_position(const OpSchema& op, std::string_view name) {
  return required_position(op.attributes, name, "attribute");
}

std::string Version::text() const { return fmt::format("{}.{}.{}", major, minor, patch); }

std::string_view name_of(ValueType type) {
  constexpr std::string_view kNames[] = {"double",      "int64",      "bool",       "string",
                                         "double list", "int64 list", "string list"};
  return kNames[static_cast<int>(type)];
}

std::string text_of(const Value& value) { return std::visit(ValueText(), value); }

std::string AttributeSchema::allowed() const {
  if (!choices.empty()) return "one of " + listed(choices, "or");
  std::vector<std::string> bounds;
  if (minimum) bounds.push_back((above_minimum ? "above " : "at least ") + text_of(*minimum));
  if (maximum) bounds.push_back((below_maximum ? "below " : "at most ") + text_of(*maximum));
  return listed(bounds);
}

std::optional<std::string> gradient_subject(std::string_view name) {
  if (!name.ends_with(kGradientSuffix)) return std::nullopt;
  return std::string(name.substr(0, name.size() - kGradientSuffix.size()));
}

}  // namespace opdock
