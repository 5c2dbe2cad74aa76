#include <opdock/schema.h>

#include "model/feature_template.h"
#include "model/features.h"
#include "model/text.h"
#include "model/vocabulary.h"

namespace opdock {
namespace {

constexpr size_t kMostTemplates = 1000;
constexpr char kUnitSeparator = '\x1F';

// A feature's key is its template's number, and then a separator and the text for each cell.
class KeyWriter {
 public:
  KeyWriter(size_t number, const std::vector<Term>& terms, const Table& table, bool composes)
      : table_(table), composes_(composes), key_(std::to_string(number)), prefix_size_(key_.size()) {
    for (const Term& term : terms)
      terms_.emplace_back(&term, term.kind == Term::Kind::cell ? table.column(term.column) : 0);
  }

  /// For a row of the sentence [begin, end). It is empty if the template reaches outside, or does not apply.
  std::string_view key(int64_t row, int64_t begin, int64_t end) {
    key_.resize(prefix_size_);
    for (const auto& [term, column] : terms_) {
      const int64_t at = row + term->offset;
      if (at < begin || at >= end) return {};
      if ((term->kind == Term::Kind::first && row != begin) || (term->kind == Term::Kind::last && row != end - 1))
        return {};
      if (term->kind != Term::Kind::cell) continue;
      const std::string_view cell = table_.cell(at, column);
      key_ += kUnitSeparator;
      composes_&& may_compose(cell) ? term->append_changed(composed(cell), key_) : term->append_changed(cell, key_);
    }
    return key_;
  }

 private:
  const Table& table_;
  bool composes_;
  std::vector<std::pair<const Term*, int>> terms_;
  std::string key_;
  size_t prefix_size_;
};

class TemplateFeatures final : public Features {
 public:
  explicit TemplateFeatures(const JsonPlace& feed) {
    feed.allow_keys({"templates"});
    for (const JsonPlace& place : feed["templates"].items(kMostTemplates)) {
      const std::string text = place.string();
      templates_.push_back(within(place.path(), [&] { return parse_template(text); }));
    }
    if (templates_.empty()) feed["templates"].expected("at least one template");
  }

  std::vector<ColumnUse> columns() const override {
    std::vector<ColumnUse> all;
    for (const std::vector<Term>& terms : templates_) {
      for (const Term& term : terms) {
        if (term.kind == Term::Kind::cell && index_of(all, term.column) < 0) all.push_back({term.column});
      }
    }
    return all;
  }

  bool is_sparse() const override { return true; }
  int64_t size() const override { return features_.size(); }

  Tensor learn(const Table& table, const std::vector<ColumnUse>& /*taken*/, Counts& /*counts*/) override {
    return numbered(table, [&](std::string_view key) { return features_.add(key); });
  }

  Tensor encode(const Table& table, Counts& /*counts*/) const override {
    return numbered(table, [&](std::string_view key) { return features_.find(key); });
  }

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
    for (const std::vector<Term>& terms : templates_) writers.emplace_back(writers.size(), terms, table, composes_);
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

  std::vector<std::vector<Term>> templates_;
  Vocabulary features_;
  bool composes_ = true;
};

}  // namespace

std::unique_ptr<Features> template_features(const JsonPlace& feed) { return std::make_unique<TemplateFeatures>(feed); }

}  // namespace opdock
