// What to do about a cell that should be a number, and is not.
#pragma once

#include <string>
#include <string_view>

namespace opdock {

/// `for_words` is the advice if it looks like no kind of number.
std::string advice_on_number(std::string_view text, std::string_view for_words);

}  // namespace opdock
