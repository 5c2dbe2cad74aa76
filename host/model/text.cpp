#include "model/text.h"

#include <utf8proc.h>

#include <algorithm>
#include <boost/locale/encoding_utf.hpp>
#include <charconv>
#include <clocale>
#include <cmath>
#include <cstdlib>
#include <cwctype>
#include <memory>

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

utf8proc_int32_t of_usual_width(utf8proc_int32_t character, void* /*context*/) {
  const int kind = utf8proc_get_property(character)->decomp_type;
  if (kind != UTF8PROC_DECOMP_TYPE_WIDE && kind != UTF8PROC_DECOMP_TYPE_NARROW && kind != UTF8PROC_DECOMP_TYPE_NOBREAK)
    return character;
  utf8proc_int32_t usual = 0;
  const auto options = static_cast<utf8proc_option_t>(UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT);
  return utf8proc_decompose_char(character, &usual, 1, options, nullptr) == 1 ? usual : character;
}

std::string normalised(std::string_view text, utf8proc_custom_func change) {
  utf8proc_uint8_t* made = nullptr;
  const utf8proc_ssize_t size =
      utf8proc_map_custom(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &made,
                          static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE), change, nullptr);
  const std::unique_ptr<void, void (*)(void*)> freeing(made, std::free);
  if (size == UTF8PROC_ERROR_NOMEM) throw std::bad_alloc();
  return size < 0 ? std::string(text) : std::string(made, made + size);  // What is not UTF-8 has no forms.
}

}  // namespace

bool is_utf8(const std::string& bytes) { return utf_to_utf<char>(bytes) == bytes; }

size_t size_of_first_character(std::string_view text) {
  utf8proc_int32_t character = 0;
  const auto* const bytes = reinterpret_cast<const utf8proc_uint8_t*>(text.data());
  return std::max<utf8proc_ssize_t>(utf8proc_iterate(bytes, std::ssize(text), &character), 0);
}

std::string lower_case(std::string_view text) {
  std::wstring characters = characters_of(text);
  for (wchar_t& each : characters) each = static_cast<wchar_t>(towlower_l(each, unicode()));
  return utf_to_utf<char>(characters);
}

bool may_compose(std::string_view text) {
  constexpr unsigned char kFirstAccent = 0xCC;  // The lead byte of U+0300. Every character below is in normal form.
  return std::ranges::any_of(text, [](unsigned char byte) { return byte >= kFirstAccent; });
}

std::string composed(std::string_view text) {
  return may_compose(text) ? normalised(text, nullptr) : std::string(text);
}

std::string folded(std::string_view text) {
  const bool is_ascii = std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; });
  return is_ascii ? lower_case(text) : composed(lower_case(normalised(text, of_usual_width)));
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

std::optional<int32_t> feature_number_in(std::string_view text) {
  int32_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size() || text[0] == '-') return std::nullopt;
  return number;
}

std::string_view as_plain_integer(std::string_view text) {
  const size_t sign = text.starts_with('+') || text.starts_with('-') ? 1 : 0;
  const size_t end = std::min(text.find_first_not_of("0123456789", sign), text.size());
  const bool is_whole = end == text.size() || (text[end] == '.' && end + 1 < text.size() &&
                                               text.find_first_not_of('0', end + 1) == std::string_view::npos);
  if (end == sign || !is_whole || (text[sign] == '0' && end > sign + 1)) return text;
  return text.substr(0, end).substr(text.starts_with('+') ? 1 : 0);
}

}  // namespace opdock
