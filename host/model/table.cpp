#include "model/table.h"

#include <algorithm>
#include <cmath>

#include "core/wording.h"
#include "model/number_advice.h"
#include "model/text.h"
#include "model/vocabulary.h"

namespace opdock {
namespace {

// The last row of a column that had each.
struct DecimalMarks {
  std::optional<int64_t> point;
  std::optional<int64_t> comma;
};

double number_at(const Table& table, int64_t row, int column, bool is_label, DecimalMarks& marks) {
  const std::string_view text = trimmed(table.cell(row, column));
  if (table.is_empty(text)) return NAN;
  const auto name = [&] { return in_quotes(table.names()[column]); };
  std::optional<double> value = number_in(text);
  if (table.has_decimal_commas && text.find_first_of(".,") != std::string_view::npos) {
    (value ? marks.point : marks.comma) = row;
    std::string with_point(text);
    std::ranges::replace(with_point, ',', '.');
    value = number_in(with_point);
  }
  if (!value) {
    if (const std::string word = lower_case(text); word == "true" || word == "false") return word == "true" ? 1 : 0;
    const char* const for_words =
        is_label ? R"(feed the column as a "class")" : R"(list its column under "categories", or under "except")";
    table.refuse(row, "{} is {}, which is no number; {}", name(), in_quotes(text), advice_on_number(text, for_words));
  }
  if (marks.point && marks.comma) {
    table.refuse(row, "{} has a point on line {} and a comma on line {}, so either could part the thousands", name(),
                 table.places[*marks.point], table.places[*marks.comma]);
  }
  if (table.has_decimal_commas && text.size() > 4 && text[text.size() - 4] == '.') {
    table.refuse(
        row, "{} is {}, and the file has decimal commas, so the point could part the thousands; write it without one",
        name(), text);
  }
  if (std::abs(*value) > kLargestNumber)
    table.refuse(row, "{} is {}, and the limit is ±{}", name(), text, kLargestNumber);
  return *value;
}

}  // namespace

void require_table_fits(int64_t rows, int64_t columns) {
  if (columns > kMostColumns) fail(ErrorKind::limit, "it has {} columns, and the limit is {}", columns, kMostColumns);
  if (rows * columns > kMostCells) fail(ErrorKind::limit, "it has more cells than the limit of {}", kMostCells);
}

bool Table::is_empty(std::string_view text) const {
  return text.empty() || std::ranges::find(missing, text) != missing.end();
}

void Table::name_columns(std::vector<std::string> names) {
  names_ = std::move(names);
  columns_.clear();
  for (int column = 0; column < std::ssize(names_); ++column) columns_[folded(names_[column])].push_back(column);
}

std::optional<int> Table::find(std::string_view name) const {
  const auto found = columns_.find(folded(name));
  if (found == columns_.end()) return std::nullopt;
  const std::vector<int>& named = found->second;
  if (named.size() > 1) fail("columns {} and {} are both named {}", named[0] + 1, named[1] + 1, in_quotes(name));
  return named[0];
}

void Table::refuse_empty(int64_t row, std::string_view name) const {
  refuse(row, R"({} is empty; fill it, or train with "empty": "mean" or "zero")", in_quotes(name));
}

int Table::column(std::string_view name) const {
  if (const std::optional<int> found = find(name)) return *found;
  if (omits_zeros && number_in(name)) return -1;
  fail("it has no column {}{}", in_quotes(name), suggestion(name, names_));
}

std::vector<std::vector<double>> Table::numbers(std::span<const int> columns, bool is_label) const {
  std::vector<std::vector<double>> values(columns.size(), std::vector<double>(rows()));
  std::vector<DecimalMarks> marks(columns.size());
  for (int64_t row = 0; row < rows(); ++row) {
    for (size_t at = 0; at < columns.size(); ++at)
      values[at][row] = number_at(*this, row, columns[at], is_label, marks[at]);
  }
  return values;
}

std::vector<double> Table::numbers(int column, bool is_label) const {
  return std::move(numbers(std::span(&column, 1), is_label).front());
}

void Table::add_row(int64_t place, const std::vector<std::string_view>& row) {
  require_table_fits(rows() + 1, std::ssize(row));
  places.push_back(place);
  cells.insert(cells.end(), row.begin(), row.end());
}

void Table::group_by(std::string_view name) {
  const int key = column(name);
  group_name = name;
  Vocabulary seen;
  bool is_on_each_row = false;
  for (int64_t row = 1; row < rows() && !is_on_each_row; ++row)
    is_on_each_row = !is_empty(cell(row, key)) && cell(row, key) == cell(row - 1, key);
  for (int64_t row = 0; row < rows(); ++row) {
    const std::string_view value = cell(row, key);
    if (is_empty(value) && row > 0 && !is_on_each_row) continue;
    if (is_empty(value)) {
      refuse(row, "{} is empty, so the row belongs to no group; give it on every row, or only on each group's first",
             in_quotes(name));
    }
    const int32_t group = seen.add(value);
    if (group == std::ssize(offsets)) offsets.push_back(row);
    if (group + 1 != std::ssize(offsets)) {
      refuse(row, "{} is {}, as on line {}, but other rows lie between; sort the file by it", in_quotes(name),
             in_quotes(value), places[offsets[group]]);
    }
  }
  offsets.push_back(rows());
}

}  // namespace opdock
