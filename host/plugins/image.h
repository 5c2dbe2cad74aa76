// A plugin file's private copy, which nothing can change or shorten while it is mapped.
#pragma once

#include <filesystem>
#include <memory>
#include <string_view>

#include "core/file.h"

namespace boost::dll {
class shared_library;
}

namespace opdock {

inline constexpr size_t kLargestPlugin = size_t{1} << 30;

/// Copies bytes that passed the ELF checks into a sealed file in memory. `name` shows in the process's mappings.
File private_copy(std::string_view bytes, const std::filesystem::path& name);

class MappedLibrary {
 public:
  /// Runs the library's initialisers.
  explicit MappedLibrary(File copy);
  MappedLibrary(const MappedLibrary&) = delete;
  MappedLibrary& operator=(const MappedLibrary&) = delete;
  ~MappedLibrary();

  /// Null if the library has none of that name.
  void* symbol(const char* name) const;
  /// Returns false if the loader keeps the code mapped all the same.
  bool unload();

 private:
  File copy_;
  std::filesystem::path name_;
  std::unique_ptr<boost::dll::shared_library> library_;
};

}  // namespace opdock
