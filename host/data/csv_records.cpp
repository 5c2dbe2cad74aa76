#include "data/csv_records.h"

#include <algorithm>
#include <iomanip>
#include <sstream>

#include "core/fail.h"
#include "model/text.h"

namespace opdock {
namespace {

// Reads the records of one file, a line at a time. It keeps each cell's place in the file, which no library tells.
class RecordParser {
 public:
  explicit RecordParser(char separator) : separator_(separator) {}

  const CsvRecord& record() const { return record_; }
  bool is_complete() const { return !is_within_quotes_; }

  /// Returns false for a quote that is out of place.
  bool take(const TextFile::Line& line) {
    // A stray quote within a line is only text. One that swallows whole lines must end properly, or rows are lost.
    const bool is_strict = is_within_quotes_;
    if (!is_within_quotes_) record_ = {line.number, {}};
    if (!is_within_quotes_ && after_spaces(line.text).empty()) return true;
    for (std::string_view rest = line.text;; rest.remove_prefix(1)) {
      if (!is_within_quotes_) begin_cell(rest);
      const bool is_proper = is_within_quotes_ ? read_quoted(rest) : read_plain(rest);
      if (is_strict && !is_proper) return is_within_quotes_ = true, false;
      std::string_view& source = record_.cells.back().source;
      source = {source.data(), rest.data()};
      if (rest.empty()) return true;
    }
  }

 private:
  std::string_view after_spaces(std::string_view text) const {
    return text.substr(std::min(text.find_first_not_of(separator_ == '\t' ? " " : " \t"), text.size()));
  }

  void begin_cell(std::string_view& rest) {
    record_.cells.push_back({{}, rest});
    rest = after_spaces(rest);
    is_within_quotes_ = rest.starts_with('"');
    rest.remove_prefix(is_within_quotes_ ? 1 : 0);
  }

  // These two stop at the separator or the line's end, and return whether no quote was stray.
  bool read_plain(std::string_view& rest) {
    const std::string_view cell = rest.substr(0, rest.find(separator_));
    record_.cells.back().text = trimmed(cell);
    rest.remove_prefix(cell.size());
    return cell.find('"') == std::string_view::npos;
  }

  bool read_quoted(std::string_view& rest) {
    std::string& text = record_.cells.back().text;
    bool is_proper = true;
    for (size_t quote = rest.find('"'); quote != std::string_view::npos; quote = rest.find('"')) {
      text += rest.substr(0, quote);
      rest.remove_prefix(quote + 1);
      if (const std::string_view next = after_spaces(rest); next.empty() || next[0] == separator_) {
        rest = next;
        is_within_quotes_ = false;
        return is_proper;
      }
      text += '"';
      is_proper &= rest.starts_with('"');
      rest.remove_prefix(rest.starts_with('"') ? 1 : 0);
    }
    text.append(rest) += '\n';
    rest.remove_prefix(rest.size());
    return is_proper;
  }

  char separator_;
  CsvRecord record_;
  bool is_within_quotes_ = false;
};

// Whether the line has that many cells if quotes mean nothing, and after them only empty ones.
bool is_whole_row(std::string_view line, char separator, size_t width) {
  const size_t filled = line.find_last_not_of(std::string{separator, ' '}) + 1;
  const auto cells_in = [&](std::string_view text) {
    return static_cast<size_t>(std::ranges::count(text, separator)) + 1;
  };
  return width > 0 && cells_in(line) >= width && cells_in(line.substr(0, filled)) <= width;
}

// Programs write files with tabs both with quoting and without. If a line is a whole row as it stands, and so is the
// next, no quote in it can hide a tab or a line's end.
bool stands_alone(const TextFile& file, const TextFile::Line& line, size_t width) {
  if (line.text.find('"') == std::string_view::npos || !is_whole_row(line.text, '\t', width)) return false;
  std::string_view rest(line.text.end(), file.text().end());
  const size_t next = rest.find_first_not_of(" \t\r\n");
  if (next == std::string_view::npos) return true;
  rest.remove_prefix(rest.find_last_of("\r\n", next) + 1);
  return is_whole_row(rest.substr(0, rest.find_first_of("\r\n")), '\t', width);
}

// Only what is quoted as a whole, with each quote inside doubled, loses its quotes.
std::string unquoted(std::string_view cell) {
  if (cell.size() < 2 || !cell.starts_with('"') || !cell.ends_with('"')) return std::string(cell);
  std::string text;
  for (size_t at = 1; at + 1 < cell.size(); ++at) {
    if (cell[at] == '"') {
      ++at;
      if (cell[at] != '"' || at + 1 == cell.size()) return std::string(cell);
    }
    text += cell[at];
  }
  return text;
}

CsvRecord cut_at_tabs(const TextFile::Line& line) {
  CsvRecord record{line.number, {}};
  for (size_t begin = 0, end = 0; begin <= line.text.size(); begin = end + 1) {
    end = std::min(line.text.find('\t', begin), line.text.size());
    const std::string_view source = line.text.substr(begin, end - begin);
    record.cells.push_back({unquoted(trimmed(source)), source});
  }
  return record;
}

// Such a cell runs from one mark that stands alone to another, over lines.
bool lies_between_lone_quotes(const CsvCell& cell, char separator) {
  const std::string_view text = cell.text;
  const auto is_edge = [&](char each) { return each == separator || each == '\n'; };
  return text.find('\n') != std::string_view::npos && is_edge(text.front()) && is_edge(text.back());
}

}  // namespace

void for_each_record(const TextFile& file, char separator, size_t width,
                     const std::function<bool(const CsvRecord&)>& visit) {
  RecordParser parser(separator);
  int64_t lines = 0;  // Of the present record, without blank ones.
  int64_t whole_rows = 0;
  file.for_each_line([&](const TextFile::Line& line) {
    if (parser.is_complete()) {
      if (separator == '\t' && stands_alone(file, line, width)) return visit(cut_at_tabs(line));
      lines = whole_rows = 0;
    }
    if (!parser.take(line)) return false;
    if (lines == 0 && parser.is_complete()) return visit(parser.record());
    lines += trimmed(line.text).empty() ? 0 : 1;
    whole_rows += is_whole_row(line.text, separator, width) ? 1 : 0;
    if (!parser.is_complete()) return true;

    const auto is_suspect = [&](const CsvCell& cell) { return lies_between_lone_quotes(cell, separator); };
    if (whole_rows >= 2 && (whole_rows == lines || separator == '\t') &&
        std::ranges::any_of(parser.record().cells, is_suspect)) {
      fail(R"(lines {} to {}: they are rows if " is a token, and one row if it opens a cell; write the token as """")",
           parser.record().line, line.number);
    }
    return visit(parser.record());
  });
  if (!parser.is_complete()) fail("line {}: a quote opens a cell, and none closes it", parser.record().line);
}

std::string csv_cell(std::string_view text, char separator) {
  std::string cell(text);
  // A spreadsheet may be set to cut at another separator, and what follows that must not become a formula.
  const bool is_number = separator != ',' && cell.find_first_not_of("+-0123456789,eE") == std::string::npos &&
                         cell.find(",-") == std::string::npos && cell.find(",+") == std::string::npos;
  const bool is_plain = cell.find_first_of({separator, '"', '\n', '\r', ',', ';', '\t'}) == std::string::npos;
  if (is_number || (is_plain && cell == trimmed(cell))) return cell;
  std::ostringstream quoted;
  quoted << std::quoted(cell, '"', '"');
  return quoted.str();
}

}  // namespace opdock
