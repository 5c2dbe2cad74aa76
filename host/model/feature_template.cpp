#include "model/feature_template.h"

#include <algorithm>

#include "core/fail.h"
#include "core/wording.h"
#include "model/text.h"

namespace opdock {
namespace {

constexpr size_t kLongestTemplate = 256;
constexpr int kFarthest = 99;

int integer_in(std::string_view text, int least) {
  const std::optional<double> number = number_in(trimmed(text));
  if (!number || *number < least || *number > kFarthest || *number != static_cast<int>(*number))
    fail("expected a whole number from {} to {}, but got {}", least, kFarthest, in_quotes(text));
  return static_cast<int>(*number);
}

Term::Change parse_change(std::string_view name) {
  using Kind = Term::Change::Kind;
  if (name == "lower") return {Kind::lower};
  if (name == "shape") return {Kind::shape};
  if (name.starts_with("prefix")) return {Kind::prefix, integer_in(name.substr(6), 1)};
  if (name.starts_with("suffix")) return {Kind::suffix, integer_in(name.substr(6), 1)};
  fail("there is no function {}{}", in_quotes(name), suggestion(name, {"lower", "shape", "prefix3", "suffix3"}));
}

Term parse_term(std::string_view text) {
  text = trimmed(text);
  if (text == "@bias") return {Term::Kind::bias};
  if (text == "@first") return {Term::Kind::first};
  if (text == "@last") return {Term::Kind::last};
  const size_t open = text.ends_with(')') ? text.find('(') : text.ends_with(']') ? text.rfind('[') : 0;
  if (open == 0 || open == std::string_view::npos)
    fail("{} is none of COLUMN[OFFSET], FUNCTION(...), @bias, @first and @last", in_quotes(text));
  const std::string_view name = trimmed(text.substr(0, open));
  const std::string_view inside = text.substr(open + 1, text.size() - open - 2);
  if (text.ends_with(']')) return {Term::Kind::cell, std::string(name), integer_in(inside, -kFarthest)};
  Term term = parse_term(inside);
  if (term.kind != Term::Kind::cell) fail("{} takes a column, not {}", name, in_quotes(inside));
  term.changes.push_back(parse_change(name));
  return term;
}

constexpr std::string_view kMacro = "%x[";

std::vector<Term> parse_crfpp_terms(std::string_view text, const DataOptions& data) {
  std::vector<Term> terms;
  for (size_t open = text.find(kMacro); open != std::string_view::npos; open = text.find(kMacro)) {
    const size_t comma = text.find(',', open);
    const size_t close = text.find(']', open);
    if (close == std::string_view::npos || comma > close) fail("{} is no %x[ROW,COLUMN]", in_quotes(text.substr(open)));
    if (data.format != DataOptions::Format::conll) fail(R"(%x numbers the columns of the format "conll")");
    const int offset = integer_in(text.substr(0, comma).substr(open + kMacro.size()), -kFarthest);
    terms.push_back({Term::Kind::literal, std::string(text.substr(0, open))});
    terms.push_back({Term::Kind::cell, data.name_at(integer_in(text.substr(0, close).substr(comma + 1), 0)), offset});
    text.remove_prefix(close + 1);
  }
  terms.push_back({Term::Kind::literal, std::string(text)});
  return terms;
}

}  // namespace

void Term::append_changed(std::string_view cell, std::string& to) const {
  std::string made;
  for (const auto& [change, characters] : changes) {
    switch (change) {
      case Change::Kind::lower: cell = made = lower_case(cell); break;
      case Change::Kind::shape: cell = made = word_shape(cell); break;
      case Change::Kind::prefix: cell = first_characters(cell, characters); break;
      case Change::Kind::suffix: cell = last_characters(cell, characters); break;
    }
  }
  to += cell;
}

bool is_crfpp_template(std::string_view text) {
  return (text.starts_with('U') || text.starts_with('B')) &&
         (text.find(kMacro) != std::string_view::npos || text.find_first_of("[(") == std::string_view::npos);
}

std::optional<FeatureTemplate> parse_template(std::string_view text, const DataOptions& data) {
  if (text.size() > kLongestTemplate)
    fail(ErrorKind::limit, "it is longer than the limit of {} bytes", kLongestTemplate);
  if (is_crfpp_template(text)) {
    std::vector<Term> terms = parse_crfpp_terms(text, data);
    if (text.starts_with('U')) return FeatureTemplate{std::string(text), std::move(terms)};
    if (terms.size() == 1) return std::nullopt;
    fail("the moves between tags cannot depend on the words; start this template with U, and keep a plain B");
  }
  std::vector<Term> terms;
  for (size_t begin = 0, end = 0; begin <= text.size(); begin = end + 1) {
    end = std::min(text.find('|', begin), text.size());
    terms.push_back(parse_term(text.substr(begin, end - begin)));
  }
  return FeatureTemplate{std::string(text), std::move(terms)};
}

}  // namespace opdock
