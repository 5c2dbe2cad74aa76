#include "model/text.h"

#include <boost/locale/encoding_utf.hpp>
#include <charconv>
#include <clocale>
#include <cmath>
#include <cwctype>

#include "core/fail.h"

namespace opdock {
namespace {

using boost::locale::conv::utf_to_utf;

locale_t unicode() {
  static const locale_t locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  if (!locale) fail("the system has no C.UTF-8 locale");
  return locale;
}

std::wstring characters_of(std::string_view text) {
  return utf_to_utf<wchar_t>(text.data(), text.data() + text.size());
}

bool starts_character(char byte) { return (byte & 0xC0) != 0x80; }

}  // namespace

bool is_utf8(const std::string& bytes) { return utf_to_utf<char>(bytes) == bytes; }

std::string lower_case(std::string_view text) {
  std::wstring characters = characters_of(text);
  for (wchar_t& each : characters) each = static_cast<wchar_t>(towlower_l(each, unicode()));
  return utf_to_utf<char>(characters);
}

std::string word_shape(std::string_view text) {
  std::wstring shape;
  for (wchar_t each : characters_of(text)) {
    if (iswalnum_l(each, unicode())) each = iswupper_l(each, unicode()) ? L'X' : iswdigit(each) ? L'd' : L'x';
    if (!shape.ends_with(each)) shape += each;
  }
  return utf_to_utf<char>(shape);
}

std::string_view first_characters(std::string_view text, int count) {
  size_t end = 0;
  while (end < text.size() && (!starts_character(text[end]) || count-- > 0)) ++end;
  return text.substr(0, end);
}

std::string_view last_characters(std::string_view text, int count) {
  size_t begin = text.size();
  while (begin > 0 && count > 0) count -= starts_character(text[--begin]) ? 1 : 0;
  return text.substr(begin);
}

std::string_view trimmed(std::string_view text) {
  const auto is_space = [](char each) { return each == ' ' || each == '\t'; };
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  return text;
}

std::optional<double> number_in(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size() || !std::isfinite(number)) return std::nullopt;
  return number;
}

}  // namespace opdock
