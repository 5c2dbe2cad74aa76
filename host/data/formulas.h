// Keeps a cell's text from running as a formula, when a spreadsheet opens the file.
#pragma once

#include <string_view>

namespace opdock {

/// It goes before such text.
inline constexpr std::string_view kGuard = "'";

/// Whether a spreadsheet would run it. A number, a mention such as @ida, and a token such as - or -LRB- stay as they
/// are.
bool is_formula(std::string_view text);
std::string_view without_guard(std::string_view cell);

}  // namespace opdock
