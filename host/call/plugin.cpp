#include "call/plugin.h"

#include <cstring>

#include "core/backend.h"
#include "core/fail.h"

namespace opdock {
namespace {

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

}  // namespace

Plugin::Plugin(PluginTables tables, std::function<bool()> unmap)
    : tables_(std::move(tables)),
      unmap_(std::move(unmap)),
      schema_(std::make_shared<const PluginSchema>(std::move(tables_.schema))) {}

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
  const bool unmapped = unmap_();
  if (on_unload_) ignoring_failure([&] { on_unload_(*schema_, unmapped); });
}

void Plugin::prepare(Device device) const {
  const std::lock_guard lock(preparing_);
  if (std::ranges::count(prepared_, device) > 0) return;
  const DeviceScope scope(device);
  ErrorBuffer error;
  const opdock_device_context context = context_of(device, error);
  if (tables_.prepare && tables_.prepare(&context) != OPDOCK_OK) {
    within(fmt::format("it cannot prepare for {}", device.name()), [&] { error.raise(ErrorKind::device_failure); });
  }
  prepared_.push_back(device);
  if (!device.is_cpu()) has_been_on_a_gpu_ = true;
}

void prepare_for(const Op& op, Device device) {
  if (std::ranges::count(op.schema().kernels, device.kind, &KernelSchema::device) > 0) Plugin::of(op)->prepare(device);
}

std::vector<Op> ops_of(const std::shared_ptr<const Plugin>& plugin) {
  std::vector<Op> ops;
  ops.reserve(plugin->schema().ops.size());
  for (size_t index = 0; index < plugin->schema().ops.size(); ++index) ops.push_back(Plugin::op(plugin, index));
  return ops;
}

std::string title_of(const PluginSchema& plugin) { return plugin.name + " " + plugin.version.text(); }

bool has_cuda_kernels(const PluginSchema& plugin) {
  return std::ranges::any_of(plugin.ops, [](const OpSchema& op) {
    return std::ranges::count(op.kernels, DeviceKind::cuda, &KernelSchema::device) > 0;
  });
}

void ErrorBuffer::raise(ErrorKind kind) {
  const std::string message(message_, strnlen(message_, sizeof message_));
  message_[0] = '\0';
  throw Error(kind, message.empty() ? "the plugin failed, and gave no reason" : message);
}

}  // namespace opdock
