#include "model/features.h"

namespace opdock {
namespace {

class ItemFeatures final : public Features {
 public:
  explicit ItemFeatures(const JsonPlace& feed) : column_(feed["items"].string()) {
    feed.allow_keys({"items", "least_count"});
    if (const auto least = feed.find("least_count")) least_count_ = least->integer(1);
  }

  std::vector<ColumnUse> columns() const override { return {{column_}}; }
  Form form() const override { return Form::sparse; }
  int64_t size() const override { return features_.size(); }
  std::string name_of(int64_t feature) const override { return std::string(features_[static_cast<int32_t>(feature)]); }

  Encoded learn(const Table& table, const std::vector<ColumnUse>& /*taken*/, Counts& /*counts*/) override {
    const auto items = items_in(table);
    const std::vector<int32_t>& all = items->lists.features;
    const Tensor ids({DType::int32, {std::ssize(all)}}, const_cast<int32_t*>(all.data()));
    features_ = items->names.part(frequent_features(ids, items->names.size(), least_count_));
    return encoded(*items);
  }

  Encoded encode(const Table& table, Counts& /*counts*/) const override { return encoded(*items_in(table)); }
  void keep(const std::vector<bool>& is_kept) override { features_ = features_.part(is_kept); }

  void save(const Stored& to) const override { to.put("features", features_.packed()); }
  void restore(const Stored& from) override { features_ = Vocabulary::unpack(from.get("features")); }

 private:
  std::shared_ptr<const detail::Items> items_in(const Table& table) const {
    if (table.items) return table.items;
    const int column = table.column(column_);
    ItemList items;
    for (int64_t row = 0; row < table.rows(); ++row) {
      try {
        add_item(items, table.cell(row, column));
      } catch (const Error& error) {
        table.refuse(row, "{}", error.what());
      }
    }
    return detail::items_in(items);
  }

  SparseRows encoded(const detail::Items& items) const {
    std::vector<int32_t> numbers(items.names.size());
    for (int32_t name = 0; name < items.names.size(); ++name) numbers[name] = features_.find(items.names[name]);
    return SparseRows::of(items.lists, [&](int32_t name) { return numbers[name]; });
  }

  std::string column_;
  int64_t least_count_ = 1;
  Vocabulary features_;
};

}  // namespace

std::unique_ptr<Features> item_features(const JsonPlace& feed) { return std::make_unique<ItemFeatures>(feed); }

std::vector<bool> frequent_features(const Tensor& ids, int64_t features, int64_t least) {
  std::vector<int64_t> counts(features);
  for (const int32_t id : ids.elements<int32_t>()) {
    if (id >= 0) ++counts[id];
  }
  std::vector<bool> is_frequent(features);
  for (int64_t feature = 0; feature < features; ++feature) is_frequent[feature] = counts[feature] >= least;
  return is_frequent;
}

}  // namespace opdock
