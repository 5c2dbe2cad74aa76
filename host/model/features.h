// Turns some columns of a table into one input of a pipeline, with a row for each row.
#pragma once

#include <opdock/tensor.h>

#include <memory>

#include "core/json.h"
#include "model/stored.h"
#include "model/table.h"

namespace opdock {

struct ColumnUse {
  std::string name;
  bool is_number = false;
};

class Features {
 public:
  virtual ~Features() = default;

  /// Before learn(), only those that the config names.
  virtual std::vector<ColumnUse> columns() const = 0;
  /// Whether its elements are the numbers of a parameter's rows, and not values.
  virtual bool is_sparse() const = 0;
  /// How many distinct features it has learnt.
  virtual int64_t size() const = 0;

  /// Takes its vocabularies and scaling from the training table, and encodes that. `taken` are columns with a use.
  virtual Tensor learn(const Table& table, const std::vector<ColumnUse>& taken, Counts& counts) = 0;
  virtual Tensor encode(const Table& table, Counts& counts) const = 0;

  virtual void save(const Stored& to) const = 0;
  virtual void restore(const Stored& from) = 0;
};

/// float64 [rows, size]: columns of numbers, and then a 0 or 1 for each category.
std::unique_ptr<Features> dense_features(const JsonPlace& feed);
/// int32 [rows, templates]: the number of each template's feature, or -1 where it has none.
std::unique_ptr<Features> template_features(const JsonPlace& feed);

}  // namespace opdock
