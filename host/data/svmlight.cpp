// SVMlight and LETOR: `LABEL [qid:QUERY] NUMBER:VALUE... [# comment]`.
#include <cmath>

#include "core/wording.h"
#include "data/data_file.h"
#include "model/number_advice.h"
#include "model/text.h"

namespace opdock {
namespace {

struct Entry {
  std::string_view label;
  std::optional<std::string_view> query;
  std::vector<std::pair<int32_t, std::string_view>> features;  ///< Rising.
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
    const std::optional<int32_t> feature = feature_number_in(key);
    if (colon != std::string_view::npos && feature) {
      entry.features.emplace_back(*feature, value);
    } else if (colon != std::string_view::npos && lower_case(key) == "qid") {
      if (std::exchange(entry.query, value)) fail("it has {} twice", in_quotes(key));
    } else if (colon != std::string_view::npos && number_in(key) > INT32_MAX) {
      fail(ErrorKind::limit, "it has feature {}, and the limit is {}", key, INT32_MAX);
    } else {
      fail("{} is neither NUMBER:VALUE nor qid:QUERY", in_quotes(parts[at]));
    }
  }
  constexpr auto kNumber = &std::pair<int32_t, std::string_view>::first;
  std::ranges::sort(entry.features, {}, kNumber);
  if (const auto twice = std::ranges::adjacent_find(entry.features, {}, kNumber); twice != entry.features.end())
    fail(R"(it has "{}" twice)", twice->first);
  return entry;
}

// NaN for one that is missing.
double value_in(std::string_view text, int32_t feature, const DataOptions& options) {
  if (text.empty() || std::ranges::count(options.missing, text) > 0) return NAN;
  const std::optional<double> value = number_in(text);
  if (!value) {
    fail(R"("{}" is {}, which is no number; {})", feature, in_quotes(text),
         advice_on_number(text, R"(list its column under "categories")"));
  }
  if (std::abs(*value) > kLargestNumber) fail(R"("{}" is {}, and the limit is ±{})", feature, text, kLargestNumber);
  return *value;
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
  SvmlightFile(TextFile file, const DataOptions& options) : DataFile(std::move(file)) {
    options.needs_columns ? read_as_columns() : read_as_lists(options);
    if (has_queries_) table_.group_by("qid");
  }

 private:
  std::vector<std::string> first_names() const {
    return has_queries_ ? std::vector<std::string>{"label", "qid"} : std::vector<std::string>{"label"};
  }

  void note(const TextFile::Line& line, const Entry& entry) {
    if (lines_.empty()) has_queries_ = entry.query.has_value();
    if (entry.query.has_value() != has_queries_) fail("only some lines have a qid");
    lines_.push_back(trimmed(line.text));
  }

  void read_as_lists(const DataOptions& options) {
    const auto lists = std::make_shared<FeatureLists>();
    for_each_entry([&](const TextFile::Line& line, const Entry& entry) {
      note(line, entry);
      table_.add_row(line.number, entry.query ? std::vector{entry.label, *entry.query} : std::vector{entry.label});
      for (const auto& [feature, text] : entry.features) lists->add(feature, value_in(text, feature, options));
      lists->end_row();
    });
    table_.name_columns(first_names());
    table_.numbered = lists;
  }

  // Each feature is a column that its number names. The first pass finds them.
  void read_as_columns() {
    int lowest = 1;
    int highest = 0;
    for_each_entry([&](const TextFile::Line& line, const Entry& entry) {
      note(line, entry);
      if (entry.features.empty()) return;
      lowest = std::min(lowest, entry.features.front().first);
      highest = std::max(highest, entry.features.back().first);
      if (highest > kLargestDenseFeature) {
        fail(ErrorKind::limit,
             R"(it has feature {}, and the limit is {}, unless the feed is a plain "numbers": "rest")", highest,
             kLargestDenseFeature);
      }
      require_table_fits(std::ssize(lines_), highest);
    });
    std::vector<std::string> names = first_names();
    const int column_of_zero = static_cast<int>(names.size()) - lowest;
    for (int feature = lowest; feature <= highest; ++feature) names.push_back(std::to_string(feature));
    table_.name_columns(std::move(names));

    table_.passed_over.clear();
    for_each_entry([&](const TextFile::Line& line, const Entry& entry) {
      std::vector<std::string_view> row(table_.names().size(), "0");
      row[0] = entry.label;
      if (entry.query) row[1] = *entry.query;
      for (const auto& [feature, value] : entry.features) row[column_of_zero + feature] = value;
      table_.add_row(line.number, row);
    });
  }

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
  bool has_queries_ = false;
};

}  // namespace

std::unique_ptr<DataFile> read_svmlight(TextFile file, const DataOptions& options) {
  return std::make_unique<SvmlightFile>(std::move(file), options);
}

}  // namespace opdock
