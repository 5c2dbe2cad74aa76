#include "core/json.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "core/wording.h"

namespace opdock {
namespace {

// The library's own builder, with two checks. Its callback parser could do them, but takes quadratic time.
class StrictBuilder : public nlohmann::detail::json_sax_dom_parser<Json> {
 public:
  using json_sax_dom_parser::json_sax_dom_parser;

  bool start_object(size_t size) {
    descend();
    keys_.emplace_back();
    return json_sax_dom_parser::start_object(size);
  }
  bool key(std::string& name) {
    if (!keys_.back().emplace(name, true).second) fail("the key {} appears twice in one object", in_quotes(name));
    return json_sax_dom_parser::key(name);
  }
  bool end_object() {
    --depth_;
    keys_.pop_back();
    return json_sax_dom_parser::end_object();
  }
  bool start_array(size_t size) {
    descend();
    return json_sax_dom_parser::start_array(size);
  }
  bool end_array() {
    --depth_;
    return json_sax_dom_parser::end_array();
  }

 private:
  void descend() {
    if (++depth_ > kDeepestJson) fail("it nests deeper than the limit of {} levels", kDeepestJson);
  }

  int depth_ = 0;
  std::vector<std::map<std::string, bool>> keys_;
};

std::string described(const Json& value) {
  if (value.is_object()) return "an object";
  if (value.is_array()) return fmt::format("a list of {}", value.size());
  return value.is_string() ? in_quotes(value.get_ref<const std::string&>()) : value.dump();
}

}  // namespace

Json parse_json(std::string_view text) {
  constexpr size_t kLongestReason = 300;
  Json document;
  StrictBuilder builder(document);
  try {
    Json::sax_parse(text, &builder, Json::input_format_t::json, /*strict=*/true, /*ignore_comments=*/true);
  } catch (const Json::exception& error) {
    const std::string_view reason = error.what();
    fail("it is not valid JSON: {}", reason.substr(reason.find("] ") + 2, kLongestReason));
  }
  return document;
}

std::string dump_json(const Json& json, int indent) {
  return json.dump(indent, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

std::string json_string(std::string_view text) { return dump_json(text); }

JsonPlace JsonPlace::parse(std::string_view text) { return JsonPlace(parse_json(text)); }

JsonPlace::JsonPlace(Json document) : value_(std::make_shared<const Json>(std::move(document))) {}

void JsonPlace::expected(std::string_view what) const { refuse("expected {}, but got {}", what, described(json())); }

JsonPlace JsonPlace::member(const std::string& key, const Json& value) const {
  return {{value_, &value}, path_.empty() ? key : path_ + "." + key};
}

std::optional<JsonPlace> JsonPlace::find(std::string_view key) const {
  if (!is_object()) expected("an object");
  const auto found = json().find(key);
  if (found == json().end()) return std::nullopt;
  return member(found.key(), *found);
}

JsonPlace JsonPlace::operator[](std::string_view key) const {
  if (std::optional<JsonPlace> found = find(key)) return *found;
  refuse("the key {} is missing", in_quotes(key));
}

void JsonPlace::allow_keys(const std::vector<std::string>& keys) const {
  for (const auto& [key, value] : members()) {
    if (std::ranges::count(keys, key) == 0) refuse("unknown key {}{}", in_quotes(key), suggestion(key, keys));
  }
}

std::vector<std::pair<std::string, JsonPlace>> JsonPlace::members() const {
  if (!is_object()) expected("an object");
  std::vector<std::pair<std::string, JsonPlace>> all;
  for (const auto& [key, value] : json().get_ref<const Json::object_t&>()) all.emplace_back(key, member(key, value));
  return all;
}

std::vector<JsonPlace> JsonPlace::items(size_t limit) const {
  if (!is_array()) expected("a list");
  if (json().size() > limit) refuse("it has {} entries, and the limit is {}", json().size(), limit);
  std::vector<JsonPlace> all;
  while (all.size() < json().size()) all.push_back(item(all.size()));
  return all;
}

JsonPlace JsonPlace::item(size_t index) const {
  return {{value_, &json().at(index)}, fmt::format("{}[{}]", path_, index)};
}

bool JsonPlace::is_string() const { return json().is_string(); }
bool JsonPlace::is_boolean() const { return json().is_boolean(); }
bool JsonPlace::is_number() const { return json().is_number(); }
bool JsonPlace::is_array() const { return json().is_array(); }
bool JsonPlace::is_object() const { return json().is_object(); }
bool JsonPlace::is_integer() const {
  return json().is_number_integer() && (!json().is_number_unsigned() || json().get<uint64_t>() <= INT64_MAX);
}

std::string JsonPlace::string() const {
  if (!is_string()) expected("a string");
  return json().get<std::string>();
}

std::vector<std::string> JsonPlace::strings() const { return texts_of(items(), &JsonPlace::string); }

int64_t JsonPlace::integer(int64_t least, int64_t most) const {
  if (!is_integer()) expected("an integer");
  const auto value = json().get<int64_t>();
  if (value < least) expected(fmt::format("at least {}", least));
  if (value > most) expected(fmt::format("at most {}", most));
  return value;
}

double JsonPlace::number() const {
  if (!is_number()) expected("a number");
  return json().get<double>();
}

bool JsonPlace::boolean() const {
  if (!is_boolean()) expected("true or false");
  return json().get<bool>();
}

size_t JsonPlace::choice(const std::vector<std::string>& choices) const {
  const auto found = std::ranges::find(choices, string());
  if (found == choices.end()) refuse("{} is not known{}", in_quotes(string()), suggestion(string(), choices));
  return found - choices.begin();
}

}  // namespace opdock
