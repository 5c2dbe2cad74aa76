#include <opdock/call_site.h>

#include <cmath>
#include <thread>

#include "support/scratch.h"

namespace opdock {
namespace {

TEST(AttributesFromJson, KeepEveryDigitAndRefuseAnUnknownName) {
  const Op op = Registry().op("scale");
  EXPECT_EQ(attributes_from_json(op.schema(), R"({"scale": 0.1, "bias": "-Infinity"})"),
            (Attributes{{"scale", 0.1}, {"bias", -static_cast<double>(INFINITY)}}));
  EXPECT_THAT(error_of([&] { attributes_from_json(op.schema(), R"({"scael": 1})"); }),
              HasSubstr(R"(did you mean "scale")"));
  EXPECT_THAT(error_of([&] { attributes_from_json(op.schema(), R"({"scale": "2"})"); }), HasSubstr("scale: "));
}

TEST(CallSite, FindsACallAgainAndLetsAnOldVersionGo) {
  const ScratchFolder folder;
  folder.install("v1_0_times_2", "site.so");
  Registry registry({.plugins = {folder.path()}});
  const LiveOp live = registry.live_op("stretch");
  const Shape shape = {1};
  const std::optional<TypeView> types[] = {TypeView{DType::float32, shape}};
  CallSite site({}, {});
  const auto factor = [&] {
    float x = 1;
    float y = 0;
    site.run_and_wait(*site.bind(live.pin(), types, {}), {std::array<void*, 1>{&x}, std::array<void*, 1>{&y}});
    return y;
  };
  EXPECT_EQ(factor(), 2);
  EXPECT_EQ(site.bind(live.pin(), types, {}), site.bind(live.pin(), types, {}));
  folder.install("v1_1_times_3", "site.so");
  registry.reload();
  EXPECT_EQ(factor(), 3);
  EXPECT_EQ(mapped_copies("site.so"), 1);
}

TEST(SharedLoop, RunsEachTaskOnceAndGivesEachThreadANumber) {
  constexpr int kThreads = 3;
  std::array<std::vector<int64_t>, kThreads> by_worker;
  SharedLoop loop(
      10'000,
      [](void* lists, int64_t index, uint32_t worker) {
        static_cast<decltype(by_worker)*>(lists)->at(worker).push_back(index);
      },
      &by_worker);
  std::vector<std::jthread> threads(kThreads);
  for (std::jthread& thread : threads) thread = std::jthread([&] { loop.work(); });
  loop.wait();
  std::multiset<int64_t> all;
  for (const std::vector<int64_t>& list : by_worker) all.insert(list.begin(), list.end());
  EXPECT_EQ(all.size(), 10'000);
  EXPECT_EQ(std::ranges::adjacent_find(all), all.end());
}

}  // namespace
}  // namespace opdock
