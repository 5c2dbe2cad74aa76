#include "model/table.h"

#include <algorithm>
#include <cmath>

#include "core/wording.h"
#include "model/number_advice.h"
#include "model/text.h"
#include "model/vocabulary.h"

namespace opdock {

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

std::vector<double> Table::numbers(int column, bool is_label) const {
  std::vector<double> values(rows(), NAN);
  std::optional<int64_t> row_with[2];  // A point, and a comma.
  for (int64_t row = 0; row < rows(); ++row) {
    const std::string_view text = trimmed(cell(row, column));
    if (is_empty(text)) continue;
    std::optional<double> value = number_in(text);
    if (has_decimal_commas && text.find_first_of(".,") != std::string_view::npos) {
      row_with[value ? 0 : 1] = row;
      std::string with_point(text);
      std::ranges::replace(with_point, ',', '.');
      value = number_in(with_point);
    }
    if (const std::string word = value ? "" : lower_case(text); word == "true" || word == "false")
      value = word == "true" ? 1 : 0;
    if (!value) {
      const char* const for_words =
          is_label ? R"(feed the column as a "class")" : R"(list its column under "categories", or under "except")";
      refuse(row, "{} is {}, which is no number; {}", in_quotes(names_[column]), in_quotes(text),
             advice_on_number(text, for_words));
    }
    if (row_with[0] && row_with[1]) {
      refuse(row, "{} has a point on line {} and a comma on line {}, so either could part the thousands",
             in_quotes(names_[column]), places[*row_with[0]], places[*row_with[1]]);
    }
    if (has_decimal_commas && text.size() > 4 && text[text.size() - 4] == '.') {
      refuse(row,
             "{} is {}, and the file has decimal commas, so the point could part the thousands; write it without one",
             in_quotes(names_[column]), text);
    }
    if (std::abs(*value) > kLargestNumber)
      refuse(row, "{} is {}, and the limit is ±{}", in_quotes(names_[column]), text, kLargestNumber);
    values[row] = *value;
  }
  return values;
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
