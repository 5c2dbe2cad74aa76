// The config's "data", and what else a reader has to know.
#pragma once

#include <map>

#include "core/json.h"

namespace opdock {

struct DataOptions {
  enum class Format { conll, conllu, svmlight, csv, jsonl, crfsuite };

  explicit DataOptions(const JsonPlace& place);

  /// Whether its rows always come in sentences.
  bool has_sentences() const {
    return format == Format::conll || format == Format::conllu || format == Format::crfsuite;
  }
  /// Such as "column2".
  static std::string numbered(int position);
  /// The name of a CoNLL file's column, which is numbered if the config gives it none.
  std::string name_at(int position) const;
  /// Adds such a name to `positions`, and leaves any other out.
  void place_if_numbered(const std::string& name);

  Format format;
  std::map<std::string, int> positions;  ///< Of a CoNLL file's columns. A negative one counts from the end.
  std::optional<bool> has_comments;      ///< Whether a line that starts with # above a CoNLL sentence is one.
  std::string group;
  std::vector<std::string> missing;
  std::map<std::string, std::string> keys;  ///< For a column, its key in JSON Lines or in memory.
  std::vector<std::string> label_names;     ///< There, for labels that are given as numbers.

  std::string encoding;
  std::string label;
  bool label_marks_spans = false;
  bool needs_columns = true;         ///< Whether an SVMlight file must have a column for each feature.
  std::vector<std::string> needed;   ///< Columns that the file must have, by which a header is recognised.
  std::vector<std::string> classes;  ///< Those of a trained model, by which a column of labels is recognised.
};

}  // namespace opdock
