// Strict reading of JSON, with errors that give the path to the place.
#pragma once

#include <cstdint>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/fail.h"

namespace opdock {

using Json = nlohmann::json;

inline constexpr size_t kDeepestJson = 64;

/// Takes comments and a byte-order mark. Refuses a repeated key, and a document past the limits.
Json parse_json(std::string_view text);

/// Replaces bytes that are no UTF-8, as a file's name may have.
std::string dump_json(const Json& json, int indent = -1);
std::string json_string(std::string_view text);

/// A value in a document, which it keeps alive, and the path to it.
class JsonPlace {
 public:
  static JsonPlace parse(std::string_view text);
  explicit JsonPlace(Json document);

  const Json& json() const { return *value_; }
  const std::string& path() const { return path_; }

  template <class... Parts>
  [[noreturn]] void refuse(fmt::format_string<Parts...> format, Parts&&... parts) const {
    fail("{}{}{}", path_, path_.empty() ? "" : ": ", fmt::format(format, std::forward<Parts>(parts)...));
  }
  /// Says "expected WHAT, but got" this value.
  [[noreturn]] void expected(std::string_view what) const;

  JsonPlace operator[](std::string_view key) const;
  std::optional<JsonPlace> find(std::string_view key) const;
  /// Refuses any other key.
  void allow_keys(const std::vector<std::string>& keys) const;
  std::vector<std::pair<std::string, JsonPlace>> members() const;
  /// Refuses more than `limit`.
  std::vector<JsonPlace> items(size_t limit = 1 << 20) const;
  JsonPlace item(size_t index) const;

  bool is_null() const;
  bool is_string() const;
  bool is_integer() const;
  bool is_boolean() const;
  bool is_number() const;
  bool is_array() const;
  bool is_object() const;

  std::string string() const;
  std::vector<std::string> strings() const;
  int64_t integer(int64_t least = INT64_MIN, int64_t most = INT64_MAX) const;
  double number() const;
  bool boolean() const;
  /// The index of this string among `choices`.
  size_t choice(const std::vector<std::string>& choices) const;

 private:
  JsonPlace(std::shared_ptr<const Json> value, std::string path) : value_(std::move(value)), path_(std::move(path)) {}
  JsonPlace member(const std::string& key, const Json& value) const;

  std::shared_ptr<const Json> value_;
  std::string path_;
};

}  // namespace opdock
