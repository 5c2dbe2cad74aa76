// From Python's values to an attribute's.
#pragma once

#include <opdock/schema.h>

#include "bindings.h"

namespace opdock::python {

/// One for each of an op's attributes, in order. Empty stands for the default.
using AttributeList = std::vector<std::optional<Value>>;

/// Nothing for None. The host checks the value's range.
std::optional<Value> value_of(nb::handle object, const AttributeSchema& attribute);

Attributes by_name(const OpSchema& op, const AttributeList& values);

}  // namespace opdock::python
