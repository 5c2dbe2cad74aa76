#include "data/query_sizes.h"

#include "data/text_file.h"
#include "model/text.h"

namespace opdock {

void read_query_sizes(const std::filesystem::path& file, const std::string& encoding, Table& table) {
  const auto has = [&](const char* suffix) {
    std::error_code missing;
    return std::filesystem::is_regular_file(file.string() + suffix, missing);
  };
  if (has(".weight"))
    table.warnings.push_back(fmt::format("{}.weight is not read, so every row weighs the same", file.string()));
  if (!table.offsets.empty() || (!has(".query") && !has(".group"))) return;
  const std::string sizes = file.string() + (has(".query") ? ".query" : ".group");
  within(sizes, [&] {
    table.offsets = {0};
    TextFile(sizes, encoding).for_each_line([&](const TextFile::Line& line) {
      const std::string_view text = trimmed(line.text);
      const std::optional<double> size = text.empty() ? 0 : number_in(text);
      if (!size || *size < 0 || *size > INT32_MAX || *size != static_cast<int32_t>(*size))
        fail("line {}: {} is no count of a query's rows", line.number, in_quotes(text));
      if (*size > 0) table.offsets.push_back(table.offsets.back() + static_cast<int32_t>(*size));
      return true;
    });
    if (table.offsets.back() != table.rows())
      fail("its queries have {} rows in all, but the data has {}", table.offsets.back(), table.rows());
  });
}

}  // namespace opdock
