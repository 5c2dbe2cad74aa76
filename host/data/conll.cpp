// CoNLL columns: a token on each line, and a blank line after each sentence. There are no comments, as # is a token.
#include <algorithm>

#include "core/wording.h"
#include "data/conll_lookalikes.h"
#include "data/data_file.h"
#include "model/text.h"

namespace opdock {
namespace {

bool starts_document(std::string_view line) { return trimmed(line).starts_with("-DOCSTART-"); }
bool is_token(std::string_view line) { return !trimmed(line).empty() && !starts_document(line); }

class ConllFile final : public DataFile {
 public:
  ConllFile(TextFile file, const DataOptions& options) : DataFile(std::move(file)) {
    refuse_json(file_);
    std::vector<std::string_view> parts;
    size_t width = 0;
    file_.for_each_line([&](const TextFile::Line& line) {
      const std::string_view text = trimmed(line.text);
      if (starts_document(text)) ++table_.passed_over["document_starts"];
      if (!is_token(text)) return end_sentence(), true;

      // Spaces belong to a token only where tabs part the columns.
      text.find('\t') != std::string_view::npos || line.text.starts_with('\t') ? split_at_tabs(line.text, parts)
                                                                               : split_at_spaces(text, parts);
      while (parts.back().empty()) parts.pop_back();
      if (table_.rows() == 0) expect_columns(width = parts.size(), is_token);
      if (parts.size() != width) {
        fail("line {}: it has {} columns, but line {} has {}; {}", line.number, parts.size(), table_.places[0], width,
             kConllLayout);
      }
      table_.add_row(line.number, parts);
      return true;
    });
    end_sentence();
    if (width == 0) return;
    name_columns(static_cast<int>(width), options);
    refuse_lookalikes(table_, options);
  }

 private:
  // The label gives way, so that a file without one has no such column.
  void name_columns(int width, const DataOptions& options) {
    table_.names.resize(width);
    for (const bool is_label : {false, true}) {
      for (const auto& [name, position] : options.positions) {
        if ((name == options.label) != is_label) continue;
        const int column = position < 0 ? width + position : position;
        if (column >= 0 && column < width && table_.names[column].empty()) {
          table_.names[column] = name;
        } else if (std::ranges::count(options.needed, name) > 0) {
          table_.refuse(0, "it has {} column{}, and that leaves none for {}", width, width == 1 ? "" : "s",
                        in_quotes(name));
        }
      }
    }
  }

  // Scorers such as conlleval need the same columns on every line, so a document's start gets them too.
  std::string text_with(const Additions& additions, Counts& /*counts*/) const override {
    Splice text(file_.text());
    int64_t row = 0;
    file_.for_each_line([&](const TextFile::Line& line) {
      const std::string_view content = trimmed(line.text);
      if (content.empty()) return true;
      const bool is_row = is_token(content);
      const std::string_view example = row_text(table_, std::min(row, table_.rows() - 1));
      const char separator = table_.names.size() == 1 || example.find('\t') != std::string_view::npos ? '\t' : ' ';
      std::string added = separator + (is_row ? additions.predictions[row] : "O");
      if (!additions.probabilities.empty()) added += separator + (is_row ? additions.probabilities[row] : "1");
      text.insert_after(content, added);
      row += is_row ? 1 : 0;
      return true;
    });
    return text.finish();
  }
};

}  // namespace

std::unique_ptr<DataFile> read_conll(TextFile file, const DataOptions& options) {
  return std::make_unique<ConllFile>(std::move(file), options);
}

}  // namespace opdock
