// A data file with a model's predictions added, and its score.
#pragma once

#include "train/scorer.h"

namespace opdock {

struct PredictedFile {
  std::string bytes;
  Score score;
  std::vector<std::string> warnings;  ///< Each begins with the file's name.
};

/// What is written: the file with its predictions, or with their probabilities too, or only the spans as JSON Lines.
enum class PredictionForm { values, probabilities, spans };

PredictedFile predict_file(const Model& model, const std::filesystem::path& file, const std::string& encoding,
                           PredictionForm form);

}  // namespace opdock
