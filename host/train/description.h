// What a model reads, and what it has learnt.
#pragma once

#include <opdock/training.h>

#include "model/model.h"

namespace opdock {

/// At most `count`, from the largest magnitude down.
std::vector<NamedWeight> strongest_features(const Model& model, int64_t count);
std::vector<NamedWeight> strongest_transitions(const Model& model, int64_t count);

std::string description_json(const Model& model, int64_t strongest);
/// Whole lines.
std::string description_text(const Model& model, int64_t strongest);

}  // namespace opdock
