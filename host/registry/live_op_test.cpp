#include <thread>

#include "support/scratch.h"

namespace opdock {
namespace {

class Following : public ::testing::Test {
 protected:
  std::vector<std::string> rejections_after(const std::string& plugin, const std::string& name = "stretch.so") {
    std::vector<std::string> rejections;
    const auto listening = registry.subscribe([&](const Event& event) {
      if (event.kind == Event::Kind::rejected) rejections.push_back(event.message);
    });
    folder.install(plugin, name);
    registry.reload();
    registry.reload();
    return rejections;
  }
  void remove(const std::string& name) {
    std::filesystem::remove(folder.path() / name);
    registry.reload();
  }

  ScratchFolder folder;
  Registry registry{{.plugins = {folder.install("v1_0_times_2").parent_path()}}};
  LiveOp live = registry.live_op("stretch");
};

TEST_F(Following, APinStaysOnItsVersionWhileTheOpMovesOn) {
  const Op pinned = live.pin();
  const LiveOp narrow = registry.live_op("stretch", "1.0");
  rejections_after("v1_1_times_3", "next.so");
  rejections_after("v2_0_times_5", "major.so");
  EXPECT_EQ(factor_of(pinned), 2);
  EXPECT_EQ(factor_of(narrow.pin()), 2);
  EXPECT_EQ(factor_of(live.pin()), 3);
  remove("next.so");
  EXPECT_EQ(factor_of(live.pin()), 2);
  remove("stretch.so");
  EXPECT_EQ(factor_of(live.pin()), 2);
}

TEST_F(Following, NoVersionThatCouldBreakACallIsTaken) {
  const std::map<std::string, std::string> breaks = {{"renamed_port", "stretch.X is gone"},
                                                     {"renamed_attribute", "stretch.pause_ms is gone"},
                                                     {"another_default", "stretch.pause_ms has another default"},
                                                     {"no_gradient", "stretch no longer has a gradient"},
                                                     {"swapped_inputs", "stretch_grad.X has moved"},
                                                     {"another_shape", "stretch now gives"}};
  for (const auto& [plugin, cause] : breaks) {
    EXPECT_THAT(rejections_after(plugin),
                ElementsAre(::testing::AllOf(HasSubstr("stretch 1.0.0 stays in use"), HasSubstr(cause))));
    EXPECT_EQ(live.pin().title(), "stretch 1.0.0");
    EXPECT_EQ(registry.op("stretch").title(), "stretch 1.2.0") << "a new caller has nothing to break";
  }
  rejections_after("v1_1_times_3", "next.so");
  EXPECT_EQ(factor_of(live.pin()), 3) << "the best version that fits is taken";
}

TEST_F(Following, ABreakingFileInThePlaceOfItsOwnRollsNothingBack) {
  rejections_after("v1_1_times_3", "next.so");
  rejections_after("renamed_port", "next.so");
  EXPECT_EQ(factor_of(live.pin()), 3);
}

TEST_F(Following, ARollBackMustCoverTheVersionThatItStartedOn) {
  rejections_after("another_output", "next.so");
  const LiveOp later = registry.live_op("stretch");
  EXPECT_EQ(live.pin().title(), "stretch 1.2.0");
  remove("next.so");
  EXPECT_EQ(live.pin().title(), "stretch 1.0.0");
  EXPECT_EQ(later.pin().title(), "stretch 1.2.0");
}

TEST_F(Following, APipelineFollowsByTheSameRule) {
  Host host({.plugins = {folder.path()}});
  const Pipeline pipeline = host.parse(stretch_pipeline());
  for (const char* plugin : {"renamed_attribute", "another_default"}) {
    folder.install(plugin);
    host.reload();
    EXPECT_EQ(pipeline.info()->nodes[0].version.text(), "1.0.0");
  }
}

TEST_F(Following, ThreadsPinAndLookUpWhileVersionsChange) {
  std::jthread calling([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      for (const Op& op : {live.pin(), registry.live_op("stretch").pin(), registry.op("stretch")})
        ASSERT_EQ(factor_of(op), op.plugin_schema().version.minor == 0 ? 2 : 3);
    }
  });
  for (int swap = 0; swap < 10; ++swap) {
    rejections_after(swap % 2 == 0 ? "v1_1_times_3" : "v1_0_times_2");
    EXPECT_EQ(factor_of(live.pin()), swap % 2 == 0 ? 3 : 2);
  }
}

}  // namespace
}  // namespace opdock
