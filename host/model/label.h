// The column that a model learns to predict.
#pragma once

#include "core/json.h"
#include "model/stored.h"
#include "model/table.h"

namespace opdock {

/// The right answer for each row.
struct Gold {
  std::vector<double> values;        ///< A number, or an index into `classes`.
  std::vector<std::string> classes;  ///< The model's, and then any that it has never seen.
};

class Label {
 public:
  enum class Kind { number, classes, spans };

  explicit Label(const JsonPlace& feed);

  Kind kind() const { return kind_; }
  const std::string& column() const { return column_; }
  /// Sorted. Tags of spans are in BIO, whatever scheme the data has.
  const std::vector<std::string>& classes() const { return classes_; }

  /// Of a prediction.
  std::string text_of(double value) const;

  Gold learn(const Table& table);
  Gold read(const Table& table, Counts& counts) const;
  /// float64 [classes + 2, classes], laid out as a chain's start, end and move scores: 0, or -inf where BIO forbids.
  Tensor legal_moves() const;

  void save(const Stored& to) const;
  void restore(const Stored& from);

 private:
  Kind kind_ = Kind::number;
  std::string column_;
  std::vector<std::string> classes_;
};

}  // namespace opdock
