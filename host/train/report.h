// What training and scoring found, for people and as JSON.
#pragma once

#include "train/scorer.h"

namespace opdock {

enum class TrainingEnd { finished, converged, stopped_early, interrupted };

struct Report {
  std::string_view step_name;
  int64_t steps = 0;
  int64_t kept_step = 0;
  TrainingEnd ending = TrainingEnd::finished;
  double objective = 0;
  double seconds = 0;
  double optimiser_seconds = 0;
  std::map<std::string, Score> scores{};
};

std::string json_of(const Report& report);
std::string json_of(const Score& score);

/// Whole lines.
std::string text_of(const Report& report);
std::string text_of(const std::string& title, const Score& score, bool by_type);

}  // namespace opdock
