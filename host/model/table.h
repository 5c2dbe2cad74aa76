// Rows of text in named columns: what every data file and request becomes before it is encoded.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "core/fail.h"
#include "model/items.h"

namespace opdock {

/// How often each thing happened that a report should mention, such as "empty_cells".
using Counts = std::map<std::string, int64_t>;

inline constexpr int kMostColumns = 10'000;
inline constexpr int64_t kMostCells = int64_t{1} << 28;
/// Of an SVMlight file that has a column for each. The label, the query and feature 0 are columns too.
inline constexpr int kLargestDenseFeature = kMostColumns - 3;

class Table {
 public:
  std::vector<std::string_view> cells;  ///< Row by row. Whoever made the table owns the text.
  std::vector<int64_t> places;          ///< Each row's number in errors.
  std::string_view place_name = "line";
  std::vector<int64_t> offsets;      ///< Where each sentence or query starts, and the end. Empty if rows stand alone.
  std::string group_name;            ///< The column that the offsets came from, if one did.
  std::vector<std::string> missing;  ///< Texts that mean an empty cell.
  bool omits_zeros = false;          ///< A column that it lacks holds zeros.
  bool has_semicolons = false;       ///< As files have where a comma is the decimal mark, and a point parts thousands.
  bool has_decimal_commas = false;
  bool has_numeric_labels = false;    ///< Then labels of one value are one class, however they are written.
  bool has_exact_labels = false;      ///< Then any two texts are two classes, and one class is enough.
  Counts passed_over;                 ///< Lines that are no rows, by kind.
  std::vector<std::string> warnings;  ///< Where its reader had to guess.
  /// In place of a column of items, and of a column for each of SVMlight's features, where NaN is an empty cell.
  std::shared_ptr<const detail::Items> items;
  std::shared_ptr<const FeatureLists> numbered;

  const std::vector<std::string>& names() const { return names_; }
  void name_columns(std::vector<std::string> names);

  int64_t rows() const { return std::ssize(places); }
  std::string_view cell(int64_t row, int column) const {
    return column < 0 ? "0" : cells[row * names_.size() + column];
  }
  bool is_empty(std::string_view text) const;

  /// Letter case and Unicode form do not matter. A name that two columns have is refused.
  std::optional<int> find(std::string_view name) const;
  int column(std::string_view name) const;
  /// NaN for each empty cell.
  std::vector<double> numbers(int column, bool is_label = false) const;
  /// The same for several columns, in one pass over the rows.
  std::vector<std::vector<double>> numbers(std::span<const int> columns, bool is_label = false) const;

  /// Refuses a row past the limits.
  void add_row(int64_t place, const std::vector<std::string_view>& row);
  /// Rows with one value there must be neighbours. It may be on only the first row of each group.
  void group_by(std::string_view name);

  template <class... Parts>
  [[noreturn]] void refuse(int64_t row, fmt::format_string<Parts...> format, Parts&&... parts) const {
    fail("{} {}: {}", place_name, places[row], fmt::format(format, std::forward<Parts>(parts)...));
  }
  [[noreturn]] void refuse_empty(int64_t row, std::string_view name) const;

 private:
  std::vector<std::string> names_;
  std::unordered_map<std::string, std::vector<int>> columns_;  ///< By their folded names.
};

/// Refuses a table of this size if it is past the limits.
void require_table_fits(int64_t rows, int64_t columns);

}  // namespace opdock
