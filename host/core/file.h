// Files, with errors that say why. The caller adds the file's name.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <utility>

namespace opdock {

/// Owns a file descriptor.
class File {
 public:
  explicit File(int descriptor = -1) : descriptor_(descriptor) {}
  File(File&& other) noexcept : descriptor_(other.release()) {}
  File& operator=(File other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~File();

  /// Refuses a folder. `flags` are added to O_RDONLY.
  static File open(const std::filesystem::path& path, int flags = 0);

  int descriptor() const { return descriptor_; }
  int release() { return std::exchange(descriptor_, -1); }
  struct stat status() const;
  /// Of a regular file; anything else is refused.
  uint64_t size() const;

  void read_at(uint64_t offset, void* to, size_t bytes) const;
  /// These two read the rest of a file or pipe. More than `limit` bytes are refused.
  void for_each_piece(size_t limit, const std::function<void(std::string_view)>& visit) const;
  std::string read_all(size_t limit) const;
  void write(std::string_view bytes) const;

 private:
  int descriptor_;
};

/// Such as "16 MiB".
std::string text_of_bytes(uint64_t bytes);

}  // namespace opdock
