// Makes a table of columns that go by their own names, as in JSON Lines, a request or a caller's memory.
#pragma once

#include "model/data_options.h"
#include "model/table.h"

namespace opdock {

/// For each of `keys`, the column that it fills. That is its own name, unless a column which the model reads has
/// another name there, as "word" is "tokens" in Hugging Face's data sets. A needed column that none fills is refused.
std::vector<std::string> columns_for(const std::vector<std::string>& keys, const DataOptions& options);

/// Puts the config's names in place of labels that are numbers. The table then points into the options.
void name_labels(Table& table, const DataOptions& options);

/// What holds for a table of this format, wherever its rows came from.
void apply_options(Table& table, const DataOptions& options);

/// It points into the columns, and has no offsets. `rows` counts only if there is no column.
Table table_of(const std::vector<TextColumn>& columns, int64_t rows = 0);
/// It points into both.
Table table_of(const Rows& rows, const DataOptions& options);

std::vector<int64_t> checked_offsets(std::span<const int64_t> offsets, int64_t rows);

}  // namespace opdock
