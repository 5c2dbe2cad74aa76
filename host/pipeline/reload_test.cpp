#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <fstream>
#include <future>
#include <mutex>
#include <thread>

#include "core/file.h"
#include "support/scratch.h"

namespace opdock {
namespace {
namespace fs = std::filesystem;
using namespace std::chrono_literals;
using ::testing::Contains;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::StartsWith;

// A host that serves plugins/stretch.so, which doubles, through p.json.
class Reload : public ::testing::Test {
 protected:
  void SetUp() override { start({}); }

  void start(HostOptions options) {
    folder.install("v1_0_times_2", "plugins/stretch.so");
    options.home = folder.path();  // So its plugins/ is the only place that is searched.
    options.helper = test_home() / "libexec/opdock-helper";
    pipeline.reset();
    host.emplace(options);
    pipeline = host->load(folder.write("p.json", stretch_pipeline()));
    subscription = host->subscribe([this](const Event& event) {
      const std::lock_guard lock(mutex_);
      events_.push_back(std::string(name_of(event.kind)) + " " + event.file.filename().string() + ": " + event.message);
    });
  }

  void TearDown() override { host.reset(); }

  std::vector<std::string> take_events() {
    const std::lock_guard lock(mutex_);
    return std::exchange(events_, {});
  }
  std::vector<std::string> reload_with(const std::string& plugin, const std::string& name = "stretch.so") {
    folder.install(plugin, "plugins/" + name);
    host->reload();
    return take_events();
  }
  bool comes_to(float factor) {
    return soon([&] { return factor_of(*pipeline) == factor; });
  }

  ScratchFolder folder;
  const fs::path file = folder.path() / "plugins/stretch.so";
  std::optional<Host> host;
  std::optional<Pipeline> pipeline;
  std::shared_ptr<void> subscription;

 private:
  std::mutex mutex_;
  std::vector<std::string> events_;
};

TEST_F(Reload, TheSamePathGivesNewCodeAndTheOldIsUnmapped) {
  Session idle(*pipeline);
  idle.set_input("x", Tensor::of<float>({1}, {1}));
  idle.run();
  EXPECT_THAT(reload_with("v1_1_times_3"),
              ElementsAre("loaded stretch.so: stretch 1.1.0", StartsWith("swapped p.json: stretch 1.0.0 to 1.1.0 in "),
                          "unloaded stretch.so: stretch 1.0.0"));
  EXPECT_EQ(mapped_copies("stretch.so"), 1);
  EXPECT_EQ(idle.info()->nodes[0].version.text(), "1.0.0");
  EXPECT_THAT(idle.run().at("y").to_doubles(), ElementsAre(3));
  EXPECT_EQ(idle.info()->nodes[0].version.text(), "1.1.0");
}

TEST_F(Reload, ARebuiltFileReplacesItsVersionButATouchedOneChangesNothing) {
  EXPECT_THAT(reload_with("v1_0_times_2"), IsEmpty());
  reload_with("v1_0_times_7");
  EXPECT_EQ(factor_of(*pipeline), 7);
}

TEST_F(Reload, VersionsRunSideBySideAndRemovalRollsBack) {
  const Pipeline pinned = host->parse(stretch_pipeline(R"("version": "1.0",)"));
  reload_with("v1_1_times_3", "next.so");
  reload_with("v2_0_times_5", "major.so");
  EXPECT_EQ(factor_of(pinned), 2);
  EXPECT_EQ(factor_of(*pipeline), 3);
  EXPECT_EQ(factor_of(host->parse(stretch_pipeline())), 5);

  fs::remove(folder.path() / "plugins/next.so");
  host->reload();
  EXPECT_THAT(take_events(),
              ElementsAre("removed next.so: stretch 1.1.0", StartsWith("rolled_back p.json: stretch 1.1.0 to 1.0.0"),
                          "unloaded next.so: stretch 1.1.0"));
  fs::remove(file);
  host->reload();
  EXPECT_THAT(take_events(), ElementsAre("removed stretch.so: stretch 1.0.0"));
  EXPECT_EQ(factor_of(*pipeline), 2);
  EXPECT_THAT(reload_with("impostor"), ElementsAre(HasSubstr("which the plugin stretch ")));
}

TEST_F(Reload, AnAddedPlaceIsSearchedFirst) {
  folder.install("v1_1_times_3", "more/next.so");
  EXPECT_EQ(host->add_plugins(folder.path() / "more").at(0).plugin->version.text(), "1.1.0");
  EXPECT_EQ(host->op("stretch").title(), "stretch 1.1.0");
  host->reload();
  EXPECT_EQ(factor_of(*pipeline), 3);
  EXPECT_THAT(testing::error_of([&] { host->add_plugins(folder.path() / "none"); }), HasSubstr("none: No such file"));
}

TEST_F(Reload, WatchingCanEndAndStartAgain) {
  host->watch();
  host->unwatch();
  folder.install("v1_1_times_3", "plugins/stretch.so");
  std::this_thread::sleep_for(300ms);
  EXPECT_EQ(factor_of(*pipeline), 2);
  host->watch();
  EXPECT_TRUE(comes_to(3));
}

TEST_F(Reload, TruncatingTheFileCannotHarmTheLoadedCode) {
  fs::resize_file(file, 0);
  EXPECT_EQ(factor_of(*pipeline), 2);
}

TEST_F(Reload, APluginThatStaysMappedDoesNotShadowItsSuccessors) {
  fs::remove(file);
  reload_with("thread_local_destructor", "pinned.so");
  std::promise<void> may_end;
  std::promise<void> has_run;
  std::jthread pinning([&] {
    EXPECT_EQ(factor_of(*pipeline), 11);
    has_run.set_value();
    may_end.get_future().wait();
  });
  has_run.get_future().wait();
  EXPECT_THAT(reload_with("v1_1_times_3", "pinned.so"), Contains(HasSubstr("its code stays mapped")));
  reload_with("v1_0_times_7", "pinned.so");
  EXPECT_EQ(factor_of(*pipeline), 7);
  may_end.set_value();
}

TEST_F(Reload, ARunFinishesOnOneVersionWhileNewRunsUseTheNext) {
  const Pipeline slow = host->parse(stretch_pipeline(R"("attrs": {"pause_ms": 900},)"));
  auto running = std::async(std::launch::async, [&] { return slow.run({{"x", Tensor::of<float>({1}, {1})}}); });
  std::this_thread::sleep_for(300ms);
  host->watch();
  folder.install("v1_1_times_3", "plugins/stretch.so");
  ASSERT_TRUE(comes_to(3));
  const Tensors outputs = running.get();
  EXPECT_EQ(outputs.at("y").to_doubles(), outputs.at("x@GRAD").to_doubles());
  EXPECT_TRUE(soon([&] { return mapped_copies("stretch.so") <= 1; }));
}

TEST_F(Reload, RunsGoOnWhileAReloadIsStuck) {
  start({.helper_timeout = 1500ms});
  folder.install("hang_loading", "plugins/stretch.so");
  auto reloading = std::async(std::launch::async, [&] { host->reload(); });
  std::this_thread::sleep_for(100ms);
  EXPECT_EQ(factor_of(*pipeline), 2);
  EXPECT_EQ(pipeline->info()->nodes[0].op, "stretch");
  EXPECT_EQ(reloading.wait_for(0s), std::future_status::timeout);
}

TEST_F(Reload, ABadPluginChangesNothingAndTheEventSaysWhy) {
  start({.helper_timeout = 2s});
  const auto expect_rejection = [&](const std::string& bytes, const std::string& cause) {
    folder.write("plugins/stretch.so", bytes);
    host->reload();
    host->reload();
    EXPECT_THAT(take_events(), ElementsAre(::testing::AllOf(StartsWith("rejected stretch.so: "), HasSubstr(cause))));
    EXPECT_EQ(factor_of(*pipeline), 2);
  };
  const std::string good = read_file(test_plugin("v1_1_times_3"));
  expect_rejection("", "it is empty");
  expect_rejection("#!/bin/sh", "not an ELF");
  for (const size_t kept : {size_t{3}, size_t{100}, good.size() / 2, good.size() - 1})
    expect_rejection(good.substr(0, kept), "cut short");
  expect_rejection(std::string(good).replace(offsetof(Elf64_Ehdr, e_machine), 1, 1, static_cast<char>(EM_RISCV)),
                   "another architecture");
  const std::map<std::string, std::string> faults = {
      {"no_entry", "does not export opdock_plugin_entry"},
      {"null_entry", "returned NULL"},
      {"missing_symbol", "it cannot be loaded: undefined symbol: absent_function"},
      {"missing_library", "libabsent_library.so"},
      {"abi_too_new", "it needs ABI version 99 or later, but this host speaks version 1"},
      {"null_in_tables", "its tables are malformed: ops[0]: inputs is NULL"},
      {"short_struct", "has struct_size 8"},
      {"unknown_gradient", R"(its gradient op "nowhere" is not in the plugin)"},
      {"wild_tables", " while loading"},
      {"crash_loading", "it crashed (Aborted) while loading"},
      {"exit_loading", "it called exit(0) while loading"},
      {"hang_loading", "it hung, past the time limit of 2 s, while loading"},
      {"crash_in_kernel", " while running the examples of stretch (cpu float32 baseline)"},
      {"hang_in_kernel", "it hung, past the time limit of 2 s, while running the examples of stretch"},
      {"wrong_answer", R"(fails its example "one and three": wrong answer: Out[0] is 3, not 2)"},
      {"renamed_port", R"(p.json: nodes[0] (stretch 1.2.0): it has no input "X")"},
      {"renamed_op", "p.json: it lacks the op stretch"},
      {"impostor", "offers the op stretch, which the plugin stretch in"},
      {"static_tls", "static TLS"},
      {"unique_symbol", R"(exports the unique symbol "shared_state")"},
      {"openmp", "it uses OpenMP"},
  };
  for (const auto& [plugin, cause] : faults) expect_rejection(read_file(test_plugin(plugin)), cause);

  fs::permissions(file, fs::perms::others_write, fs::perm_options::add);
  expect_rejection(good, "it is writable by every user");
  fs::permissions(file, fs::perms::others_write, fs::perm_options::remove);
  host->reload();
  EXPECT_EQ(factor_of(*pipeline), 3);
}

TEST_F(Reload, APipelinesFileReloadsAndABadEditChangesNothing) {
  const auto edit = [&](const std::string& text) {
    folder.write("p.json", text);
    host->reload();
    host->reload();
    return take_events();
  };
  EXPECT_THAT(edit("{"), ElementsAre(StartsWith("rejected p.json: it is not valid JSON")));
  EXPECT_THAT(edit(stretch_pipeline(R"("version": "2",)")),
              ElementsAre(HasSubstr(R"(no version of stretch matches "2")")));
  EXPECT_EQ(factor_of(*pipeline), 2);
  // The edit was waiting for this.
  EXPECT_THAT(reload_with("v2_0_times_5", "major.so"), Contains("swapped p.json: to its edited file"));
  EXPECT_EQ(factor_of(*pipeline), 5);
  fs::remove(folder.path() / "p.json");
  host->reload();
  EXPECT_EQ(factor_of(*pipeline), 5);
}

TEST_F(Reload, AListenerMayUseTheHost) {
  size_t files = 0;
  const auto listening = host->subscribe([&](const Event& /*event*/) { files = host->plugin_files().size(); });
  reload_with("v1_1_times_3", "next.so");
  EXPECT_EQ(files, 2);
}

// Each way of arriving is tried with notification alone, and with the periodic scan alone.
class Arrival : public Reload, public ::testing::WithParamInterface<bool> {
 protected:
  void SetUp() override {
    start(GetParam() ? HostOptions{.scan_interval = 1h}
                     : HostOptions{.scan_interval = 20ms, .use_change_notification = false});
    host->watch();
  }
};
INSTANTIATE_TEST_SUITE_P(Notified, Arrival, ::testing::Bool());

TEST_P(Arrival, ByCopyAndByMove) {
  folder.install("v1_1_times_3", "plugins/stretch.so");
  EXPECT_TRUE(comes_to(3));
  fs::rename(folder.install("v1_0_times_7", "staged"), file);
  EXPECT_TRUE(comes_to(7));
  EXPECT_THAT(take_events(), Not(Contains(StartsWith("rejected"))));
}

TEST_P(Arrival, BySlowWriting) {
  const std::string bytes = read_file(test_plugin("v1_1_times_3"));
  {
    const File slow(open(file.c_str(), O_WRONLY | O_TRUNC | O_CLOEXEC));
    for (size_t at = 0; at < bytes.size(); at += 4000) {
      slow.write(std::string_view(bytes).substr(at, 4000));
      std::this_thread::sleep_for(60ms);
      EXPECT_EQ(factor_of(*pipeline), 2);
    }
  }
  EXPECT_TRUE(comes_to(3));
  EXPECT_THAT(take_events(), Not(Contains(StartsWith("rejected"))));
}

TEST_P(Arrival, ByALinkerThatMapsItsOutput) {
  const std::string bytes = read_file(test_plugin("v1_1_times_3"));
  void* mapped = nullptr;
  {
    const File output(open(file.c_str(), O_RDWR | O_CLOEXEC));
    ASSERT_EQ(ftruncate(output.descriptor(), std::ssize(bytes)), 0);
    mapped = mmap(nullptr, bytes.size(), PROT_WRITE, MAP_SHARED, output.descriptor(), 0);
  }
  std::copy_n(bytes.data(), bytes.size() / 2, static_cast<char*>(mapped));
  std::this_thread::sleep_for(300ms);
  std::ranges::copy(bytes, static_cast<char*>(mapped));
  munmap(mapped, bytes.size());
  EXPECT_TRUE(comes_to(3));
  EXPECT_THAT(take_events(), Not(Contains(StartsWith("rejected"))));
}

TEST_P(Arrival, BySwappedLinks) {
  const auto link = [&](const fs::path& target, const fs::path& name) {
    fs::create_symlink(target, folder.path() / "new-link");
    fs::rename(folder.path() / "new-link", folder.path() / name);
  };
  // As in a Kubernetes volume, where each file is a link through ..data.
  folder.install("v1_1_times_3", "plugins/..first/stretch.so");
  link("..first", "plugins/..data");
  link("..data/stretch.so", "plugins/stretch.so");
  EXPECT_TRUE(comes_to(3));
  folder.install("v1_0_times_7", "plugins/..second/stretch.so");
  link("..second", "plugins/..data");
  EXPECT_TRUE(comes_to(7));

  folder.install("v1_1_times_3", "release-1/stretch.so");
  fs::remove_all(folder.path() / "plugins");
  link("release-1", "plugins");
  EXPECT_TRUE(comes_to(3));
  folder.install("v1_0_times_2", "release-2/stretch.so");
  link("release-2", "plugins");
  EXPECT_TRUE(comes_to(2));
}

TEST_P(Arrival, InAFolderThatAppearsLater) {
  folder.write("p.json", stretch_pipeline("", R"("plugins": ["later"],)"));
  ASSERT_TRUE(soon([&] { return !take_events().empty(); }));
  folder.install("v1_1_times_3", "later/stretch.so");
  EXPECT_TRUE(comes_to(3));
}

}  // namespace
}  // namespace opdock
