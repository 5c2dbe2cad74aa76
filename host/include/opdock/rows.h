// Rows in memory, for a model to learn from or to predict, and the spans that it finds among them.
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

class ItemList;

namespace detail {
struct Items;
std::shared_ptr<const Items> items_in(const ItemList& list);
}  // namespace detail

/// An item is one row's features, each with a name and a value, as in CRFsuite. Copies share their items.
class ItemList {
 public:
  ItemList();

  /// To the present item. A name holds no NUL, and a value is finite.
  void add(std::string_view feature, double value = 1);
  void end_item();
  int64_t size() const;

 private:
  friend std::shared_ptr<const detail::Items> detail::items_in(const ItemList& list);

  std::shared_ptr<detail::Items> state_;
};

struct Rows {
  std::vector<TextColumn> columns{};
  /// For a model that is fed items, in place of their column of text.
  ItemList items{};
  /// Where each sentence or query starts, and then the number of rows. Leave it empty if rows stand alone, or if a
  /// column says which belong together.
  std::vector<int64_t> offsets{};
};

struct PredictedSpan {
  int64_t start;  ///< Within its sentence.
  int64_t end;    ///< Past its last row.
  std::string type;
  double probability;
};

}  // namespace opdock
