#include "model/spans.h"

#include <cctype>

#include "core/fail.h"
#include "core/wording.h"
#include "model/text.h"

namespace opdock {

std::optional<SpanTag> SpanTag::parse(std::string_view tag) {
  if (tag == "O" || tag == "o") return SpanTag{.type = {}, .text = tag};
  if (tag.empty() || (tag.size() > 1 && tag[1] != '-' && tag[1] != '_')) return std::nullopt;
  const auto is_one_of = [role = std::toupper(static_cast<unsigned char>(tag[0]))](std::string_view roles) {
    return roles.find(static_cast<char>(role)) != std::string_view::npos;
  };
  if (!is_one_of("BIMELSU")) return std::nullopt;
  return SpanTag{true, is_one_of("BSU"), is_one_of("ELSU"), tag.substr(std::min<size_t>(2, tag.size())), tag};
}

bool SpanTag::has_type_of(const SpanTag& other) const {
  if (type == other.type) return true;
  return (may_compose(type) || may_compose(other.type)) && composed(type) == composed(other.type);
}

std::vector<SpanTag> parse_span_tags(const std::vector<std::string>& tags) {
  std::vector<SpanTag> parsed;
  for (const std::string& tag : tags) {
    const std::optional<SpanTag> one = SpanTag::parse(tag);
    if (!one) fail("{} marks no span", in_quotes(tag));
    parsed.push_back(*one);
  }
  return parsed;
}

}  // namespace opdock
