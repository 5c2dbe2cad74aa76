// LightGBM and XGBoost keep the sizes of a file's queries in another file beside it.
#pragma once

#include <filesystem>

#include "model/table.h"

namespace opdock {

/// Groups the rows by FILE.query or FILE.group, if they are in no groups and there is one.
void read_query_sizes(const std::filesystem::path& file, const std::string& encoding, Table& table);

}  // namespace opdock
