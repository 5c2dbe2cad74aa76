#include "train/ranking.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

namespace opdock {
namespace {

// The gains are divided by 2^highest, so that none overflows.
double discounted_gain(const std::vector<double>& relevances, int64_t cutoff, double highest) {
  double sum = 0;
  for (int64_t rank = 0; rank < std::min(cutoff, std::ssize(relevances)); ++rank)
    sum += (std::exp2(std::max(relevances[rank], 0.0) - highest) - std::exp2(-highest)) / std::log2(rank + 2);
  return sum;
}

}  // namespace

std::vector<double> ranked(std::span<const double> relevances, std::span<const double> scores) {
  std::vector<size_t> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](size_t a, size_t b) { return scores[a] > scores[b]; });
  std::vector<double> sorted(order.size());
  std::ranges::transform(order, sorted.begin(), [&](size_t document) { return relevances[document]; });
  return sorted;
}

double average_precision(const std::vector<double>& relevances) {
  double found = 0;
  double sum = 0;
  for (size_t rank = 0; rank < relevances.size(); ++rank) {
    if (relevances[rank] > 0) sum += ++found / static_cast<double>(rank + 1);
  }
  return found > 0 ? sum / found : 0;
}

double ndcg(const std::vector<double>& relevances, int64_t cutoff) {
  std::vector<double> ideal = relevances;
  std::ranges::sort(ideal, std::greater());
  if (ideal.empty() || ideal[0] <= 0) return 0;
  return discounted_gain(relevances, cutoff, ideal[0]) / discounted_gain(ideal, cutoff, ideal[0]);
}

}  // namespace opdock
