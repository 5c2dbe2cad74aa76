// Signs that a table's numbers mean something else than they are read as. The reading stands, so these are warnings.
#pragma once

#include "model/features.h"

namespace opdock {

/// `read` are the columns that a model's features read. It also counts a sparse file's values that none of them does.
std::vector<std::string> doubts_about(const Table& table, const std::vector<ColumnUse>& read, Counts& counts);

}  // namespace opdock
