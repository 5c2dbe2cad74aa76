// Finds plugins, loads pipelines, and keeps both up to date. The one header that an application needs.
#pragma once

#include <opdock/pipeline.h>
#include <opdock/registry.h>

namespace opdock {

/// A registry that also has pipelines. Those too may outlive it, but then no longer reload.
class Host : public Registry {
 public:
  /// Leave `built_with` out, as for a Registry.
  explicit Host(HostOptions options = {}, const char* built_with = OPDOCK_HOME)
      : Registry(std::move(options), built_with) {}

  /// Checks all that can be checked without data, and plans the pipeline.
  Pipeline load(const std::filesystem::path& file, Device device = kCpu);
  /// The same, from text. Errors name `source`, and plugin paths are relative to its folder.
  Pipeline parse(std::string_view json, const std::filesystem::path& source = "pipeline", Device device = kCpu);
};

}  // namespace opdock
