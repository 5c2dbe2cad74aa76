// Writes a file whole or not at all.
#pragma once

#include <filesystem>
#include <functional>
#include <vector>

#include "core/file.h"

namespace opdock {

/// `write` fills a temporary file, which then takes the place of `path`. A device or a pipe is written directly.
void write_whole_file(const std::filesystem::path& path, const std::function<void(const File&)>& write);

/// Before long work: refuses a path that could not be written, or that is one of the files which the work reads.
void require_writable(const std::filesystem::path& path, const std::vector<std::filesystem::path>& sources);

}  // namespace opdock
