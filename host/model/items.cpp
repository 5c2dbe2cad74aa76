#include "model/items.h"

#include <cmath>

#include "core/fail.h"
#include "model/text.h"

namespace opdock {
namespace {

void add_feature(ItemList& items, std::string_view text, std::string& name) {
  name.clear();
  size_t at = 0;
  for (; at < text.size() && text[at] != ':'; ++at) {
    const bool is_escape = text[at] == '\\' && at + 1 < text.size() && (text[at + 1] == ':' || text[at + 1] == '\\');
    name += text[is_escape ? ++at : at];
  }
  const std::optional<double> value = at == text.size() ? 1 : number_in(trimmed(text.substr(at + 1)));
  if (!value) fail(R"({} has no number after its colon; write a colon within a name as \:)", in_quotes(text));
  items.add(name, *value);
}

}  // namespace

ItemList::ItemList() : state_(std::make_shared<detail::Items>()) {}

std::shared_ptr<const detail::Items> detail::items_in(const ItemList& list) { return list.state_; }

void ItemList::add(std::string_view feature, double value) {
  if (!(std::abs(value) <= kLargestNumber)) {
    fail(ErrorKind::bad_data, "the feature {} is {}, but must be a number within ±{}", in_quotes(feature), value,
         kLargestNumber);
  }
  state_->lists.add(state_->names.add(feature), value);
}

void ItemList::end_item() { state_->lists.end_row(); }

int64_t ItemList::size() const { return state_->lists.rows(); }

void add_item(ItemList& items, std::string_view text) {
  std::string name;
  for (size_t begin = 0, end = 0; begin < text.size(); begin = end + 1) {
    end = std::min(text.find('\t', begin), text.size());
    if (end > begin) add_feature(items, text.substr(begin, end - begin), name);
  }
  items.end_item();
}

}  // namespace opdock
