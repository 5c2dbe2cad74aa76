// Makes a catalog from the files and the users that there are now, and moves those users to it.
#pragma once

#include <opdock/registry.h>

#include "core/fork.h"
#include "registry/follower.h"
#include "registry/watched_file.h"
#include "registry/watcher.h"

namespace opdock {

/// Any threads may use it at once. Listeners are called with no lock held.
class Reloader {
 public:
  Reloader(const HostOptions& options, const std::filesystem::path& home);
  static Reloader& of(Registry& registry) { return registry.reloader(); }

  /// The last that was published. Only the very first is waited for.
  std::shared_ptr<const Catalog> catalog();
  LiveOp live_op(std::string_view name, const VersionRange& range);
  EventQueue& events() { return *events_; }

  std::vector<PluginFile> add_plugins(const std::filesystem::path& path);
  /// Searches its places from now on, for as long as it lives. `start` is then called under the lock.
  void add_follower(const std::shared_ptr<Follower>& follower, const std::function<void(const Catalog&)>& start);
  /// For as long as it lives.
  void watch(const std::shared_ptr<WatchedFile>& file);

  void reload();
  /// One round of a reload, which waits for no slow trial and no run.
  Watcher::Outcome look(const std::set<std::filesystem::path>& closed);
  void abandon_trials();

 private:
  using Followers = std::vector<std::shared_ptr<Follower>>;

  template <class Action>
  auto locked(const Action& action);
  void wait_until_settled(Retry retry);
  Followers live_followers();
  SearchPath all_places(const Followers& followers, const Followers& editing = {}) const;
  Unsettled scan(const Followers& followers, Retry retry);
  Unsettled refresh(Retry retry);
  Unsettled refresh_and_follow(Retry retry);
  Catalog next_catalog(const Followers& followers, const Followers& editing) const;
  void publish(Catalog next, Unsettled unsettled);
  /// Returns the versions that they had.
  std::vector<Op> move_live_ops(const std::vector<std::weak_ptr<LiveOp::State>>& live_ops, std::vector<Event>& events);
  bool free_retired();
  Watcher::Outcome follow_watched_files();

  std::shared_ptr<EventQueue> events_ = std::make_shared<EventQueue>();
  bool allows_world_writable_;
  std::atomic<bool> has_read_plugins_ = false;

  ForkSafeMutex reloading_;  // It guards these, and is held for any change to the catalog.
  SearchPath own_path_;
  int late_places_ = 0;
  Scanner scanner_;
  std::vector<std::weak_ptr<Follower>> followers_;
  std::set<std::string> live_ops_refusals_;

  ForkSafeMutex reading_;  // It guards these, and is never held for long.
  std::shared_ptr<const Catalog> catalog_ = std::make_shared<const Catalog>();
  std::vector<std::weak_ptr<LiveOp::State>> live_ops_;
  std::vector<std::weak_ptr<WatchedFile>> watched_files_;

  PerProcess<std::mutex> following_files_;
};

}  // namespace opdock
