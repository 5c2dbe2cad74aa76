#include "registry/file_stamp.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include <chrono>
#include <csignal>
#include <tuple>

#include "core/fail.h"
#include "core/file.h"

namespace opdock {
namespace {

// Older kernels' headers lack these file systems' numbers.
constexpr uint32_t kCifs = 0xFF534D42;
constexpr uint32_t kSmb2 = 0xFE534D42;

using namespace std::chrono_literals;

// Timestamps move in steps, so a file that was read this soon after a write could change again unseen.
constexpr auto kTimestampStep = 20ms;
// Where leases are not to be had, this long without a write has to stand for "closed".
constexpr auto kQuietTime = 200ms;

auto identity(const struct stat& status) {
  return std::tuple(status.st_dev, status.st_ino, status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec,
                    status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

bool changed_within(const struct stat& status, std::chrono::nanoseconds time) {
  const auto changed = std::chrono::seconds(status.st_ctim.tv_sec) + std::chrono::nanoseconds(status.st_ctim.tv_nsec);
  return std::chrono::abs(std::chrono::system_clock::now().time_since_epoch() - changed) < time;
}

// NFS and SMB refuse a lease for reasons of their own too.
bool is_on_network(const File& file) {
  struct statfs system {};
  fstatfs(file.descriptor(), &system);
  return system.f_type == NFS_SUPER_MAGIC || system.f_type == kCifs || system.f_type == kSmb2;
}

// A linker sizes its output first and fills it in later, so a whole-looking file may be half written. The kernel
// grants a read lease only while nobody has the file open for writing.
bool is_being_written(const File& file, const struct stat& status) {
  fcntl(file.descriptor(), F_SETSIG, SIGURG);  // A broken lease sends SIGIO otherwise, which kills.
  if (fcntl(file.descriptor(), F_SETLEASE, F_RDLCK) == 0) {
    fcntl(file.descriptor(), F_SETLEASE, F_UNLCK);
    return false;
  }
  const bool has_writer = errno == EAGAIN;
  return (has_writer && !is_on_network(file)) || changed_within(status, kQuietTime);
}

}  // namespace

FileStamp::Change FileStamp::poll(const std::filesystem::path& file, size_t limit,
                                  std::optional<PrivateCopy>& content) {
  return poll(file, [&](const File& source) {
    return std::hash<std::string_view>()(content.emplace(source, limit, file).bytes());
  });
}

FileStamp::Change FileStamp::poll(const std::filesystem::path& file, const std::function<size_t(const File&)>& read) {
  struct stat status {};
  stat(file.c_str(), &status);
  const bool is_known = trusted_ && identity(status) == identity(status_);
  if (is_known && content_hash_) return Change::none;
  const bool fresh = changed_within(status, kTimestampStep);
  File source;
  const auto was_written_meanwhile = [&] {
    return source.descriptor() >= 0 && identity(source.status()) != identity(status);
  };
  size_t hash = 0;
  try {
    source = File::open(file, O_NONBLOCK);
    source.size();
    if (is_being_written(source, status)) return Change::being_written;
    hash = read(source);
    if (was_written_meanwhile()) return Change::being_written;
  } catch (const Error&) {
    if (S_ISREG(status.st_mode) && was_written_meanwhile()) return Change::being_written;
    if (is_known) return Change::none;
    status_ = status;
    trusted_ = true;
    content_hash_.reset();
    throw;
  }
  const bool is_touched = identity(std::exchange(status_, status)) != identity(status);
  trusted_ = !fresh;
  if (std::exchange(content_hash_, hash) != hash) return Change::changed;
  return is_touched ? Change::touched : Change::none;
}

}  // namespace opdock
