#include "pipeline/pipeline_follower.h"

#include "core/wording.h"
#include "registry/reloader.h"

namespace opdock {
namespace fs = std::filesystem;
namespace {

SearchPath search_path(const PipelineConfig& config, const SearchPath& own_path) {
  const bool allows_world_writable =
      config.allows_world_writable || std::ranges::any_of(own_path, &Place::allows_world_writable);
  SearchPath places = config.plugins;
  places.insert(places.end(), own_path.begin(), own_path.end());
  for (Place& place : places) place.allows_world_writable = allows_world_writable;
  return places;
}

// `find` is given the search path, a node and its index.
template <class Find>
std::vector<Op> ops_for(const PipelineConfig& config, const Catalog& catalog, const Find& find) {
  const SearchPath path = search_path(config, catalog.own_path);
  std::vector<Op> ops;
  ops.reserve(config.nodes.size());
  for (const NodeConfig& node : config.nodes)
    ops.push_back(within(fmt::format("nodes[{}]", ops.size()), [&] { return find(path, node, ops.size()); }));
  return ops;
}

// The op that a node already runs: at the same index if it is still there, else anywhere in the pipeline.
const Op* running_op(const Plan& running, const NodeConfig& node, size_t index) {
  const auto fits = [&](const Op& op) {
    return op.schema().name == node.op && node.version.contains(op.plugin_schema().version);
  };
  if (index < running.ops.size() && fits(running.ops[index])) return &running.ops[index];
  const auto found = std::ranges::find_if(running.ops, fits);
  return found == running.ops.end() ? nullptr : &*found;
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

void require_keeps_ops(const PluginSchema& offered, const Plan& running) {
  for (const Op& op : running.ops) {
    const PluginSchema& owner = op.plugin_schema();
    const bool has_op = index_of(offered.ops, op.schema().name) >= 0;
    if (has_op && offered.name != owner.name)
      fail("its plugin {} offers the op {}, which the plugin {} in {} owns", offered.name, op.schema().name, owner.name,
           owner.file.string());
    const bool succeeds_it =
        offered.name == owner.name && offered.version.major == owner.version.major && offered.version >= owner.version;
    if (!has_op && (succeeds_it || offered.file == owner.file)) fail("it lacks the op {}", op.schema().name);
  }
}

std::shared_ptr<const PipelineConfig> with_constants(PipelineConfig config, std::vector<Constant> constants) {
  config.constants = std::move(constants);
  return std::make_shared<const PipelineConfig>(std::move(config));
}

// Requests were made for the running types, even where another would plan.
void require_same_types(const std::vector<Constant>& running, const std::vector<Constant>& next) {
  for (size_t index = 0; index < running.size(); ++index) {
    if (running[index].value.type() == next[index].value.type()) continue;
    fail("constants.{}: {} has it as {}, but it is {} now; only an edit of the pipeline can change that",
         next[index].name, next[index].file.string(), text_of(next[index].value.type()),
         text_of(running[index].value.type()));
  }
}

}  // namespace

Pipeline PipelineFollower::start(Registry& registry, PipelineConfig config, Device device, Source source) {
  const auto follower = std::make_shared<PipelineFollower>(std::move(config), device, std::move(source));
  Reloader::of(registry).add_follower(follower, [&](const Catalog& catalog) {
    const auto newest = [&](const SearchPath& path, const NodeConfig& node, size_t /*index*/) {
      return catalog.require(path, node.op, node.version);
    };
    const Target target{device, best_isa(), registry.executor().get()};
    auto plan = std::make_unique<const Plan>(follower->config_, ops_for(*follower->config_, catalog, newest), target);
    follower->state_ = std::make_unique<Pipeline::State>(std::move(plan), registry.executor());
    follower->note_first_versions();
  });
  return Pipeline({follower, follower->state_.get()});
}

PipelineFollower::PipelineFollower(PipelineConfig config, Device device, Source source)
    : device_(device), source_(std::move(source)), weights_{config.constants} {
  weights_.files.read_now(weights_.constants);
  config_ = with_constants(std::move(config), weights_.constants);
}

std::vector<fs::path> PipelineFollower::files() const {
  std::vector<fs::path> files = files_of(config_->constants);
  if (edit_) std::ranges::copy(files_of(edit_->constants), std::back_inserter(files));
  if (!source_.file.empty()) files.push_back(source_.file);
  return files;
}

void PipelineFollower::note_first_versions() {
  first_versions_.clear();
  for (const Op& op : running().ops) first_versions_.push_back(Plugin::of(op)->shared_schema());
}

Needs PipelineFollower::needs_of(size_t node) const {
  const auto try_calls = [this, node](const Op& next) {
    std::vector<Op> ops = running().ops;
    if (next.plugin_schema().version >= ops[node].plugin_schema().version) return;  // The whole plan is made next.
    ops[node] = next;
    plan_with(std::move(ops));
  };
  return {config_->nodes[node].version, !device_.is_cpu(), first_versions_[node].get(), try_calls};
}

SearchPath PipelineFollower::places(const SearchPath& own_path, bool after_edit) const {
  SearchPath places = after_edit ? SearchPath() : search_path(*config_, own_path);
  if (edit_) std::ranges::copy(search_path(*edit_, own_path), std::back_inserter(places));
  return places;
}

bool PipelineFollower::read_edit(EventQueue& events) {
  if (!state_) return true;
  bool is_settled = read_text(events);
  const ConstantFiles::Look of_running = weights_.files.read_changed(weights_.constants);
  weights_.are_new |= of_running.has_changed;
  if (edit_ && edit_ != config_) {
    std::vector<Constant> constants = edit_->constants;
    const ConstantFiles::Look of_edit = files_of_edit_.read_changed(constants);
    if (of_edit.has_changed) edit_ = with_constants(*edit_, std::move(constants));
    is_settled &= !of_edit.is_being_written;
  }
  return is_settled && !of_running.is_being_written;
}

bool PipelineFollower::read_text(EventQueue& events) {
  if (source_.file.empty()) return true;
  try {
    std::optional<PrivateCopy> content;
    const FileStamp::Change change = source_.stamp.poll(source_.file, kLargestConfig, content);
    if (change != FileStamp::Change::changed || !content) return change != FileStamp::Change::being_written;
    last_complaint_.clear();
    edit_.reset();
    PipelineConfig edit = parse_config(content->bytes(), source_.file);
    edit.source = config_->source;
    files_of_edit_ = {};
    for (Constant& constant : edit.constants)
      constant.failure.emplace(ErrorKind::bad_file, constant.file.string() + ": it is still being written");
    edit_ = std::make_shared<const PipelineConfig>(std::move(edit));
  } catch (const Error& error) {
    complain(error.what(), events);
  } catch (const std::bad_alloc&) {
    source_.stamp = {};  // So that it is read again.
    throw;
  }
  return true;
}

// A node that was there before stays within its major version.
std::unique_ptr<const Plan> PipelineFollower::plan_edit(const Catalog& catalog, bool may_keep_ops) const {
  const auto choose = [&](const SearchPath& path, const NodeConfig& node, size_t index) {
    const Op* const current = running_op(running(), node, index);
    if (!current) return catalog.require(path, node.op, node.version);
    if (may_keep_ops) {
      std::vector<Event> unused;
      return successor_of(*current, {node.version, !device_.is_cpu(), &current->plugin_schema()}, catalog, path,
                          unused);
    }
    return catalog.require(path, node.op, node.version.or_major_of(current->plugin_schema().version));
  };
  return std::make_unique<const Plan>(edit_, ops_for(*edit_, catalog, choose), running().target);
}

std::unique_ptr<const Plan> PipelineFollower::plan_edit_if_it_fits(const Catalog& catalog) const {
  try {
    return plan_edit(catalog, /*may_keep_ops=*/false);
  } catch (const Error&) {
    return nullptr;
  }
}

bool PipelineFollower::edit_fits(const Catalog& catalog) const { return plan_edit_if_it_fits(catalog) != nullptr; }

std::unique_ptr<const Plan> PipelineFollower::plan_with(std::vector<Op> ops) const {
  auto next = std::make_unique<const Plan>(config_, std::move(ops), running().target);
  require_same_outputs(*running().info, *next->info);
  return next;
}

void PipelineFollower::vet(const Catalog& catalog, const Plugin& candidate) const {
  if (!state_) return;
  within("it does not fit " + running().info->source, [&] {
    require_keeps_ops(candidate.schema(), running());
    std::vector<size_t> moving;
    const std::vector<Op> ops = ops_for(*config_, catalog, [&](const SearchPath& path, const NodeConfig&, size_t node) {
      const std::vector<Op> found = candidates_to_succeed(running().ops[node], needs_of(node), catalog, path);
      if (found.empty() || Plugin::of(found[0]).get() != &candidate) return running().ops[node];
      moving.push_back(node);
      return found[0];
    });
    if (!moving.empty()) plan_with(ops);
    for (const size_t node : moving) require_may_succeed(running().ops[node], ops[node], needs_of(node));
  });
}

void PipelineFollower::follow(const Catalog& catalog, EventQueue& events) {
  if (edit_) follow_edit(catalog, events);
  if (weights_.are_new) follow_weights(events);
  if (state_) follow_plugins(catalog, events);
}

void PipelineFollower::follow_edit(const Catalog& catalog, EventQueue& events) {
  try {
    std::unique_ptr<const Plan> next = plan_edit_if_it_fits(catalog);
    if (!next && edit_ == config_) return;
    state_->replace(next ? std::move(next) : plan_edit(catalog, /*may_keep_ops=*/true));
    if (std::exchange(config_, edit_) != edit_) weights_ = {config_->constants, files_of_edit_};
    note_first_versions();
    bool is_on_offer = true;
    for (size_t node = 0; node < config_->nodes.size(); ++node) {
      is_on_offer &=
          !candidates_to_succeed(running().ops[node], needs_of(node), catalog, search_path(*config_, catalog.own_path))
               .empty();
    }
    if (is_on_offer) edit_.reset();
    last_complaint_.clear();
    events.post({Event::Kind::swapped, config_->source, "to its edited file"});
  } catch (const Error& error) {
    complain(error.what(), events);
  }
}

void PipelineFollower::follow_weights(EventQueue& events) {
  try {
    require_values(weights_.constants);
    require_same_types(config_->constants, weights_.constants);
    const std::shared_ptr<const PipelineConfig> next = with_constants(*config_, weights_.constants);
    state_->replace(std::make_unique<const Plan>(next, running().ops, running().target));
    if (edit_ == config_) edit_ = next;
    config_ = next;
    weights_.are_new = false;
    events.post({Event::Kind::swapped, config_->source, "to its new constants"});
  } catch (const Error& error) {
    weights_.are_new = error.kind() == ErrorKind::out_of_memory;
    if (weights_.are_new) return complain(error.what(), events);
    events.post({Event::Kind::rejected, config_->source, error.what()});
  }
}

void PipelineFollower::follow_plugins(const Catalog& catalog, EventQueue& events) {
  try {
    std::vector<Event> refusals;
    std::vector<Op> ops = ops_for(*config_, catalog, [&](const SearchPath& path, const NodeConfig&, size_t node) {
      return successor_of(running().ops[node], needs_of(node), catalog, path, refusals);
    });
    if (ops == running().ops && !refusals.empty()) fail("{}", refusals[0].message);
    if (ops == running().ops) return;
    std::unique_ptr<const Plan> next = plan_with(std::move(ops));
    const Event change = change_event(running(), *next);
    state_->replace(std::move(next));
    events.post(change);
  } catch (const Error& error) {
    if (!edit_)
      complain(fmt::format("it keeps its plugins, since those that remain do not fit: {}", error.what()), events);
  }
}

void PipelineFollower::complain(const std::string& reason, EventQueue& events) {
  if (std::exchange(last_complaint_, reason) != reason) events.post({Event::Kind::rejected, config_->source, reason});
}

}  // namespace opdock
