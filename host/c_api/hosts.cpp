#include <dlfcn.h>
#include <opdock/formats.h>

#include "c_api/boundary.h"
#include "registry/home.h"

namespace opdock::c_api {
namespace {

// The program may be another language's, so only the library's own place tells where opdock is installed.
std::filesystem::path home_of_library() {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&home_of_library), &library);
  std::error_code missing;
  return home_in(std::filesystem::canonical(library.dli_fname, missing).parent_path().parent_path());
}

std::filesystem::path home_at(const char* folder) {
  std::filesystem::path home = home_in(folder);
  if (home.empty())
    fail(ErrorKind::not_found, "options->home is {}, but opdock is not installed there", in_quotes(folder));
  return home;
}

}  // namespace
}  // namespace opdock::c_api

using namespace opdock;
using namespace opdock::c_api;

opdock_status opdock_host_create(const opdock_host_options* options, opdock_host** host, opdock_error* error) {
  return guarded(error, [&] {
    const opdock_host_options given = options ? sized(options, "options") : opdock_host_options{};
    required(host, "host");
    *host = new opdock_host({.threads = given.threads,
                             .allow_world_writable_plugins = given.allow_world_writable_plugins != 0,
                             .home = given.home ? home_at(given.home) : home_of_library()});
  });
}

void opdock_host_destroy(opdock_host* host) { delete host; }

opdock_status opdock_host_add_plugins(opdock_host* host, const char* place, opdock_error* error) {
  return guarded(error, [&] {
    const std::vector<PluginFile> files = required(host, "host")->host.add_plugins(required(place, "place"));
    if (!std::filesystem::is_directory(place) && !files.empty() && !files[0].skipped.empty())
      fail(ErrorKind::bad_file, "{}: {}", place, files[0].skipped);
  });
}

opdock_status opdock_host_describe(opdock_host* host, char** json, opdock_error* error) {
  return guarded(error, [&] { give_json(plugin_files_json(required(host, "host")->host.plugin_files()), json); });
}

opdock_status opdock_host_reload(opdock_host* host, opdock_error* error) {
  return guarded(error, [&] { required(host, "host")->host.reload(); });
}

opdock_status opdock_host_watch(opdock_host* host, opdock_error* error) {
  return guarded(error, [&] { required(host, "host")->host.watch(); });
}

opdock_status opdock_host_unwatch(opdock_host* host, opdock_error* error) {
  return guarded(error, [&] { required(host, "host")->host.unwatch(); });
}

opdock_status opdock_host_set_listener(opdock_host* host, opdock_listener listener, void* context,
                                       opdock_error* error) {
  return guarded(error, [&] {
    required(host, "host");
    std::shared_ptr<void> other;  // It outlives the lock, since its end waits for the listener.
    if (listener) {
      other = host->host.subscribe([listener, context](const Event& event) {
        listener(context, name_of(event.kind).data(), event.file.c_str(), event.message.c_str());
      });
    }
    const std::lock_guard lock(host->replacing_listener);
    std::swap(host->listening, other);
  });
}
