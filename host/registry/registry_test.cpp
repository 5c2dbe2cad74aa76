#include <sys/stat.h>

#include <cstdlib>

#include "registry/file_stamp.h"
#include "support/scratch.h"

namespace opdock {
namespace {
namespace fs = std::filesystem;

std::string reason_for(Host& host, const fs::path& file) {
  for (const PluginFile& found : host.plugin_files()) {
    if (found.file == file) return found.skipped;
  }
  return "it is not listed";
}

TEST(Registry, TheNewestMatchWinsAcrossAllPlaces) {
  const ScratchFolder folder;
  folder.install("v1_0_times_2", "a/stretch.so");
  folder.install("v2_0_times_5", "a/next.so");
  Host host({.plugins = {folder.path() / "a", folder.install("v1_1_times_3", "b/stretch.so")}});
  EXPECT_EQ(factor_of(host.parse(stretch_pipeline())), 5);
  EXPECT_EQ(factor_of(host.parse(stretch_pipeline(R"("version": "1",)"))), 3);
  EXPECT_EQ(factor_of(host.parse(stretch_pipeline(R"("version": "1.0",)"))), 2);
  EXPECT_EQ(factor_of(host.parse(stretch_pipeline(R"("version": "1.1.0",)"))), 3);
  EXPECT_EQ(error_of([&] { host.parse(stretch_pipeline(R"("version": "1.0.1",)")); }),
            R"(pipeline: nodes[0]: no version of stretch matches "1.0.1"; found 1.0.0, 1.1.0 and 2.0.0)");
}

TEST(Registry, BetweenEqualVersionsTheEarlierPlaceWins) {
  const ScratchFolder folder;
  folder.install("v1_0_times_7", "seven/stretch.so");
  folder.install("v1_0_times_2", "two/stretch.so");
  setenv("OPDOCK_PLUGIN_PATH", (":" + (folder.path() / "seven").string()).c_str(), 1);
  Host by_environment;
  Host by_option({.plugins = {folder.path() / "two"}});
  unsetenv("OPDOCK_PLUGIN_PATH");
  EXPECT_EQ(factor_of(by_environment.parse(stretch_pipeline())), 7);
  EXPECT_EQ(factor_of(by_option.parse(stretch_pipeline())), 2);
  EXPECT_EQ(
      factor_of(by_option.load(folder.write("configs/p.json", stretch_pipeline("", R"("plugins": ["../seven"],)")))),
      7);
}

TEST(Registry, SaysWhyEachFileWasSkipped) {
  const ScratchFolder folder;
  folder.install("v1_0_times_2");
  const fs::path notes = folder.write("README.txt", "notes");
  const fs::path text = folder.write("text.so", "this is not a library");
  fs::create_symlink("nowhere", folder.path() / "dangling.so");
  ASSERT_EQ(mkfifo((folder.path() / "pipe.so").c_str(), 0600), 0);
  Host host({.plugins = {folder.path(), folder.path() / "later"}});
  EXPECT_EQ(reason_for(host, folder.path() / "stretch.so"), "");
  EXPECT_EQ(reason_for(host, notes), "its name does not end in .so");
  EXPECT_EQ(reason_for(host, text), "it is not an ELF shared library");
  EXPECT_THAT(reason_for(host, folder.path() / "dangling.so"), HasSubstr("No such file"));
  EXPECT_THAT(reason_for(host, folder.path() / "pipe.so"), HasSubstr("not a regular file"));
  EXPECT_THAT(reason_for(host, folder.path() / "later"), HasSubstr("No such file"));
  EXPECT_THAT(error_of([&] { host.op("strecth"); }), HasSubstr("did you mean \"stretch\"?\n  skipped "));
}

TEST(Registry, AnOpThatTwoPluginsOfferIsAmbiguous) {
  const ScratchFolder folder;
  folder.install("v1_0_times_2", "a.so");
  folder.install("impostor", "b.so");
  Host host({.plugins = {folder.path()}});
  EXPECT_THAT(error_of([&] { host.parse(stretch_pipeline()); }),
              HasSubstr("its plugin impostor offers the op stretch, which the plugin stretch in "));
}

TEST(Registry, AFolderThatEveryoneCanWriteToNeedsPermission) {
  const ScratchFolder folder;
  const fs::path plugins = folder.install("v1_0_times_2", "open/stretch.so").parent_path();
  fs::permissions(plugins, fs::perms::all | fs::perms::sticky_bit);
  EXPECT_THAT(error_of([&] { Host({.plugins = {plugins}}).op("stretch"); }), HasSubstr("is writable by every user"));
  EXPECT_EQ(Host({.plugins = {plugins}, .allow_world_writable_plugins = true}).op("stretch").title(), "stretch 1.0.0");
  EXPECT_EQ(
      factor_of(Host({.plugins = {plugins}}).parse(stretch_pipeline("", R"("allow_world_writable_plugins": true,)"))),
      2);
}

TEST(FileStamp, AFailedReadIsReportedOnceAndTriedAgain) {
  const ScratchFolder folder;
  const fs::path file = folder.install("v1_0_times_2");
  FileStamp stamp;
  std::optional<PrivateCopy> content;
  EXPECT_THROW(stamp.poll(file, 1, content), Error);
  EXPECT_EQ(stamp.poll(file, 1, content), FileStamp::Change::none);
  EXPECT_EQ(stamp.poll(file, fs::file_size(file), content), FileStamp::Change::changed);
}

TEST(Registry, StartUpTriesPluginsInTheHelperButNotItsOwn) {
  const ScratchFolder folder;
  const fs::path crashing = folder.install("crash_loading");
  Host host({.plugins = {folder.path()}});
  EXPECT_EQ(reason_for(host, crashing), "it crashed (Aborted) while loading");

  Host helpless({.plugins = {folder.path()}, .helper = folder.path() / "no-helper"});
  EXPECT_THAT(reason_for(helpless, crashing), HasSubstr("cannot start"));
  EXPECT_EQ(helpless.op("huber_loss").title(), "huber_loss 1.1.0");
}

TEST(Registry, ReleaseFollowsPrepareBeforeTheUnload) {
  setenv("STRETCH_MUST_BE_RELEASED", "1", 1);
  for (int round = 0; round < 2; ++round) {
    const Op stretch = load_ops(test_plugin("v1_0_times_2"))[0];
    for (int call = 0; call < 2; ++call)
      EXPECT_THAT(stretch.call({{"X", Tensor::of<float>({1}, {4})}}).at("Out").to_doubles(), ElementsAre(8));
  }
  unsetenv("STRETCH_MUST_BE_RELEASED");
}

}  // namespace
}  // namespace opdock
