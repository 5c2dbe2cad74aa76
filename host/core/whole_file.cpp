#include "core/whole_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <random>

#include "core/fail.h"

namespace opdock {
namespace fs = std::filesystem;
namespace {

File open_for_writing(const fs::path& path, int flags) {
  File file(open(path.c_str(), O_WRONLY | O_CLOEXEC | flags, 0666));
  if (file.descriptor() < 0) fail_in_system("cannot write it");
  return file;
}

void replace(const fs::path& target, const fs::file_status& earlier, const std::function<void(const File&)>& write) {
  const fs::path temporary = target.parent_path() / fmt::format(".opdock-{:08x}.tmp", std::random_device()());
  // It has no name until it is whole, so no signal leaves a part behind. Not every file system can do that.
  File file(open((target.parent_path() / ".").c_str(), O_WRONLY | O_CLOEXEC | O_TMPFILE, 0666));
  const std::string unnamed = fmt::format("/proc/self/fd/{}", file.descriptor());
  const bool is_unnamed = access(unnamed.c_str(), F_OK) == 0;
  if (!is_unnamed) file = open_for_writing(temporary, O_CREAT | O_EXCL);
  try {
    if (fs::exists(earlier)) fchmod(file.descriptor(), static_cast<mode_t>(earlier.permissions()));
    write(file);
    if (fsync(file.descriptor()) != 0 ||
        (is_unnamed && linkat(AT_FDCWD, unnamed.c_str(), AT_FDCWD, temporary.c_str(), AT_SYMLINK_FOLLOW) != 0) ||
        rename(temporary.c_str(), target.c_str()) != 0)
      fail_in_system("cannot write it");
  } catch (...) {
    unlink(temporary.c_str());
    throw;
  }
}

}  // namespace

void require_writable(const fs::path& path, const std::vector<fs::path>& sources) {
  if (path == "-") fail("- would name a file here; write /dev/stdout, or ./- for that file");
  std::error_code missing;
  for (const fs::path& source : sources) {
    if (fs::equivalent(path, source, missing))
      fail("{}: it is an input too, and would be lost; name another output", path.string());
  }
  if (fs::is_directory(path, missing)) fail_in_system(path.string() + ": cannot write it", EISDIR);
  const fs::path place = fs::exists(path, missing) ? path : path.parent_path() / ".";
  if (access(place.c_str(), W_OK) != 0) fail_in_system(path.string() + ": cannot write it");
}

void write_whole_file(const fs::path& path, const std::function<void(const File&)>& write) {
  within(path.string(), [&] {
    std::error_code missing;
    const fs::file_status earlier = fs::status(path, missing);
    if (!fs::exists(earlier)) return replace(path, earlier, write);
    // A device, a pipe or a file that only a descriptor names cannot be replaced.
    if (!fs::is_regular_file(earlier) || fs::hard_link_count(path, missing) == 0)
      return write(open_for_writing(path, O_TRUNC));
    std::error_code failure;
    const fs::path target = fs::is_symlink(path, failure) ? fs::canonical(path, failure) : path;
    if (failure) fail_in_system("cannot write it", failure.value());
    replace(target, earlier, write);
  });
}

}  // namespace opdock
