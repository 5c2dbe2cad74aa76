#include "plugins/plugin.h"

#include <cstring>

#include "core/backend.h"
#include "core/fail.h"
#include "plugins/elf.h"

namespace opdock {
namespace {

constexpr const char* kEntry = "opdock_plugin_entry";

opdock_device_context context_of(Device device, ErrorBuffer& error) {
  return {sizeof(opdock_device_context), static_cast<opdock_device>(device.kind), device.index, error.table()};
}

// For a destructor, which has nobody to tell.
template <class Action>
void ignoring_failure(const Action& action) noexcept {
  try {
    action();
  } catch (const std::exception&) {
    return;
  }
}

PluginTables tables_of(const MappedLibrary& library) {
  void* const entry = library.symbol(kEntry);
  if (!entry) fail("it is no opdock plugin: it does not export {}", kEntry);
  return read_tables(reinterpret_cast<decltype(&opdock_plugin_entry)>(entry)());
}

}  // namespace

Plugin::Plugin(File copy, const std::filesystem::path& file) : library_(std::move(copy)), tables_(tables_of(library_)) {
  tables_.schema.file = file;
  schema_ = std::make_shared<const PluginSchema>(std::move(tables_.schema));
}

Plugin::~Plugin() {
  for (const Device device : prepared_) {
    if (!tables_.release) break;
    // The hook is promised its device, so one that can no longer be selected goes without.
    ignoring_failure([&] {
      const DeviceScope scope(device);
      ErrorBuffer unused;
      const opdock_device_context context = context_of(device, unused);
      tables_.release(&context);
    });
  }
  const bool unmapped = library_.unload();
  if (on_unload_) ignoring_failure([&] { on_unload_(*schema_, unmapped); });
}

void Plugin::prepare(Device device) const {
  const std::lock_guard lock(preparing_);
  if (std::ranges::count(prepared_, device) > 0) return;
  const DeviceScope scope(device);
  ErrorBuffer error;
  const opdock_device_context context = context_of(device, error);
  if (tables_.prepare && tables_.prepare(&context) != OPDOCK_OK) {
    within(fmt::format("it cannot prepare for {}", device.name()), [&] { error.raise(); });
  }
  prepared_.push_back(device);
}

std::vector<Op> ops_of(const std::shared_ptr<const Plugin>& plugin) {
  std::vector<Op> ops;
  for (size_t index = 0; index < plugin->schema().ops.size(); ++index) ops.push_back(Plugin::op(plugin, index));
  return ops;
}

std::string title_of(const PluginSchema& plugin) { return plugin.name + " " + plugin.version.text(); }

bool has_cuda_kernels(const PluginSchema& plugin) {
  return std::ranges::any_of(plugin.ops, [](const OpSchema& op) {
    return std::ranges::count(op.kernels, DeviceKind::cuda, &KernelSchema::device) > 0;
  });
}

File checked(PrivateCopy copy) {
  const ElfFacts facts = read_elf(copy.bytes());
  // Another kind of library must not get to run its initialisers.
  if (std::ranges::count(facts.exports, kEntry) == 0) fail("it is no opdock plugin: it does not export {}", kEntry);
  require_reloadable(facts);
  return copy.take_file();
}

std::vector<Op> load_ops(const std::filesystem::path& file) {
  return within(file.string(), [&] {
    return ops_of(std::make_shared<const Plugin>(checked({File::open(file), kLargestPlugin, file}), file));
  });
}

void ErrorBuffer::raise() {
  const std::string message(message_, strnlen(message_, sizeof message_));
  message_[0] = '\0';
  throw Error(message.empty() ? "the plugin failed, and gave no reason" : message);
}

}  // namespace opdock
