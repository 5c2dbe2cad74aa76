// What the host's tests share.
#pragma once

#include <gmock/gmock.h>
#include <opdock/host.h>
#include <opdock/testing.h>

#include <filesystem>
#include <string>

namespace opdock {

using ::testing::ElementsAre;
using testing::error_of;
using ::testing::HasSubstr;

/// A folder that is removed afterwards.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const std::filesystem::path& path() const { return path_; }
  /// Writes in place, as cp does, and makes any folders on the way.
  std::filesystem::path write(const std::filesystem::path& name, std::string_view bytes) const;
  /// Copies a build of tests/plugins/stretch.c.
  std::filesystem::path install(const std::string& test_plugin, const std::filesystem::path& name = "stretch.so") const;

 private:
  std::filesystem::path path_;
};

std::string read_file(const std::filesystem::path& file);

// These are found from the running program, so that a build, or the GPU kit, can be moved.
/// The folder with the program's plugins/ and libexec/.
std::filesystem::path test_home();
std::filesystem::path configs_folder();
std::filesystem::path test_plugin(const std::string& name);

/// How many private copies of a plugin file of this name the process has mapped.
size_t mapped_copies(const std::string& name);

/// One node of the test plugin, from x to y, with x@GRAD.
std::string stretch_pipeline(const std::string& node_keys = "", const std::string& more_keys = "");
/// What that pipeline multiplies by.
float factor_of(const Pipeline& pipeline);
float factor_of(const Op& stretch);

/// Whether it comes to hold within 20 s.
bool soon(const std::function<bool()>& condition);

}  // namespace opdock
