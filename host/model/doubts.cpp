#include "model/doubts.h"

#include <set>

#include "core/wording.h"
#include "model/text.h"

namespace opdock {
namespace {

bool could_be_thousands(std::string_view text, size_t mark) {
  const size_t first_digit = text.find_first_not_of("+-");
  return mark > first_digit && mark - first_digit <= 3 && text[first_digit] != '0' && text.size() == mark + 4 &&
         text.find_first_not_of("0123456789", mark + 1) == std::string_view::npos;
}

// One cell such as 0,5 or 3,14 settles it for the whole file.
std::string doubt_about_marks(const Table& table, const std::vector<ColumnUse>& read) {
  std::string doubt;
  for (const ColumnUse& use : read) {
    const int column = use.is_number ? table.column(use.name) : -1;
    for (int64_t row = 0; column >= 0 && row < table.rows(); ++row) {
      const std::string_view text = trimmed(table.cell(row, column));
      const size_t mark = text.find_first_of(".,");
      if (mark == std::string_view::npos || table.is_empty(text)) continue;
      if (!could_be_thousands(text, mark)) return {};
      if (!doubt.empty()) continue;
      doubt = fmt::format(
          "{} {}: {} is {}, which is read as a fraction; if the {} parts the thousands, save the file without it",
          table.place_name, table.places[row], in_quotes(use.name), text, text[mark] == ',' ? "comma" : "point");
    }
  }
  return doubt;
}

std::string doubt_about_columns(const Table& table, const std::vector<ColumnUse>& read, Counts& counts) {
  std::set<int32_t> known;
  for (const ColumnUse& use : read) {
    if (const std::optional<int32_t> feature = feature_number_in(use.name)) known.insert(*feature);
  }
  std::vector<int32_t> present;
  for (int column = 0; column < std::ssize(table.names()); ++column) {
    const std::optional<int32_t> feature = feature_number_in(table.names()[column]);
    if (!feature) continue;
    present.push_back(*feature);
    for (int64_t row = 0; !known.contains(*feature) && row < table.rows(); ++row) {
      if (number_in(table.cell(row, column)) != 0) ++counts["unread_features"];
    }
  }
  if (known.empty()) return {};
  return doubt_about_numbering(range_of_features(present), {*known.begin(), *known.rbegin()});
}

}  // namespace

std::string doubt_about_tokens(const Table& table, const std::string& name) {
  const int column = table.column(name);
  const auto is_phrase = [&](int64_t row) { return std::ranges::count(trimmed(table.cell(row, column)), ' ') > 1; };
  // A token may hold spaces. So only rows that stand alone raise a doubt, or most rows when no sentences were marked.
  const int64_t sentences = std::ssize(table.offsets) - 1;
  if (sentences != table.rows() && sentences != 1) return {};
  std::vector<int64_t> phrases;
  for (int64_t row = 0; row < table.rows(); ++row) {
    if (is_phrase(row)) phrases.push_back(row);
  }
  if (std::ssize(phrases) <= (sentences == 1 ? table.rows() / 2 : 0)) return {};
  return fmt::format("{} {}: {} holds several words, which are read as one token; split each sentence into its tokens",
                     table.place_name, table.places[phrases[0]], in_quotes(name));
}

FeatureRange range_of_features(const std::vector<int32_t>& numbers) {
  FeatureRange range = {1, 0};
  for (const int32_t number : numbers) range = {std::min(range.first, number), std::max(range.second, number)};
  return range;
}

std::string doubt_about_numbering(FeatureRange of_file, FeatureRange of_model) {
  const bool starts_earlier = of_file.first == 0 && of_model.first == 1 && of_file.second < of_model.second;
  const bool starts_later = of_file.first == 1 && of_model.first == 0 && of_file.second > of_model.second;
  if (!starts_earlier && !starts_later) return {};
  return fmt::format(
      "its features run from {} to {}, but the model's from {} to {}; number both from the same start, which is "
      "zero_based in scikit-learn",
      of_file.first, of_file.second, of_model.first, of_model.second);
}

std::vector<std::string> doubts_about(const Table& table, const std::vector<ColumnUse>& read, Counts& counts) {
  std::vector<std::string> doubts;
  if (table.has_semicolons) doubts.push_back(doubt_about_marks(table, read));
  if (table.omits_zeros) doubts.push_back(doubt_about_columns(table, read, counts));
  return doubts;
}

}  // namespace opdock
