// One template, such as "suffix3(lower(word[0]))" or "pos[-1]|pos[0]".
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace opdock {

/// What one part of a join reads: a cell near the row, or only where the row stands.
struct Term {
  enum class Kind { cell, bias, first, last };
  struct Change {
    enum class Kind { lower, shape, prefix, suffix } kind;
    int characters = 0;
  };

  Kind kind = Kind::cell;
  std::string column{};
  int offset = 0;
  std::vector<Change> changes{};  ///< Innermost first.

  void append_changed(std::string_view cell, std::string& to) const;
};

std::vector<Term> parse_template(std::string_view text);

}  // namespace opdock
