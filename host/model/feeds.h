// Which columns feed which inputs of a pipeline: the config's "feed", and what it has learnt from the training data.
#pragma once

#include <set>

#include "model/examples.h"
#include "model/features.h"
#include "model/recipe.h"

namespace opdock {

class Feeds {
 public:
  /// It has the recipe take sparse rows for each input that it can.
  Feeds(Recipe& recipe, const DataOptions& data);

  bool has(const std::string& input) const { return types_.contains(input); }
  const Label& label() const { return label_; }
  const std::string& label_input() const { return label_input_; }
  bool needs_groups() const { return !offsets_input_.empty(); }
  /// Those that the features read.
  std::vector<ColumnUse> columns() const;
  /// The inputs that have a size: their number of features or classes.
  std::vector<std::string> sized_inputs() const;
  int64_t size_of(const std::string& input) const;
  /// Null if that input takes none.
  const Features* features_of(const std::string& input) const;
  /// Whether the input only picks a parameter's rows, so that one example needs few of them.
  bool picks_rows(const std::string& input) const;
  /// See Features::keep().
  void keep(const std::string& input, const std::vector<bool>& is_kept) { features_.at(input)->keep(is_kept); }
  /// Whether an SVMlight file must be given a column for each feature.
  bool needs_columns() const { return needs_columns_; }
  bool reads_items() const { return reads_items_; }

  /// From the training table, whose examples then have the label among their inputs.
  Examples learn(const Table& table);
  /// Without gold.
  Examples encode(const Table& table) const;
  /// All the warnings about a table that has been encoded as `examples`.
  std::vector<std::string> doubts(const Table& table, Examples& examples) const;
  /// learn() feeds the label, and encode() does not.
  void feed_label(Examples& examples, const std::vector<double>& values) const;
  /// Every fed input, for these examples.
  Tensors inputs_for(const Examples& examples) const;

  void save(Tensors& to) const;
  void restore(Tensors& from);

 private:
  Examples outline_of(const Table& table) const;
  Tensor as_declared(const std::string& input, const Tensor& tensor) const;
  void feed_features(Examples& examples, const std::string& input, const Encoded& encoded) const;
  void make_constants();

  std::map<std::string, TensorType> types_;
  std::map<std::string, std::unique_ptr<Features>> features_;
  std::string label_input_;
  Label label_;
  std::string offsets_input_;
  std::string legal_moves_input_;
  Tensors constants_;
  std::set<std::string> sparse_inputs_;
  bool needs_columns_ = true;
  bool reads_items_ = false;
};

}  // namespace opdock
