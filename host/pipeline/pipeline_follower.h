// Starts a pipeline, and moves it to new plugins, to new constants and to edits of its file.
#pragma once

#include <opdock/host.h>

#include "pipeline/constant_files.h"
#include "pipeline/live_plan.h"
#include "registry/follower.h"
#include "registry/succession.h"

namespace opdock {

class PipelineFollower final : public Follower {
 public:
  /// The config's file, if its edits are to be followed.
  struct Source {
    std::filesystem::path file;
    FileStamp stamp;
  };

  /// Errors do not name the config's source.
  static Pipeline start(Registry& registry, PipelineConfig config, Device device, Source source);

  PipelineFollower(PipelineConfig config, Device device, Source source);

  SearchPath places(const SearchPath& own_path, bool after_edit) const override;
  Device device() const override { return device_; }
  std::vector<std::filesystem::path> files() const override;
  bool read_edit(EventQueue& events) override;
  bool has_edit() const override { return edit_ != nullptr; }
  bool edit_fits(const Catalog& catalog) const override;
  void vet(const Catalog& catalog, const Plugin& candidate) const override;
  void follow(const Catalog& catalog, EventQueue& events) override;
  bool free_retired() override { return state_ && state_->free_retired(); }

 private:
  /// A config's constants as their files now have them.
  struct Weights {
    std::vector<Constant> constants;
    ConstantFiles files{};
    bool are_new = false;
  };

  bool read_text(EventQueue& events);
  const Plan& running() const { return state_->plan(); }
  Needs needs_of(size_t node) const;
  void note_first_versions();
  std::unique_ptr<const Plan> plan_with(std::vector<Op> ops) const;
  std::unique_ptr<const Plan> plan_edit(const Catalog& catalog, bool may_keep_ops) const;
  std::unique_ptr<const Plan> plan_edit_if_it_fits(const Catalog& catalog) const;
  void follow_edit(const Catalog& catalog, EventQueue& events);
  void follow_weights(EventQueue& events);
  void follow_plugins(const Catalog& catalog, EventQueue& events);
  void complain(const std::string& reason, EventQueue& events);

  std::shared_ptr<const PipelineConfig> config_;
  Device device_;
  Source source_;
  std::unique_ptr<Pipeline::State> state_;                           // Null until it has started.
  std::vector<std::shared_ptr<const PluginSchema>> first_versions_;  // Of each node, since the last edit.
  // An edit that has not planned yet, or that runs on an op which its places no longer offer. It is tried again, since
  // the plugin that it needs may come later.
  std::shared_ptr<const PipelineConfig> edit_;
  Weights weights_;
  ConstantFiles files_of_edit_;
  std::string last_complaint_;
};

/// A pipeline from a config that the caller has built. Errors name its source.
Pipeline plan_pipeline(Host& host, PipelineConfig config, Device device = kCpu);

}  // namespace opdock
