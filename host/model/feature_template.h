// One template, such as "suffix3(lower(word[0]))" or "pos[-1]|pos[0]"; or in the form of CRF++, "U05:%x[-1,1]/%x[0,1]".
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/data_options.h"

namespace opdock {

/// What one part of a join reads: a cell near the row, or only where the row stands.
struct Term {
  enum class Kind { cell, bias, first, last, literal };
  struct Change {
    enum class Kind { lower, shape, prefix, suffix } kind;
    int characters = 0;
  };

  Kind kind = Kind::cell;
  std::string column{};  ///< Or a literal's text.
  int offset = 0;
  std::vector<Change> changes{};  ///< Innermost first.

  void append_changed(std::string_view cell, std::string& to) const;
};

struct FeatureTemplate {
  std::string text;
  std::vector<Term> terms;

  /// Then its features are its own text with the cells put in, and it reaches outside a sentence too.
  bool is_of_crfpp() const { return terms[0].kind == Term::Kind::literal; }
};

bool is_crfpp_template(std::string_view text);
/// Nothing for the B of CRF++, which stands for the moves between tags.
std::optional<FeatureTemplate> parse_template(std::string_view text, const DataOptions& data);

}  // namespace opdock
