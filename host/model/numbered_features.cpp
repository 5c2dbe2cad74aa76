#include <tsl/robin_map.h>

#include <cmath>
#include <numeric>

#include "model/doubts.h"
#include "model/features.h"
#include "model/text.h"

namespace opdock {
namespace {

// A request has a column for each feature that it gives.
std::shared_ptr<const FeatureLists> lists_in(const Table& table) {
  if (table.numbered) return table.numbered;
  std::vector<std::pair<int32_t, std::vector<double>>> columns;
  for (const std::string& name : table.names()) {
    if (const std::optional<int32_t> number = feature_number_in(name))
      columns.emplace_back(*number, table.numbers(table.column(name)));
  }
  if (columns.empty()) fail("it has no column that is named by a feature's number, such as 1");
  auto lists = std::make_shared<FeatureLists>();
  for (int64_t row = 0; row < table.rows(); ++row) {
    for (const auto& [number, values] : columns) {
      if (values[row] != 0) lists->add(number, values[row]);
    }
    lists->end_row();
  }
  return lists;
}

class NumberedFeatures final : public Features {
 public:
  explicit NumberedFeatures(bool fills_with_zero) : fills_with_zero_(fills_with_zero) {}

  // A server would not list so many as its inputs.
  std::vector<ColumnUse> columns() const override {
    std::vector<ColumnUse> all;
    for (int64_t at = 0; at < size() && range_.second <= kLargestDenseFeature; ++at) all.push_back({name_of(at), true});
    return all;
  }

  Form form() const override { return Form::sparse; }
  int64_t size() const override { return std::ssize(numbers_); }
  std::string name_of(int64_t feature) const override { return std::to_string(numbers_[feature]); }

  Encoded learn(const Table& table, const std::vector<ColumnUse>& /*taken*/, Counts& counts) override {
    std::vector<int32_t> numbers = lists_in(table)->features;
    range_ = range_of_features(numbers);
    if (range_.second <= kLargestDenseFeature) {
      numbers.resize(range_.second - range_.first + 1);
      std::iota(numbers.begin(), numbers.end(), range_.first);
    }
    std::ranges::sort(numbers);
    numbers.erase(std::unique(numbers.begin(), numbers.end()), numbers.end());
    if (numbers.empty()) fail("it has no column to take features from");
    take(numbers);
    return encode(table, counts);
  }

  Encoded encode(const Table& table, Counts& counts) const override {
    const std::shared_ptr<const FeatureLists> lists = lists_in(table);
    for (int64_t row = 0; row < lists->rows(); ++row) {
      for (int64_t at = lists->starts[row]; at < lists->starts[row + 1]; ++at) {
        const int32_t number = lists->features[at];
        if (std::isnan(lists->values[at]) && columns_.contains(number)) {
          if (!fills_with_zero_) table.refuse_empty(row, std::to_string(number));
          ++counts["empty_cells"];
        } else if (lists->values[at] != 0 && !columns_.contains(number)) {
          ++counts["unread_features"];
        }
      }
    }
    SparseRows rows = SparseRows::of(*lists, [&](int32_t number) {
      const auto found = columns_.find(number);
      return found == columns_.end() ? -1 : found->second;
    });
    std::ranges::replace_if(
        rows.values.elements<double>(), [](double value) { return std::isnan(value); }, 0);
    return rows;
  }

  std::string doubt(const Table& table) const override {
    std::vector<int32_t> named;
    for (const std::string& name : table.names()) named.push_back(feature_number_in(name).value_or(1));
    return doubt_about_numbering(range_of_features(table.numbered ? table.numbered->features : named), range_);
  }

  void keep(const std::vector<bool>& is_kept) override {
    std::vector<int32_t> kept;
    for (size_t at = 0; at < numbers_.size(); ++at) {
      if (is_kept[at]) kept.push_back(numbers_[at]);
    }
    take(kept);
  }

  // Where it can, it writes what dense features would, so that the model keeps format 1.
  void save(const Stored& to) const override {
    if (std::ssize(columns()) != int64_t{range_.second} - range_.first + 1) {
      to.put("numbers", Tensor::of({size()}, numbers_));
      return to.put("range", Tensor::of<int32_t>({2}, {range_.first, range_.second}));
    }
    const Tensor scaling = Tensor::filled({DType::float64, {size(), 3}}, 0);
    for (int64_t at = 0; at < size(); ++at) scaling.elements<double>()[3 * at + 2] = 1;
    to.put("columns", Vocabulary(names_of(columns())).packed());
    to.put("scaling", scaling);
  }

  void restore(const Stored& from) override {
    std::vector<int32_t> numbers;
    if (from.has("numbers")) {
      const auto stored = from.get("numbers", {DType::int32, {from.get("numbers").size()}}).elements<int32_t>();
      const auto range = from.get("range", {DType::int32, {2}}).elements<int32_t>();
      numbers.assign(stored.begin(), stored.end());
      range_ = {range[0], range[1]};
    } else {
      for (const std::string& name : Vocabulary::unpack(from.get("columns")).words()) {
        if (!feature_number_in(name)) fail("it is damaged: {} is no feature's number", in_quotes(name));
        numbers.push_back(*feature_number_in(name));
      }
      range_ = range_of_features(numbers);
    }
    take(numbers);
  }

 private:
  void take(const std::vector<int32_t>& numbers) {
    numbers_ = numbers;
    columns_ = {};
    for (int32_t column = 0; column < size(); ++column) columns_[numbers_[column]] = column;
  }

  // Feature numbers often share their low bits, and the table goes by those.
  struct Mixed {
    size_t operator()(int32_t number) const { return static_cast<uint64_t>(number) * 0x9E3779B97F4A7C15 >> 32; }
  };

  bool fills_with_zero_;
  FeatureRange range_ = {1, 0};  ///< Of the training data.
  std::vector<int32_t> numbers_;
  tsl::robin_map<int32_t, int32_t, Mixed> columns_;
};

}  // namespace

std::unique_ptr<Features> numbered_features(const JsonPlace& feed) {
  dense_features(feed);  // It checks the keys.
  const std::optional<JsonPlace> empty = feed.find("empty");
  const std::optional<JsonPlace> standardise = feed.find("standardise");
  if (!feed["numbers"].is_string() || feed.find("except") || feed.find("categories") ||
      (standardise && standardise->boolean()) || (empty && empty->string() == "mean"))
    return nullptr;
  return std::make_unique<NumberedFeatures>(empty && empty->string() == "zero");
}

}  // namespace opdock
