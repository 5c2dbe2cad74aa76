// Writes a file whole or not at all.
#pragma once

#include <filesystem>
#include <functional>

#include "core/file.h"

namespace opdock {

/// `write` fills a temporary file, which then takes the place of `path`. A device or a pipe is written directly.
void write_whole_file(const std::filesystem::path& path, const std::function<void(const File&)>& write);

}  // namespace opdock
