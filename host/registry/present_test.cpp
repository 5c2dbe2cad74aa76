// The registry's state is a function of the present: no refusal outlasts its cause.
#include <fcntl.h>
#include <sys/resource.h>

#include <random>

#include "core/file.h"
#include "support/scratch.h"

namespace opdock {
namespace {
namespace fs = std::filesystem;
using namespace std::chrono_literals;

HostOptions without_own_plugins(const ScratchFolder& folder, std::vector<fs::path> places = {}) {
  return {
      .plugins = std::move(places), .home = folder.path() / "home", .helper = test_home() / "libexec/opdock-helper"};
}

// The file, the version and the answer; or the error, which lists each skipped file with its reason.
std::string resolution(Host& host, std::string_view op, std::string_view version) {
  std::string found;
  const std::string error = error_of([&] {
    const Op best = host.op(op, version);
    const Tensors outputs = best.call({{best.schema().inputs[0].name, Tensor::of<float>({1}, {1})}});
    found = best.plugin_schema().file.string() + best.title() + std::to_string(outputs.at("Out").to_doubles()[0]);
  });
  return found + error;
}

class World {
 public:
  explicit World(uint64_t seed) : random_(seed) {}

  void change() {
    const fs::path name = pick<fs::path>({"a", "b", "side"}) / pick<fs::path>({"x.so", "y.so"});
    const int action = std::uniform_int_distribution(0, 9)(random_);
    if (action < 4) {
      folder_.install(pick<std::string>({"v1_0_times_2", "v1_0_times_7", "v1_1_times_3", "v2_0_times_5", "impostor",
                                         "renamed_port", "renamed_op"}),
                      name);
    } else if (action == 4) {
      fs::remove(folder_.path() / name);  // Over a good file, a bad one would change nothing, as is promised.
      live_.reload();
      folder_.install(pick<std::string>({"wrong_answer", "no_entry", "missing_library"}), name);
    } else if (action == 5) {
      fs::remove_all(folder_.path() / pick<fs::path>({name, name, name.parent_path()}));
    } else if (action == 6) {
      error_of([&] { ops_.push_back(live_.live_op("stretch")); });
    } else {
      const std::string text = stretch_pipeline(pick<std::string>({"", R"("version": "1",)", R"("version": "2",)"}),
                                                pick<std::string>({"", R"("plugins": ["side"],)"}));
      const fs::path file = folder_.write("p.json", text);
      if (action == 7) error_of([&] { pipelines_.push_back(live_.load(file)); });
    }
    if (pick<bool>({true, true, false})) live_.reload();
    for (const Pipeline& pipeline : pipelines_) EXPECT_THAT(factor_of(pipeline), ::testing::AnyOf(2, 3, 5, 7));
  }

  void expect_as_fresh_once_unused() {
    pipelines_.clear();
    ops_.clear();
    live_.reload();
    Host fresh(options_);
    for (const char* op : {"stretch", "lengthen"}) {
      for (const char* version : {"", "1", "1.0", "2"})
        EXPECT_EQ(resolution(live_, op, version), resolution(fresh, op, version));
    }
    EXPECT_EQ(live_.plugin_files().size(), fresh.plugin_files().size());
  }

 private:
  template <class T>
  T pick(const std::vector<T>& choices) {
    return choices[std::uniform_int_distribution<size_t>(0, choices.size() - 1)(random_)];
  }

  std::mt19937_64 random_;
  ScratchFolder folder_;
  HostOptions options_ = without_own_plugins(folder_, {folder_.path() / "a", folder_.path() / "b"});
  Host live_{options_};
  std::vector<Pipeline> pipelines_;
  std::vector<LiveOp> ops_;
};

TEST(Present, AfterAnyChangesTheLiveHostResolvesEachOpAsAFreshOneWould) {
  const char* const wanted = std::getenv("OPDOCK_WORLDS");
  for (int seed = 0; seed < (wanted ? std::stoi(wanted) : 8); ++seed) {
    World world(seed);
    for (int step = 1; step <= 48 && !HasFailure(); ++step) {
      SCOPED_TRACE("seed " + std::to_string(seed) + ", step " + std::to_string(step));
      world.change();
      if (step % 8 == 0) world.expect_as_fresh_once_unused();
    }
  }
}

class Refusal : public ::testing::Test {
 protected:
  void SetUp() override {
    folder.install("v1_0_times_2", "plugins/a.so");
    HostOptions options = without_own_plugins(folder, {folder.path() / "plugins"});
    options.helper_timeout = 3s;
    options.scan_interval = 50ms;
    host.emplace(options);
    pipeline = host->load(folder.write("p.json", stretch_pipeline()));
  }
  void TearDown() override { unsetenv("STRETCH_HANGS_WHILE"); }

  std::string version() { return pipeline->info()->nodes[0].version.text(); }
  std::string reason_for(const std::string& name) {
    for (const PluginFile& found : host->plugin_files()) {
      if (found.file.filename() == name) return found.skipped;
    }
    return "it is not listed";
  }
  fs::path make_it_hang() {
    fs::path flag = folder.write("flag", "");
    setenv("STRETCH_HANGS_WHILE", flag.c_str(), 1);
    folder.install("hangs_while_flagged", "plugins/b.so");
    return flag;
  }

  ScratchFolder folder;
  std::optional<Host> host;
  std::optional<Pipeline> pipeline;
};

TEST_F(Refusal, ForAClashEndsWhenTheOwnerGoes) {
  pipeline.reset();
  std::optional<Op> in_use = host->op("stretch");
  folder.install("impostor", "plugins/0.so");
  host->reload();
  EXPECT_EQ(host->op("stretch"), in_use);
  in_use.reset();
  host->reload();
  EXPECT_THAT(error_of([&] { host->op("stretch"); }), HasSubstr("stretch is ambiguous"));
  fs::remove(folder.path() / "plugins/a.so");
  host->reload();
  EXPECT_EQ(host->op("stretch").plugin_schema().name, "impostor");
}

TEST_F(Refusal, ForAPipelineEndsWhenItGoes) {
  folder.install("renamed_port", "plugins/a.so");
  host->reload();
  EXPECT_THAT(reason_for("a.so"), HasSubstr("it does not fit"));
  pipeline.reset();
  host->reload();
  EXPECT_EQ(host->op("stretch").title(), "stretch 1.2.0");
}

TEST_F(Refusal, ForPipelinesEndsWhenAllAreEditedToFit) {
  const Pipeline other = host->load(folder.write("q.json", stretch_pipeline()));
  std::string edited = stretch_pipeline();
  edited.replace(edited.find(R"("X")"), 3, R"("Input")");
  folder.install("renamed_port", "plugins/a.so");
  folder.write("p.json", edited);
  host->reload();
  EXPECT_EQ(version(), "1.0.0");
  folder.write("q.json", edited);
  host->reload();
  EXPECT_EQ(version(), "1.2.0");
  EXPECT_EQ(other.info()->nodes[0].version.text(), "1.2.0");
}

TEST_F(Refusal, OfAPluginHoldsUpNoOtherEdit) {
  folder.install("renamed_port", "plugins/a.so");
  folder.write("p.json", stretch_pipeline("", R"("plugins": ["more"],)"));
  host->reload();
  EXPECT_THAT(reason_for("more"), HasSubstr("No such file"));
  EXPECT_THAT(reason_for("a.so"), HasSubstr("it does not fit"));
  EXPECT_EQ(version(), "1.0.0");
}

TEST_F(Refusal, ForATimeLimitIsTriedAgainByAReloadAndByTheWatcher) {
  fs::path flag = make_it_hang();
  host->reload();
  EXPECT_THAT(reason_for("b.so"), HasSubstr("it hung"));
  const auto start = std::chrono::steady_clock::now();
  host->reload();
  EXPECT_LT(std::chrono::steady_clock::now() - start, 3s) << "the time limit is not waited for twice";
  fs::remove(flag);
  host->reload();
  EXPECT_EQ(version(), "1.2.0");

  fs::remove(folder.path() / "plugins/b.so");
  host->reload();
  flag = make_it_hang();
  host->watch();
  EXPECT_TRUE(soon([&] { return reason_for("b.so").starts_with("it hung"); }));
  fs::remove(flag);
  EXPECT_TRUE(soon([&] { return version() == "1.2.0"; }));
}

TEST_F(Refusal, ATrialThatHangsHoldsUpNoReaderAndNoOtherFile) {
  make_it_hang();
  host->watch();
  ASSERT_TRUE(soon([&] { return reason_for("b.so") == "it is still being tried"; }));
  folder.install("v1_1_times_3", "plugins/a.so");
  ASSERT_TRUE(soon([&] { return version() == "1.1.0"; }));
  EXPECT_EQ(host->op("stretch").title(), "stretch 1.1.0");
  EXPECT_EQ(reason_for("b.so"), "it is still being tried");
}

TEST_F(Refusal, ASlowReplacementRollsNothingBackMeanwhile) {
  folder.install("v1_1_times_3", "plugins/c.so");
  host->reload();
  const fs::path flag = make_it_hang();
  fs::remove(folder.path() / "plugins/c.so");
  host->watch();
  ASSERT_TRUE(soon([&] { return reason_for("b.so") == "it is still being tried"; }));
  std::this_thread::sleep_for(200ms);
  EXPECT_EQ(version(), "1.1.0");
  fs::remove(flag);
  EXPECT_TRUE(soon([&] { return version() == "1.2.0" && reason_for("c.so") == "it is not listed"; }));
}

TEST_F(Refusal, ARollBackPassesOverAVersionThatDoesNotFit) {
  for (const char* misfit : {"renamed_port", "another_default"}) {
    folder.install(misfit, "plugins/b.so");
    folder.install("v1_3_times_4", "plugins/c.so");
    host->reload();
    host->reload();
    EXPECT_EQ(version(), "1.3.0");
    fs::remove(folder.path() / "plugins/c.so");
    host->reload();
    EXPECT_EQ(version(), "1.0.0");
  }
}

TEST_F(Refusal, OfAnAddedPlaceTakesNoNameFromTheEarlierOnes) {
  pipeline.reset();
  EXPECT_THAT(host->add_plugins(folder.install("impostor", "other/b.so")).at(0).skipped,
              HasSubstr("which the plugin stretch"));
  EXPECT_EQ(host->op("stretch").title(), "stretch 1.0.0");
}

TEST_F(Refusal, ForAShortageOfDescriptorsEndsWithItAndRollsNothingBack) {
#ifdef OPDOCK_TEST_SANITIZED
  GTEST_SKIP() << "the sanitizers need descriptors of their own";
#endif
  folder.install("v1_1_times_3", "plugins/b.so");
  host->reload();
  rlimit usual{};
  getrlimit(RLIMIT_NOFILE, &usual);
  for (int spare = 0; spare < 8; ++spare) {
    folder.install("another_output", "plugins/c.so");
    const int lowest_free = File(open("/", O_RDONLY)).descriptor();
    const rlimit tight{static_cast<rlim_t>(lowest_free + spare), usual.rlim_max};
    setrlimit(RLIMIT_NOFILE, &tight);
    host->reload();
    setrlimit(RLIMIT_NOFILE, &usual);
    EXPECT_NE(version(), "1.0.0");
    host->reload();
    EXPECT_EQ(version(), "1.2.0") << spare;
    fs::remove(folder.path() / "plugins/c.so");
    host->reload();
  }
}

TEST_F(Refusal, ForAMissingLibraryEndsWhenThatArrives) {
  folder.install("missing_library", "plugins/b.so");
  host->reload();
  EXPECT_THAT(reason_for("b.so"), HasSubstr("libabsent_library.so"));
  // The helper finds it on this path, and the host by its name, once it is loaded.
  const fs::path library = test_plugin("elsewhere/libabsent_library");
  setenv("LD_LIBRARY_PATH", library.parent_path().c_str(), 1);
  const std::vector<Op> loaded = load_ops(library);
  host->reload();
  unsetenv("LD_LIBRARY_PATH");
  EXPECT_EQ(reason_for("b.so"), "");
}

TEST(Present, AFolderThatNothingNamesGivesUpItsOpsAndItsMemory) {
  const ScratchFolder folder;
  folder.install("v1_0_times_2", "old/first.so");
  Host host(without_own_plugins(folder));
  const Pipeline pipeline = host.load(folder.write("p.json", stretch_pipeline("", R"("plugins": ["old"],)")));
  folder.write("p.json", stretch_pipeline("", R"("plugins": ["new"],)"));
  host.reload();
  EXPECT_EQ(factor_of(pipeline), 2) << "it serves until the new folder has a plugin";
  folder.install("impostor", "new/second.so");
  host.reload();
  EXPECT_EQ(pipeline.info()->nodes[0].file.filename(), "second.so");
  EXPECT_EQ(mapped_copies("first.so"), 0);
}

}  // namespace
}  // namespace opdock
