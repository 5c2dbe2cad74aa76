// Reads a pipeline's constants, and reads them again when their files change.
#pragma once

#include "pipeline/config.h"
#include "registry/file_stamp.h"

namespace opdock {

/// A constant whose file is bad keeps the reason, which planning then raises.
class ConstantFiles {
 public:
  struct Look {
    bool has_changed = false;
    bool is_being_written = false;
  };

  /// Waits for no writer.
  void read_now(std::vector<Constant>& constants);
  /// Reads those whose files have changed since the last read, and are closed.
  Look read_changed(std::vector<Constant>& constants);

 private:
  std::map<std::filesystem::path, FileStamp> stamps_;
};

/// Throws the reason why one of them has no value, if there is one.
void require_values(const std::vector<Constant>& constants);
/// Each once.
std::vector<std::filesystem::path> files_of(const std::vector<Constant>& constants);

}  // namespace opdock
