// Loads pipelines, and moves them to new plugins and edited files. One thread at a time may use it.
#pragma once

#include <opdock/host.h>

#include <list>

#include "pipeline/live_plan.h"
#include "plugins/registry.h"

namespace opdock {

class Reloader {
 public:
  Reloader(const HostOptions& options, const std::filesystem::path& home, std::shared_ptr<EventQueue> events);

  /// Without `text`, it reads `source`, and follows later edits to it.
  Pipeline load(const std::filesystem::path& source, std::optional<std::string_view> text, Device device);
  std::vector<PluginFile> add_plugins(const std::filesystem::path& path);
  Op op(std::string_view name, const VersionRange& range);
  std::vector<PluginFile> plugin_files();

  /// Returns false if a file was still being written.
  bool reload();
  /// Unloads what no run is using any more. Returns whether old plans are still running.
  bool free_retired();
  void doubt(const std::filesystem::path& filename);
  /// The plugin places and pipeline files.
  std::vector<std::filesystem::path> watched_paths();

 private:
  struct Live {
    std::weak_ptr<Pipeline::State> state;
    std::filesystem::path file;  ///< Empty for a pipeline from text.
    FileStamp stamp;
    /// An edit that did not plan. It is tried again, since the plugin that it needs may come later.
    std::shared_ptr<const PipelineConfig> pending_edit;
    std::string last_complaint;
  };

  template <class Visit>
  void for_each_live(const Visit& visit);
  SearchPath search_path(const PipelineConfig& config) const;
  SearchPath all_places();
  bool scan(const SearchPath& places, Device device = kCpu);
  void scan_until_settled(const SearchPath& places, Device device = kCpu);

  std::vector<Op> choose_ops(const PipelineConfig& config, const Plan* running) const;
  std::unique_ptr<const Plan> successor(const Plan& running) const;
  void vet(const Plugin& candidate, const Plan& running) const;
  void follow_plugins(Live& live, Pipeline::State& state);
  bool follow_file(Live& live, Pipeline::State& state);
  void complain(Live& live, const Plan& running, const std::string& reason);

  std::shared_ptr<EventQueue> events_;
  std::shared_ptr<ThreadPool> threads_;
  bool allows_world_writable_;
  SearchPath own_path_;
  Registry registry_;
  std::list<Live> live_;
};

}  // namespace opdock
