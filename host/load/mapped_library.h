// A shared library that is loaded from its private copy, under a name that no other version has.
#pragma once

#include <filesystem>
#include <memory>

#include "core/file.h"

namespace boost::dll {
class shared_library;
}

namespace opdock {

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
