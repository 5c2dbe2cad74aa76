// A file of examples: its table, and the same file again with predictions added.
#pragma once

#include <memory>

#include "data/text_file.h"
#include "model/data_options.h"
#include "model/table.h"

namespace opdock {

/// An entry for each row.
struct Additions {
  std::vector<std::string> predictions;
  std::vector<std::string> probabilities;  ///< May be empty.
};

class DataFile {
 public:
  /// Errors give the line, but not the file.
  static std::unique_ptr<DataFile> read(const std::filesystem::path& file, const DataOptions& options);
  DataFile(const DataFile&) = delete;
  DataFile& operator=(const DataFile&) = delete;
  virtual ~DataFile() = default;

  const Table& table() const { return table_; }
  const TextFile& file() const { return file_; }
  /// `counts` gets what had to be changed besides.
  std::string bytes_with(const Additions& additions, Counts& counts) const {
    return file_.bytes_for(text_with(additions, counts));
  }

 protected:
  explicit DataFile(TextFile file) : file_(std::move(file)) {}
  virtual std::string text_with(const Additions& additions, Counts& counts) const = 0;

  /// Makes room for the cells. It refuses too many at once, and not only when they have filled the memory.
  void expect_columns(size_t columns, const std::function<bool(std::string_view)>& is_row);
  /// For a format whose sentences end at blank lines.
  void end_sentence();

  TextFile file_;
  Table table_;
};

std::unique_ptr<DataFile> read_conll(TextFile file, const DataOptions& options);
std::unique_ptr<DataFile> read_conllu(TextFile file, const DataOptions& options);
std::unique_ptr<DataFile> read_svmlight(TextFile file, const DataOptions& options);
std::unique_ptr<DataFile> read_csv(TextFile file, const DataOptions& options);
std::unique_ptr<DataFile> read_json_lines(TextFile file, const DataOptions& options);
std::unique_ptr<DataFile> read_crfsuite(TextFile file, const DataOptions& options);

/// Whether its first line is JSON, or all of it is.
bool is_json(const TextFile& file);

/// Cuts at each tab, and trims the parts.
void split_at_tabs(std::string_view line, std::vector<std::string_view>& parts);
/// Cuts at each run of spaces and tabs.
void split_at_spaces(std::string_view line, std::vector<std::string_view>& parts);

}  // namespace opdock
