// The ways of writing spans as tags. A model works in BIO, and writes what its training file did.
#pragma once

#include <cstdint>
#include <functional>

#include "model/spans.h"

namespace opdock {

/// Of a tag within a span.
struct SpanPlace {
  bool begins = false;
  bool ends = false;
  bool follows_its_type = false;  ///< The tag before is in a span of the same type, be it this span or another.
  bool precedes_its_type = false;
};

/// Visits each row in order. Without offsets, all rows are one sentence.
void for_each_span_place(const RowTags& tags, const std::vector<int64_t>& offsets,
                         const std::function<void(int64_t row, SpanPlace place)>& visit);

/// BIO by default.
class SpanScheme {
 public:
  /// The one that writes the most of these tags as they are.
  static SpanScheme of(const RowTags& tags, const std::vector<int64_t>& offsets);
  static SpanScheme named(std::string_view name);

  /// The scheme, and then how it spells a tag within a span and one outside, as in "BIOES B- O".
  std::string name() const;
  std::string tag_for(const SpanTag& tag, SpanPlace place) const;
  /// Whether the tag goes on with a span that has not begun, although this scheme marks each beginning.
  bool forbids(const SpanTag& tag, SpanPlace place) const;

 private:
  size_t index_ = 0;
  bool is_lower_case_ = false;
  char separator_ = '-';
  char outside_ = 'O';
};

}  // namespace opdock
