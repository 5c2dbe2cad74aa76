#include "model/label.h"

#include <cmath>

#include "model/spans.h"
#include "model/text.h"
#include "model/vocabulary.h"

namespace opdock {
namespace {

constexpr int32_t kMostClasses = 100'000;
constexpr int64_t kMostSpanTags = 4096;

}  // namespace

Label::Label(const JsonPlace& feed) {
  if (const auto target = feed.find("target")) {
    feed.allow_keys({"target"});
    column_ = target->string();
    return;
  }
  feed.allow_keys({"class", "spans"});
  column_ = feed["class"].string();
  const std::optional<JsonPlace> spans = feed.find("spans");
  kind_ = spans && spans->boolean() ? Kind::spans : Kind::classes;
}

std::string Label::text_of(double value) const {
  return kind_ == Kind::number ? fmt::format("{:.10g}", value) : classes_[static_cast<size_t>(value)];
}

Gold Label::learn(const Table& table) {
  Counts unseen;
  Gold gold = read(table, unseen);
  if (kind_ == Kind::number) return gold;
  if (gold.classes.size() < 2) fail("{} is {} in every row", in_quotes(column_), in_quotes(gold.classes.at(0)));
  classes_ = gold.classes;
  std::ranges::sort(classes_);
  const Vocabulary sorted(classes_);
  for (double& value : gold.values) value = sorted.find(gold.classes[static_cast<size_t>(value)]);
  gold.classes = classes_;
  return gold;
}

Gold Label::read(const Table& table, Counts& counts) const {
  const int column = table.column(column_);
  for (int64_t row = 0; row < table.rows(); ++row) {
    if (table.is_empty(trimmed(table.cell(row, column))))
      table.refuse(row, "the label {} is empty", in_quotes(column_));
  }
  if (kind_ == Kind::number) return {table.numbers(column), {}};

  Vocabulary classes(classes_);
  std::vector<double> values(table.rows());
  SpanTag before;
  for (int64_t row = 0, group = 0; row < table.rows(); ++row) {
    const std::string_view text = trimmed(table.cell(row, column));
    if (kind_ == Kind::spans) {
      const std::optional<SpanTag> tag = SpanTag::parse(text);
      if (!tag) table.refuse(row, "the tag {} is not O, and does not start as B-PER or I-PER does", in_quotes(text));
      for (; group < std::ssize(table.offsets) && table.offsets[group] == row; ++group) before = {};
      values[row] = classes.add(tag->as_bio(std::exchange(before, *tag)));
    } else {
      values[row] = classes.add(text);
    }
    if (classes.size() > kMostClasses) table.refuse(row, "there are more classes than the limit of {}", kMostClasses);
    if (values[row] >= static_cast<double>(classes_.size())) ++counts["unseen_labels"];
  }
  return {std::move(values), classes.words()};
}

Tensor Label::legal_moves() const {
  const std::vector<SpanTag> tags = parse_span_tags(classes_);
  const int64_t count = std::ssize(tags);
  if (count > kMostSpanTags) fail("there are {} tags, and the limit is {}", count, kMostSpanTags);
  Tensor moves = Tensor::filled({DType::float64, {count + 2, count}}, 0);
  const std::span<double> scores = moves.elements<double>();
  for (int64_t to = 0; to < count; ++to) {
    if (!tags[to].is_inside || tags[to].opens) continue;
    scores[to] = -HUGE_VAL;
    for (int64_t from = 0; from < count; ++from) {
      if (!tags[to].continues(tags[from])) scores[(2 + from) * count + to] = -HUGE_VAL;
    }
  }
  return moves;
}

void Label::save(const Stored& to) const {
  if (kind_ != Kind::number) to.put("classes", Vocabulary(classes_).packed());
}

void Label::restore(const Stored& from) {
  if (kind_ != Kind::number) classes_ = Vocabulary::unpack(from.get("classes")).words();
}

}  // namespace opdock
