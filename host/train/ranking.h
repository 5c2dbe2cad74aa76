// The metrics of one query. Each takes its documents' relevances in ranked order, and is 0 if none is relevant.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace opdock {

/// From the highest score down. Documents with one score keep their order.
std::vector<double> ranked(std::span<const double> relevances, std::span<const double> scores);

/// A document is relevant if its relevance is above 0.
double average_precision(const std::vector<double>& relevances);
/// Of the first `cutoff` documents, with gains of 2^relevance - 1.
double ndcg(const std::vector<double>& relevances, int64_t cutoff);

}  // namespace opdock
