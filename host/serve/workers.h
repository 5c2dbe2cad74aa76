// The threads that run requests. Work whose client has gone gives up its place to the work that is still wanted.
#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace opdock {

/// A kernel cannot be stopped from outside, so an abandoned job may run on. It then holds up only its own lane, and
/// that only when the lane has as many such jobs as there are places. Any threads may use it at once.
class Workers {
 public:
  struct Job {
    std::string lane;
    /// It must not throw.
    std::function<void(const std::stop_token&)> work;
    std::stop_source abandonment{};
  };

  /// `places` is how many wanted jobs run at once.
  explicit Workers(size_t places);
  /// Waits for the jobs that are running.
  ~Workers() = default;

  void submit(std::shared_ptr<Job> job);
  /// It never starts, or else is asked to stop.
  void abandon(const std::shared_ptr<Job>& job) noexcept;
  bool is_running_abandoned_jobs();
  /// Whether it waits, and will until an abandoned job of its lane ends.
  bool is_stuck(const std::shared_ptr<Job>& job);

 private:
  using Jobs = std::list<std::shared_ptr<Job>>;

  void add_thread();
  void serve(const std::stop_token& ending);
  bool is_full(const std::string& lane) const;
  Jobs::iterator next_job();

  size_t places_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  Jobs waiting_;  // Jobs move between these lists, which needs no memory.
  Jobs wanted_;
  Jobs abandoned_;
  std::vector<std::jthread> threads_;
};

}  // namespace opdock
