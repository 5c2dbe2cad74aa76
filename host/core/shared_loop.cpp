#include <opdock/executor.h>

namespace opdock {

void SharedLoop::work() noexcept {
  int64_t index = next_index_++;
  if (index >= count_) return;
  const uint32_t worker = next_worker_++;
  int64_t done = 0;
  for (; index < count_; index = next_index_++, ++done) task_(context_, index, worker);
  if (ended_.fetch_add(done) + done == count_) ended_.notify_all();
}

void SharedLoop::wait() const noexcept {
  for (int64_t ended = ended_; ended < count_; ended = ended_) ended_.wait(ended);
}

}  // namespace opdock
