// The column that a model learns to predict.
#pragma once

#include <array>

#include "core/json.h"
#include "model/span_scheme.h"
#include "model/stored.h"
#include "model/table.h"

namespace opdock {

/// The right answer for each row.
struct Gold {
  std::vector<double> values;        ///< A number, or an index into `classes`.
  std::vector<std::string> classes;  ///< The model's, and then any that it has never seen.
  std::string warning{};             ///< About a tag that had to be mended.
};

class Label {
 public:
  enum class Kind { number, classes, spans };

  explicit Label(const JsonPlace& feed);

  Kind kind() const { return kind_; }
  std::string_view kind_name() const { return std::array{"number", "class", "spans"}.at(static_cast<size_t>(kind_)); }
  const std::string& column() const { return column_; }
  /// Sorted. Tags of spans are in BIO, whatever scheme the data has.
  const std::vector<std::string>& classes() const { return classes_; }

  /// Predictions as the training file would have written them. `offsets` are the table's.
  std::vector<std::string> texts_for(const std::vector<double>& values, const std::vector<int64_t>& offsets) const;

  Gold learn(const Table& table, Counts& counts);
  Gold read(const Table& table, Counts& counts) const;
  /// float64 [classes + 2, classes], laid out as a chain's start, end and move scores: 0, or -inf where BIO forbids.
  Tensor legal_moves() const;

  void save(const Stored& to) const;
  void restore(const Stored& from);

 private:
  RowTags span_tags_in(const Table& table) const;
  std::string note_mended_tags(const Table& table, const RowTags& tags, Counts& counts) const;

  Kind kind_ = Kind::number;
  std::string column_;
  std::vector<std::string> classes_;
  SpanScheme scheme_;
};

}  // namespace opdock
