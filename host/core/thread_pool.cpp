#include "core/thread_pool.h"

#include <sched.h>

#include <array>
#include <future>
#include <memory>
#include <thread>
#include <unsupported/Eigen/CXX11/ThreadPool>

#include "core/fail.h"

namespace opdock {
namespace {

// One parallel_for. It belongs to the pool, because a helper may wake long after the loop that called for it has
// ended; that helper then joins the next loop here, or leaves.
class alignas(64) Loop {
 public:
  bool claim() { return !claimed_.exchange(true, std::memory_order_acquire); }

  void open(int64_t count, Executor::Task task, void* context, int workers) {
    count_ = count;
    task_ = task;
    context_ = context;
    workers_ = workers;
    next_index_.store(0, std::memory_order_relaxed);
    next_worker_.store(1, std::memory_order_relaxed);
    state_.store(kOpen, std::memory_order_release);
  }

  /// How many more helpers to schedule, beside those that are still on their way.
  int helpers_to_call() {
    const int missing = std::max(workers_ - 1 - on_their_way_.load(), 0);
    on_their_way_ += missing;
    return missing;
  }

  void help() {
    --on_their_way_;
    uint32_t state = state_.load(std::memory_order_relaxed);
    do {
      if ((state & kOpen) == 0) return;
    } while (!state_.compare_exchange_weak(state, state + 1, std::memory_order_acquire));
    if (const int worker = next_worker_++; worker < workers_) work(worker);
    if (state_.fetch_sub(1, std::memory_order_release) == 1) state_.notify_one();
  }

  void work_and_close() {
    work(0);
    for (uint32_t helping = state_.fetch_sub(kOpen) - kOpen; helping != 0; helping = state_.load())
      state_.wait(helping);
    claimed_.store(false, std::memory_order_release);
  }

 private:
  static constexpr uint32_t kOpen = 1U << 31;  // The bits below count the helpers inside.

  void work(int worker) {
    for (int64_t index = next_index_++; index < count_; index = next_index_++) task_(context_, index, worker);
  }

  std::atomic<bool> claimed_ = false;
  std::atomic<uint32_t> state_ = 0;
  std::atomic<int> on_their_way_ = 0;
  std::atomic<int> next_worker_ = 0;
  std::atomic<int64_t> next_index_ = 0;
  int64_t count_ = 0;
  Executor::Task task_ = nullptr;
  void* context_ = nullptr;
  int workers_ = 0;
};

// Eigen's pool hangs if one of its threads cannot start, so it is handed threads that already run.
class WaitingThread {
 public:
  WaitingThread() = default;
  WaitingThread(const WaitingThread&) = delete;
  WaitingThread& operator=(const WaitingThread&) = delete;
  ~WaitingThread() {
    if (!has_job_) give([] {});
  }

  void give(std::function<void()> job) {
    has_job_ = true;
    job_.set_value(std::move(job));
  }
  void OnCancel() {}

 private:
  bool has_job_ = false;
  std::promise<std::function<void()>> job_;
  std::jthread thread_{[job = job_.get_future()]() mutable { job.get()(); }};
};

using WaitingThreads = std::vector<std::unique_ptr<WaitingThread>>;

WaitingThreads start_threads(size_t wanted) {
  WaitingThreads threads;
  try {
    while (threads.size() < wanted) threads.push_back(std::make_unique<WaitingThread>());
  } catch (const std::exception&) {
    threads.resize(threads.size() / 2);  // Threads or memory have run out, and the rest of the process needs some.
  }
  return threads;
}

struct WaitingEnvironment : Eigen::StlThreadEnvironment {
  using EnvThread = WaitingThread;

  WaitingThread* CreateThread(std::function<void()> job) const {
    WaitingThread* const thread = waiting->back().release();
    waiting->pop_back();
    thread->give(std::move(job));
    return thread;
  }

  WaitingThreads* waiting;
};

}  // namespace

class ThreadPool::Workers {
 public:
  explicit Workers(WaitingThreads helpers) : threads_(static_cast<int>(helpers.size()), {{}, &helpers}) {}

  /// False if so many loops are running that the caller should work alone.
  bool run(int64_t count, Executor::Task task, void* context, int workers) {
    for (Loop& loop : loops_) {
      if (!loop.claim()) continue;
      loop.open(count, task, context, std::min(workers, threads_.NumThreads() + 1));
      for (int missing = loop.helpers_to_call(); missing > 0; --missing) threads_.Schedule([&loop] { loop.help(); });
      loop.work_and_close();
      return true;
    }
    return false;
  }

 private:
  std::array<Loop, 32> loops_;
  Eigen::ThreadPoolTempl<WaitingEnvironment> threads_;
};

int available_cores() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
  return std::clamp(static_cast<int>(std::thread::hardware_concurrency()), 1, kMostThreads);
}

ThreadPool::ThreadPool(int size) : size_(size == 0 ? available_cores() : size) {
  if (size_ < 1 || size_ > kMostThreads)
    fail("the thread count is {}; it must be from 1 to {}, or 0 for every core", size, kMostThreads);
}

ThreadPool::~ThreadPool() = default;

// Never destroyed: a framework's thread may still be in a call when the process ends.
const std::shared_ptr<Executor>& every_core() {
  static const auto& pool = *new std::shared_ptr<Executor>(make_thread_pool(0));
  return pool;
}

std::shared_ptr<Executor> make_thread_pool(int threads) { return std::make_shared<ThreadPool>(threads); }

ThreadPool::Workers* ThreadPool::workers() try {
  return workers_.get([this] { return std::make_unique<Workers>(start_threads(size_ - 1)); }).get();
} catch (const std::bad_alloc&) {
  return nullptr;
}

void ThreadPool::parallel_for(int64_t count, Task task, void* context) noexcept {
  const int useful = static_cast<int>(std::min<int64_t>(size_, count));
  Workers* const helpers = useful > 1 ? workers() : nullptr;
  if (helpers && helpers->run(count, task, context, useful)) return;
  for (int64_t index = 0; index < count; ++index) task(context, index, 0);
}

}  // namespace opdock
