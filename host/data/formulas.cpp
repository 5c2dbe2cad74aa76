#include "data/formulas.h"

#include <algorithm>
#include <cctype>
#include <string>

#include "model/text.h"

namespace opdock {
namespace {

// From its sign on, or nothing if it has none.
std::string_view from_formula_sign(std::string_view text) {
  const size_t first = text.find_first_not_of(" \t\r\n");
  const bool has_sign = first != std::string_view::npos && std::string_view("=+-@").find(text[first]) != text.npos;
  return has_sign ? trimmed(text.substr(first)) : std::string_view();
}

// With either decimal mark, parted thousands, or a per cent sign.
bool is_spreadsheet_number(std::string_view text) {
  std::string plain(text.substr(0, text.size() - (text.ends_with('%') ? 1 : 0)));
  std::erase_if(plain, [](char each) { return each == ',' || each == '.'; });
  return number_in(plain).has_value();
}

}  // namespace

bool is_formula(std::string_view text) {
  text = from_formula_sign(text);
  const auto is_operand = [](unsigned char byte) { return std::isalnum(byte) != 0 || byte == '"' || byte >= 0x80; };
  if (std::ranges::none_of(text, is_operand)) return false;
  if (text[0] == '=') return true;
  // Only a call or a link can do harm, and those count even in a formula that is unfinished.
  if (text.find_first_of("(|!") != std::string_view::npos) return true;
  return text[0] != '@' && !is_spreadsheet_number(text) && !text.ends_with('-') && !text.ends_with('+');
}

// The first release guarded all that starts with a sign, save a number, and its files must read as they did.
std::string_view without_guard(std::string_view cell) {
  if (!cell.starts_with(kGuard)) return cell;
  std::string guarded(from_formula_sign(cell.substr(1)));
  std::ranges::replace(guarded, ',', '.');
  return guarded.empty() || number_in(guarded) ? cell : cell.substr(1);
}

}  // namespace opdock
