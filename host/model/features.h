// Turns some columns of a table into one input of a pipeline, with a row for each row.
#pragma once

#include <memory>
#include <variant>

#include "model/data_options.h"
#include "model/sparse_rows.h"
#include "model/stored.h"
#include "model/table.h"

namespace opdock {

struct ColumnUse {
  std::string name;
  bool is_number = false;
};

using Encoded = std::variant<Tensor, SparseRows>;

class Features {
 public:
  enum class Form {
    dense,   ///< float64 [rows, size].
    sparse,  ///< The same, as SparseRows.
    ids,     ///< int32 [rows, any]: the numbers of the features that a row has, or -1.
  };

  virtual ~Features() = default;

  /// Before learn(), only those that the config names.
  virtual std::vector<ColumnUse> columns() const = 0;
  virtual Form form() const = 0;
  /// How many distinct features it has learnt.
  virtual int64_t size() const = 0;
  virtual std::string name_of(int64_t feature) const = 0;

  /// Takes its vocabularies and scaling from the training table, and encodes that. `taken` are columns with a use.
  virtual Encoded learn(const Table& table, const std::vector<ColumnUse>& taken, Counts& counts) = 0;
  virtual Encoded encode(const Table& table, Counts& counts) const = 0;
  /// As doubts_about() gives them, or nothing.
  virtual std::string doubt(const Table& /*table*/) const { return {}; }
  /// Forgets the others, and numbers the rest anew. Dense features forget none.
  virtual void keep(const std::vector<bool>& /*is_kept*/) {}

  virtual void save(const Stored& to) const = 0;
  virtual void restore(const Stored& from) = 0;
};

/// Columns of numbers, and then a 0 or 1 for each category.
std::unique_ptr<Features> dense_features(const JsonPlace& feed);
/// All of an SVMlight file's features. Null for a feed that asks for more than that, and so needs dense_features().
std::unique_ptr<Features> numbered_features(const JsonPlace& feed);
std::unique_ptr<Features> item_features(const JsonPlace& feed);
std::unique_ptr<Features> template_features(const JsonPlace& feed, const DataOptions& data);

/// Which features are in the data at least `least` times. A negative id is none.
std::vector<bool> frequent_features(const Tensor& ids, int64_t features, int64_t least);

}  // namespace opdock
