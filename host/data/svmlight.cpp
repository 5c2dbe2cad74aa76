// SVMlight and LETOR: `LABEL [qid:QUERY] NUMBER:VALUE... [# comment]`. Each feature is a column named by its number.
#include <charconv>

#include "core/wording.h"
#include "data/data_file.h"
#include "model/text.h"

namespace opdock {
namespace {

constexpr int kLargestFeature = kMostColumns - 3;  // The label, the query and feature 0 are columns too.

struct Entry {
  std::string_view label;
  std::optional<std::string_view> query;
  std::map<int, std::string_view> features;
};

std::string_view before_comment(std::string_view line) { return trimmed(line.substr(0, line.find('#'))); }

Entry parse_entry(std::string_view text) {
  std::vector<std::string_view> parts;
  split_at_spaces(text, parts);
  Entry entry{parts[0], {}, {}};
  if (entry.label.find(':') != std::string_view::npos) fail("it starts with {}, and not a label", in_quotes(parts[0]));
  for (size_t at = 1; at < parts.size(); ++at) {
    const size_t colon = parts[at].find(':');
    const std::string_view key = parts[at].substr(0, colon);
    const std::string_view value = parts[at].substr(colon + 1);
    int feature = -1;
    if (std::from_chars(key.begin(), key.end(), feature).ptr != key.end()) feature = -1;
    if (colon == std::string_view::npos || (feature < 0 && lower_case(key) != "qid"))
      fail("{} is neither NUMBER:VALUE nor qid:QUERY", in_quotes(parts[at]));
    if (feature > kLargestFeature)
      fail(ErrorKind::limit, "it has feature {}, and the limit is {}", feature, kLargestFeature);
    if (feature < 0 ? std::exchange(entry.query, value).has_value() : !entry.features.emplace(feature, value).second)
      fail("it has {} twice", in_quotes(key));
  }
  return entry;
}

constexpr std::string_view kPrediction = " prediction = ";

// What an earlier run left at the line's end; or else nothing, there.
std::string_view earlier_additions(std::string_view line) {
  const size_t start = line.rfind(kPrediction);
  std::vector<std::string_view> words;
  if (start != std::string_view::npos && start > line.find('#')) split_at_spaces(line.substr(start), words);
  const bool is_ours = words.size() == 3 || (words.size() == 6 && words[3] == "probability" && words[4] == "=");
  return line.substr(is_ours ? start : line.size());
}

class SvmlightFile final : public DataFile {
 public:
  explicit SvmlightFile(TextFile file) : DataFile(std::move(file)) {
    // The first pass finds the columns.
    int lowest = 1;
    int highest = 0;
    bool has_queries = false;
    for_each_entry([&](const TextFile::Line& line, const Entry& entry) {
      if (lines_.empty()) has_queries = entry.query.has_value();
      if (entry.query.has_value() != has_queries) fail("only some lines have a qid");
      if (!entry.features.empty()) {
        lowest = std::min(lowest, entry.features.begin()->first);
        highest = std::max(highest, entry.features.rbegin()->first);
      }
      lines_.push_back(trimmed(line.text));
      require_table_fits(std::ssize(lines_), highest);
    });
    table_.omits_zeros = table_.has_numeric_labels = true;
    table_.names = {"label"};
    if (has_queries) table_.names.emplace_back("qid");
    const int column_of_zero = static_cast<int>(table_.names.size()) - lowest;
    for (int feature = lowest; feature <= highest; ++feature) table_.names.push_back(std::to_string(feature));

    table_.passed_over.clear();
    for_each_entry([&](const TextFile::Line& line, const Entry& entry) {
      std::vector<std::string_view> row(table_.names.size(), "0");
      row[0] = entry.label;
      if (entry.query) row[1] = *entry.query;
      for (const auto& [feature, value] : entry.features) row[column_of_zero + feature] = value;
      table_.add_row(line.number, row);
    });
    if (has_queries) table_.group_by("qid");
  }

 private:
  template <class Visit>
  void for_each_entry(const Visit& visit) {
    file_.for_each_line([&](const TextFile::Line& line) {
      if (const std::string_view text = before_comment(line.text); !text.empty()) {
        within(fmt::format("line {}", line.number), [&] { visit(line, parse_entry(text)); });
      } else if (!trimmed(line.text).empty()) {
        ++table_.passed_over["comments"];
      }
      return true;
    });
  }

  std::string text_with(const Additions& additions, Counts& /*counts*/) const override {
    Splice text(file_.text());
    for (size_t row = 0; row < lines_.size(); ++row) {
      std::string added = lines_[row].find('#') == std::string_view::npos ? " #" : "";
      added.append(kPrediction).append(additions.predictions[row]);
      if (!additions.probabilities.empty()) added.append(" probability = ").append(additions.probabilities[row]);
      text.replace(earlier_additions(lines_[row]), added);
    }
    return text.finish();
  }

  std::vector<std::string_view> lines_;
};

}  // namespace

std::unique_ptr<DataFile> read_svmlight(TextFile file, const DataOptions& /*options*/) {
  return std::make_unique<SvmlightFile>(std::move(file));
}

}  // namespace opdock
