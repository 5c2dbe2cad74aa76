// A child that is forked at any moment can use the host that it inherits.
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "support/scratch.h"

namespace opdock {
namespace {
using namespace std::chrono_literals;

template <class Job>
bool succeeds_in_a_child(const Job& job) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    _exit(job() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

TEST(Fork, DuringReloadsRunsAndListeners) {
  const ScratchFolder parents;
  std::optional<Host> host(HostOptions{.plugins = {parents.install("v1_0_times_2").parent_path()}});
  const Pipeline slow = host->parse(stretch_pipeline(R"("attrs": {"pause_ms": 5},)"));
  const LiveOp live = host->live_op("stretch");
  const auto listening = host->subscribe([](const Event& /*event*/) { std::this_thread::sleep_for(5ms); });
  host->watch();
  const std::jthread running([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) factor_of(slow);
  });
  const std::jthread reloading([&](const std::stop_token& stop) {
    for (int swap = 0; !stop.stop_requested(); ++swap) {
      const auto staged = parents.install(swap % 2 == 0 ? "v1_1_times_3" : "v1_0_times_2", ".staged");
      std::filesystem::rename(staged, parents.path() / "stretch.so");
      host->reload();
    }
  });

  const ScratchFolder childs;
  childs.install("another_output");
  for (int round = 0; round < 20 && !HasFailure(); ++round) {
    std::this_thread::sleep_for(round * 1ms);
    EXPECT_TRUE(succeeds_in_a_child([&] {
      host->add_plugins(childs.path());
      host->reload();
      host->watch();
      host.reset();
      return live.pin().title() == "stretch 1.2.0" && slow.info()->nodes[0].version.minor == 2 && factor_of(slow) == 2;
    }));
  }
}

TEST(Fork, DuringATrialLeavesItToTheParent) {
  const ScratchFolder folder;
  const std::filesystem::path flag = folder.write("flag", "");
  setenv("STRETCH_HANGS_WHILE", flag.c_str(), 1);
  Host host({.plugins = {folder.install("v1_0_times_2", "plugins/a.so").parent_path()}});
  const LiveOp live = host.live_op("stretch");
  folder.install("hangs_while_flagged", "plugins/a.so");
  std::jthread reloading([&] { host.reload(); });
  std::this_thread::sleep_for(100ms);
  EXPECT_TRUE(succeeds_in_a_child([&] {
    std::filesystem::remove(flag);
    host.reload();
    return live.pin().title() == "stretch 1.2.0";
  }));
  reloading.join();
  EXPECT_EQ(live.pin().title(), "stretch 1.2.0");
}

}  // namespace
}  // namespace opdock
