// Tags that mark spans, such as B-PER, read as conlleval reads them. That covers BIO, IOB1, BIOES, BILOU and BMES.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace opdock {

struct SpanTag {
  bool is_inside = false;  ///< False for O, and so for what comes before a sentence.
  bool opens = false;
  bool closes = false;
  std::string_view type;
  std::string_view text;  ///< As it was written.

  static std::optional<SpanTag> parse(std::string_view tag);

  bool continues(const SpanTag& before) const {
    return is_inside && !opens && before.is_inside && !before.closes && has_type_of(before);
  }
  bool has_type_of(const SpanTag& other) const;
};

/// The tags must be good, and outlive the result.
std::vector<SpanTag> parse_span_tags(const std::vector<std::string>& tags);

}  // namespace opdock
