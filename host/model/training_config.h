// Finds a config for training, and changes its settings.
#pragma once

#include <filesystem>

#include "core/json.h"

namespace opdock {

/// The file itself; or, for a name that is no file's, that preset in `home`.
std::filesystem::path find_training_config(const std::filesystem::path& file_or_preset,
                                           const std::filesystem::path& home);

/// With the lines of each file that "templates" names in its place.
Json read_training_config(const std::filesystem::path& file);
void read_template_files(Json& config, const std::filesystem::path& folder);

/// `key` is a path under "train", such as "parameters.weights.l1". A null removes it.
void change_setting(Json& config, std::string_view key, Json value);

}  // namespace opdock
