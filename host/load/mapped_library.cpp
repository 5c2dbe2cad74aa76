#include "load/mapped_library.h"

#include <dlfcn.h>

#include <boost/dll/shared_library.hpp>

#include "core/fail.h"

namespace opdock {
namespace {

bool is_mapped(const std::filesystem::path& name) {
  void* handle = dlopen(name.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (handle) dlclose(handle);
  return handle != nullptr;
}

// Boost wraps the loader's own message, which starts with the copy's name.
std::string loader_reason(std::string message, const std::string& name) {
  constexpr std::string_view kOpening = "(dlerror system message: ";
  if (const size_t at = message.find(kOpening); at != std::string::npos) {
    message = message.substr(at + kOpening.size(), message.rfind(')') - at - kOpening.size());
  }
  return message.starts_with(name + ": ") ? message.substr(name.size() + 2) : message;
}

}  // namespace

// The loader knows a library by its name, so the descriptor in that name stays open for as long as it is mapped.
// The process's number stands in for "self" because a debugger opens the same name.
MappedLibrary::MappedLibrary(File copy)
    : copy_(std::move(copy)),
      name_(std::filesystem::canonical("/proc/self") / "fd" / std::to_string(copy_.descriptor())) {
  try {
    library_ = std::make_unique<boost::dll::shared_library>(
        name_, boost::dll::load_mode::rtld_now | boost::dll::load_mode::rtld_local);
  } catch (const std::system_error& error) {
    // The loader gives no number. Past the checks on the file, the cause lies outside it: mostly a missing library.
    fail(ErrorKind::not_found, "it cannot be loaded: {}", loader_reason(error.what(), name_));
  }
}

MappedLibrary::~MappedLibrary() { unload(); }

void* MappedLibrary::symbol(const char* name) const {
  return library_->has(name) ? &library_->get<char>(name) : nullptr;
}

bool MappedLibrary::unload() {
  if (!library_) return true;
  library_.reset();
  if (!is_mapped(name_)) return true;
  copy_.release();
  return false;
}

}  // namespace opdock
