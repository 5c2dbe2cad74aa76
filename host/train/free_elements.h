// Which of a parameter's elements training may change.
#pragma once

#include "model/model.h"

namespace opdock {

/// A flag for each element; or none at all, if every one is free. The examples are the training split.
std::vector<bool> free_elements(const Parameter& parameter, const Examples& examples);

}  // namespace opdock
