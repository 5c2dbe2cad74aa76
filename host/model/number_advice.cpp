#include "model/number_advice.h"

#include <algorithm>
#include <array>

#include "core/json.h"
#include "model/text.h"

namespace opdock {
namespace {

constexpr std::string_view kDigits = "0123456789";

bool marks_a_gap(const std::string& lower) {
  constexpr std::array kMarks = {"na",  "n/a", "n.a.", "#n/a", "<na>", "nan", "-nan", "null",    "none",   "nil",
                                 "\\n", "?",   "-",    "--",   "–",    "—",   ".",    "missing", "unknown"};
  const bool is_spreadsheet_error = lower.starts_with('#') && (lower.ends_with('!') || lower.ends_with('?'));
  return is_spreadsheet_error || std::ranges::count(kMarks, lower) > 0;
}

// Such as 1,234 and 1 234 567.5, but not 0,123 or 12,34.
bool has_parted_thousands(std::string_view text) {
  text.remove_prefix(text.find_first_of("+-") == 0 ? 1 : 0);
  const size_t first_mark = text.find_first_not_of(kDigits);
  if (first_mark == 0 || first_mark > 3 || text[0] == '0') return false;
  const std::string_view mark = first_characters(text.substr(first_mark), 1);
  constexpr std::array kMarks = {",", ".", " ", "'", "_", "’", "\u00A0", "\u202F"};
  const std::string_view rest = text.substr(first_mark + mark.size());
  return std::ranges::count(kMarks, mark) > 0 && std::min(rest.find_first_not_of(kDigits), rest.size()) == 3 &&
         kDigits.find(rest.back()) != std::string_view::npos;
}

}  // namespace

std::string advice_on_number(std::string_view text, std::string_view for_words) {
  const std::string lower = lower_case(text);
  if (marks_a_gap(lower))
    return fmt::format(R"(if it marks an empty cell, add "missing": [{}] under "data")", json_string(text));
  if (lower.ends_with("inf") || lower.ends_with("infinity")) return "a number must be finite";
  if (has_parted_thousands(text)) return "if that mark parts the thousands, save the file without it";
  std::string with_point(text);
  std::ranges::replace(with_point, ',', '.');
  if (number_in(with_point)) return "write its decimal mark as a point";
  if (number_in(folded(text))) return "write it in digits of the usual width";
  if (text.starts_with("−")) return "write its minus sign as a hyphen";
  const size_t first = text.find_first_of(kDigits);
  const size_t end = text.find_last_of(kDigits) + 1;
  if (first != std::string_view::npos && word_shape(text.substr(0, first)).find_first_of("xX") == std::string::npos &&
      text.substr(first, end - first).find_first_not_of("0123456789.,") == std::string_view::npos)
    return fmt::format("save the column as plain numbers, with no unit or currency sign; or else {}", for_words);
  return fmt::format("mend the cell, or else {}", for_words);
}

}  // namespace opdock
