// Loads a model, and each later one that takes the place of its file.
#pragma once

#include "core/latest.h"
#include "model/column_predictor.h"

namespace opdock {

using TakeModel = std::function<void(std::shared_ptr<const ColumnPredictor>)>;

/// `take` is given the first now, and each later one on the thread that reloads, until the result is dropped. A later
/// one answers every request that the first did.
[[nodiscard]] std::shared_ptr<void> follow_model(Host& host, const std::filesystem::path& file, Device device,
                                                 TakeModel take);

}  // namespace opdock
