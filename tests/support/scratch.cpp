#include "support/scratch.h"

#include <cstdlib>
#include <fstream>
#include <set>
#include <sstream>
#include <thread>

namespace opdock {
namespace fs = std::filesystem;
namespace {

// The harness's home lies in the build's, and holds only what differs.
fs::path in_home_or_above(const fs::path& name) {
  return fs::exists(test_home() / name) ? test_home() / name : test_home().parent_path() / name;
}

}  // namespace

ScratchFolder::ScratchFolder() {
  std::string pattern = fs::temp_directory_path() / "opdock-test-XXXXXX";
  path_ = mkdtemp(pattern.data());
}

ScratchFolder::~ScratchFolder() { fs::remove_all(path_); }

fs::path ScratchFolder::write(const fs::path& name, std::string_view bytes) const {
  fs::path file = path_ / name;
  fs::create_directories(file.parent_path());
  std::ofstream(file, std::ios::binary) << bytes;
  return file;
}

fs::path ScratchFolder::install(const std::string& plugin, const fs::path& name) const {
  return write(name, read_file(test_plugin(plugin)));
}

std::string read_file(const fs::path& file) {
  std::ifstream stream(file, std::ios::binary);
  EXPECT_TRUE(stream) << file;
  return (std::ostringstream() << stream.rdbuf()).str();
}

fs::path test_home() { return fs::read_symlink("/proc/self/exe").parent_path().parent_path(); }
fs::path configs_folder() { return in_home_or_above("configs"); }
fs::path test_plugin(const std::string& name) { return in_home_or_above("test_plugins/" + name + ".so"); }

size_t mapped_copies(const std::string& name) {
  std::set<std::string> inodes;
  std::ifstream maps("/proc/self/maps");
  for (std::string line, inode; std::getline(maps, line);) {
    std::istringstream(line) >> inode >> inode >> inode >> inode >> inode;
    if (line.find("memfd:opdock:" + name) != std::string::npos) inodes.insert(inode);
  }
  return inodes.size();
}

std::string stretch_pipeline(const std::string& node_keys, const std::string& more_keys) {
  return R"({"format": 1, )" + more_keys + R"( "inputs": {"x": {"dtype": "float32", "shape": ["N"]}},
    "nodes": [{"op": "stretch", )" +
         node_keys + R"( "inputs": {"X": "x"}, "outputs": {"Out": "y"}}],
    "loss": "y", "outputs": ["y", "x@GRAD"]})";
}

float factor_of(const Pipeline& pipeline) {
  return pipeline.run({{"x", Tensor::of<float>({1}, {1})}}).at("y").elements<float>()[0];
}

float factor_of(const Op& stretch) {
  return stretch.call({{"X", Tensor::of<float>({1}, {1})}}).at("Out").elements<float>()[0];
}

bool soon(const std::function<bool()>& condition) {
  using namespace std::chrono_literals;
  for (const auto end = std::chrono::steady_clock::now() + 20s; std::chrono::steady_clock::now() < end;
       std::this_thread::sleep_for(2ms)) {
    if (condition()) return true;
  }
  return false;
}

}  // namespace opdock
