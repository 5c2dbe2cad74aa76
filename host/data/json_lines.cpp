// JSON Lines: an object on each line. It is a sentence if the model reads lists from it, and otherwise one row.
#include <fmt/ranges.h>

#include <deque>
#include <nlohmann/json.hpp>

#include "core/wording.h"
#include "data/data_file.h"
#include "model/given_table.h"
#include "model/text.h"

namespace opdock {
namespace {

constexpr std::string_view kLayout = "JSON Lines has one whole object on each line, as to_json(lines=True) writes it";

class JsonLinesFile final : public DataFile {
 public:
  JsonLinesFile(TextFile file, const DataOptions& options)
      : DataFile(std::move(file)), options_(options), gives_numbers_(options.classes.empty()) {
    file_.for_each_line([&](const TextFile::Line& line) {
      const std::string_view text = trimmed(line.text);
      if (!text.empty()) within(fmt::format("line {}", line.number), [&] { read_object(line.number, text); });
      return true;
    });
    name_labels(table_, options_);
  }

 private:
  struct Object {
    std::string_view text;
    int64_t end_row;
  };

  void read_object(int64_t line, std::string_view text) {
    if (!text.starts_with('{') || !text.ends_with('}')) fail("it is no object; {}", kLayout);
    const Json object = parse_json(text);
    if (objects_.empty()) choose_keys(object);
    for (std::string* name : {&prediction_key_, &probability_key_}) {
      while (object.contains(*name)) *name += '_';
    }
    std::vector<const Json*> values(keys_.size());
    std::ranges::transform(keys_, values.begin(),
                           [&](const std::string& key) { return &value_of(object, key, values[0]); });
    std::vector<std::string_view> row(values.size());
    for (size_t at = 0; at < (has_lists_ ? values[0]->size() : 1); ++at) {
      for (size_t column = 0; column < values.size(); ++column)
        row[column] = cell_for(has_lists_ ? (*values[column])[at] : *values[column], keys_[column]);
      table_.add_row(line, row);
    }
    if (has_lists_) end_sentence();
    objects_.push_back({text, table_.rows()});
  }

  void choose_keys(const Json& object) {
    std::vector<std::string> all;
    for (const auto& member : object.items()) all.push_back(member.key());
    if (std::ranges::any_of(object, std::mem_fn(&Json::is_array))) std::erase(options_.needed, options_.group);
    const std::vector<std::string> columns = columns_for(all, options_);
    const auto is_read = [&](size_t at) { return std::ranges::count(options_.needed, columns[at]) > 0; };
    for (size_t at = 0; at < all.size(); ++at) has_lists_ |= is_read(at) && object[all[at]].is_array();
    std::vector<std::string> names;
    for (size_t at = 0; at < all.size(); ++at) {
      const Json& value = object[all[at]];
      const bool fits = has_lists_ ? columns[at] == options_.label && value.is_array() : value.is_primitive();
      if (!is_read(at) && (!fits || columns[at].empty())) continue;
      if (!has_lists_ && is_read(at) && options_.has_sentences())
        fail("{} is no list; a tagger needs each sentence as a list of its tokens", in_quotes(all[at]));
      keys_.push_back(all[at]);
      names.push_back(columns[at]);
    }
    table_.name_columns(std::move(names));
  }

  // `first` is the value of the first key, once that is known.
  const Json& value_of(const Json& object, const std::string& key, const Json* first) const {
    const auto found = object.find(key);
    if (found == object.end()) fail("it has no key {}, which the first line has", in_quotes(key));
    if (has_lists_ && !found->is_array()) fail("{} is no list", in_quotes(key));
    if (has_lists_ && first && found->size() != first->size())
      fail("{} has {} entries, but {} has {}", in_quotes(key), found->size(), in_quotes(keys_[0]), first->size());
    return *found;
  }

  std::string_view cell_for(const Json& value, const std::string& key) {
    if (!value.is_primitive()) fail("{} holds a list or an object where a word or a number should be", in_quotes(key));
    return cells_.emplace_back(value.is_string() ? value.get<std::string>() : value.is_null() ? "" : value.dump());
  }

  std::string text_with(const Additions& additions, Counts& /*counts*/) const override {
    Splice text(file_.text());
    int64_t row = 0;
    for (const Object& object : objects_) {
      const auto member = [&](const std::string& key, const std::vector<std::string>& all, bool are_numbers) {
        const auto part = std::span(all).subspan(row, object.end_row - row);
        const auto values =
            texts_of(part, [&](const std::string& each) { return are_numbers ? each : json_string(each); });
        return has_lists_ ? fmt::format(R"(,"{}":[{}])", key, fmt::join(values, ","))
                          : fmt::format(R"(,"{}":{})", key, values[0]);
      };
      std::string added = member(prediction_key_, additions.predictions, gives_numbers_);
      if (!additions.probabilities.empty()) added += member(probability_key_, additions.probabilities, true);
      text.insert_after(object.text.substr(0, object.text.size() - 1), added);
      row = object.end_row;
    }
    return text.finish();
  }

  DataOptions options_;
  bool gives_numbers_;
  bool has_lists_ = false;
  std::vector<std::string> keys_;  ///< For each column.
  std::deque<std::string> cells_;
  std::vector<Object> objects_;
  std::string prediction_key_ = "prediction";
  std::string probability_key_ = "probability";
};

}  // namespace

bool is_json(const TextFile& file) {
  const std::string_view all =
      file.text().substr(std::min(file.text().find_first_not_of(" \t\r\n"), file.text().size()));
  if (!all.starts_with('{') && !all.starts_with('[')) return false;
  // Tokens such as [1] are JSON too, but hold no text.
  const auto holds_text = [](std::string_view text) {
    return text.find('"') != std::string_view::npos && Json::accept(text);
  };
  const std::string_view first = trimmed(all.substr(0, all.find_first_of("\r\n")));
  return (first.starts_with("{\"") && first.ends_with('}')) || holds_text(first) || holds_text(all);
}

std::unique_ptr<DataFile> read_json_lines(TextFile file, const DataOptions& options) {
  return std::make_unique<JsonLinesFile>(std::move(file), options);
}

}  // namespace opdock
