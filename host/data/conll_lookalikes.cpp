#include "data/conll_lookalikes.h"

#include <algorithm>
#include <set>

#include "model/spans.h"
#include "model/text.h"

namespace opdock {
namespace {

// So many different lines with as many words each are no accident.
constexpr size_t kLinesThatProveColumns = 20;

template <class Holds>
int64_t count_rows(const Table& table, const Holds& holds) {
  int64_t count = 0;
  for (int64_t row = 0; row < table.rows(); ++row) count += holds(row) ? 1 : 0;
  return count;
}

bool is_read_by_a_feature(const Table& table, int column, const DataOptions& options) {
  return table.names()[column] != options.label && std::ranges::count(options.needed, table.names()[column]) > 0;
}

// Unlike a tag such as NNP, a number or a mark.
bool is_like_a_word(std::string_view cell) { return word_shape(cell).find('x') != std::string::npos; }

bool has_labels(const Table& table, int column, const DataOptions& options) {
  const auto is_label = [&](int64_t row) {
    const std::string_view cell = table.cell(row, column);
    const std::optional<SpanTag> tag = SpanTag::parse(cell);
    return std::ranges::binary_search(options.classes, cell) || (tag && !tag->type.empty());
  };
  return 2 * count_rows(table, is_label) >= table.rows();
}

// Lines of as many words each, where the columns that the model does not read hold words rather than annotations.
bool has_a_sentence_a_line(const Table& table, const DataOptions& options) {
  const int width = static_cast<int>(table.names().size());
  std::set<std::string_view> lines;
  for (int64_t row = 0; row < table.rows(); ++row) {
    lines.insert(row_text(table, row));
    if (lines.size() >= kLinesThatProveColumns || row_text(table, row).find('\t') != std::string_view::npos)
      return false;
  }
  int64_t lead_of_words = 0;
  int unread = 0;
  for (int column = 0; column < width; ++column) {
    if (is_read_by_a_feature(table, column, options)) continue;
    if (has_labels(table, column, options)) return false;
    ++unread;
    lead_of_words += count_rows(table, [&](int64_t row) { return is_like_a_word(table.cell(row, column)); });
    lead_of_words -= count_rows(table, [&](int64_t row) { return word_shape(table.cell(row, column)) == "X"; });
  }
  const bool has_lone_lines = std::ssize(table.offsets) == table.rows() + 1;
  return lead_of_words > 0 || (has_lone_lines && unread >= 2);
}

// A token may hold a space where tabs part the columns, but few do.
bool has_a_sentence_a_cell(const Table& table, const DataOptions& options) {
  const auto has_phrase = [&](int64_t row) {
    for (int column = 0; column < std::ssize(table.names()); ++column) {
      if (is_read_by_a_feature(table, column, options) && std::ranges::count(table.cell(row, column), ' ') >= 2)
        return true;
    }
    return false;
  };
  return 2 * count_rows(table, has_phrase) > table.rows();
}

// Chinese and Japanese have no spaces, but a sentence there ends in a mark of its own.
bool has_unspaced_sentences(const Table& table) {
  const auto is_sentence = [&](int64_t row) {
    const std::string_view cell = table.cell(row, 0);
    const std::string_view mark = last_characters(cell, 1);
    return last_characters(cell, 3) != cell && (mark == "。" || mark == "！" || mark == "？");
  };
  return table.names().size() == 1 && 2 * count_rows(table, is_sentence) > table.rows();
}

bool is_parted_by(const Table& table, char separator) {
  const auto is_record = [&](int64_t row) {
    const std::string_view line = row_text(table, row);
    return line.size() > 1 && line.find(separator) != std::string_view::npos;
  };
  return table.names().size() == 1 && table.rows() > 1 && is_like_a_word(table.cell(0, 0)) &&
         count_rows(table, is_record) == table.rows();
}

bool is_conllu(const Table& table, const DataOptions& options) {
  constexpr size_t kColumns = 10;
  const auto is_numbered = [&](int64_t row) {
    return table.cell(row, 0).find_first_not_of("0123456789-.") == std::string_view::npos;
  };
  return table.names().size() == kColumns && is_read_by_a_feature(table, 0, options) &&
         table.cell(0, 0).starts_with('1') && count_rows(table, is_numbered) == table.rows() &&
         !has_labels(table, kColumns - 1, options);
}

}  // namespace

std::string_view row_text(const Table& table, int64_t row) {
  return {table.cell(row, 0).begin(), table.cell(row, static_cast<int>(table.names().size()) - 1).end()};
}

std::string doubt_about_token_numbers(const Table& table, const DataOptions& options) {
  if (!is_read_by_a_feature(table, 0, options) || table.names().size() < 2 || options.needed.size() > 2) return {};
  for (size_t sentence = 0; sentence + 1 < table.offsets.size(); ++sentence) {
    for (int64_t row = table.offsets[sentence]; row < table.offsets[sentence + 1]; ++row) {
      if (feature_number_in(table.cell(row, 0)) != row - table.offsets[sentence] + 1) return {};
    }
  }
  return fmt::format(
      R"(its first column only counts the tokens, but is read as {0}; to read the second, set "columns": {{{0}: 1, ...}})",
      in_quotes(table.names()[0]));
}

void refuse_lookalikes(const Table& table, const DataOptions& options) {
  if (options.classes.empty()) return;  // In training, the labels show what is wrong.
  if (has_a_sentence_a_line(table, options)) {
    table.refuse(0, "it looks like running text, but {}; if these are columns, part them with tabs", kConllLayout);
  }
  if (has_a_sentence_a_cell(table, options) || has_unspaced_sentences(table))
    table.refuse(0, "it looks like running text, but {}", kConllLayout);
  if (is_parted_by(table, ',') || is_parted_by(table, ';'))
    table.refuse(0, "it looks like CSV, but the model reads columns that spaces or tabs part");
  if (is_conllu(table, options))
    table.refuse(0, "it looks like CoNLL-U, whose first column is a number, but the model reads its tokens there");
}

}  // namespace opdock
