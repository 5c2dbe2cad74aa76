// A file that the registry looks at in each reload, and whose reading may itself use the registry, as a model's does.
#pragma once

#include <filesystem>

#include "registry/events.h"

namespace opdock {

class WatchedFile {
 public:
  virtual ~WatchedFile() = default;

  virtual const std::filesystem::path& file() const = 0;
  /// One thread at a time calls it, without the reloader's lock. Returns false if the file is still being written.
  virtual bool follow(EventQueue& events) = 0;
};

}  // namespace opdock
