#include "core/thread_pool.h"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <thread>
#include <vector>

namespace opdock {
namespace {

constexpr int kThreads = 4;

// Returns whether each index ran once, and no worker number was in use twice at a time.
bool runs_each_index_once(ThreadPool& pool, int64_t count) {
  struct Tally {
    std::vector<int> runs;
    std::array<std::atomic<bool>, kThreads> busy{};
    std::atomic<bool> clashed = false;
  } tally{std::vector<int>(count)};
  const Executor::Task task = [](void* context, int64_t index, uint32_t worker) {
    Tally& shared = *static_cast<Tally*>(context);
    if (shared.busy.at(worker).exchange(true)) shared.clashed = true;
    ++shared.runs[index];
    std::this_thread::yield();
    shared.busy[worker] = false;
  };
  pool.parallel_for(count, task, &tally);
  return !tally.clashed && tally.runs == std::vector<int>(count, 1);
}

TEST(ThreadPool, ServesManyCallersAtOnce) {
  ThreadPool pool(kThreads);
  std::vector<std::jthread> callers(40);
  for (std::jthread& caller : callers) {
    caller = std::jthread([&] {
      for (int64_t count = 0; count < 40; ++count) EXPECT_TRUE(runs_each_index_once(pool, count));
    });
  }
}

TEST(ThreadPool, ReallyRunsTasksSideBySide) {
  ThreadPool pool(2);
  std::atomic<int> arrived = 0;
  const Executor::Task meet = [](void* context, int64_t /*index*/, uint32_t /*worker*/) {
    auto& count = *static_cast<std::atomic<int>*>(context);
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(20);
    for (++count; count < 2 && std::chrono::steady_clock::now() < deadline;) std::this_thread::yield();
    EXPECT_EQ(count, 2);
  };
  pool.parallel_for(2, meet, &arrived);
}

TEST(ThreadPool, WorksInAForkedChild) {
#if defined(__SANITIZE_THREAD__)
  GTEST_SKIP() << "ThreadSanitizer cannot start threads after a fork";
#endif
  auto pool = std::make_unique<ThreadPool>(kThreads);
  ASSERT_TRUE(runs_each_index_once(*pool, 100));
  const pid_t child = fork();
  if (child == 0) {
    const bool worked = runs_each_index_once(*pool, 100);
    pool.reset();
    _exit(worked ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace opdock
