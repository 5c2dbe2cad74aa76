// A thread that calls back when files may have changed.
#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <set>
#include <thread>
#include <vector>

#include "core/file.h"

namespace opdock {

class Watcher {
 public:
  struct Outcome {
    std::vector<std::filesystem::path> paths;  ///< The files and folders to watch from now on.
    bool unfinished = false;                   ///< Asks for another call soon.
  };
  /// Given the names of the files that writers have closed.
  using Look = std::function<Outcome(const std::set<std::filesystem::path>& closed)>;

  /// Change notification only shortens the wait: `look` is called every `interval` regardless.
  Watcher(Look look, std::chrono::milliseconds interval, bool use_notification);
  ~Watcher();

 private:
  void run();
  void watch_folders_of(const std::vector<std::filesystem::path>& paths);
  /// Returns false when it is time to stop.
  bool wait(std::chrono::milliseconds time, std::set<std::filesystem::path>& closed);
  void read_notices(std::set<std::filesystem::path>& closed);

  Look look_;
  std::chrono::milliseconds interval_;
  File notices_;
  File stop_;
  std::set<int> watches_;
  std::thread thread_;
};

}  // namespace opdock
