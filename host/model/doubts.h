// Signs that a table's cells mean something else than they are read as. The reading stands, so these are warnings.
#pragma once

#include "model/features.h"

namespace opdock {

/// The first and last number of SVMlight's features. They start at 1 unless there is a feature 0.
using FeatureRange = std::pair<int32_t, int32_t>;
FeatureRange range_of_features(const std::vector<int32_t>& numbers);
/// Nothing, unless a file seems to count from 0 and the model from 1, or the reverse.
std::string doubt_about_numbering(FeatureRange of_file, FeatureRange of_model);

/// Some may be empty. `read` are the columns that a model's features read. It also counts a sparse file's values that
/// none of them does.
std::vector<std::string> doubts_about(const Table& table, const std::vector<ColumnUse>& read, Counts& counts);

/// For a model that reads only the column `name`, as tokens. It is empty if there is no doubt.
std::string doubt_about_tokens(const Table& table, const std::string& name);

}  // namespace opdock
