// Pieces of messages, beyond the public ones.
#pragma once

#include <opdock/wording.h>

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace opdock {

/// With each control character replaced by a space, so that it cannot forge a log line or steer a terminal.
std::string on_one_line(std::string text);

/// ASCII letters, digits and underscores, with no digit first.
bool is_identifier(std::string_view name);

template <class Items, class Text>
std::vector<std::string> texts_of(const Items& items, Text text) {
  std::vector<std::string> texts;
  texts.reserve(std::size(items));
  for (const auto& item : items) texts.emplace_back(std::invoke(text, item));
  return texts;
}

template <class Items>
std::vector<std::string> names_of(const Items& items) {
  return texts_of(items, [](const auto& item) { return item.name; });
}

template <class Map>
std::vector<std::string> keys_of(const Map& map) {
  return texts_of(map, [](const auto& entry) { return entry.first; });
}

}  // namespace opdock
