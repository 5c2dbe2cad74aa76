#include "pipeline/reloader.h"

#include <cstdlib>
#include <sstream>
#include <thread>

#include "core/backend.h"
#include "core/wording.h"
#include "pipeline/home.h"

namespace opdock {
namespace fs = std::filesystem;
namespace {

SearchPath host_search_path(const HostOptions& options, const fs::path& home) {
  std::vector<fs::path> paths = options.plugins;
  const char* const from_environment = std::getenv("OPDOCK_PLUGIN_PATH");
  std::istringstream parts(from_environment ? from_environment : "");
  for (std::string part; std::getline(parts, part, ':');) paths.emplace_back(part);

  SearchPath places;
  for (const fs::path& path : paths) {
    if (!path.empty()) places.push_back({tidied(path), options.allow_world_writable_plugins});
  }
  if (!home.empty()) places.push_back({tidied(home / "plugins"), options.allow_world_writable_plugins, true});
  return places;
}

// The op that a node already runs: at the same index if it is still there, else anywhere in the pipeline.
const Op* running_op(const Plan* running, const NodeConfig& node, size_t index) {
  if (!running) return nullptr;
  const auto fits = [&](const Op& op) {
    return op.schema().name == node.op && node.version.contains(op.plugin_schema().version);
  };
  if (index < running->ops.size() && fits(running->ops[index])) return &running->ops[index];
  const auto found = std::ranges::find_if(running->ops, fits);
  return found == running->ops.end() ? nullptr : &*found;
}

void require_same_outputs(const PipelineInfo& running, const PipelineInfo& next) {
  for (size_t index = 0; index < running.outputs.size(); ++index) {
    if (running.outputs[index].type == next.outputs[index].type) continue;
    fail("its output {} would change from {} to {}", running.outputs[index].name, text_of(running.outputs[index].type),
         text_of(next.outputs[index].type));
  }
}

Event change_event(const Plan& before, const Plan& after) {
  Event event{Event::Kind::swapped, before.config->source, {}};
  std::set<std::string> changes;
  for (size_t node = 0; node < before.ops.size(); ++node) {
    if (before.ops[node] == after.ops[node]) continue;
    const PluginSchema& from = before.ops[node].plugin_schema();
    const PluginSchema& to = after.ops[node].plugin_schema();
    std::error_code missing;
    if (to.version < from.version || (to.version == from.version && !fs::exists(from.file, missing)))
      event.kind = Event::Kind::rolled_back;
    changes.insert(fmt::format("{} to {} in {}", title_of(from), to.version.text(), to.file.string()));
  }
  event.message = listed({changes.begin(), changes.end()});
  return event;
}

}  // namespace

Reloader::Reloader(const HostOptions& options, const fs::path& home, std::shared_ptr<EventQueue> events)
    : events_(std::move(events)),
      threads_(std::make_shared<ThreadPool>(options.threads)),
      allows_world_writable_(options.allow_world_writable_plugins),
      own_path_(host_search_path(options, home)),
      registry_(helper_of(options, home), events_) {}

template <class Visit>
void Reloader::for_each_live(const Visit& visit) {
  for (Live& live : live_) {
    if (const std::shared_ptr<Pipeline::State> state = live.state.lock()) visit(live, *state);
  }
}

SearchPath Reloader::search_path(const PipelineConfig& config) const {
  SearchPath places = config.plugins;
  places.insert(places.end(), own_path_.begin(), own_path_.end());
  for (Place& place : places) place.allows_world_writable = allows_world_writable_ || config.allows_world_writable;
  return places;
}

SearchPath Reloader::all_places() {
  SearchPath places;
  const auto add = [&](const PipelineConfig& config) {
    std::ranges::copy(search_path(config), std::back_inserter(places));
  };
  for_each_live([&](const Live& live, const Pipeline::State& state) {
    add(*state.plan().config);
    if (live.pending_edit) add(*live.pending_edit);
  });
  add(PipelineConfig());
  return places;
}

bool Reloader::scan(const SearchPath& places, Device device) {
  Registry::ScanRules rules;
  const auto add_gpu = [&](Device each) {
    if (!each.is_cpu() && std::ranges::count(rules.gpus, each) == 0) rules.gpus.push_back(each);
  };
  add_gpu(device);
  for_each_live([&](const Live& /*live*/, const Pipeline::State& state) { add_gpu(state.plan().target.device); });
  rules.vet = [this](const Plugin& candidate) {
    for_each_live([&](const Live& /*live*/, const Pipeline::State& state) {
      const Plan& running = state.plan();
      within("it does not fit " + running.info->source, [&] { vet(candidate, running); });
    });
  };
  return registry_.scan(places, rules);
}

// A file that was copied a moment ago is worth a short wait, or the op in it would be reported as missing.
void Reloader::scan_until_settled(const SearchPath& places, Device device) {
  constexpr int kAttempts = 10;
  constexpr std::chrono::milliseconds kPause(30);
  SearchPath with_others = places;
  std::ranges::copy(all_places(), std::back_inserter(with_others));
  for (int attempt = 1; !scan(with_others, device) && attempt < kAttempts; ++attempt)
    std::this_thread::sleep_for(kPause);
}

std::vector<Op> Reloader::choose_ops(const PipelineConfig& config, const Plan* running) const {
  const SearchPath places = search_path(config);
  std::vector<Op> ops;
  for (const NodeConfig& node : config.nodes) {
    const std::string place = fmt::format("nodes[{}]", ops.size());
    const Op* const current = running_op(running, node, ops.size());
    if (!current) {
      ops.push_back(within(place, [&] { return registry_.require(places, node.op, node.version); }));
      continue;
    }
    const VersionRange range =
        node.version.is_any() ? VersionRange::same_major_as(current->plugin_schema().version) : node.version;
    const std::optional<Op> best = registry_.find(places, node.op, range);
    ops.push_back(best && best->plugin_schema().name == current->plugin_schema().name ? *best : *current);
  }
  return ops;
}

std::unique_ptr<const Plan> Reloader::successor(const Plan& running) const {
  std::vector<Op> ops = choose_ops(*running.config, &running);
  if (ops == running.ops) return nullptr;
  auto next = std::make_unique<const Plan>(running.config, std::move(ops), running.target);
  require_same_outputs(*running.info, *next->info);
  return next;
}

void Reloader::vet(const Plugin& candidate, const Plan& running) const {
  const PluginSchema& offered = candidate.schema();
  for (const Op& op : running.ops) {
    const PluginSchema& owner = op.plugin_schema();
    const bool has_op = index_of(offered.ops, op.schema().name) >= 0;
    if (has_op && offered.name != owner.name)
      fail("its plugin {} offers the op {}, which the plugin {} owns", offered.name, op.schema().name, owner.name);
    const bool succeeds_it =
        offered.name == owner.name && offered.version.major == owner.version.major && offered.version >= owner.version;
    if (!has_op && (succeeds_it || offered.file == owner.file)) fail("it lacks the op {}", op.schema().name);
  }
  const std::vector<Op> ops = choose_ops(*running.config, &running);
  if (std::ranges::any_of(ops, [&](const Op& op) { return Plugin::of(op).get() == &candidate; })) successor(running);
}

Pipeline Reloader::load(const fs::path& source, std::optional<std::string_view> text, Device device) {
  const DeviceScope scope(device);  // A device that cannot be used must not be taken for a bad plugin.
  const Target target{device, best_isa(), threads_.get()};
  Live live;
  auto plan = within(source.string(), [&] {
    const std::string content = text ? std::string(*text) : File::open(source).read_all(kLargestConfig);
    if (!text && fs::is_regular_file(source)) {
      live.file = tidied(source);
      live.stamp = FileStamp(content);
    }
    const auto config = std::make_shared<const PipelineConfig>(parse_config(content, source));
    scan_until_settled(search_path(*config), device);
    return std::make_unique<const Plan>(config, choose_ops(*config, nullptr), target);
  });
  const auto state = std::make_shared<Pipeline::State>(std::move(plan), threads_);
  live.state = state;
  live_.remove_if([](const Live& each) { return each.state.expired(); });
  live_.push_back(std::move(live));
  return Pipeline(state);
}

std::vector<PluginFile> Reloader::add_plugins(const fs::path& path) {
  if (std::error_code why; !fs::exists(fs::status(path, why)) || why) fail("{}: {}", path.string(), why.message());
  const Place place{tidied(path), allows_world_writable_};
  std::erase_if(own_path_, [&](const Place& each) { return each.path == place.path && !each.is_our_own; });
  own_path_.insert(own_path_.begin(), place);
  scan_until_settled(own_path_);
  return registry_.files({place});
}

Op Reloader::op(std::string_view name, const VersionRange& range) {
  if (!registry_.has_scanned(own_path_)) scan_until_settled(own_path_);
  return registry_.require(own_path_, name, range);
}

std::vector<PluginFile> Reloader::plugin_files() {
  if (!registry_.has_scanned(own_path_)) scan_until_settled(own_path_);
  return registry_.files(all_places());
}

void Reloader::complain(Live& live, const Plan& running, const std::string& reason) {
  if (std::exchange(live.last_complaint, reason) != reason)
    events_->post({Event::Kind::rejected, running.config->source, reason});
}

void Reloader::follow_plugins(Live& live, Pipeline::State& state) {
  try {
    std::unique_ptr<const Plan> next = successor(state.plan());
    if (!next) return;
    events_->post(change_event(state.plan(), *next));
    state.replace(std::move(next));
  } catch (const Error& error) {
    if (!live.pending_edit)
      complain(live, state.plan(),
               fmt::format("it keeps its plugins, since those that remain do not fit: {}", error.what()));
  }
}

bool Reloader::follow_file(Live& live, Pipeline::State& state) {
  if (live.file.empty()) return true;
  const Plan& running = state.plan();
  try {
    std::optional<PrivateCopy> content;
    const FileStamp::Change change = live.stamp.poll(live.file, kLargestConfig, content);
    if (change == FileStamp::Change::being_written) return false;
    if (change == FileStamp::Change::changed && content) {
      live.last_complaint.clear();
      live.pending_edit.reset();
      PipelineConfig config = parse_config(content->bytes(), live.file);
      config.source = running.config->source;
      live.pending_edit = std::make_shared<const PipelineConfig>(std::move(config));
      scan(all_places());
    }
    if (!live.pending_edit) return true;
    state.replace(
        std::make_unique<const Plan>(live.pending_edit, choose_ops(*live.pending_edit, &running), running.target));
    events_->post({Event::Kind::swapped, running.config->source, "to its edited file"});
    live.pending_edit.reset();
    live.last_complaint.clear();
  } catch (const Error& error) {
    complain(live, running, error.what());
  }
  return true;
}

bool Reloader::reload() {
  bool settled = scan(all_places());
  for_each_live([&](Live& live, Pipeline::State& state) {
    settled &= follow_file(live, state);
    follow_plugins(live, state);
  });
  return settled;
}

bool Reloader::free_retired() {
  bool still_running = false;
  for_each_live([&](const Live& /*live*/, Pipeline::State& state) { still_running |= state.free_retired(); });
  return still_running;
}

void Reloader::doubt(const fs::path& filename) { registry_.doubt(filename); }

std::vector<fs::path> Reloader::watched_paths() {
  std::vector<fs::path> paths;
  for (const Place& place : all_places()) paths.push_back(place.path);
  for_each_live([&](const Live& live, const Pipeline::State& /*state*/) {
    if (!live.file.empty()) paths.push_back(live.file);
  });
  return paths;
}

}  // namespace opdock
