// Tags that mark spans, such as B-PER, read as conlleval reads them. That covers BIO, IOB1, BIOES, BILOU and BMES.
#pragma once

#include <cstdint>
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

/// A tag for each row. A corpus has millions of rows and few distinct tags, so a row holds only a number.
struct RowTags {
  std::vector<SpanTag> distinct;
  std::vector<int32_t> numbers;

  /// Row r has the class classes[values[r]]. The classes must be good, and outlive the result.
  static RowTags of_classes(const std::vector<std::string>& classes, const std::vector<double>& values) {
    return {parse_span_tags(classes), {values.begin(), values.end()}};
  }

  int64_t size() const { return std::ssize(numbers); }
  const SpanTag& operator[](int64_t row) const { return distinct[numbers[row]]; }
};

}  // namespace opdock
