#include "model/given_table.h"

#include "core/wording.h"
#include "model/text.h"

namespace opdock {
namespace {

// In tiers, of which the first with a key wins.
std::vector<std::vector<std::string>> usual_keys(const std::string& column, int width, const DataOptions& options) {
  const std::string name = folded(column);
  std::vector<std::vector<std::string>> tiers = {{name}, {name + "s", name + "_tags"}};
  if (name == "word" || name == "form" || name == "token") tiers.push_back({"tokens", "words", "token", "word"});
  if (column == options.label && (name == "tag" || name == "label"))
    tiers.push_back({"ner_tags", "ner", "tags", "labels", "tag", "label"});
  if (const auto placed = options.positions.find(column); placed != options.positions.end())
    tiers.push_back({DataOptions::numbered(placed->second + (placed->second < 0 ? width : 0))});
  return tiers;
}

std::optional<int> key_for(const std::string& column, const Table& keys, const DataOptions& options) {
  if (const auto named = options.keys.find(column); named != options.keys.end()) return keys.find(named->second);
  for (const std::vector<std::string>& tier : usual_keys(column, static_cast<int>(keys.names().size()), options)) {
    std::vector<std::string> found = tier;
    std::erase_if(found, [&](const std::string& key) { return !keys.find(key); });
    if (found.size() > 1) {
      fail(R"({} could be {}; say which under "data", as in "keys": {{{}: {}}})", in_quotes(column),
           listed(texts_of(found, in_quotes), "or"), json_string(column), json_string(found[0]));
    }
    if (!found.empty()) return keys.find(found[0]);
  }
  return std::nullopt;
}

}  // namespace

std::vector<std::string> columns_for(const std::vector<std::string>& keys, const DataOptions& options) {
  Table named;
  named.name_columns(keys);
  std::vector<std::string> columns = keys;
  std::vector<std::string> wanted = options.needed;
  if (std::ranges::count(wanted, options.label) == 0) wanted.push_back(options.label);
  std::vector<bool> is_taken(keys.size());
  for (size_t at = 0; at < wanted.size(); ++at) {
    const std::string& column = wanted[at];
    if (const std::optional<int> key = key_for(column, named, options); key && !is_taken[*key]) {
      if (const std::optional<int> namesake = named.find(column); namesake && !is_taken[*namesake])
        columns[*namesake].clear();
      columns[*key] = column;
      is_taken[*key] = true;
    } else if (at < options.needed.size()) {
      const std::string& sought = options.keys.contains(column) ? options.keys.at(column) : column;
      fail(R"(it has no {}{}; to read another in its place, add "keys": {{{}: NAME}} under "data")", in_quotes(sought),
           suggestion(sought, keys), json_string(column));
    }
  }
  return columns;
}

void name_labels(Table& table, const DataOptions& options) {
  const std::optional<int> column = table.find(options.label);
  for (int64_t row = 0; column && row < table.rows(); ++row) {
    std::string_view& cell = table.cells[row * table.names().size() + *column];
    const std::optional<int32_t> number = feature_number_in(as_plain_integer(cell));
    if (!number || (options.label_names.empty() && !options.label_marks_spans)) continue;
    if (std::cmp_less(*number, options.label_names.size())) {
      cell = options.label_names[*number];
    } else if (std::ranges::count(options.needed, options.label) == 0) {
      return;  // Predictions do not need them, and a warning says why there is no score.
    } else if (options.label_names.empty()) {
      table.refuse(row,
                   R"(its tags are numbers; name them in order under "data", as in "label_names": ["O", "B-PER"])");
    } else {
      table.refuse(row, R"(it has the label {}, but "label_names" has only {})", *number, options.label_names.size());
    }
  }
}

void apply_options(Table& table, const DataOptions& options) {
  table.missing.insert(table.missing.end(), options.missing.begin(), options.missing.end());
  table.omits_zeros = table.has_numeric_labels = options.format == DataOptions::Format::svmlight;
  table.has_exact_labels = options.format == DataOptions::Format::crfsuite;
}

Table table_of(const std::vector<TextColumn>& columns, int64_t rows) {
  Table table;
  table.name_columns(names_of(columns));
  table.place_name = "row";
  if (!columns.empty()) rows = std::ssize(columns[0].cells);
  for (const TextColumn& column : columns) {
    if (std::ssize(column.cells) == rows) continue;
    fail("{} has {} rows, but {} has {}", in_quotes(column.name), column.cells.size(), in_quotes(columns[0].name),
         rows);
  }
  std::vector<std::string_view> cells(columns.size());
  for (int64_t row = 0; row < rows; ++row) {
    std::ranges::transform(columns, cells.begin(),
                           [&](const auto& column) { return std::string_view(column.cells[row]); });
    table.add_row(row, cells);
  }
  return table;
}

Table table_of(const Rows& rows, const DataOptions& options) {
  Table table = table_of(rows.columns, rows.items.size());
  if (table.rows() == 0) fail("it has no rows of data");
  DataOptions sought = options;
  if (rows.items.size() > 0) {
    if (rows.items.size() != table.rows()) fail("it has {} items, but {} rows", rows.items.size(), table.rows());
    table.items = detail::items_in(rows.items);
  }
  apply_options(table, options);
  if (table.items || table.omits_zeros)
    std::erase_if(sought.needed, [&](const auto& name) { return name != options.label; });
  if (!rows.offsets.empty()) std::erase(sought.needed, options.group);
  table.name_columns(columns_for(table.names(), sought));
  name_labels(table, options);
  const std::string group = table.omits_zeros ? "qid" : options.group;
  if (!rows.offsets.empty()) {
    table.offsets = checked_offsets(rows.offsets, table.rows());
    if (!group.empty() && table.find(group)) table.group_name = group;
  } else if (!group.empty() && table.find(group)) {
    table.group_by(group);
  } else if (options.has_sentences()) {
    fail(R"(its rows are in no sentences; give each column as a list of tokens for each sentence, )"
         R"(or train with "data": {{"format": "csv", "group": COLUMN}})");
  }
  return table;
}

std::vector<int64_t> checked_offsets(std::span<const int64_t> offsets, int64_t rows) {
  if (offsets.empty() || offsets.front() != 0 || offsets.back() != rows ||
      std::ranges::adjacent_find(offsets, std::greater_equal()) != offsets.end())
    fail("offsets must start at 0, rise at each step, and end at the number of rows, which is {}", rows);
  return {offsets.begin(), offsets.end()};
}

}  // namespace opdock
