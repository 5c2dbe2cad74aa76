#include "model/feeds.h"

#include "model/doubts.h"
#include "model/text.h"

namespace opdock {
namespace {

bool is_label(const JsonPlace& feed) { return feed.is_object() && (feed.find("class") || feed.find("target")); }

std::string label_input_in(const JsonPlace& feeds) {
  std::vector<std::string> found;
  for (const auto& [input, feed] : feeds.members()) {
    if (is_label(feed)) found.push_back(input);
  }
  if (found.size() != 1)
    feeds.refuse(R"(exactly one input must take a "class" or a "target", but {} do)", found.size());
  return found[0];
}

Stored part_of(Tensors& tensors, const std::string& input) { return {tensors, "feed/" + input + "/"}; }

}  // namespace

Feeds::Feeds(Recipe& recipe, const DataOptions& data)
    : label_input_(label_input_in(recipe.settings()["feed"])), label_(recipe.settings()["feed"][label_input_]) {
  for (const auto& [input, feed] : recipe.settings()["feed"].members()) {
    types_[input] = recipe.input_type(input, feed);
    if (feed.is_string()) {
      const bool is_offsets = feed.choice({"offsets", "legal_moves"}) == 0;
      if (!is_offsets && label_.kind() != Label::Kind::spans) feed.refuse(R"(it needs a "class" with "spans": true)");
      if (!std::exchange(is_offsets ? offsets_input_ : legal_moves_input_, input).empty())
        feed.refuse("another input already takes it");
    } else if (feed.find("templates")) {
      features_[input] = template_features(feed, data);
    } else if (feed.find("items")) {
      features_[input] = item_features(feed);
      reads_items_ = true;
    } else if (feed.find("numbers")) {
      features_[input] = dense_features(feed);
    } else if (!is_label(feed)) {
      feed.refuse(R"(it needs one of the keys "numbers", "templates", "items", "class" and "target")");
    }
  }
  if (data.format == DataOptions::Format::svmlight && features_.size() == 1 && folded(label_.column()) == "label") {
    auto& [input, features] = *features_.begin();
    if (features->form() == Features::Form::dense) {
      if (auto numbered = numbered_features(recipe.settings()["feed"][input])) features = std::move(numbered);
      needs_columns_ = features->form() == Features::Form::dense;
    }
  }
  for (const auto& [input, features] : features_) {
    if (features->form() == Features::Form::sparse && recipe.take_sparse_rows(input)) sparse_inputs_.insert(input);
  }
  for (const ColumnUse& use : columns()) {
    if (folded(use.name) == folded(label_.column()))
      recipe.settings()["feed"].refuse("{} is the label, so no feature may read it", in_quotes(use.name));
  }
}

std::vector<ColumnUse> Feeds::columns() const {
  std::vector<ColumnUse> all;
  std::set<std::string> names;
  for (const auto& [input, features] : features_) {
    for (const ColumnUse& use : features->columns()) {
      if (names.insert(use.name).second) all.push_back(use);
    }
  }
  return all;
}

std::vector<std::string> Feeds::sized_inputs() const {
  std::vector<std::string> inputs = keys_of(features_);
  if (label_.kind() != Label::Kind::number) inputs.push_back(label_input_);
  return inputs;
}

int64_t Feeds::size_of(const std::string& input) const {
  return input == label_input_ ? std::ssize(label_.classes()) : features_.at(input)->size();
}

const Features* Feeds::features_of(const std::string& input) const {
  return features_.contains(input) ? features_.at(input).get() : nullptr;
}

bool Feeds::picks_rows(const std::string& input) const {
  return sparse_inputs_.contains(input) || (features_of(input) && features_of(input)->form() == Features::Form::ids);
}

Examples Feeds::outline_of(const Table& table) const {
  if (needs_groups() && table.offsets.empty())
    fail(
        R"(the pipeline takes offsets, but the rows are in no groups; give them a qid or a .query file, or name a "group" column)");
  return {table.rows(), table.offsets, {}, {}, table.passed_over, table.places};
}

Tensor Feeds::as_declared(const std::string& input, const Tensor& tensor) const {
  const TensorType& declared = types_.at(input);
  const bool wants_column = tensor.shape().size() == 1 && declared.shape.size() == 2;
  return (wants_column ? tensor.reshaped({tensor.size(), 1}) : tensor).as(declared.dtype);
}

void Feeds::feed_label(Examples& examples, const std::vector<double>& values) const {
  examples.inputs[label_input_] = as_declared(label_input_, Tensor::of({examples.rows}, values));
}

void Feeds::feed_features(Examples& examples, const std::string& input, const Encoded& encoded) const {
  const SparseRows* const rows = std::get_if<SparseRows>(&encoded);
  if (!rows) {
    examples.inputs[input] = as_declared(input, std::get<Tensor>(encoded));
  } else if (sparse_inputs_.contains(input)) {
    examples.sparse_inputs[input] = {rows->values.as(types_.at(input).dtype), rows->ids, rows->starts};
  } else {
    within(fmt::format("an op that reads {} has no sparse form, so each feature needs a column", in_quotes(input)),
           [&] { examples.inputs[input] = as_declared(input, rows->dense(size_of(input))); });
  }
}

Examples Feeds::learn(const Table& table) {
  Examples examples = outline_of(table);
  examples.gold = label_.learn(table, examples.counts);
  feed_label(examples, examples.gold->values);
  std::vector<ColumnUse> taken = columns();
  taken.push_back({label_.column()});
  for (const auto& [input, features] : features_)
    feed_features(examples, input, features->learn(table, taken, examples.counts));
  make_constants();
  return examples;
}

std::vector<std::string> Feeds::doubts(const Table& table, Examples& examples) const {
  std::vector<ColumnUse> read = columns();
  if (examples.gold && label_.kind() == Label::Kind::number) read.push_back({label_.column(), true});
  std::vector<std::string> doubts = table.warnings;
  if (examples.gold) doubts.push_back(examples.gold->warning);
  if (needs_columns_) std::ranges::move(doubts_about(table, read, examples.counts), std::back_inserter(doubts));
  for (const auto& [input, features] : features_) doubts.push_back(features->doubt(table));
  std::erase(doubts, "");
  return doubts;
}

Examples Feeds::encode(const Table& table) const {
  Examples examples = outline_of(table);
  for (const auto& [input, features] : features_)
    feed_features(examples, input, features->encode(table, examples.counts));
  return examples;
}

Tensors Feeds::inputs_for(const Examples& examples) const {
  Tensors inputs = examples.inputs;
  inputs.insert(constants_.begin(), constants_.end());
  for (const auto& [input, rows] : examples.sparse_inputs) {
    inputs[input] = rows.values;
    inputs[Recipe::ids_of(input)] = rows.ids;
    inputs[Recipe::starts_of(input)] = Tensor::of({std::ssize(rows.starts)}, rows.starts);
  }
  if (needs_groups())
    inputs[offsets_input_] = as_declared(offsets_input_, Tensor::of({std::ssize(examples.offsets)}, examples.offsets));
  return inputs;
}

void Feeds::make_constants() {
  if (!legal_moves_input_.empty())
    constants_[legal_moves_input_] = as_declared(legal_moves_input_, label_.legal_moves());
}

void Feeds::save(Tensors& to) const {
  label_.save(part_of(to, label_input_));
  for (const auto& [input, features] : features_) features->save(part_of(to, input));
}

void Feeds::restore(Tensors& from) {
  label_.restore(part_of(from, label_input_));
  for (const auto& [input, features] : features_) features->restore(part_of(from, input));
  make_constants();
}

}  // namespace opdock
