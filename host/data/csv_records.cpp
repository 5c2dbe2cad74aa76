#include "data/csv_records.h"

#include <csv.h>

#include <algorithm>
#include <memory>

#include "core/fail.h"
#include "model/text.h"

namespace opdock {
namespace {

struct Reading {
  CsvRecord record;
  bool is_complete = true;
  bool is_out_of_memory = false;
};

// No exception may pass through the library.
void take_cell(void* bytes, size_t size, void* context) {
  auto& reading = *static_cast<Reading*>(context);
  try {
    reading.record.cells.emplace_back(std::string_view(static_cast<const char*>(bytes), size));
  } catch (const std::bad_alloc&) {
    reading.is_out_of_memory = true;
  }
}

void end_record(int /*terminator*/, void* context) { static_cast<Reading*>(context)->is_complete = true; }

bool looks_like_formula(std::string_view text) {
  const size_t first = text.find_first_not_of(" \t\r\n");
  if (first == std::string_view::npos || std::string_view("=+-@").find(text[first]) == std::string_view::npos)
    return false;
  std::string with_point(text);
  std::ranges::replace(with_point, ',', '.');
  return !number_in(trimmed(with_point));
}

}  // namespace

void for_each_record(const TextFile& file, char separator, const std::function<bool(const CsvRecord&)>& visit) {
  csv_parser parser{};
  csv_init(&parser, 0);
  const std::unique_ptr<csv_parser, void (*)(csv_parser*)> freeing(&parser, csv_free);
  csv_set_delim(&parser, separator);
  Reading reading;
  const auto parse = [&](std::string_view text) {
    const size_t taken = csv_parse(&parser, text.data(), text.size(), take_cell, end_record, &reading);
    if (reading.is_out_of_memory || csv_error(&parser) == CSV_ENOMEM) throw std::bad_alloc();
    return taken == text.size();
  };
  file.for_each_line([&](const TextFile::Line& line) {
    // A stray quote within a line is only text. One that swallows whole lines must end properly, or rows are lost.
    csv_set_opts(&parser, reading.is_complete ? CSV_REPALL_NL : CSV_REPALL_NL | CSV_STRICT);
    if (std::exchange(reading.is_complete, false)) {
      reading.record.line = line.number;
      reading.record.cells.clear();
    }
    reading.record.end = line.end;
    if (!parse(line.text) || !parse("\n")) return false;
    return !reading.is_complete || visit(reading.record);
  });
  if (!reading.is_complete) fail("line {}: a quote opens a cell, and none closes it", reading.record.line);
}

std::string csv_cell(std::string_view text, char separator) {
  std::string cell = (looks_like_formula(text) ? "'" : "") + std::string(text);
  // A spreadsheet may be set to cut at another separator, and what follows that must not become a formula either.
  const bool is_number = separator != ',' && cell.find_first_not_of("+-0123456789,eE") == std::string::npos &&
                         cell.find(",-") == std::string::npos && cell.find(",+") == std::string::npos;
  const bool is_plain = cell.find_first_of({separator, '"', '\n', '\r', ',', ';', '\t'}) == std::string::npos;
  if (is_number || (is_plain && cell == trimmed(cell))) return cell;
  std::string quoted(csv_write(nullptr, 0, cell.data(), cell.size()), ' ');
  csv_write(quoted.data(), quoted.size(), cell.data(), cell.size());
  return quoted;
}

std::string_view without_guard(std::string_view cell) {
  return cell.starts_with('\'') && looks_like_formula(cell.substr(1)) ? cell.substr(1) : cell;
}

}  // namespace opdock
