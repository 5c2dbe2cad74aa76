// The library's entry, which offers every op on the search path in the domain ai.opdock.
#include <dlfcn.h>
#include <opdock/wording.h>

#include <cstdio>
#include <cstdlib>
#include <deque>
#include <mutex>
#include <set>
#include <sstream>

#include "custom_op.h"

namespace opdock::onnxruntime {
namespace {

// This file lies in adapters/, beside plugins/ and libexec/.
std::filesystem::path home_of_library() {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&home_of_library), &library);
  return std::filesystem::canonical(library.dli_fname).parent_path().parent_path();
}

std::string setting(Api api, const OrtSessionOptions* options, const char* key) {
  int is_set = 0;
  check(api, api.HasSessionConfigEntry(options, key, &is_set));
  if (is_set == 0) return "";
  return read_sized<std::string>(
      api, [&](char* text, size_t* size) { return api.GetSessionConfigEntry(options, key, text, size); });
}

HostOptions options_for(const std::string& places) {
  HostOptions options{.home = home_of_library()};
  if (!std::filesystem::exists(options.home / "libexec/opdock-helper")) {
    throw Error(ErrorKind::not_found, options.home.string() + " has no libexec/opdock-helper; this library must stay " +
                                          "in adapters/, so copy the whole folder lib/opdock");
  }
  std::istringstream list(places);
  for (std::string place; std::getline(list, place, ':');) {
    if (place.empty()) continue;
    if (!std::filesystem::exists(place))
      throw Error(ErrorKind::not_found, "opdock.plugin_path: " + in_quotes(place) + " does not exist");
    options.plugins.emplace_back(place);
  }
  return options;
}

/// The ops of one search path. ONNX Runtime never says when it is done with a domain, so none is freed.
class Offering {
 public:
  Offering(const std::string& places, bool watches)
      : registry_(options_for(places)),
        logging_(registry_.subscribe([](const Event& event) {
          if (event.kind == Event::Kind::rejected) std::fputs(("opdock: " + event.text() + "\n").c_str(), stderr);
        })),
        watches_(watches) {}

  OrtCustomOpDomain* present_domain(Api api, std::string_view release) {
    registry_.reload();
    if (watches_) registry_.watch();
    std::map<std::string, std::shared_ptr<const PluginSchema>> newest;
    for (const PluginFile& file : registry_.plugin_files()) {
      for (size_t op = 0; file.plugin && op < file.plugin->ops.size(); ++op) {
        std::shared_ptr<const PluginSchema>& best = newest[file.plugin->ops[op].name];
        if (!best || best->version < file.plugin->version) best = file.plugin;
      }
    }
    OrtCustomOpDomain*& domain = domains_[{&api, newest}];
    if (domain) return domain;
    check(api, api.CreateCustomOpDomain("ai.opdock", &domain));
    for (const auto& [name, plugin] : newest) {
      const std::shared_ptr<const OpSchema> op(plugin, &plugin->ops[index_of(plugin->ops, name)]);
      std::set<std::pair<DeviceKind, DType>> kinds;
      for (const KernelSchema& kernel : op->kernels) kinds.emplace(kernel.device, kernel.dtype);
      for (const auto& [device, dtype] : kinds)
        check(api, api.CustomOpDomain_Add(domain, &ops_.emplace_back(api, release, registry_, op, device, dtype)));
    }
    return domain;
  }

 private:
  Registry registry_;
  std::shared_ptr<void> logging_;
  bool watches_;
  std::map<std::pair<const OrtApi*, std::map<std::string, std::shared_ptr<const PluginSchema>>>, OrtCustomOpDomain*>
      domains_;
  std::deque<CustomOp> ops_;
};

void add_domain(Api api, std::string_view release, OrtSessionOptions* options) {
  static std::mutex adding;
  static auto& offerings = *new std::map<std::tuple<std::string, std::string, bool>, Offering>();

  const std::string places = setting(api, options, "opdock.plugin_path");
  const std::string watch = setting(api, options, "opdock.watch");
  if (!watch.empty() && watch != "0" && watch != "1")
    throw Error("opdock.watch is " + in_quotes(watch) + "; it must be 0 or 1");
  const char* const of_environment = std::getenv("OPDOCK_PLUGIN_PATH");
  const std::lock_guard lock(adding);
  Offering& offering =
      offerings.try_emplace({places, of_environment ? of_environment : "", watch != "0"}, places, watch != "0")
          .first->second;
  check(api, api.AddCustomOpDomain(options, offering.present_domain(api, release)));
}

}  // namespace
}  // namespace opdock::onnxruntime

// NOLINTNEXTLINE(readability-identifier-naming): ONNX Runtime looks for this name.
extern "C" OrtStatus* RegisterCustomOps(OrtSessionOptions* options, const OrtApiBase* base) {
  using namespace opdock::onnxruntime;
  const OrtApi* const api = base->GetApi(kApiVersion);
  if (!api) return base->GetApi(1)->CreateStatus(ORT_FAIL, "opdock needs ONNX Runtime 1.18 or later");
  return status_of(*api,
                   [&] { opdock::within("opdock", [&] { add_domain(*api, base->GetVersionString(), options); }); });
}
