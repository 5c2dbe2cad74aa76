#include "data/data_file.h"

#include <algorithm>
#include <array>

#include "data/query_sizes.h"
#include "model/given_table.h"
#include "model/text.h"

namespace opdock {

std::unique_ptr<DataFile> DataFile::read(const std::filesystem::path& file, const DataOptions& options) {
  constexpr std::array kReaders = {read_conll, read_conllu, read_svmlight, read_csv, read_json_lines, read_crfsuite};
  TextFile text(file, options.encoding);
  const auto reader = options.format != DataOptions::Format::svmlight && is_json(text)
                          ? read_json_lines
                          : kReaders.at(static_cast<size_t>(options.format));
  std::unique_ptr<DataFile> data = reader(std::move(text), options);
  Table& table = data->table_;
  if (table.rows() == 0) fail("it has no rows of data");
  apply_options(table, options);
  if (reader == read_svmlight) read_query_sizes(file, options.encoding, table);
  if (!options.group.empty() && table.offsets.empty()) table.group_by(options.group);
  return data;
}

void DataFile::expect_columns(size_t columns, const std::function<bool(std::string_view)>& is_row) {
  const int64_t bytes = std::ssize(file_.text());
  const auto width = static_cast<int64_t>(columns);
  int64_t rows = 0;
  file_.for_each_line([&](const TextFile::Line& line) {
    rows += is_row(line.text) ? 1 : 0;
    if (bytes > kMostCells) require_table_fits(rows, width);
    return true;
  });
  table_.cells.reserve(std::min(rows * width, bytes));
}

void DataFile::end_sentence() {
  if (table_.offsets.empty()) table_.offsets.push_back(0);
  if (table_.offsets.back() != table_.rows()) table_.offsets.push_back(table_.rows());
}

void split_at_tabs(std::string_view line, std::vector<std::string_view>& parts) {
  parts.clear();
  for (size_t begin = 0, end = 0; begin <= line.size(); begin = end + 1) {
    end = std::min(line.find('\t', begin), line.size());
    parts.push_back(trimmed(line.substr(begin, end - begin)));
  }
}

void split_at_spaces(std::string_view line, std::vector<std::string_view>& parts) {
  parts.clear();
  while (!(line = trimmed(line)).empty()) {
    parts.push_back(line.substr(
        0, std::ranges::find_if(line, [](char each) { return each == ' ' || each == '\t'; }) - line.begin()));
    line.remove_prefix(parts.back().size());
  }
}

}  // namespace opdock
