// CSV and TSV with a header. The columns that the config names show which line is the header, and what parts it.
#include <algorithm>
#include <set>

#include "core/wording.h"
#include "data/csv_records.h"
#include "data/data_file.h"
#include "data/formulas.h"
#include "model/text.h"

namespace opdock {
namespace {

constexpr int64_t kLatestHeader = 100;

struct Header {
  char separator = ',';
  int64_t line = 0;
  std::vector<std::string> names;
  std::vector<std::string> lacking;

  /// A title may hold a column's name too, but it has fewer cells.
  bool is_better_than(const Header& other) const {
    if (other.line == 0) return true;
    return lacking.size() != other.lacking.size() ? lacking.size() < other.lacking.size()
                                                  : names.size() > other.names.size();
  }
};

bool is_blank(const CsvCell& cell) { return trimmed(cell.text).empty(); }

Header header_from(const CsvRecord& record, char separator, const std::vector<std::string>& needed) {
  Header header{separator, record.line, {}, {}};
  std::set<std::string> present;
  for (const CsvCell& cell : record.cells)
    present.insert(folded(header.names.emplace_back(trimmed(without_guard(cell.text)))));
  while (!header.names.empty() && header.names.back().empty()) header.names.pop_back();
  for (const std::string& name : needed) {
    if (!present.contains(folded(name))) header.lacking.push_back(name);
  }
  return header;
}

Header find_header(const TextFile& file, const std::vector<std::string>& needed) {
  Header best;
  for (const char separator : {',', ';', '\t', '|'}) {
    try {
      for_each_record(file, separator, /*width=*/0, [&](const CsvRecord& record) {
        Header header = header_from(record, separator, needed);
        if (header.is_better_than(best)) best = std::move(header);
        return record.line < kLatestHeader;
      });
    } catch (const Error&) {
      // Quotes make no sense with the wrong separator. With the right one, the reading itself reports them.
      continue;
    }
  }
  if (best.names.empty()) fail("it has no header");
  if (!best.lacking.empty()) {
    fail("no header in its first {} lines has the column {}; line {} comes closest{}", kLatestHeader,
         in_quotes(best.lacking[0]), best.line, suggestion(best.lacking[0], best.names));
  }
  return best;
}

class CsvFile final : public DataFile {
 public:
  CsvFile(TextFile file, const DataOptions& options)
      : DataFile(std::move(file)), header_(find_header(file_, options.needed)) {
    table_.name_columns(header_.names);
    expect_columns(table_.names().size(), [this](std::string_view line) { return holds_whole_row(line); });
    cells_.reserve(file_.text().size());  // Cells only shrink, so this never moves.
    for_each_record(file_, header_.separator, table_.names().size(), [&](const CsvRecord& record) {
      if (std::ranges::all_of(record.cells, is_blank)) {
        ++table_.passed_over["empty_rows"];
      } else if (record.line < header_.line) {
        ++table_.passed_over["title_lines"];
      } else if (record.line > header_.line) {
        add(record);
      }
      return true;
    });
    table_.has_semicolons = header_.separator == ';';
    table_.has_decimal_commas = has_decimal_commas();
  }

 private:
  // Unlike an empty row, or one of the lines of a long cell.
  bool holds_whole_row(std::string_view line) const {
    const int64_t separators = std::ranges::count(line, header_.separator);
    return separators < std::ssize(line) && separators + 1 >= std::ssize(table_.names());
  }

  void add(const CsvRecord& record) {
    const size_t width = table_.names().size();
    if (record.cells.size() < width ||
        !std::all_of(record.cells.begin() + std::ssize(table_.names()), record.cells.end(), is_blank))
      fail("line {}: it has {} cells, but the header on line {} has {}", record.line, record.cells.size(), header_.line,
           width);
    std::vector<std::string_view> row(width);
    for (size_t column = 0; column < width; ++column) {
      const size_t start = cells_.size();
      row[column] = std::string_view(cells_.append(without_guard(record.cells[column].text))).substr(start);
    }
    table_.add_row(record.line, row);
  }

  std::string unused_name(std::string name) const {
    while (std::ranges::count(table_.names(), name, lower_case) > 0) name += "_";
    return name;
  }

  bool has_decimal_commas() const {
    return table_.has_semicolons && std::ranges::any_of(table_.cells, [](std::string_view cell) {
             const size_t comma = cell.find(',');
             return comma != std::string_view::npos && number_in(std::string(cell).replace(comma, 1, "."));
           });
  }

  std::string text_with(const Additions& additions, Counts& counts) const override {
    const auto new_cell = [&](std::string cell) {
      if (table_.has_decimal_commas && number_in(cell)) std::ranges::replace(cell, '.', ',');
      if (is_formula(cell)) {
        cell.insert(0, kGuard);
        ++counts["guarded_cells"];
      }
      return header_.separator + csv_cell(cell, header_.separator);
    };
    const bool with_probabilities = !additions.probabilities.empty();
    Splice text(file_.text());
    int64_t row = 0;
    for_each_record(file_, header_.separator, table_.names().size(), [&](const CsvRecord& record) {
      std::string added;
      if (record.line == header_.line) {
        added = new_cell(unused_name("prediction")) + (with_probabilities ? new_cell(unused_name("probability")) : "");
      } else if (row < table_.rows() && record.line == table_.places[row]) {
        added =
            new_cell(additions.predictions[row]) + (with_probabilities ? new_cell(additions.probabilities[row]) : "");
        ++row;
      }
      for (size_t column = 0; column < record.cells.size(); ++column) {
        const CsvCell& cell = record.cells[column];
        if (is_formula(cell.text)) {
          const std::string_view written = trimmed(cell.source);
          text.insert_after(written.substr(0, written.starts_with('"') ? 1 : 0), kGuard);
          ++counts["guarded_cells"];
        }
        if (column + 1 == table_.names().size()) text.insert_after(cell.source, added);
      }
      return true;
    });
    return text.finish();
  }

  Header header_;
  std::string cells_;
};

}  // namespace

std::unique_ptr<DataFile> read_csv(TextFile file, const DataOptions& options) {
  return std::make_unique<CsvFile>(std::move(file), options);
}

}  // namespace opdock
