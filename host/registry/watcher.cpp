#include "registry/watcher.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <array>

#include "core/fail.h"

namespace opdock {
namespace fs = std::filesystem;
namespace {

// Long enough for "remove, then create" to count as one change.
constexpr std::chrono::milliseconds kBurst(20);
constexpr std::chrono::milliseconds kRetry(50);
constexpr uint32_t kChanges =
    IN_CLOSE_WRITE | IN_CREATE | IN_DELETE | IN_MOVE | IN_ATTRIB | IN_DELETE_SELF | IN_MOVE_SELF | IN_ONLYDIR;

}  // namespace

Watcher::Watcher(Look look, std::chrono::milliseconds interval, bool use_notification)
    : look_(std::move(look)),
      interval_(interval),
      notices_(use_notification ? inotify_init1(IN_NONBLOCK | IN_CLOEXEC) : -1),
      stop_(eventfd(0, EFD_CLOEXEC)) {
  if (stop_.descriptor() < 0) fail_in_system("cannot start watching");
  thread_ = std::thread(&Watcher::run, this);
}

Watcher::~Watcher() {
  eventfd_write(stop_.descriptor(), 1);
  thread_.join();
}

void Watcher::run() {
  std::set<fs::path> closed;
  Outcome outcome;
  do {
    outcome = look_(std::exchange(closed, {}));
    const std::set<int> before = watches_;
    watch_folders_of(outcome.paths);
    // What happened in a folder before its watch began has sent no notice.
    outcome.unfinished |= before != watches_;
  } while (wait(outcome.unfinished ? std::min(kRetry, interval_) : interval_, closed));
}

// A path's parent shows it appear, or its link be swapped. Adding a watch again follows such a swap.
void Watcher::watch_folders_of(const std::vector<fs::path>& paths) {
  std::set<int> watches;
  for (const fs::path& path : paths) {
    for (const fs::path& folder : {path, path.parent_path()}) {
      const int watch = inotify_add_watch(notices_.descriptor(), folder.c_str(), kChanges);
      if (watch >= 0) watches.insert(watch);
    }
  }
  for (const int watch : watches_) {
    if (!watches.contains(watch)) inotify_rm_watch(notices_.descriptor(), watch);
  }
  watches_ = std::move(watches);
}

bool Watcher::wait(std::chrono::milliseconds time, std::set<fs::path>& closed) {
  std::array<pollfd, 2> sources = {{{stop_.descriptor(), POLLIN, 0}, {notices_.descriptor(), POLLIN, 0}}};
  poll(sources.data(), sources.size(), static_cast<int>(time.count()));
  if (sources[1].revents != 0) {
    poll(sources.data(), 1, kBurst.count());
    read_notices(closed);
  }
  return sources[0].revents == 0;
}

void Watcher::read_notices(std::set<fs::path>& closed) {
  alignas(inotify_event) std::array<char, 16384> buffer;
  const ssize_t got = read(notices_.descriptor(), buffer.data(), buffer.size());
  for (ssize_t at = 0; at < got;) {
    const auto* notice = reinterpret_cast<const inotify_event*>(&buffer[at]);
    if ((notice->mask & IN_CLOSE_WRITE) != 0 && notice->len > 0) closed.emplace(&notice->name[0]);
    at += static_cast<ssize_t>(sizeof(inotify_event) + notice->len);
  }
}

}  // namespace opdock
