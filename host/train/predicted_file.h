// A data file with a model's predictions added, and its score.
#pragma once

#include "train/scorer.h"

namespace opdock {

struct PredictedFile {
  std::string bytes;
  Score score;
  std::vector<std::string> warnings;  ///< Each begins with the file's name.
};

PredictedFile predict_file(const Model& model, const std::filesystem::path& file, const std::string& encoding,
                           bool with_probabilities);

}  // namespace opdock
