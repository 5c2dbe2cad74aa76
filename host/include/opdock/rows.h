// Data in memory, for a model to learn from or to predict.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace opdock {

struct TextColumn {
  std::string name;
  std::vector<std::string> cells;
};

/// An item is one row's features, each with a name and a value, as in CRFsuite. Copies share their items.
class ItemList {
 public:
  ItemList();

  /// To the present item. A name holds no NUL, and a value is finite.
  void add(std::string_view feature, double value = 1);
  void end_item();
  int64_t size() const;

  /// For the host itself.
  struct State;
  std::shared_ptr<const State> state() const { return state_; }

 private:
  std::shared_ptr<State> state_;
};

struct Rows {
  std::vector<TextColumn> columns{};
  /// For a model that is fed items, in place of their column of text.
  ItemList items{};
  /// Where each sentence or query starts, and then the number of rows. Leave it empty if rows stand alone, or if a
  /// column says which belong together.
  std::vector<int64_t> offsets{};
};

}  // namespace opdock
