#include <sys/stat.h>

#include <cstdlib>

#include "support/scratch.h"

namespace opdock {
namespace {
namespace fs = std::filesystem;

std::string reason_for(Host& host, const fs::path& file) {
  for (const PluginFile& found : host.plugin_files()) {
    if (found.path == file) return found.skipped;
  }
  return "it is not listed";
}

TEST(Registry, TheNewestMatchWinsAcrossAllPlaces) {
  const ScratchFolder folder;
  folder.install("v1_0_times_2", "a/scale.so");
  folder.install("v2_0_times_5", "a/next.so");
  Host host({.plugins = {folder.path() / "a", folder.install("v1_1_times_3", "b/scale.so")}});
  EXPECT_EQ(factor_of(host.parse(scale_pipeline())), 5);
  EXPECT_EQ(factor_of(host.parse(scale_pipeline(R"("version": "1",)"))), 3);
  EXPECT_EQ(factor_of(host.parse(scale_pipeline(R"("version": "1.0",)"))), 2);
  EXPECT_EQ(factor_of(host.parse(scale_pipeline(R"("version": "1.1.0",)"))), 3);
  EXPECT_EQ(error_of([&] { host.parse(scale_pipeline(R"("version": "1.0.1",)")); }),
            R"(pipeline: nodes[0]: no version of scale matches "1.0.1"; found 1.0.0, 1.1.0 and 2.0.0)");
}

TEST(Registry, BetweenEqualVersionsTheEarlierPlaceWins) {
  const ScratchFolder folder;
  folder.install("v1_0_times_7", "seven/scale.so");
  folder.install("v1_0_times_2", "two/scale.so");
  setenv("OPDOCK_PLUGIN_PATH", (":" + (folder.path() / "seven").string()).c_str(), 1);
  Host by_environment;
  Host by_option({.plugins = {folder.path() / "two"}});
  unsetenv("OPDOCK_PLUGIN_PATH");
  EXPECT_EQ(factor_of(by_environment.parse(scale_pipeline())), 7);
  EXPECT_EQ(factor_of(by_option.parse(scale_pipeline())), 2);
  EXPECT_EQ(
      factor_of(by_option.load(folder.write("configs/p.json", scale_pipeline("", R"("plugins": ["../seven"],)")))), 7);
}

TEST(Registry, SaysWhyEachFileWasSkipped) {
  const ScratchFolder folder;
  folder.install("v1_0_times_2");
  const fs::path notes = folder.write("README.txt", "notes");
  const fs::path text = folder.write("text.so", "this is not a library");
  fs::create_symlink("nowhere", folder.path() / "dangling.so");
  ASSERT_EQ(mkfifo((folder.path() / "pipe.so").c_str(), 0600), 0);
  Host host({.plugins = {folder.path(), folder.path() / "later"}});
  EXPECT_EQ(reason_for(host, folder.path() / "scale.so"), "");
  EXPECT_EQ(reason_for(host, notes), "its name does not end in .so");
  EXPECT_EQ(reason_for(host, text), "it is not an ELF shared library");
  EXPECT_THAT(reason_for(host, folder.path() / "dangling.so"), HasSubstr("No such file"));
  EXPECT_THAT(reason_for(host, folder.path() / "pipe.so"), HasSubstr("not a regular file"));
  EXPECT_THAT(reason_for(host, folder.path() / "later"), HasSubstr("No such file"));
  EXPECT_THAT(error_of([&] { host.op("scael"); }), HasSubstr("did you mean \"scale\"?\n  skipped "));
}

TEST(Registry, AnOpThatTwoPluginsOfferIsAmbiguous) {
  const ScratchFolder folder;
  folder.install("v1_0_times_2", "a.so");
  folder.install("impostor", "b.so");
  Host host({.plugins = {folder.path()}});
  EXPECT_THAT(error_of([&] { host.parse(scale_pipeline()); }),
              HasSubstr("its plugin impostor offers the op scale, which the plugin scale in "));
}

TEST(Registry, AFolderThatEveryoneCanWriteToNeedsPermission) {
  const ScratchFolder folder;
  const fs::path plugins = folder.install("v1_0_times_2", "open/scale.so").parent_path();
  fs::permissions(plugins, fs::perms::all | fs::perms::sticky_bit);
  EXPECT_THAT(error_of([&] { Host({.plugins = {plugins}}).op("scale"); }), HasSubstr("is writable by every user"));
  EXPECT_EQ(Host({.plugins = {plugins}, .allow_world_writable_plugins = true}).op("scale").title(), "scale 1.0.0");
  EXPECT_EQ(
      factor_of(Host({.plugins = {plugins}}).parse(scale_pipeline("", R"("allow_world_writable_plugins": true,)"))), 2);
}

TEST(Registry, StartUpTriesPluginsInTheHelperButNotItsOwn) {
  const ScratchFolder folder;
  const fs::path crashing = folder.install("crash_loading");
  Host host({.plugins = {folder.path()}});
  EXPECT_EQ(reason_for(host, crashing), "it crashed (Aborted) while loading");

  Host helpless({.plugins = {folder.path()}, .helper = folder.path() / "no-helper"});
  EXPECT_THAT(reason_for(helpless, crashing), HasSubstr("cannot start"));
  EXPECT_EQ(helpless.op("huber_loss").title(), "huber_loss 1.0.0");
}

TEST(Registry, ReleaseFollowsPrepareBeforeTheUnload) {
  setenv("SCALE_MUST_BE_RELEASED", "1", 1);
  for (int round = 0; round < 2; ++round) {
    const Op scale = load_ops(test_plugin("v1_0_times_2"))[0];
    for (int call = 0; call < 2; ++call)
      EXPECT_THAT(scale.call({{"X", Tensor::of<float>({1}, {4})}}).at("Out").to_doubles(), ElementsAre(8));
  }
  unsetenv("SCALE_MUST_BE_RELEASED");
}

}  // namespace
}  // namespace opdock
