#include <opdock/schema.h>

#include "model/doubts.h"
#include "model/feature_template.h"
#include "model/features.h"
#include "model/text.h"
#include "model/vocabulary.h"

namespace opdock {
namespace {

constexpr size_t kMostTemplates = 1000;
constexpr char kUnitSeparator = '\x1F';

// A feature's key is its template's number, and then a separator and the text for each cell; or what CRF++ would write.
class KeyWriter {
 public:
  KeyWriter(size_t number, const FeatureTemplate& pattern, const Table& table, bool composes)
      : table_(table),
        composes_(composes),
        is_of_crfpp_(pattern.is_of_crfpp()),
        key_(is_of_crfpp_ ? "" : std::to_string(number)),
        prefix_size_(key_.size()) {
    for (const Term& term : pattern.terms)
      terms_.emplace_back(&term, term.kind == Term::Kind::cell ? table.column(term.column) : 0);
  }

  /// For a row of the sentence [begin, end). It is empty if the template reaches outside, or does not apply.
  std::string_view key(int64_t row, int64_t begin, int64_t end) {
    key_.resize(prefix_size_);
    for (const auto& [term, column] : terms_) {
      const int64_t at = row + term->offset;
      if (at < begin || at >= end) {
        if (!is_of_crfpp_) return {};
        key_ += fmt::format("_B{:+}", at < begin ? at - begin : at - end + 1);
        continue;
      }
      if (term->kind == Term::Kind::literal) key_ += term->column;
      if ((term->kind == Term::Kind::first && row != begin) || (term->kind == Term::Kind::last && row != end - 1))
        return {};
      if (term->kind != Term::Kind::cell) continue;
      const std::string_view cell = table_.cell(at, column);
      if (!is_of_crfpp_) key_ += kUnitSeparator;
      composes_&& may_compose(cell) ? term->append_changed(composed(cell), key_) : term->append_changed(cell, key_);
    }
    return key_;
  }

 private:
  const Table& table_;
  bool composes_;
  bool is_of_crfpp_;
  std::vector<std::pair<const Term*, int>> terms_;
  std::string key_;
  size_t prefix_size_;
};

class TemplateFeatures final : public Features {
 public:
  TemplateFeatures(const JsonPlace& feed, const DataOptions& data) {
    feed.allow_keys({"templates", "least_count"});
    if (const auto least = feed.find("least_count")) least_count_ = least->integer(1);
    for (const JsonPlace& place : feed["templates"].items(kMostTemplates)) {
      const std::string text = place.string();
      if (auto parsed = within(place.path(), [&] { return parse_template(text, data); }))
        templates_.push_back(std::move(*parsed));
    }
    if (templates_.empty()) feed["templates"].expected("at least one template");
  }

  std::vector<ColumnUse> columns() const override {
    std::vector<ColumnUse> all;
    for (const FeatureTemplate& each : templates_) {
      for (const Term& term : each.terms) {
        if (term.kind == Term::Kind::cell && index_of(all, term.column) < 0) all.push_back({term.column});
      }
    }
    return all;
  }

  Form form() const override { return Form::ids; }
  int64_t size() const override { return features_.size(); }

  std::string name_of(int64_t feature) const override {
    std::string key(features_[static_cast<int32_t>(feature)]);
    const size_t cells = std::min(key.find(kUnitSeparator), key.size());
    const std::optional<int32_t> number = feature_number_in(std::string_view(key).substr(0, cells));
    if (!number || std::cmp_greater_equal(*number, templates_.size())) return key;
    std::ranges::replace(key, kUnitSeparator, '|');
    return templates_[*number].text + (cells == key.size() ? "" : "=" + key.substr(cells + 1));
  }

  Encoded learn(const Table& table, const std::vector<ColumnUse>& /*taken*/, Counts& counts) override {
    Tensor ids = numbered(table, [&](std::string_view key) { return features_.add(key); });
    if (least_count_ == 1) return ids;
    keep(frequent_features(ids, size(), least_count_));
    if (size() == 0) fail(R"(no feature is in it {} times, which "least_count" asks for)", least_count_);
    return encode(table, counts);
  }

  Encoded encode(const Table& table, Counts& /*counts*/) const override {
    return numbered(table, [&](std::string_view key) { return features_.find(key); });
  }

  std::string doubt(const Table& table) const override {
    const std::vector<ColumnUse> read = columns();
    return read.size() == 1 ? doubt_about_tokens(table, read[0].name) : "";
  }

  void keep(const std::vector<bool>& is_kept) override { features_ = features_.part(is_kept); }

  void save(const Stored& to) const override {
    to.put("features", features_.packed());
    to.put("composes", Tensor::of<bool>({}, {composes_}));
  }

  // A model that does not say has learnt its words as they came. If any was not composed, it must still get them so.
  void restore(const Stored& from) override {
    features_ = Vocabulary::unpack(from.get("features"));
    if (from.has("composes")) {
      composes_ = from.get("composes", {DType::boolean, {}}).to_doubles()[0] != 0;
      return;
    }
    for (int32_t number = 0; number < features_.size() && composes_; ++number)
      composes_ = !may_compose(features_[number]) || composed(features_[number]) == features_[number];
  }

 private:
  template <class Number>
  Tensor numbered(const Table& table, const Number& number_of) const {
    std::vector<KeyWriter> writers;
    writers.reserve(templates_.size());
    const bool composes = composes_ && std::ranges::any_of(table.cells, may_compose);
    for (const FeatureTemplate& each : templates_) writers.emplace_back(writers.size(), each, table, composes);
    Tensor numbers({DType::int32, {table.rows(), std::ssize(templates_)}});
    int32_t* to = numbers.elements<int32_t>().data();
    for (int64_t begin = 0, end = 0, group = 0; begin < table.rows(); begin = end) {
      end = table.offsets.empty() ? begin + 1 : table.offsets[++group];
      for (int64_t row = begin; row < end; ++row) {
        for (KeyWriter& writer : writers) {
          const std::string_view key = writer.key(row, begin, end);
          *to++ = key.empty() ? Vocabulary::kUnknown : number_of(key);
        }
      }
    }
    return numbers;
  }

  std::vector<FeatureTemplate> templates_;
  int64_t least_count_ = 1;
  Vocabulary features_;
  bool composes_ = true;
};

}  // namespace

std::unique_ptr<Features> template_features(const JsonPlace& feed, const DataOptions& data) {
  return std::make_unique<TemplateFeatures>(feed, data);
}

}  // namespace opdock
