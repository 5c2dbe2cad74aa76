#include "fuzzing.h"

#include <sys/mman.h>

#include "core/fail.h"

namespace opdock::fuzzing {

Host& host() {
  static Host* const only = new Host({.threads = 1});
  return *only;
}

size_t take_choice(std::string_view& bytes, size_t count) {
  if (bytes.empty()) fail("the input is empty");
  return static_cast<unsigned char>(std::exchange(bytes, bytes.substr(1))[0] - '0') % count;
}

void require(bool holds, std::string_view what) {
  if (holds) return;
  fmt::print(stderr, "it does not hold that {}\n", what);
  std::abort();
}

const std::vector<StoredModel>& stored_models() {
  static const std::vector<StoredModel> models = [] {
    std::vector<StoredModel> found;
    for (std::filesystem::path file : std::filesystem::recursive_directory_iterator(OPDOCK_STORED_MODELS)) {
      if (file.extension() == ".safetensors") found.push_back({file, file.replace_extension(".data")});
    }
    std::ranges::sort(found, {}, &StoredModel::model);
    return found;
  }();
  return models;
}

MemoryFile::MemoryFile(std::string_view bytes) : file_(memfd_create("input", MFD_CLOEXEC)) { file_.write(bytes); }

std::filesystem::path MemoryFile::path() const { return fmt::format("/proc/self/fd/{}", file_.descriptor()); }

}  // namespace opdock::fuzzing

// Loads the plugins before libFuzzer counts the code that it watches.
extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** /*words*/) {
  opdock::fuzzing::host().plugin_files();
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, size_t size) {
  try {
    opdock::fuzzing::try_input({bytes, size});
  } catch (const opdock::Error& refusal) {
    opdock::fuzzing::require(*refusal.what() != '\0', "a refusal gives its reason");
  }
  return 0;
}
