// What features and readers do to UTF-8 text. Letters are Unicode's, whatever the user's locale is.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace opdock {

bool is_utf8(const std::string& bytes);
/// The bytes of the text's first character; 0 if they are no UTF-8.
size_t size_of_first_character(std::string_view text);
std::string lower_case(std::string_view text);
/// In Unicode's normal form C, where a letter and its accent are one character if they can be.
std::string composed(std::string_view text);
/// A quick test. If it is false, composed() changes nothing.
bool may_compose(std::string_view text);
/// The same for texts that differ only in letter case, normal form, or the width of their characters.
std::string folded(std::string_view text);
/// Each run of capitals becomes X, of other letters x, and of digits d. So "McCoy-22" gives "XxXx-d".
std::string word_shape(std::string_view text);
std::string_view first_characters(std::string_view text, int count);
std::string_view last_characters(std::string_view text, int count);

/// Without spaces and tabs at either end.
std::string_view trimmed(std::string_view text);
/// Nothing, unless all of the text is one finite number.
std::optional<double> number_in(std::string_view text);
/// Nothing, unless all of the text is the digits of a number that fits.
std::optional<int32_t> feature_number_in(std::string_view text);
/// "+1" and "1.0" give "1", as programs write whole numbers in all three ways. "007" and "1.10" may be codes, and stay.
std::string_view as_plain_integer(std::string_view text);

}  // namespace opdock
