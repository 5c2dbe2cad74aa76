// Swaps a plugin over and over under load. OPDOCK_SWAPS sets how often. Where there is a GPU, it runs there too.
#include <malloc.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <fstream>
#include <thread>

#include "support/scratch.h"

#if defined(OPDOCK_TEST_CUDA_MEMORY)
#include <cuda_runtime.h>
#endif

namespace opdock {
namespace {
namespace fs = std::filesystem;

// It counts every process on the GPU, so this test must have that to itself.
int64_t bytes_in_use_on([[maybe_unused]] Device device) {
  size_t free = 0;
  size_t total = 0;
#if defined(OPDOCK_TEST_CUDA_MEMORY)
  if (!device.is_cpu()) {
    EXPECT_EQ(cudaMemGetInfo(&free, &total), cudaSuccess);
  }
#endif
  return static_cast<int64_t>(total - free);
}

struct Usage {
  int64_t device_bytes;  // First, because asking may start threads and open files.
  int64_t descriptors = entries_in("/proc/self/fd");
  int64_t threads = entries_in("/proc/self/task");
  int64_t mappings = std::ranges::count(read_file("/proc/self/maps"), '\n');
  int64_t heap_kib = static_cast<int64_t>(mallinfo2().uordblks + mallinfo2().hblkhd) / 1024;
  int64_t resident_kib = 0;  // It includes free memory that malloc holds on to, which depends on timing.

  explicit Usage(Device device) : device_bytes(bytes_in_use_on(device)) {
    std::ifstream("/proc/self/statm") >> resident_kib >> resident_kib;
    resident_kib *= sysconf(_SC_PAGESIZE) / 1024;
  }

  static int64_t entries_in(const char* folder) {
    return std::distance(fs::directory_iterator(folder), fs::directory_iterator());
  }
};

class Swaps : public ::testing::TestWithParam<Device> {
 protected:
  static constexpr int64_t kSize = 70'000;  // Enough to use the thread pool.

  void install(int factor) { folder.install("times_" + std::to_string(factor), "plugins/times.so"); }

  // Version 1.F.0 multiplies by F.
  static bool is_wholly_one_version(Session& session) {
    const Tensors& outputs = session.run();
    const auto factor = static_cast<float>(session.info()->nodes[0].version.minor);
    const auto is_factor = [&](const auto& output) {
      const Tensor on_cpu = output.second.to(kCpu);
      return std::ranges::count(on_cpu.elements<float>(), factor) == on_cpu.size();
    };
    return std::ranges::all_of(outputs, is_factor);
  }

  ScratchFolder folder;
};

TEST_P(Swaps, FailNoCallMixNoAnswerAndLeakNothing) {
  const Device device = GetParam();
  if (!why_unavailable(device).empty() && !std::getenv("OPDOCK_REQUIRE_GPU")) GTEST_SKIP() << why_unavailable(device);
  const char* const asked = std::getenv("OPDOCK_SWAPS");
  const int swaps = asked ? std::stoi(asked) : 40;

  install(2);
  Host host({.plugins = {folder.path() / "plugins"}, .threads = 2});
  // Asking for Factor keeps forward and backward apart, so a swap could fall between them.
  const Pipeline pipeline = host.parse(R"({"format": 1, "inputs": {"x": {"dtype": "float32", "shape": ["N"]}},
      "nodes": [{"op": "times", "inputs": {"X": "x"}, "outputs": {"Out": "y", "Factor": "factor"}}],
      "loss": "y", "outputs": ["y", "factor", "x@GRAD"]})",
                                       "p", device);
  std::atomic<int> unloads = 0;
  const auto listening = host.subscribe([&](const Event& event) {
    EXPECT_NE(event.kind, Event::Kind::rejected) << event.text();
    if (event.kind == Event::Kind::unloaded) ++unloads;
  });

  std::vector<Session> sessions;
  for (int caller = 0; caller < 3; ++caller) {
    sessions.emplace_back(pipeline).set_input(
        "x", Tensor::filled({DType::float32, {device.is_cpu() && caller == 0 ? kSize : 100}}, 1));
  }
  std::atomic<int64_t> calls = 0;
  const auto swap_under_load = [&](int count) {
    host.watch();
    std::vector<std::jthread> callers;
    callers.reserve(sessions.size());
    for (Session& session : sessions) {
      callers.emplace_back([&](const std::stop_token& stop) {
        for (; !stop.stop_requested(); ++calls) ASSERT_TRUE(is_wholly_one_version(session));
      });
    }
    for (const int last = unloads + count; unloads < last && !HasFailure();) {
      const int before = unloads;
      install(3 - before % 2);
      while (unloads == before && !HasFailure()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  };
  const auto settled_usage = [&] {
    for (Session& session : sessions) session.run();
    host.unwatch();
    host.reload();
    return Usage(device);
  };

  swap_under_load(std::min(swaps, 10));
  const Usage before = settled_usage();
  swap_under_load(swaps);
  const Usage after = settled_usage();

  std::printf(
      "%d swaps, %ld calls; descriptors %ld to %ld, threads %ld to %ld, mappings %ld to %ld, "
      "heap KiB %ld to %ld, resident KiB %ld to %ld\n",
      swaps, calls.load(), before.descriptors, after.descriptors, before.threads, after.threads, before.mappings,
      after.mappings, before.heap_kib, after.heap_kib, before.resident_kib, after.resident_kib);
  EXPECT_EQ(mapped_copies("times.so"), 1);
  EXPECT_EQ(after.descriptors, before.descriptors);
  EXPECT_EQ(after.threads, before.threads);
  EXPECT_EQ(after.device_bytes, before.device_bytes);
#if !defined(OPDOCK_TEST_SANITIZED)  // Sanitizers hold on to what is freed.
  EXPECT_LE(after.mappings, before.mappings + 8);
  EXPECT_LE(after.heap_kib, before.heap_kib + 128);
#endif
}

INSTANTIATE_TEST_SUITE_P(Each, Swaps, ::testing::Values(kCpu, kCuda),
                         [](const auto& each) { return each.param.name(); });

}  // namespace
}  // namespace opdock
