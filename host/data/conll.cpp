// CoNLL columns: a token on each line, and a blank line after each sentence.
#include <algorithm>
#include <array>

#include "core/wording.h"
#include "data/conll_lookalikes.h"
#include "data/data_file.h"
#include "model/spans.h"
#include "model/text.h"

namespace opdock {
namespace {

bool starts_document(std::string_view line) { return trimmed(line).starts_with("-DOCSTART-"); }
bool is_token(std::string_view line) { return !trimmed(line).empty() && !starts_document(line); }

// Spaces belong to a token only where tabs part the columns.
void split_row(std::string_view line, std::vector<std::string_view>& parts) {
  const std::string_view to_last_cell = line.substr(0, line.find_last_not_of(" \t") + 1);
  to_last_cell.find('\t') != std::string_view::npos ? split_at_tabs(to_last_cell, parts) : split_at_spaces(line, parts);
}

// Such as "# text = Ida left" and "# id 12".
bool is_like_a_comment(std::string_view line) {
  std::vector<std::string_view> words;
  split_at_spaces(line, words);
  constexpr std::array kKeys = {"id", "sent_id", "text", "newdoc", "newpar"};
  return line.starts_with("#begin document") ||
         (words.size() > 1 && words[0] == "#" &&
          ((words.size() > 2 && words[2] == "=") || std::ranges::count(kKeys, words[1]) > 0));
}

class ConllFile final : public DataFile {
 public:
  ConllFile(TextFile file, const DataOptions& options)
      : DataFile(std::move(file)), has_comments_(options.has_comments) {
    find_width();
    expect_columns(width_, is_token);
    end_sentence();
    file_.for_each_line([&](const TextFile::Line& line) {
      if (starts_document(line.text)) ++table_.passed_over["document_starts"];
      is_token(line.text) ? read_line(line) : end_sentence();
      return true;
    });
    end_sentence();
    if (table_.rows() == 0) return;
    name_columns(static_cast<int>(width_), options);
    refuse_lookalikes(table_, options);
    table_.warnings.push_back(doubt_about_token_numbers(table_, options));
  }

 private:
  // From the first line that can be neither a comment nor a blank token, if there is one.
  void find_width() {
    bool follows_mark = false;
    file_.for_each_line([&](const TextFile::Line& line) {
      if (!is_token(line.text)) return true;
      const bool is_plain = !line.text.starts_with('#') && !line.text.starts_with(' ');
      split_row(line.text, parts_);
      if (is_plain || width_ == 0 || follows_mark) {
        width_ = parts_.size();
        width_line_ = line.number;
        has_tabs_ = line.text.find('\t') != std::string_view::npos;
        follows_mark = line.text.starts_with('#');
      }
      is_indented_ = !is_plain;
      return !is_plain;
    });
  }

  void read_line(const TextFile::Line& line) {
    split_row(line.text, parts_);
    if (line.text.starts_with('#') && table_.offsets.back() == table_.rows() && is_comment(line)) {
      ++table_.passed_over["comments"];
      return;
    }
    if (parts_.size() + 1 == width_ && line.text.starts_with(' ') && !is_indented_)
      parts_.insert(parts_.begin(), line.text.substr(0, 0));
    if (parts_.size() != width_) {
      fail("line {}: it has {} columns, but line {} has {}; {}", line.number, parts_.size(), width_line_, width_,
           kConllLayout);
    }
    table_.add_row(line.number, parts_);
  }

  // Above a sentence, # starts a comment unless the line is a whole row, or ends as one does.
  bool is_comment(const TextFile::Line& line) {
    if (has_comments_) return *has_comments_;
    const std::optional<SpanTag> tag = SpanTag::parse(parts_.back());
    const bool ends_as_a_row = tag && (!tag->is_inside || !tag->type.empty());
    if (parts_.size() != width_) return is_like_a_comment(line.text) || !ends_as_a_row;
    if (is_like_a_comment(line.text) &&
        (has_tabs_ ? line.text.find('\t') == std::string_view::npos : width_ > 2 && !ends_as_a_row))
      return true;
    if (is_like_a_comment(line.text) && table_.warnings.empty()) {
      table_.warnings.push_back(fmt::format(R"(line {}: it has as many columns as a row, so # is read as a token; )"
                                            R"(if it is a comment, add "comments": true under "data")",
                                            line.number));
    }
    return false;
  }

  // The label gives way, so that a file without one has no such column.
  void name_columns(int width, const DataOptions& options) {
    std::vector<std::string> names(width);
    for (const bool is_label : {false, true}) {
      for (const auto& [name, position] : options.positions) {
        if ((name == options.label) != is_label) continue;
        const int column = position < 0 ? width + position : position;
        if (column >= 0 && column < width && names[column].empty()) {
          names[column] = name;
        } else if (std::ranges::count(options.needed, name) > 0) {
          table_.refuse(0, "it has {} column{}, and that leaves none for {}", width, width == 1 ? "" : "s",
                        in_quotes(name));
        }
      }
    }
    table_.name_columns(std::move(names));
  }

  // Scorers such as conlleval need the same columns on every line, so a document's start gets them too.
  std::string text_with(const Additions& additions, Counts& /*counts*/) const override {
    Splice text(file_.text());
    int64_t row = 0;
    file_.for_each_line([&](const TextFile::Line& line) {
      const std::string_view content = trimmed(line.text);
      const bool is_row = row < table_.rows() && table_.places[row] == line.number;
      if (!is_row && !starts_document(content)) return true;
      const std::string_view example = row_text(table_, std::min(row, table_.rows() - 1));
      const char separator = table_.names().size() == 1 || example.find('\t') != std::string_view::npos ? '\t' : ' ';
      std::string added = separator + (is_row ? additions.predictions[row] : "O");
      if (!additions.probabilities.empty()) added += separator + (is_row ? additions.probabilities[row] : "1");
      text.insert_after(content, added);
      row += is_row ? 1 : 0;
      return true;
    });
    return text.finish();
  }

  std::optional<bool> has_comments_;
  size_t width_ = 0;
  int64_t width_line_ = 0;
  bool has_tabs_ = false;
  bool is_indented_ = false;
  std::vector<std::string_view> parts_;
};

}  // namespace

std::unique_ptr<DataFile> read_conll(TextFile file, const DataOptions& options) {
  return std::make_unique<ConllFile>(std::move(file), options);
}

}  // namespace opdock
