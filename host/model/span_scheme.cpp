#include "model/span_scheme.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "core/fail.h"
#include "core/wording.h"

namespace opdock {
namespace {

struct SchemeLetters {
  std::string_view name;
  char first;
  char middle;
  char last;
  char single;
  bool only_between_neighbours = false;  ///< It marks an edge only where two spans of one type meet.

  char at(SpanPlace place) const {
    const bool begins = place.begins && (!only_between_neighbours || (first == 'B' && place.follows_its_type));
    const bool ends = place.ends && (!only_between_neighbours || (last == 'E' && place.precedes_its_type));
    return begins ? (ends ? single : first) : (ends ? last : middle);
  }
};

// Of those that fit a file equally well, the first is taken.
constexpr std::array<SchemeLetters, 8> kSchemes = {{{"BIO", 'B', 'I', 'I', 'B'},
                                                    {"IOB1", 'B', 'I', 'I', 'B', true},
                                                    {"BIOES", 'B', 'I', 'E', 'S'},
                                                    {"BILOU", 'B', 'I', 'L', 'U'},
                                                    {"BMES", 'B', 'M', 'E', 'S'},
                                                    {"IOE2", 'I', 'I', 'E', 'E'},
                                                    {"IOE1", 'I', 'I', 'E', 'E', true},
                                                    {"BIOS", 'B', 'I', 'I', 'S'}}};

}  // namespace

void for_each_span_place(const RowTags& tags, const std::vector<int64_t>& offsets,
                         const std::function<void(int64_t row, SpanPlace place)>& visit) {
  const auto touch = [](const SpanTag& a, const SpanTag& b) { return a.is_inside && b.is_inside && a.has_type_of(b); };
  const SpanTag outside;
  for (int64_t begin = 0, end = 0, sentence = 0; begin < tags.size(); begin = end) {
    end = offsets.empty() ? tags.size() : offsets[++sentence];
    for (int64_t row = begin; row < end; ++row) {
      const SpanTag& tag = tags[row];
      const SpanTag& before = row > begin ? tags[row - 1] : outside;
      const SpanTag& after = row + 1 < end ? tags[row + 1] : outside;
      visit(row, {!tag.continues(before), !after.continues(tag), touch(tag, before), touch(tag, after)});
    }
  }
}

SpanScheme SpanScheme::of(const RowTags& tags, const std::vector<int64_t>& offsets) {
  std::array<int64_t, kSchemes.size()> matches{};
  int64_t lower_case_lead = 0;
  SpanScheme scheme;
  for_each_span_place(tags, offsets, [&](int64_t row, SpanPlace place) {
    const std::string_view text = tags[row].text;
    if (!tags[row].is_inside) {
      scheme.outside_ = text[0];
      return;
    }
    if (text.size() > 1) scheme.separator_ = text[1];
    lower_case_lead += std::islower(text[0]) != 0 ? 1 : -1;
    for (size_t index = 0; index < kSchemes.size(); ++index)
      matches[index] += kSchemes[index].at(place) == std::toupper(text[0]) ? 1 : 0;
  });
  scheme.index_ = std::ranges::max_element(matches) - matches.begin();
  scheme.is_lower_case_ = lower_case_lead > 0;
  return scheme;
}

SpanScheme SpanScheme::named(std::string_view name) {
  constexpr size_t kSpelling = std::string_view(" B- O").size();
  const size_t end = name.size() - std::min(kSpelling, name.size());
  const auto* const found = std::ranges::find(kSchemes, name.substr(0, end), &SchemeLetters::name);
  SpanScheme scheme;
  if (found != kSchemes.end()) {
    scheme.index_ = found - kSchemes.begin();
    scheme.is_lower_case_ = name[end + 1] == 'b';
    scheme.separator_ = name[end + 2] == '_' ? '_' : '-';
    scheme.outside_ = name.back() == 'o' ? 'o' : 'O';
  }
  if (scheme.name() != name) fail("its tags are in the scheme {}, which this opdock does not know", in_quotes(name));
  return scheme;
}

std::string SpanScheme::name() const {
  return fmt::format("{} {}{} {}", kSchemes[index_].name, is_lower_case_ ? 'b' : 'B', separator_, outside_);
}

std::string SpanScheme::tag_for(const SpanTag& tag, SpanPlace place) const {
  if (!tag.is_inside) return {outside_};
  const char letter = kSchemes[index_].at(place);
  std::string text(1, is_lower_case_ ? static_cast<char>(std::tolower(letter)) : letter);
  return tag.type.empty() ? text : text.append(1, separator_).append(tag.type);
}

bool SpanScheme::forbids(const SpanTag& tag, SpanPlace place) const {
  const SchemeLetters& letters = kSchemes[index_];
  return tag.is_inside && place.begins && !tag.opens && letters.first == 'B' && !letters.only_between_neighbours;
}

}  // namespace opdock
