// Reads and writes the records of a CSV file, through libcsv.
#pragma once

#include <vector>

#include "data/text_file.h"

namespace opdock {

struct CsvRecord {
  int64_t line = 0;  ///< Where it starts.
  std::vector<std::string> cells;
  std::string_view end;  ///< Of its last line.
};

/// A blank line is a record with no cells. It stops when `visit` returns false.
void for_each_record(const TextFile& file, char separator, const std::function<bool(const CsvRecord&)>& visit);

/// Quoted if it has to be. Text that a spreadsheet would run as a formula gets an apostrophe before it.
std::string csv_cell(std::string_view text, char separator);
/// Takes that apostrophe off again.
std::string_view without_guard(std::string_view cell);

}  // namespace opdock
