#include "registry/reloader.h"

#include <thread>

#include "core/fail.h"
#include "registry/admission.h"
#include "registry/home.h"
#include "registry/succession.h"

namespace opdock {
namespace fs = std::filesystem;
namespace {

constexpr std::chrono::milliseconds kPauseBetweenScans(30);

Plugin::UnloadListener announcing_unload(std::shared_ptr<EventQueue> events) {
  return [events = std::move(events)](const PluginSchema& schema, bool unmapped) {
    const char* const remark = unmapped ? "" : ", but its code stays mapped; opdock check says why";
    events->post({Event::Kind::unloaded, schema.file, title_of(schema) + remark});
  };
}

}  // namespace

struct LiveOp::State {
  State(const Op& op, VersionRange versions)
      : range(std::move(versions)), first_version(Plugin::of(op)->shared_schema()), current(op) {}

  VersionRange range;
  std::shared_ptr<const PluginSchema> first_version;
  bool has_been_on_a_gpu = false;
  ForkSafeMutex changing;
  Op current;
};

Op LiveOp::pin() const {
  const std::lock_guard lock(state_->changing);
  return state_->current;
}

Reloader::Reloader(const HostOptions& options, const fs::path& home)
    : allows_world_writable_(options.allow_world_writable_plugins),
      own_path_(host_search_path(options, home)),
      scanner_(helper_of(options, home)) {}

// Listeners are called after the lock is let go, whether or not the action fails.
template <class Action>
auto Reloader::locked(const Action& action) {
  const auto deliver = [](EventQueue* queue) { queue->deliver(); };
  const std::unique_ptr<EventQueue, decltype(deliver)> delivery(events_.get(), deliver);
  const std::lock_guard lock(reloading_);
  return action();
}

Reloader::Followers Reloader::live_followers() {
  std::erase_if(followers_, std::mem_fn(&std::weak_ptr<Follower>::expired));
  Followers alive;
  for (const std::weak_ptr<Follower>& each : followers_) {
    if (std::shared_ptr<Follower> follower = each.lock()) alive.push_back(std::move(follower));
  }
  return alive;
}

SearchPath Reloader::all_places(const Followers& followers, const Followers& editing) const {
  SearchPath places = own_path_;
  for (const std::shared_ptr<Follower>& follower : followers)
    std::ranges::copy(follower->places(own_path_, std::ranges::count(editing, follower) > 0),
                      std::back_inserter(places));
  return without_repeats(places);
}

Unsettled Reloader::scan(const Followers& followers, Retry retry) {
  std::vector<Device> gpus;
  for (const std::shared_ptr<Follower>& follower : followers) {
    const Device device = follower->device();
    if (!device.is_cpu() && std::ranges::count(gpus, device) == 0) gpus.push_back(device);
  }
  return scanner_.scan(all_places(followers), gpus, retry);
}

// The pipelines in `editing` count as their edits, which have no say yet.
Catalog Reloader::next_catalog(const Followers& followers, const Followers& editing) const {
  const auto vet = [&](const Catalog& catalog, const Plugin& candidate) {
    for (const std::shared_ptr<Follower>& follower : followers) {
      if (std::ranges::count(editing, follower) == 0) follower->vet(catalog, candidate);
    }
  };
  return admit(scanner_, own_path_, all_places(followers, editing), *catalog_, vet);
}

void Reloader::publish(Catalog next, Unsettled unsettled) {
  std::vector<Event> changes = events_between(*catalog_, next);
  for (const Listing& listing : next.listings) {
    if (listing.serving && !listing.serving->plugin->has_unload_listener())
      listing.serving->plugin->on_unload(announcing_unload(events_));
  }
  auto other = std::make_shared<const Catalog>(std::move(next));
  std::unique_lock reading(reading_);
  std::vector<std::weak_ptr<LiveOp::State>> live_ops = live_ops_;
  std::swap(catalog_, other);
  reading.unlock();
  if (!unsettled.by_trials) has_read_plugins_ = true;

  // A listener must find the live ops moved, and hear of a new version before it hears that the old one is unloaded.
  const std::vector<Op> outgoing = move_live_ops(live_ops, changes);
  for (Event& event : changes) events_->post(std::move(event));
}

std::vector<Op> Reloader::move_live_ops(const std::vector<std::weak_ptr<LiveOp::State>>& live_ops,
                                        std::vector<Event>& events) {
  std::vector<Op> outgoing;
  std::vector<Event> refusals;
  for (const std::weak_ptr<LiveOp::State>& each : live_ops) {
    const std::shared_ptr<LiveOp::State> live = each.lock();
    if (!live) continue;
    live->has_been_on_a_gpu |= Plugin::of(live->current)->has_been_on_a_gpu();
    const Needs needs{live->range, live->has_been_on_a_gpu, live->first_version.get()};
    Op next = successor_of(live->current, needs, *catalog_, own_path_, refusals);
    const std::lock_guard lock(live->changing);
    outgoing.push_back(std::exchange(live->current, std::move(next)));
  }
  const std::set<std::string> known = std::exchange(live_ops_refusals_, {});
  for (const Event& refusal : refusals) {
    if (live_ops_refusals_.insert(refusal.text()).second && !known.contains(refusal.text())) events.push_back(refusal);
  }
  return outgoing;
}

Unsettled Reloader::refresh(Retry retry) {
  const Followers followers = live_followers();
  const Unsettled unsettled = scan(followers, retry);
  publish(next_catalog(followers, {}), unsettled);
  return unsettled;
}

Unsettled Reloader::refresh_and_follow(Retry retry) {
  const Followers followers = live_followers();
  bool is_being_edited = false;
  for (const std::shared_ptr<Follower>& follower : followers) is_being_edited |= !follower->read_edit(*events_);
  const SearchPath places = all_places(followers);
  Unsettled unsettled = scan(followers, retry);

  // An edit and a plugin may need each other, so a pipeline gives up its say if its edit then fits.
  Followers editing;
  std::ranges::copy_if(followers, std::back_inserter(editing), &Follower::has_edit);
  Catalog next = next_catalog(followers, editing);
  while (std::erase_if(editing, [&](const auto& follower) { return !follower->edit_fits(next); }) > 0)
    next = next_catalog(followers, editing);
  publish(std::move(next), unsettled);

  for (const std::shared_ptr<Follower>& follower : followers) follower->follow(*catalog_, *events_);
  if (all_places(followers) != places) unsettled = refresh(Retry::none);
  unsettled.by_writers |= is_being_edited;
  return unsettled;
}

bool Reloader::free_retired() {
  bool still_running = false;
  for (const std::shared_ptr<Follower>& follower : live_followers()) still_running |= follower->free_retired();
  return still_running;
}

// A file that was copied a moment ago is worth a short wait, or the op in it would be reported as missing.
void Reloader::wait_until_settled(Retry retry) {
  constexpr int kScansForWriters = 10;
  for (int scans = 1;; ++scans) {
    const Unsettled unsettled = locked([&] { return refresh(std::exchange(retry, Retry::none)); });
    if (!unsettled.by_trials && (!unsettled.by_writers || scans >= kScansForWriters)) return;
    std::this_thread::sleep_for(kPauseBetweenScans);
  }
}

std::shared_ptr<const Catalog> Reloader::catalog() {
  if (!has_read_plugins_) wait_until_settled(Retry::none);
  const std::lock_guard lock(reading_);
  return catalog_;
}

LiveOp Reloader::live_op(std::string_view name, const VersionRange& range) {
  catalog();
  const std::lock_guard lock(reading_);  // So that it either starts from the next catalog, or is moved to it.
  auto state = std::make_shared<LiveOp::State>(catalog_->require(catalog_->own_path, name, range), range);
  std::erase_if(live_ops_, std::mem_fn(&std::weak_ptr<LiveOp::State>::expired));
  live_ops_.push_back(state);
  return LiveOp(std::move(state));
}

std::vector<PluginFile> Reloader::add_plugins(const fs::path& path) {
  if (std::error_code why; !fs::exists(fs::status(path, why)) || why) fail_in_system(path.string(), why.value());
  Place place{tidied(path), allows_world_writable_};
  locked([&] {
    const auto known = std::ranges::find(own_path_, place.path, &Place::path);
    place.lateness = known != own_path_.end() ? known->lateness : has_read_plugins_ ? ++late_places_ : 0;
    std::erase_if(own_path_, [&](const Place& each) { return each.path == place.path && !each.is_our_own; });
    own_path_.insert(own_path_.begin(), place);
  });
  wait_until_settled(Retry::all);
  return catalog()->files({place});
}

void Reloader::add_follower(const std::shared_ptr<Follower>& follower,
                            const std::function<void(const Catalog&)>& start) {
  locked([&] { followers_.push_back(follower); });
  wait_until_settled(Retry::all);
  locked([&] { start(*catalog_); });
}

void Reloader::watch(const std::shared_ptr<WatchedFile>& file) {
  const std::lock_guard lock(reading_);
  std::erase_if(watched_files_, std::mem_fn(&std::weak_ptr<WatchedFile>::expired));
  watched_files_.push_back(file);
}

Watcher::Outcome Reloader::follow_watched_files() {
  Watcher::Outcome outcome;
  if (events_->is_inside_listener()) return outcome;  // The event may have come from this very function.
  std::unique_lock reading(reading_);
  const std::vector<std::weak_ptr<WatchedFile>> files = watched_files_;
  reading.unlock();
  for (const std::weak_ptr<WatchedFile>& each : files) {
    const std::shared_ptr<WatchedFile> watched = each.lock();
    if (!watched) continue;
    outcome.paths.push_back(watched->file());
    const std::lock_guard lock(following_files_.get());
    outcome.unfinished |= !watched->follow(*events_);
  }
  events_->deliver();
  return outcome;
}

void Reloader::reload() {
  for (Retry retry = Retry::all; locked([&] { return refresh_and_follow(retry); }).by_trials; retry = Retry::none)
    std::this_thread::sleep_for(kPauseBetweenScans);
  follow_watched_files();
  while (locked([&] { return free_retired(); })) std::this_thread::sleep_for(std::chrono::microseconds(200));
}

Watcher::Outcome Reloader::look(const std::set<fs::path>& closed) {
  try {
    Watcher::Outcome outcome = locked([&] {
      scanner_.doubt(closed);
      const Unsettled unsettled = refresh_and_follow(Retry::due);
      Watcher::Outcome found{{}, free_retired() || unsettled.by_writers || unsettled.by_trials};
      for (const Place& place : catalog_->places) found.paths.push_back(place.path);
      for (const std::shared_ptr<Follower>& follower : live_followers())
        std::ranges::copy(follower->files(), std::back_inserter(found.paths));
      return found;
    });
    const Watcher::Outcome of_files = follow_watched_files();
    outcome.unfinished |= of_files.unfinished;
    std::ranges::copy(of_files.paths, std::back_inserter(outcome.paths));
    return outcome;
  } catch (const std::exception& error) {
    events_->post(
        {Event::Kind::rejected, {}, fmt::format("a reload failed, and will be tried again: {}", error.what())});
    events_->deliver();
    return {};
  }
}

void Reloader::abandon_trials() {
  const std::lock_guard lock(reloading_);
  scanner_.abandon_trials();
}

}  // namespace opdock
