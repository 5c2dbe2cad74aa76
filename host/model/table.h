// Rows of text in named columns: what every data file and request becomes before it is encoded.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/fail.h"

namespace opdock {

/// How often each thing happened that a report should mention, such as "empty_cells".
using Counts = std::map<std::string, int64_t>;

inline constexpr int kMostColumns = 10'000;
inline constexpr int64_t kMostCells = int64_t{1} << 28;

struct Table {
  std::vector<std::string> names;
  std::vector<std::string_view> cells;  ///< Row by row. Whoever made the table owns the text.
  std::vector<int64_t> places;          ///< Each row's number in errors.
  std::string_view place_name = "line";
  std::vector<int64_t> offsets;      ///< Where each sentence or query starts, and the end. Empty if rows stand alone.
  std::string group_name;            ///< The column that the offsets came from, if one did.
  std::vector<std::string> missing;  ///< Texts that mean an empty cell.
  bool omits_zeros = false;          ///< A column that it lacks holds zeros.
  bool has_semicolons = false;       ///< As files have where a comma is the decimal mark, and a point parts thousands.
  bool has_decimal_commas = false;
  bool has_numeric_labels = false;  ///< Then labels of one value are one class, however they are written.
  Counts passed_over;               ///< Lines that are no rows, by kind.

  int64_t rows() const { return std::ssize(places); }
  std::string_view cell(int64_t row, int column) const { return column < 0 ? "0" : cells[row * names.size() + column]; }
  bool is_empty(std::string_view text) const;

  /// Letter case and Unicode form do not matter. A name that two columns have is refused.
  std::optional<int> find(std::string_view name) const;
  int column(std::string_view name) const;
  /// NaN for each empty cell.
  std::vector<double> numbers(int column) const;

  /// Refuses a row past the limits.
  void add_row(int64_t place, const std::vector<std::string_view>& row);
  /// Rows with one value there must be neighbours.
  void group_by(std::string_view name);

  template <class... Parts>
  [[noreturn]] void refuse(int64_t row, fmt::format_string<Parts...> format, Parts&&... parts) const {
    fail("{} {}: {}", place_name, places[row], fmt::format(format, std::forward<Parts>(parts)...));
  }
};

/// Refuses a table of this size if it is past the limits.
void require_table_fits(int64_t rows, int64_t columns);

}  // namespace opdock
