// A file's bytes in a sealed file in memory, which nothing can change or shorten while it is checked or mapped.
#pragma once

#include <filesystem>
#include <memory>
#include <string_view>

#include "core/file.h"

namespace opdock {

class PrivateCopy {
 public:
  /// Refuses more than `limit` bytes. `name` shows in the process's mappings.
  PrivateCopy(const File& source, size_t limit, const std::filesystem::path& name);

  std::string_view bytes() const { return {mapping_.get(), size_}; }
  const File& file() const { return file_; }
  File take_file() { return std::move(file_); }

 private:
  File file_;
  size_t size_ = 0;
  std::shared_ptr<char> mapping_;
};

}  // namespace opdock
