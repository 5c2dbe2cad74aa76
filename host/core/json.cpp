#include "core/json.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "core/wording.h"

namespace opdock {
namespace {

// Builds a document from the parser's events. The library's callback parser could make these checks too, but it takes
// quadratic time.
class StrictBuilder final : public Json::json_sax_t {
 public:
  explicit StrictBuilder(Json& document) : next_(&document) {}

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(int64_t value) override { return add(value); }
  bool number_unsigned(uint64_t value) override { return add(value); }
  bool number_float(double value, const std::string& /*text*/) override { return add(value); }
  bool binary(binary_t& value) override { return add(std::move(value)); }
  bool string(std::string& value) override {
    count_allocation();
    return add(std::move(value));
  }
  bool start_object(size_t /*size*/) override { return open(Json::object()); }
  bool start_array(size_t /*size*/) override { return open(Json::array()); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

  bool key(std::string& name) override {
    if (++keys_ > kMostKeys) fail(ErrorKind::limit, "it has more keys than the limit of {}", kMostKeys);
    const auto [member, is_new] = open_.back()->emplace(name, nullptr);
    if (!is_new) fail("the key {} appears twice in one object", in_quotes(name));
    next_ = &*member;
    return true;
  }

  bool parse_error(size_t /*position*/, const std::string& /*token*/, const Json::exception& error) override {
    constexpr size_t kLongestReason = 300;
    const std::string_view reason = error.what();
    fail("it is not valid JSON: {}", reason.substr(reason.find("] ") + 2, kLongestReason));
  }

 private:
  // Together they keep a parsed document under 1 GiB.
  static constexpr size_t kMostValues = size_t{1} << 24;
  static constexpr size_t kMostAllocations = size_t{1} << 22;
  static constexpr size_t kMostKeys = size_t{1} << 20;

  void count_allocation() {
    if (++allocations_ > kMostAllocations)
      fail(ErrorKind::limit, "it has more lists, objects and strings than the limit of {}", kMostAllocations);
  }

  bool add(Json value) {
    if (++values_ > kMostValues) fail(ErrorKind::limit, "it has more values than the limit of {}", kMostValues);
    if (!open_.empty() && open_.back()->is_array()) next_ = &open_.back()->emplace_back();
    *next_ = std::move(value);
    return true;
  }

  bool open(Json container) {
    if (open_.size() == kDeepestJson)
      fail(ErrorKind::limit, "it nests deeper than the limit of {} levels", kDeepestJson);
    count_allocation();
    add(std::move(container));
    open_.push_back(next_);
    return true;
  }

  bool close() {
    open_.pop_back();
    return true;
  }

  Json* next_;
  std::vector<Json*> open_;
  size_t values_ = 0;
  size_t allocations_ = 0;
  size_t keys_ = 0;
};

std::string described(const Json& value) {
  if (value.is_object()) return "an object";
  if (value.is_array()) return fmt::format("a list of {}", value.size());
  return value.is_string() ? in_quotes(value.get_ref<const std::string&>()) : value.dump();
}

// The library's destructor first moves a container's items to a new list, and ends the process if there is no memory
// for that. An empty container needs none.
void empty_out(Json& value) {
  if (auto* const items = value.get_ptr<Json::array_t*>()) {
    for (; !items->empty(); items->pop_back()) empty_out(items->back());
  } else if (auto* const members = value.get_ptr<Json::object_t*>()) {
    for (; !members->empty(); members->erase(members->begin())) empty_out(members->begin()->second);
  }
}

void delete_without_allocating(Json* document) {
  empty_out(*document);
  delete document;
}

}  // namespace

Json parse_json(std::string_view text) {
  const std::unique_ptr<Json, void (*)(Json*)> document(new Json, delete_without_allocating);
  StrictBuilder builder(*document);
  Json::sax_parse(text, &builder, Json::input_format_t::json, /*strict=*/true, /*ignore_comments=*/true);
  return std::move(*document);
}

std::string dump_json(const Json& json, int indent) {
  return json.dump(indent, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

std::string json_string(std::string_view text) { return dump_json(text); }

JsonPlace JsonPlace::parse(std::string_view text) { return JsonPlace(parse_json(text)); }

JsonPlace::JsonPlace(Json document) : value_(new Json(std::move(document)), delete_without_allocating) {}

void JsonPlace::expected(std::string_view what) const { refuse("expected {}, but got {}", what, described(json())); }

JsonPlace JsonPlace::member(const std::string& key, const Json& value) const {
  constexpr size_t kLongestShown = 256;  // Every place below repeats it.
  const std::string shown = on_one_line(key.substr(0, kLongestShown));
  return {{value_, &value}, path_.empty() ? shown : path_ + "." + shown};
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

bool JsonPlace::is_null() const { return json().is_null(); }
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
