#include "cli/commands.h"
#include "core/fail.h"
#include "core/whole_file.h"
#include "core/wording.h"

namespace opdock::cli {
namespace {
namespace fs = std::filesystem;

constexpr std::string_view kPlaceholder = "my_loss";
constexpr size_t kLongestName = 64;
constexpr size_t kLargestTemplate = 1 << 20;

std::string renamed(std::string text, const std::string& name) {
  for (size_t at = text.find(kPlaceholder); at != std::string::npos; at = text.find(kPlaceholder, at + name.size()))
    text.replace(at, kPlaceholder.size(), name);
  return text;
}

void require_good_name(const std::string& name) {
  if (!is_identifier(name) || name.size() > kLongestName) {
    fail("{} is no identifier; use up to {} letters, digits and underscores, with no digit first", in_quotes(name),
         kLongestName);
  }
  for (const char* reserved : {"all", "clean", "depend", "edit_cache", "help", "install", "opdock", "package",
                               "package_source", "preinstall", "rebuild_cache", "test"}) {
    if (name == reserved) fail("{} is reserved, since a plugin's name is also its CMake target's", in_quotes(name));
  }
}

void warn_of_namesakes(const HostOptions& options, const std::string& name) {
  for (const PluginFile& found : Host(options).plugin_files()) {
    if (!found.plugin || (found.plugin->name != name && index_of(found.plugin->ops, name) < 0)) continue;
    fmt::print(stderr, "warning: {} has the name {} too; unless yours is to replace it, choose another\n",
               on_one_line(found.file), name);
  }
}

}  // namespace

void new_plugin(const HostOptions& options, const std::string& name, const std::string& kind) {
  require_good_name(name);
  const fs::path source = options.home / "template";
  std::error_code error;
  if (!fs::create_directory(name, error))
    fail("{}: {}", name,
         error && error != std::errc::file_exists ? error.message() : "it already exists, and was left as it is");
  try {
    for (const fs::path& part : {source / "every_kind", source / kind}) {
      for (const fs::directory_entry& file : fs::directory_iterator(part)) {
        const std::string text = renamed(File::open(file).read_all(kLargestTemplate), name);
        write_whole_file(fs::path(name) / renamed(file.path().filename(), name),
                         [&](const File& to) { to.write(text); });
      }
    }
  } catch (...) {
    fs::remove_all(name, error);
    throw;
  }
  fmt::print(
      "Wrote {0}/. Put your formula in kernels.cpp, and its answers in the example in plugin.cpp.\n"
      "To install and test it:\n  pip install ./{0}\n  opdock check {0}\n"
      "Or with CMake:\n  cmake -S {0} -B {0}/build\n  cmake --build {0}/build\n  opdock check {0}/build/{0}.so\n",
      name);
  warn_of_namesakes(options, name);
}

}  // namespace opdock::cli
