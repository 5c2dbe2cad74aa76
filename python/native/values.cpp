#include "values.h"

#include <fmt/format.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include <opdock/error.h>

namespace opdock::python {
namespace {

template <class T>
Value value_as(nb::handle object, const AttributeSchema& attribute) {
  T value{};
  if (nb::try_cast(object, value)) return value;
  throw Error(fmt::format("{} is {}; it must be of type {}", attribute.name, nb::repr(object).c_str(),
                          name_of(attribute.type)));
}

}  // namespace

std::optional<Value> value_of(nb::handle object, const AttributeSchema& attribute) {
  if (object.is_none()) return std::nullopt;
  switch (attribute.type) {
    case ValueType::real: return value_as<double>(object, attribute);
    case ValueType::integer: return value_as<int64_t>(object, attribute);
    case ValueType::boolean: return value_as<bool>(object, attribute);
    case ValueType::string: return value_as<std::string>(object, attribute);
    case ValueType::reals: return value_as<std::vector<double>>(object, attribute);
    case ValueType::integers: return value_as<std::vector<int64_t>>(object, attribute);
    default: return value_as<std::vector<std::string>>(object, attribute);
  }
}

}  // namespace opdock::python
