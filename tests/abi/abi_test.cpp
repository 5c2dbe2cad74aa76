#include <regex>

#include "abi/pins.h"
#include "support/scratch.h"

namespace opdock {
namespace {

TEST(Abi, EveryStructAndConstantIsPinned) {
  const std::filesystem::path root = OPDOCK_SOURCES;
  const std::string pins = read_file(root / "tests/abi/pins.h");
  const std::string headers = read_file(root / "plugin_api/include/opdock/plugin.h") +
                              read_file(root / "plugin_api/include/opdock/ext/batch.h") +
                              read_file(root / "plugin_api/include/opdock/ext/samples.h") +
                              read_file(root / "plugin_api/include/opdock/ext/second_derivative.h");
  const std::regex declaration(R"(struct (opdock_\w+) \{|(OPDOCK_\w+) = )");
  int found = 0;
  for (std::sregex_iterator each(headers.begin(), headers.end(), declaration); each != std::sregex_iterator();
       ++each, ++found) {
    EXPECT_THAT(pins, HasSubstr((*each)[1].matched ? "PIN_STRUCT(" + each->str(1) + "," : "(" + each->str(2) + " =="));
  }
  EXPECT_GT(found, 40);
}

TEST(Abi, APluginBuiltWithTheFirstHeaderRuns) {
  Host host({.plugins = {test_plugin("frozen_header")}});
  EXPECT_EQ(factor_of(host.parse(stretch_pipeline())), 2);
  EXPECT_EQ(host.op("stretch").plugin_schema().abi_version, 1);
}

TEST(Abi, SoDoesOneWithLongerStructsAndUnknownExtensionsAndKernels) {
  Host host({.plugins = {test_plugin("later_header")}});
  EXPECT_EQ(factor_of(host.parse(stretch_pipeline())), 2);
  EXPECT_EQ(host.op("stretch").plugin_schema().abi_version, 7);
  EXPECT_EQ(host.op("stretch").schema().kernels.size(), 1);
}

}  // namespace
}  // namespace opdock
