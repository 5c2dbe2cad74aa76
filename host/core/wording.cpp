#include "core/wording.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <numeric>
#include <utility>

namespace opdock {
namespace {

constexpr size_t kLongestQuote = 80;
constexpr size_t kMostChoicesShown = 16;

bool is_control(unsigned char byte) { return byte < ' ' || byte == 0x7F; }

// Levenshtein's, blind to letter case.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), size_t{0});
  for (const unsigned char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t at = 1; at < row.size(); ++at) {
      const size_t changed = std::tolower(letter) == std::tolower(static_cast<unsigned char>(b[at - 1])) ? 0 : 1;
      diagonal = std::exchange(row[at], std::min({row[at] + 1, row[at - 1] + 1, diagonal + changed}));
    }
  }
  return row.back();
}

}  // namespace

std::string listed(const std::vector<std::string>& items, std::string_view last_word) {
  if (items.size() < 2) return items.empty() ? "" : items[0];
  return fmt::format("{} {} {}", fmt::join(items.begin(), items.end() - 1, ", "), last_word, items.back());
}

std::string suggestion(std::string_view given, const std::vector<std::string>& known) {
  if (known.empty()) return "; there are none";
  given = given.substr(0, kLongestQuote);
  const auto distance = [&](const std::string& name) {
    const size_t edits = edit_distance(given, name.substr(0, kLongestQuote));
    // Leaving off a name's end is as small a slip as two wrong letters.
    return given.size() > 2 && name.starts_with(given) ? std::min<size_t>(edits, 2) : edits;
  };
  const std::string& nearest = *std::ranges::min_element(known, {}, distance);
  if (distance(nearest) <= std::max(given.size(), nearest.size()) / 2) {
    return fmt::format("; did you mean {}?", in_quotes(nearest));
  }
  if (known.size() == 1) return "; the only one is " + known[0];
  return known.size() > kMostChoicesShown ? "" : "; the choices are " + listed(known);
}

std::string in_quotes(std::string_view text) {
  return fmt::format("{:?}{}", text.substr(0, kLongestQuote), text.size() > kLongestQuote ? "..." : "");
}

bool is_identifier(std::string_view name) {
  constexpr std::string_view kDigits = "0123456789";
  constexpr std::string_view kAllowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";
  return !name.empty() && name.find_first_not_of(kAllowed) == std::string_view::npos &&
         name.find_first_of(kDigits) != 0;
}

std::string on_one_line(std::string text) {
  std::ranges::replace_if(text, is_control, ' ');
  return text;
}

}  // namespace opdock
