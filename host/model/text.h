// What features and readers do to UTF-8 text. Letters are Unicode's, whatever the user's locale is.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace opdock {

bool is_utf8(const std::string& bytes);
std::string lower_case(std::string_view text);
/// Each run of capitals becomes X, of other letters x, and of digits d. So "McCoy-22" gives "XxXx-d".
std::string word_shape(std::string_view text);
std::string_view first_characters(std::string_view text, int count);
std::string_view last_characters(std::string_view text, int count);

/// Without spaces and tabs at either end.
std::string_view trimmed(std::string_view text);
/// Nothing, unless all of the text is one finite number.
std::optional<double> number_in(std::string_view text);

}  // namespace opdock
