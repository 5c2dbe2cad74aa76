// CoNLL-U, the format of Universal Dependencies. The rows are its words.
#include <algorithm>

#include "core/wording.h"
#include "data/data_file.h"
#include "model/text.h"

namespace opdock {
namespace {

constexpr int kMisc = 9;
constexpr std::string_view kUnspecified = "_";

bool is_digits(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

// Each with a bar after it. MISC may not repeat a key, so an earlier prediction goes, and the probability that
// follows it. Any other is the user's own.
std::string other_attributes(std::string_view misc) {
  if (misc == kUnspecified) return {};
  bool follows_prediction = false;
  std::string kept;
  for (size_t begin = 0, end = 0; begin <= misc.size(); begin = end + 1) {
    end = std::min(misc.find('|', begin), misc.size());
    const std::string_view attribute = misc.substr(begin, end - begin);
    const bool is_prediction = attribute.starts_with("Prediction=");
    const bool is_its_probability =
        std::exchange(follows_prediction, is_prediction) && attribute.starts_with("Probability=");
    if (!is_prediction && !is_its_probability) kept.append(attribute) += '|';
  }
  return kept;
}

class ConlluFile final : public DataFile {
 public:
  ConlluFile(TextFile file, const DataOptions& options) : DataFile(std::move(file)) {
    table_.name_columns({"id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc"});
    table_.missing = {std::string(kUnspecified)};
    label_ = table_.column(options.label);
    expect_columns(table_.names().size(),
                   [](std::string_view line) { return is_digits(line.substr(0, line.find_first_of("\t "))); });
    end_sentence();
    file_.for_each_line([&](const TextFile::Line& line) {
      const std::string_view text = trimmed(line.text);
      if (text.empty()) {
        end_sentence();
      } else if (text.starts_with('#')) {
        ++table_.passed_over["comments"];
      } else {
        within(fmt::format("line {}", line.number), [&] { read_entry(line.number, text); });
      }
      return true;
    });
    end_sentence();
  }

 private:
  void read_entry(int64_t number, std::string_view text) {
    text.find('\t') != std::string_view::npos ? split_at_tabs(text, parts_) : split_at_spaces(text, parts_);
    if (parts_.size() != table_.names().size()) fail("it has {} columns, but CoNLL-U has 10", parts_.size());
    const std::string_view id = parts_[0];
    const size_t mark = id.find_first_of("-.");
    if (mark != std::string_view::npos && is_digits(id.substr(0, mark)) && is_digits(id.substr(mark + 1))) {
      ++table_.passed_over[id[mark] == '-' ? "multiword_tokens" : "empty_nodes"];
      return;
    }
    const int64_t expected = table_.rows() - table_.offsets.back() + 1;
    if (id != std::to_string(expected)) {
      fail("its ID is {}, but {} comes next{}", in_quotes(id), expected,
           id == "1" ? "; a blank line must end each sentence" : "");
    }
    table_.add_row(number, parts_);
  }

  // The ten columns are fixed, so MISC takes the additions. A label that was left open is filled in too.
  std::string text_with(const Additions& additions, Counts& /*counts*/) const override {
    Splice text(file_.text());
    for (int64_t row = 0; row < table_.rows(); ++row) {
      if (label_ != kMisc && table_.cell(row, label_) == kUnspecified)
        text.replace(table_.cell(row, label_), additions.predictions[row]);
      std::string added = "Prediction=" + additions.predictions[row];
      std::ranges::replace(added, '|', ';');
      if (!additions.probabilities.empty()) added += "|Probability=" + additions.probabilities[row];
      const std::string_view misc = table_.cell(row, kMisc);
      text.replace(misc, other_attributes(misc) + added);
    }
    return text.finish();
  }

  int label_;
  std::vector<std::string_view> parts_;
};

}  // namespace

std::unique_ptr<DataFile> read_conllu(TextFile file, const DataOptions& options) {
  return std::make_unique<ConlluFile>(std::move(file), options);
}

}  // namespace opdock
