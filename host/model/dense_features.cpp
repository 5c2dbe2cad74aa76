#include <cmath>
#include <numeric>
#include <set>

#include "model/features.h"
#include "model/spellings.h"
#include "model/text.h"
#include "model/vocabulary.h"

namespace opdock {
namespace {

enum class EmptyRule { refuse, mean, zero };

// A cell x, or `fill` for an empty one, becomes (x - centre) * factor.
struct Scaling {
  double fill = 0;
  double centre = 0;
  double factor = 1;
};

std::string category_key(std::string_view text) { return std::string(as_plain_integer(folded(text))); }

double mean_of_known(const std::vector<double>& values) {
  double sum = 0;
  int64_t known = 0;
  for (const double value : values) {
    if (std::isnan(value)) continue;
    sum += value;
    ++known;
  }
  return known > 0 ? sum / static_cast<double>(known) : 0;
}

class DenseFeatures final : public Features {
 public:
  explicit DenseFeatures(const JsonPlace& feed) {
    feed.allow_keys({"numbers", "except", "categories", "standardise", "empty"});
    const JsonPlace numbers = feed["numbers"];
    takes_rest_ = numbers.is_string() && numbers.string() == "rest";
    if (!takes_rest_ && !numbers.is_array()) numbers.expected(R"(a list of columns, or "rest")");
    if (!takes_rest_) numbers_ = numbers.strings();
    if (const auto except = feed.find("except")) {
      if (!takes_rest_) except->refuse(R"(it goes only with "numbers": "rest")");
      except_ = except->strings();
    }
    if (const auto categories = feed.find("categories")) category_columns_ = categories->strings();
    if (const auto standardise = feed.find("standardise")) standardises_ = standardise->boolean();
    if (const auto rule = feed.find("empty")) rule_ = static_cast<EmptyRule>(rule->choice({"refuse", "mean", "zero"}));
  }

  std::vector<ColumnUse> columns() const override {
    std::vector<ColumnUse> all;
    all.reserve(numbers_.size() + category_columns_.size());
    for (const std::string& name : numbers_) all.push_back({name, true});
    for (const std::string& name : category_columns_) all.push_back({name, false});
    return all;
  }

  Form form() const override { return Form::dense; }

  int64_t size() const override {
    return std::transform_reduce(categories_.begin(), categories_.end(), std::ssize(numbers_), std::plus(),
                                 std::mem_fn(&Vocabulary::size));
  }

  std::string name_of(int64_t feature) const override {
    if (feature < std::ssize(numbers_)) return numbers_[feature];
    size_t column = 0;
    for (feature -= std::ssize(numbers_); feature >= categories_[column].size();)
      feature -= categories_[column++].size();
    return fmt::format("{}={}", category_columns_[column], categories_[column][static_cast<int32_t>(feature)]);
  }

  Encoded learn(const Table& table, const std::vector<ColumnUse>& taken, Counts& counts) override {
    if (takes_rest_) take_rest(table, taken);
    for (size_t first = 0; first < numbers_.size(); first += kColumnsTogether) {
      for (std::vector<double>& values : numbers_from(first, table))
        scalings_.push_back(scaling_for(std::move(values)));
    }
    for (const std::string& name : category_columns_) categories_.push_back(categories_in(table, name));
    if (size() == 0) fail("it has no column to take features from");
    return encode(table, counts);
  }

  Encoded encode(const Table& table, Counts& counts) const override {
    const int64_t width = size();
    within("with a column for each category", [&] { require_table_fits(table.rows(), width); });
    Tensor encoded = Tensor::filled({DType::float64, {table.rows(), width}}, 0);
    double* to = encoded.elements<double>().data();
    const auto count_empty = [&](int64_t row, const std::string& name) {
      if (rule_ == EmptyRule::refuse) table.refuse_empty(row, name);
      ++counts["empty_cells"];
    };
    for (size_t first = 0; first < numbers_.size(); first += kColumnsTogether) {
      const std::vector<std::vector<double>> columns = numbers_from(first, table);
      for (int64_t row = 0; row < table.rows(); ++row) {
        for (size_t at = first; at < first + columns.size(); ++at) {
          const double value = columns[at - first][row];
          const auto [fill, centre, factor] = scalings_[at];
          if (std::isnan(value)) count_empty(row, numbers_[at]);
          to[row * width + at] = ((std::isnan(value) ? fill : value) - centre) * factor;
        }
      }
    }
    to += numbers_.size();
    for (size_t at = 0; at < categories_.size(); to += categories_[at++].size()) {
      const int column = table.column(category_columns_[at]);
      const Spellings known(categories_[at].words(), category_key);
      for (int64_t row = 0; row < table.rows(); ++row) {
        const std::string_view text = trimmed(table.cell(row, column));
        if (const int32_t category = known.find(lower_case(text)); category != Vocabulary::kUnknown) {
          to[row * width + category] = 1;
        } else if (table.is_empty(text)) {
          count_empty(row, category_columns_[at]);
        } else {
          ++counts["unseen_categories"];
        }
      }
    }
    return encoded;
  }

  void save(const Stored& to) const override {
    std::vector<double> scalings;
    for (const auto& [fill, centre, factor] : scalings_) scalings.insert(scalings.end(), {fill, centre, factor});
    to.put("columns", Vocabulary(numbers_).packed());
    to.put("scaling", Tensor::of({std::ssize(numbers_), 3}, scalings));
    for (size_t at = 0; at < categories_.size(); ++at)
      to.put(fmt::format("categories/{}", at), categories_[at].packed());
  }

  void restore(const Stored& from) override {
    numbers_ = Vocabulary::unpack(from.get("columns")).words();
    const auto scalings = from.get("scaling", {DType::float64, {std::ssize(numbers_), 3}}).elements<double>();
    for (size_t at = 0; at < scalings.size(); at += 3)
      scalings_.push_back({scalings[at], scalings[at + 1], scalings[at + 2]});
    for (size_t at = 0; at < category_columns_.size(); ++at)
      categories_.push_back(Vocabulary::unpack(from.get(fmt::format("categories/{}", at))));
  }

 private:
  // A row's cells lie side by side, so one column alone would miss the cache at each cell of a large table.
  static constexpr size_t kColumnsTogether = 32;

  std::vector<std::vector<double>> numbers_from(size_t first, const Table& table) const {
    std::vector<int> columns;
    for (size_t at = first; at < std::min(first + kColumnsTogether, numbers_.size()); ++at)
      columns.push_back(table.column(numbers_[at]));
    return table.numbers(columns);
  }

  void take_rest(const Table& table, const std::vector<ColumnUse>& taken) {
    std::set<int> used;
    for (const ColumnUse& use : taken) used.insert(table.column(use.name));
    for (const std::string& name : except_) used.insert(table.column(name));
    if (!table.group_name.empty()) used.insert(table.column(table.group_name));
    for (int column = 0; column < std::ssize(table.names()); ++column) {
      if (used.contains(column)) continue;
      if (table.names()[column].empty())
        fail(R"(column {} has no name; give it one, or list "" under "except")", column + 1);
      numbers_.push_back(table.names()[column]);
    }
  }

  Scaling scaling_for(std::vector<double> values) const {
    const double fill = rule_ == EmptyRule::mean ? mean_of_known(values) : 0;
    if (!standardises_) return {.fill = fill};
    std::ranges::replace_if(
        values, [](double value) { return std::isnan(value); }, fill);
    const double centre = mean_of_known(values);
    for (double& value : values) value = (value - centre) * (value - centre);
    // A constant column's deviation is only the rounding of its mean.
    const double deviation = std::sqrt(mean_of_known(values));
    return {fill, centre, deviation > 1e-11 * std::abs(centre) ? 1 / deviation : 0};
  }

  // Sorted, so that the order of the rows does not matter.
  static Vocabulary categories_in(const Table& table, const std::string& name) {
    const int column = table.column(name);
    std::set<std::string> seen;
    for (int64_t row = 0; row < table.rows(); ++row) {
      if (const std::string_view text = trimmed(table.cell(row, column)); !table.is_empty(text))
        seen.insert(category_key(text));
      if (seen.size() > kMostColumns)
        table.refuse(row, "{} has more categories than the limit of {}", in_quotes(name), kMostColumns);
    }
    return Vocabulary({seen.begin(), seen.end()});
  }

  bool takes_rest_;
  bool standardises_ = false;
  EmptyRule rule_ = EmptyRule::refuse;
  std::vector<std::string> numbers_;
  std::vector<std::string> except_;
  std::vector<std::string> category_columns_;
  std::vector<Scaling> scalings_;
  std::vector<Vocabulary> categories_;
};

}  // namespace

std::unique_ptr<Features> dense_features(const JsonPlace& feed) { return std::make_unique<DenseFeatures>(feed); }

}  // namespace opdock
