// Reads and writes the records of a CSV file.
#pragma once

#include <vector>

#include "data/text_file.h"

namespace opdock {

struct CsvCell {
  std::string text;
  std::string_view source;  ///< All that the file has between the separators around it.
};

struct CsvRecord {
  int64_t line = 0;  ///< Where it starts.
  std::vector<CsvCell> cells;
};

/// A blank line is a record with no cells. It stops when `visit` returns false.
/// `width` is the header's, if that is known. It tells a quotation mark that is a token from one that opens a cell.
void for_each_record(const TextFile& file, char separator, size_t width,
                     const std::function<bool(const CsvRecord&)>& visit);

/// Quoted if it has to be.
std::string csv_cell(std::string_view text, char separator);

}  // namespace opdock
