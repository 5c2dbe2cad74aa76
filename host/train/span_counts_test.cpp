#include "train/span_counts.h"

#include <gtest/gtest.h>

#include <numeric>

#include "data/data_file.h"

namespace opdock {
namespace {

std::array<int64_t, 3> counts_of(const SpanCounts& counts) { return {counts.correct, counts.predicted, counts.gold}; }

SpanScore score_of(const std::vector<std::string>& gold, const std::vector<std::string>& predicted,
                   const std::vector<int64_t>& offsets) {
  std::vector<double> rows(gold.size());
  std::iota(rows.begin(), rows.end(), 0);
  return count_spans(RowTags::of_classes(gold, rows), RowTags::of_classes(predicted, rows), offsets);
}

TEST(SpanCounts, ASpanNeedsItsTypeAndBothEnds) {
  const SpanScore score =
      score_of({"B-A", "I-A", "O", "B-B", "B-B", "B-A"}, {"B-A", "O", "O", "B-B", "B-A", "B-A"}, {0, 6});
  EXPECT_EQ(counts_of(score.overall), (std::array<int64_t, 3>{2, 4, 4}));
  EXPECT_EQ(counts_of(score.by_type.at("A")), (std::array<int64_t, 3>{1, 3, 2}));
  EXPECT_DOUBLE_EQ(score.by_type.at("A").f1(), 0.4);
}

TEST(SpanCounts, AnInsideTagOpensASpanAfterOAnotherTypeOrASentenceEnd) {
  const SpanScore score = score_of({"O", "I-A", "I-B", "I-B", "I-B"}, {"O", "S-A", "B-B", "E-B", "B-B"}, {0, 4, 5});
  EXPECT_EQ(counts_of(score.overall), (std::array<int64_t, 3>{3, 3, 3}));
}

TEST(SpanCounts, MatchThePublishedScoreOfAnEntrantOfWnut17) {
  const char* const data = std::getenv("OPDOCK_DATA");
  if (!data) GTEST_SKIP() << "OPDOCK_DATA is not set";
  DataOptions options(JsonPlace::parse(R"({"format": "conll", "columns": {"tag": -1}})"));
  options.encoding = "UTF-8";
  std::vector<std::vector<int64_t>> offsets;
  const auto tags_in = [&](const char* name) {
    const auto file = DataFile::read(std::filesystem::path(data) / "wnut17" / name, options);
    const Table& table = file->table();
    offsets.push_back(table.offsets);
    std::vector<std::string> tags(table.rows());
    for (int64_t row = 0; row < table.rows(); ++row) tags[row] = table.cell(row, table.column("tag"));
    return tags;
  };
  const std::vector<std::string> gold = tags_in("test.conll");
  const std::vector<std::string> predicted = tags_in("uh_ritual.txt");
  ASSERT_EQ(predicted.size(), 23'394);
  ASSERT_EQ(offsets[0], offsets[1]);
  EXPECT_EQ(counts_of(score_of(gold, predicted, offsets[0]).overall), (std::array<int64_t, 3>{355, 617, 1079}));
}

}  // namespace
}  // namespace opdock
