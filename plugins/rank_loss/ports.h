// Where each port and attribute of query_rank_loss stands in the schema of plugin.cpp.
#pragma once

namespace query {
enum Input { kScore, kRelevance, kOffsets, kUpstream };
enum Attribute { kWeighting, kReduction };
enum class Weighting { none, ndcg };
}  // namespace query
