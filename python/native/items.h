// Reads items from Python's objects, as python-crfsuite does.
#pragma once

#include <opdock/rows.h>

#include "bindings.h"

namespace opdock::python {

/// Adds each item of each sentence.
void add_items(nb::handle sentences, ItemList& items);

}  // namespace opdock::python
