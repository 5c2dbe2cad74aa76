// From Python's values to an attribute's.
#pragma once

#include <opdock/schema.h>

#include "bindings.h"

namespace opdock::python {

/// Nothing for None, which stands for the default. The host checks the value's range.
std::optional<Value> value_of(nb::handle object, const AttributeSchema& attribute);

}  // namespace opdock::python
