#include "model/label.h"

#include <cmath>

#include "model/spans.h"
#include "model/spellings.h"
#include "model/text.h"
#include "model/vocabulary.h"

namespace opdock {
namespace {

constexpr int32_t kMostClasses = 100'000;
constexpr int64_t kMostSpanTags = 4096;

std::string class_key(std::string_view text) { return composed(as_plain_integer(text)); }

std::string exact_key(std::string_view text) { return std::string(text); }

std::string numeric_class_key(std::string_view text) {
  const std::optional<double> number = number_in(text);
  return number ? fmt::format("{}", *number + 0.0) : composed(text);  // Adding 0 makes -0 into 0.
}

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

std::vector<std::string> Label::texts_for(const std::vector<double>& values,
                                          const std::vector<int64_t>& offsets) const {
  if (kind_ == Kind::number) return texts_of(values, [](double value) { return fmt::format("{:.10g}", value); });
  if (kind_ == Kind::classes)
    return texts_of(values, [&](double value) { return classes_[static_cast<size_t>(value)]; });
  const RowTags tags = RowTags::of_classes(classes_, values);
  std::vector<std::string> written;
  for_each_span_place(tags, offsets,
                      [&](int64_t row, SpanPlace place) { written.push_back(scheme_.tag_for(tags[row], place)); });
  return written;
}

Gold Label::learn(const Table& table, Counts& counts) {
  if (kind_ == Kind::spans) scheme_ = SpanScheme::of(span_tags_in(table), table.offsets);
  Gold gold = read(table, counts);
  if (kind_ == Kind::number) return gold;
  if (gold.classes.size() < 2 && !table.has_exact_labels)
    fail("{} is {} in every row", in_quotes(column_), in_quotes(gold.classes.at(0)));
  classes_ = gold.classes;
  std::ranges::sort(classes_);
  const Vocabulary sorted(classes_);
  for (double& value : gold.values) value = sorted.find(gold.classes[static_cast<size_t>(value)]);
  gold.classes = classes_;
  return gold;
}

RowTags Label::span_tags_in(const Table& table) const {
  const int column = table.column(column_);
  Vocabulary seen;
  RowTags tags{{}, std::vector<int32_t>(table.rows())};
  for (int64_t row = 0; row < table.rows(); ++row) {
    const std::string_view text = trimmed(table.cell(row, column));
    tags.numbers[row] = seen.add(text);
    if (tags.numbers[row] < std::ssize(tags.distinct)) continue;
    if (table.is_empty(text)) table.refuse(row, "the label {} is empty", in_quotes(column_));
    const std::optional<SpanTag> tag = SpanTag::parse(text);
    if (!tag) table.refuse(row, "the tag {} is not O, and does not start as B-PER or I-PER does", in_quotes(text));
    tags.distinct.push_back(*tag);
  }
  return tags;
}

// Left as they are, they would be moves that legal_moves forbids, and the loss would be infinite.
std::string Label::note_mended_tags(const Table& table, const RowTags& tags, Counts& counts) const {
  std::string warning;
  const auto tag_at = [&](int64_t row) { return in_quotes(trimmed(table.cell(row, table.column(column_)))); };
  for_each_span_place(tags, table.offsets, [&](int64_t row, SpanPlace place) {
    if (!scheme_.forbids(tags[row], place) || ++counts["mended_tags"] > 1) return;
    const auto next = std::ranges::upper_bound(table.offsets, row);
    const int64_t step = row - (table.offsets.empty() ? 0 : next[-1]);
    warning = fmt::format(
        "{} {} (sequence {}, step {}): {} cannot {}, so it is read as {}; if the data was cut within a span, cut "
        "between spans, or else mend the tag",
        table.place_name, table.places[row], std::max<int64_t>(next - table.offsets.begin(), 1), step + 1, tag_at(row),
        step == 0 ? "start a sequence" : "follow " + tag_at(row - 1), in_quotes(scheme_.tag_for(tags[row], place)));
  });
  return warning;
}

Gold Label::read(const Table& table, Counts& counts) const {
  const int column = table.column(column_);
  const auto text_at = [&](int64_t row) {
    return table.has_exact_labels ? table.cell(row, column) : trimmed(table.cell(row, column));
  };
  for (int64_t row = 0; row < table.rows(); ++row) {
    if (table.is_empty(text_at(row))) table.refuse(row, "the label {} is empty", in_quotes(column_));
  }
  if (kind_ == Kind::number) return {table.numbers(column, /*is_label=*/true), {}};

  Spellings classes(classes_, table.has_exact_labels     ? exact_key
                              : table.has_numeric_labels ? numeric_class_key
                                                         : class_key);
  Gold gold{std::vector<double>(table.rows()), {}};
  const auto set = [&](int64_t row, std::string_view text) {
    const int32_t number = classes.add(text);
    if (number >= kMostClasses) table.refuse(row, "there are more classes than the limit of {}", kMostClasses);
    if (!classes_.empty() && number >= std::ssize(classes_)) ++counts["unseen_labels"];
    gold.values[row] = number;
  };
  if (kind_ == Kind::spans) {
    const RowTags tags = span_tags_in(table);
    for_each_span_place(tags, table.offsets,
                        [&](int64_t row, SpanPlace place) { set(row, SpanScheme().tag_for(tags[row], place)); });
    gold.warning = note_mended_tags(table, tags, counts);
  } else {
    for (int64_t row = 0; row < table.rows(); ++row) set(row, text_at(row));
  }
  gold.classes = classes.words();
  return gold;
}

Tensor Label::legal_moves() const {
  const std::vector<SpanTag> tags = parse_span_tags(classes_);
  const int64_t count = std::ssize(tags);
  if (count > kMostSpanTags) fail(ErrorKind::limit, "there are {} tags, and the limit is {}", count, kMostSpanTags);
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
  if (kind_ == Kind::spans) to.put("scheme", Vocabulary({scheme_.name()}).packed());
}

void Label::restore(const Stored& from) {
  if (kind_ != Kind::number) classes_ = Vocabulary::unpack(from.get("classes")).words();
  if (!from.has("scheme")) return;  // The first release stored none, and wrote BIO.
  const std::vector<std::string> names = Vocabulary::unpack(from.get("scheme")).words();
  scheme_ = SpanScheme::named(names.size() == 1 ? names[0] : "");
}

}  // namespace opdock
