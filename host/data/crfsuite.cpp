// CRFsuite's files: a label and an item on each line, with tabs between, and a blank line after each sequence.
#include "data/data_file.h"
#include "model/text.h"

namespace opdock {
namespace {

class CrfsuiteFile final : public DataFile {
 public:
  explicit CrfsuiteFile(TextFile file) : DataFile(std::move(file)) {
    table_.name_columns({"label", "item"});
    bool has_tabs = false;
    file_.for_each_line([&](const TextFile::Line& line) {
      if (trimmed(line.text).empty()) return end_sentence(), true;
      const size_t tab = std::min(line.text.find('\t'), line.text.size());
      has_tabs |= tab < line.text.size();
      table_.add_row(line.number, {trimmed(line.text.substr(0, tab)), trimmed(line.text.substr(tab))});
      return true;
    });
    end_sentence();
    if (table_.rows() > 0 && !has_tabs)
      table_.refuse(0, "it has no tab, but CRFsuite's lines have a label and then features, with tabs between");
  }

 private:
  // The features have no end, so the additions come first.
  std::string text_with(const Additions& additions, Counts& /*counts*/) const override {
    Splice text(file_.text());
    int64_t row = 0;
    file_.for_each_line([&](const TextFile::Line& line) {
      if (trimmed(line.text).empty()) return true;
      const std::string probability = additions.probabilities.empty() ? "" : additions.probabilities[row] + '\t';
      text.insert_after(line.text.substr(0, 0), additions.predictions[row++] + '\t' + probability);
      return true;
    });
    return text.finish();
  }
};

}  // namespace

std::unique_ptr<DataFile> read_crfsuite(TextFile file, const DataOptions& /*options*/) {
  return std::make_unique<CrfsuiteFile>(std::move(file));
}

}  // namespace opdock
