#include "train/ranking.h"

#include <gtest/gtest.h>

#include <cmath>

namespace opdock {
namespace {

TEST(Ranking, EqualScoresKeepTheirOrder) {
  EXPECT_EQ(ranked(std::vector{0.0, 1.0, 2.0}, std::vector{3.0, 3.0, 4.0}), (std::vector{2.0, 0.0, 1.0}));
}

TEST(Ranking, MetricsFollowTheirDefinitions) {
  EXPECT_DOUBLE_EQ(average_precision({0, 2, 1}), (1 / 2.0 + 2 / 3.0) / 2);
  EXPECT_DOUBLE_EQ(ndcg({0, 2, 1}, 10), (3 / std::log2(3) + 1 / 2.0) / (3 + 1 / std::log2(3)));
  EXPECT_DOUBLE_EQ(ndcg({1, 2}, 1), 1 / 3.0);
  EXPECT_DOUBLE_EQ(ndcg({5000, 0}, 10), 1);
}

TEST(Ranking, AQueryWithNothingRelevantScoresZero) {
  EXPECT_EQ(average_precision({0, 0}), 0);
  EXPECT_EQ(ndcg({0, 0}, 10), 0);
}

}  // namespace
}  // namespace opdock
