#include "plugins/registry.h"

#include "core/fail.h"
#include "core/wording.h"
#include "plugins/plugin.h"

namespace opdock {
namespace fs = std::filesystem;
namespace {

bool has_permission(const fs::path& path, fs::perms permission) {
  std::error_code missing;
  const fs::file_status status = fs::status(path, missing);
  return !missing && (status.permissions() & permission) != fs::perms::none;
}

void require_not_world_writable(const fs::path& file, const Place& place) {
  if (place.allows_world_writable) return;
  std::error_code dangling;
  for (const fs::path& path : {file, file.parent_path(), fs::canonical(file, dangling).parent_path()}) {
    // In a folder such as /tmp, others can add files but not replace one. That matters only if the folder is searched.
    const bool protects_its_files = path != file && path != place.path && has_permission(path, fs::perms::sticky_bit);
    if (!has_permission(path, fs::perms::others_write) || protects_its_files) continue;
    fail("{} is writable by every user; use chmod o-w, or set allow_world_writable_plugins",
         path == file ? "it" : "its folder " + path.string());
  }
}

// Each file of the place, with the reason if it is no candidate. A place that is missing may appear later.
std::map<fs::path, std::string> list_files(const fs::path& place) {
  std::error_code error;
  const fs::file_status status = fs::status(place, error);
  if (error) return {{place, "it cannot be searched: " + error.message()}};
  if (!fs::is_directory(status)) return {{place, ""}};
  std::map<fs::path, std::string> files;
  for (fs::directory_iterator each(place, error); !error && each != fs::directory_iterator(); each.increment(error)) {
    std::error_code dangling;
    if (each->is_directory(dangling)) continue;
    std::string& reason = files[each->path()];
    if (each->path().extension() != ".so") reason = "its name does not end in .so";
    if (each->path().filename().string().starts_with('.')) reason = "it is hidden";
  }
  if (error) files[place] = "it cannot be searched: " + error.message();
  return files;
}

}  // namespace

template <class Visit>
void Registry::for_each_entry(const SearchPath& places, const Visit& visit) const {
  std::set<fs::path> seen;
  for (const Place& place : places) {
    const auto listing = places_.find(place.path);
    if (listing == places_.end() || !seen.insert(place.path).second) continue;
    for (const auto& [file, entry] : listing->second) visit(file, entry);
  }
}

bool Registry::scan(const SearchPath& places, const ScanRules& rules) {
  ++scans_;
  std::map<fs::path, Place> merged;
  for (const Place& place : places) {
    Place& same = merged.try_emplace(place.path, place).first->second;
    same.allows_world_writable |= place.allows_world_writable;
    same.is_our_own |= place.is_our_own;
  }
  // Our own plugins go first, so that they own their ops' names.
  bool settled = true;
  for (const bool own : {true, false}) {
    for (const Place& place : places) {
      const auto unscanned = merged.find(place.path);
      if (unscanned == merged.end() || unscanned->second.is_our_own != own) continue;
      settled &= scan_place(unscanned->second, rules);
      merged.erase(unscanned);
    }
  }
  return settled;
}

bool Registry::scan_place(const Place& place, const ScanRules& rules) {
  const bool trusted = place.is_our_own && !places_.contains(place.path);
  Listing& listing = places_[place.path];
  const std::map<fs::path, std::string> files = list_files(place.path);
  for (auto& [file, entry] : listing) {
    if (!files.contains(file)) forget(file, entry);
  }
  std::erase_if(listing, [&](const auto& known) { return !files.contains(known.first); });
  bool settled = true;
  for (const auto& [file, no_candidate] : files) {
    if (no_candidate.empty()) {
      settled &= update(file, listing[file], place, trusted, rules);
    } else {
      forget(file, listing[file]).skipped = no_candidate;
    }
  }
  return settled;
}

Registry::Entry& Registry::forget(const fs::path& file, Entry& entry) const {
  if (entry.plugin) events_->post({Event::Kind::removed, file, title_of(entry.plugin->schema())});
  return entry = {};
}

bool Registry::update(const fs::path& file, Entry& entry, const Place& place, bool trusted, const ScanRules& rules) {
  const std::shared_ptr<const Plugin> old = entry.plugin;
  bool is_new_content = false;
  try {
    try {
      require_not_world_writable(file, place);
    } catch (const Error&) {
      entry.stamp = {};  // The folder's mode can be mended without touching the file.
      throw;
    }
    std::optional<PrivateCopy> content;
    const FileStamp::Change change = entry.stamp.poll(file, kLargestPlugin, content);
    if (change == FileStamp::Change::being_written && !old) entry.skipped = "it is still being written";
    if (change != FileStamp::Change::changed || !content) return change == FileStamp::Change::none;

    is_new_content = true;
    entry.contested_ops.clear();
    const std::shared_ptr<Plugin> plugin = load(std::move(*content), file, trusted, rules);
    require_free_op_names(plugin->schema(), entry);
    entry.plugin = plugin;
    if (rules.vet) rules.vet(*plugin);
    plugin->on_unload([events = events_](const PluginSchema& schema, bool unmapped) {
      const char* const remark = unmapped ? "" : ", but its code stays mapped; opdock check says why";
      events->post({Event::Kind::unloaded, schema.file, title_of(schema) + remark});
    });
    entry.skipped.clear();
    entry.loaded_in_scan = scans_;
    events_->post({Event::Kind::loaded, file, title_of(plugin->schema())});
  } catch (const Error& error) {
    entry.plugin = old;
    if (is_new_content || entry.skipped != error.what()) events_->post({Event::Kind::rejected, file, error.what()});
    entry.skipped = entry.last_rejection = error.what();
  }
  return true;
}

std::shared_ptr<Plugin> Registry::load(PrivateCopy content, const fs::path& file, bool trusted,
                                       const ScanRules& rules) const {
  File copy = checked(std::move(content));
  if (!trusted) return load_after_trial(helper_, std::move(copy), file, rules.gpus);
  return std::make_shared<Plugin>(std::move(copy), file);
}

void Registry::require_free_op_names(const PluginSchema& plugin, Entry& entry) const {
  std::string reason;
  for (const auto& [place, listing] : places_) {
    for (const auto& [file, other] : listing) {
      if (!other.plugin || other.plugin->schema().name == plugin.name) continue;
      for (const OpSchema& op : plugin.ops) {
        if (index_of(other.plugin->schema().ops, op.name) < 0) continue;
        if (other.loaded_in_scan == scans_) entry.contested_ops.insert(op.name);
        if (!reason.empty()) continue;
        reason = fmt::format("its plugin {} offers the op {}, which the plugin {} in {} owns", plugin.name, op.name,
                             other.plugin->schema().name, file.string());
      }
    }
  }
  if (!reason.empty()) throw Error(reason);
}

void Registry::doubt(const fs::path& filename) {
  for (auto& [place, listing] : places_) {
    for (auto& [file, entry] : listing) {
      if (file.filename() == filename) entry.stamp.doubt();
    }
  }
}

std::optional<Op> Registry::find(const SearchPath& places, std::string_view op, const VersionRange& range) const {
  std::optional<Op> best;
  for_each_entry(places, [&](const fs::path& /*file*/, const Entry& entry) {
    if (!entry.plugin) return;
    const PluginSchema& plugin = entry.plugin->schema();
    const int index = index_of(plugin.ops, op);
    if (index < 0 || !range.contains(plugin.version)) return;
    if (!best || plugin.version > best->plugin_schema().version) best = Plugin::op(entry.plugin, index);
  });
  return best;
}

Op Registry::require(const SearchPath& places, std::string_view op, const VersionRange& range) const {
  std::set<std::string> ops;
  std::set<Version> versions;
  std::string skipped;
  for_each_entry(places, [&](const fs::path& file, const Entry& entry) {
    if (entry.contested_ops.contains(op)) fail("{} is ambiguous: {}: {}", op, file.string(), entry.skipped);
    if (!entry.skipped.empty() && (file.extension() == ".so" || places_.contains(file))) {
      skipped += fmt::format("\n  skipped {}: {}", file.string(), entry.skipped);
    }
    if (!entry.plugin) return;
    for (const OpSchema& offered : entry.plugin->schema().ops) {
      ops.insert(offered.name);
      if (offered.name == op) versions.insert(entry.plugin->schema().version);
    }
  });
  if (std::optional<Op> found = find(places, op, range)) return *found;
  if (versions.empty())
    fail(
        "no plugin on the search path offers the op {}{}{}\n  a plugin of your own needs --plugins or "
        "OPDOCK_PLUGIN_PATH",
        in_quotes(op), suggestion(op, {ops.begin(), ops.end()}), skipped);
  fail("no version of {} matches \"{}\"; found {}{}", op, range.text(), listed(texts_of(versions, &Version::text)),
       skipped);
}

std::vector<PluginFile> Registry::files(const SearchPath& places) const {
  std::vector<PluginFile> all;
  for_each_entry(places, [&](const fs::path& file, const Entry& entry) {
    all.push_back({file, entry.plugin ? entry.plugin->shared_schema() : nullptr, entry.skipped, entry.last_rejection});
  });
  return all;
}

}  // namespace opdock
