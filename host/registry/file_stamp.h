// Tells whether a file has changed, and reads it only once its writer is done.
#pragma once

#include <sys/stat.h>

#include <filesystem>
#include <functional>
#include <optional>
#include <string_view>

#include "load/private_copy.h"

namespace opdock {

class FileStamp {
 public:
  enum class Change {
    none,
    being_written,
    touched,  ///< It has new timestamps, and the same content.
    changed,
  };

  FileStamp() = default;
  /// For a file whose content was already read.
  explicit FileStamp(std::string_view content) : content_hash_(std::hash<std::string_view>()(content)) {}
  explicit FileStamp(size_t content_hash) : content_hash_(content_hash) {}

  /// On `touched` and `changed`, `content` is the whole file. Throws if it cannot be read, but only once: later polls
  /// try again quietly, because the cause may be a passing lack of memory or descriptors.
  Change poll(const std::filesystem::path& file, size_t limit, std::optional<PrivateCopy>& content);
  /// The same, for a file that may be too large to copy: `read` takes what it needs, and returns a hash of that.
  Change poll(const std::filesystem::path& file, const std::function<size_t(const File&)>& read);
  /// Makes the next poll read the file, and compare its content.
  void doubt() { trusted_ = false; }
  size_t content_hash() const { return content_hash_.value_or(0); }

 private:
  struct stat status_ {};
  bool trusted_ = false;
  std::optional<size_t> content_hash_;
};

}  // namespace opdock
