// The plugin files in all places that are searched, and the best version of each op among them.
#pragma once

#include <opdock/op.h>

#include <map>
#include <set>

#include "plugins/events.h"
#include "plugins/file_stamp.h"
#include "plugins/trial.h"
#include "plugins/version_range.h"

namespace opdock {

/// A folder of plugins, or one file.
struct Place {
  std::filesystem::path path;
  bool allows_world_writable = false;
  bool is_our_own = false;  ///< What it holds at the start needs no trial.
};

using SearchPath = std::vector<Place>;

/// One thread at a time may use it.
class Registry {
 public:
  struct ScanRules {
    std::vector<Device> gpus;  ///< Where a new plugin's CUDA examples must pass too.
    /// Called while a new plugin stands in its file's place. If it throws, the old one is put back.
    std::function<void(const Plugin&)> vet{};
  };

  Registry(Helper helper, std::shared_ptr<EventQueue> events)
      : helper_(std::move(helper)), events_(std::move(events)) {}

  /// Brings these places up to date. Returns false if a file is still being written, and so needs another scan.
  bool scan(const SearchPath& places, const ScanRules& rules);
  bool has_scanned(const SearchPath& places) const {
    return std::ranges::all_of(places, [&](const Place& place) { return places_.contains(place.path); });
  }
  /// Makes the next scan compare the content of files of this name, whatever their timestamps say.
  void doubt(const std::filesystem::path& filename);

  /// The newest match; between equals, that of the earliest place.
  std::optional<Op> find(const SearchPath& places, std::string_view op, const VersionRange& range) const;
  /// The same, but it says what there is instead, and refuses an op that two plugins laid claim to at once.
  Op require(const SearchPath& places, std::string_view op, const VersionRange& range) const;
  std::vector<PluginFile> files(const SearchPath& places) const;

 private:
  struct Entry {
    FileStamp stamp;
    std::shared_ptr<const Plugin> plugin;
    std::string skipped;
    std::string last_rejection;
    std::set<std::string, std::less<>> contested_ops;
    uint64_t loaded_in_scan = 0;
  };
  using Listing = std::map<std::filesystem::path, Entry>;

  bool scan_place(const Place& place, const ScanRules& rules);
  Entry& forget(const std::filesystem::path& file, Entry& entry) const;
  bool update(const std::filesystem::path& file, Entry& entry, const Place& place, bool trusted,
              const ScanRules& rules);
  std::shared_ptr<Plugin> load(PrivateCopy content, const std::filesystem::path& file, bool trusted,
                               const ScanRules& rules) const;
  void require_free_op_names(const PluginSchema& plugin, Entry& entry) const;
  template <class Visit>
  void for_each_entry(const SearchPath& places, const Visit& visit) const;

  Helper helper_;
  std::shared_ptr<EventQueue> events_;
  std::map<std::filesystem::path, Listing> places_;
  uint64_t scans_ = 0;
};

}  // namespace opdock
