// The tests of every plugin in one program, since each program of their own would hold a copy of the host.
// Under the name PLUGIN_test, it runs the tests whose sources lie in a folder named PLUGIN.
#include <gtest/gtest.h>

#include <filesystem>
#include <string>

int main(int count, char** words) {
  std::string folder = std::filesystem::path(words[0]).filename();
  folder = "/" + folder.substr(0, folder.rfind("_test")) + "/";
  testing::InitGoogleTest(&count, words);

  const std::string given = GTEST_FLAG_GET(filter);
  std::string filter = given + (given.find('-') == std::string::npos ? "-" : ":");
  bool has_own = false;
  const testing::UnitTest& all = *testing::UnitTest::GetInstance();
  for (int suite = 0; suite < all.total_test_suite_count(); ++suite) {
    for (int at = 0; at < all.GetTestSuite(suite)->total_test_count(); ++at) {
      const testing::TestInfo& test = *all.GetTestSuite(suite)->GetTestInfo(at);
      const bool is_own = std::string_view(test.file()).find(folder) != std::string_view::npos;
      has_own = has_own || is_own;
      if (!is_own) filter.append(test.test_suite_name()).append(".").append(test.name()).append(":");
    }
  }
  GTEST_FLAG_SET(filter, filter);
  return has_own ? RUN_ALL_TESTS() : 1;
}
