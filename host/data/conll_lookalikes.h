// Nearly any text can be read as CoNLL columns. These refuse the files that people give a tagger by mistake.
#pragma once

#include "data/text_file.h"
#include "model/data_options.h"
#include "model/table.h"

namespace opdock {

inline constexpr std::string_view kConllLayout = "CoNLL has one token a line, and a blank line after each sentence";

/// From a row's first cell to its last, as the file has it.
std::string_view row_text(const Table& table, int64_t row);

/// Running text, CSV and CoNLL-U.
void refuse_lookalikes(const Table& table, const DataOptions& options);
/// Nothing, unless the model reads a column that only counts each sentence's tokens.
std::string doubt_about_token_numbers(const Table& table, const DataOptions& options);

}  // namespace opdock
