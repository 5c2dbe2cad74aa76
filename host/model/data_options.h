// The config's "data", and what else a reader has to know.
#pragma once

#include <map>

#include "core/json.h"

namespace opdock {

struct DataOptions {
  enum class Format { conll, conllu, svmlight, csv };

  explicit DataOptions(const JsonPlace& place);

  Format format;
  std::map<std::string, int> positions;  ///< Of a CoNLL file's columns. A negative one counts from the end.
  std::string group;
  std::vector<std::string> missing;

  std::string encoding;
  std::string label;
  std::vector<std::string> needed;   ///< Columns that the file must have, by which a header is recognised.
  std::vector<std::string> classes;  ///< Those of a trained model, by which a column of labels is recognised.
};

}  // namespace opdock
