#include "serve/workers.h"

#include <algorithm>

#include "core/fail.h"

namespace opdock {

Workers::Workers(size_t places) try : places_(places) {
  const std::lock_guard lock(mutex_);
  while (threads_.size() < places) add_thread();
} catch (const std::system_error& error) {
  fail(ErrorKind::limit, "cannot start {} workers: {}", places, error.what());
}

void Workers::add_thread() {
  threads_.emplace_back([this](const std::stop_token& ending) { serve(ending); });
}

void Workers::submit(std::shared_ptr<Job> job) {
  std::unique_lock lock(mutex_);
  waiting_.push_back(std::move(job));
  lock.unlock();
  changed_.notify_one();
}

void Workers::abandon(const std::shared_ptr<Job>& job) noexcept {
  job->abandonment.request_stop();
  const std::lock_guard lock(mutex_);
  waiting_.remove(job);
  const auto running = std::ranges::find(wanted_, job);
  if (running == wanted_.end()) return;
  abandoned_.splice(abandoned_.end(), wanted_, running);
  changed_.notify_one();
  try {
    if (threads_.size() < places_ + abandoned_.size()) add_thread();
  } catch (const std::exception&) {
    return;  // The place is then free only when the job ends.
  }
}

bool Workers::is_running_abandoned_jobs() {
  const std::lock_guard lock(mutex_);
  return !abandoned_.empty();
}

bool Workers::is_full(const std::string& lane) const {
  return std::cmp_greater_equal(std::ranges::count(abandoned_, lane, &Job::lane), places_);
}

bool Workers::is_stuck(const std::shared_ptr<Job>& job) {
  const std::lock_guard lock(mutex_);
  return is_full(job->lane) && std::ranges::count(waiting_, job) > 0;
}

Workers::Jobs::iterator Workers::next_job() {
  if (wanted_.size() >= places_) return waiting_.end();
  return std::ranges::find_if(waiting_, [&](const std::shared_ptr<Job>& job) { return !is_full(job->lane); });
}

void Workers::serve(const std::stop_token& ending) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, ending, [this] { return next_job() != waiting_.end(); })) {
    wanted_.splice(wanted_.end(), waiting_, next_job());
    const std::shared_ptr<Job> job = wanted_.back();
    lock.unlock();
    job->work(job->abandonment.get_token());
    lock.lock();
    wanted_.remove(job);
    if (abandoned_.remove(job) > 0) changed_.notify_all();
  }
}

}  // namespace opdock
