// Which checks run in the helper, and in what order.
#include <set>

#include "check/checks.h"
#include "core/fail.h"
#include "core/wording.h"
#include "load/plugin_file.h"

namespace opdock::check {
namespace {

class Runner {
 public:
  explicit Runner(int first) : to_skip_(first) {}

  void run(const std::string& name, const std::function<Verdict()>& check) {
    if (to_skip_-- > 0) return;
    report(kBegin, name);
    Verdict verdict;
    try {
      verdict = check();
    } catch (const std::exception& error) {
      verdict = {Status::failed, error.what()};
    }
    report(name_of(verdict.status), verdict.message);
  }

  void skip(const std::string& name, const std::string& reason) {
    run(name, [&] { return Verdict{Status::skipped, reason}; });
  }

 private:
  int to_skip_;
};

void check_op(Runner& runner, const Op& op) {
  const auto run = [&](std::string_view what, Verdict (*check)(const Op&)) {
    runner.run(fmt::format("{}: {}", op.schema().name, what), [&] { return check(op); });
  };
  if (!op.schema().is_second_derivative) run("examples", check_examples);
  run("shape inference", check_shapes);
  run("memory", check_memory);
  const bool is_gradient = forward_of(op).has_value();
  if (is_gradient && !op.gradient()) return;
  if (op.gradient()) run(is_gradient ? "second derivatives" : "gradients", check_gradients);
  run("kernels agree", check_agreement);
  run("equal bits", check_repeatability);
  run("concurrent calls", check_concurrency);
  if (is_gradient) return;
  run("extreme values", check_extremes);
  if (op.schema().batch) run("batch", check_batch);
  if (!has_random_samples(op))
    runner.skip(op.schema().name + ": larger and empty inputs",
                "it describes no random inputs; see opdock/ext/samples.h");
}

void list_what_cannot_run(Runner& runner, const PluginSchema& plugin) {
  std::set<Isa> too_high;
  for (const OpSchema& op : plugin.ops) {
    for (const KernelSchema& kernel : op.kernels) {
      if (kernel.isa > best_isa()) too_high.insert(kernel.isa);
    }
  }
  for (const Isa isa : too_high)
    runner.skip(fmt::format("{} kernels", name_of(isa)),
                fmt::format("only up to {} can run here", name_of(best_isa())));
  if (!has_cuda_kernels(plugin)) return;
  const std::string no_cuda = why_unavailable(kCuda);
  no_cuda.empty() ? runner.skip("cuda memory", "guard pages do not reach a GPU; run compute-sanitizer")
                  : runner.skip("cuda kernels", no_cuda);
}

void compare_with(Runner& runner, const std::vector<Op>& ops, const std::filesystem::path& file) {
  std::vector<Op> earlier;
  report(kDoing, "loading the earlier version");
  try {
    earlier = load_ops(file);
  } catch (const Error& error) {
    return runner.run("the earlier version", [&] { return Verdict{Status::failed, error.what()}; });
  }
  const PluginSchema& before = earlier[0].plugin_schema();
  const PluginSchema& after = ops[0].plugin_schema();
  runner.run("schema changes", [&] { return check_schema_changes(before, after, schema_changes(earlier, ops)); });
  runner.run("version number", [&] { return check_version(before, after, schema_changes(earlier, ops)); });
  for (const Op& old : earlier) {
    const int index = index_of(after.ops, old.schema().name);
    if (index < 0) continue;
    runner.run(old.schema().name + ": results", [&] { return compare_results(old, ops[index]); });
    runner.run(old.schema().name + ": speed", [&] { return compare_speed(old, ops[index]); });
  }
}

}  // namespace

void run_checks(File copy, int first, const std::filesystem::path& earlier) {
  Runner runner(first);
  std::shared_ptr<Plugin> plugin;
  const auto load = [&] {
    report(kDoing, "loading");
    plugin = map_plugin(std::move(copy), "plugin");
    return Verdict{Status::passed, title_of(plugin->schema())};
  };
  runner.run("loading and consistent tables", load);
  if (first > 0) load();
  if (!plugin) return report(kEnd);

  runner.run("complete tables", [&] { return check_completeness(plugin->schema()); });
  runner.run("documentation", [&] { return check_documentation(plugin->schema()); });
  for (const Op& op : ops_of(plugin)) check_op(runner, op);
  list_what_cannot_run(runner, plugin->schema());
  if (!earlier.empty()) compare_with(runner, ops_of(plugin), earlier);
  runner.run("unloading", [&] {
    bool unloaded = false;
    plugin->on_unload([&](const PluginSchema& /*schema*/, bool unmapped) { unloaded = unmapped; });
    plugin.reset();
    return unloaded
               ? Verdict()
               : Verdict{
                     Status::failed,
                     "it stays mapped after dlclose; remove any -z nodelete, unique symbol or thread_local destructor"};
  });
  report(kEnd);
}

}  // namespace opdock::check
