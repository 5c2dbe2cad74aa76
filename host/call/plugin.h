// A plugin as its calls see it: schemas, functions and hooks. Its code is unmapped when its last owner lets go.
#pragma once

#include <opdock/error.h>
#include <opdock/gradient_wiring.h>
#include <opdock/op.h>
#include <opdock/plugin.h>

#include <functional>

#include "core/fork.h"

namespace opdock {

/// The functions of one op. `kernels` is in the order of OpSchema::kernels.
struct OpCode {
  const opdock_op* table = nullptr;
  decltype(opdock_op::infer) infer = nullptr;
  std::vector<opdock_kernel> kernels;
  std::map<std::string, const void*, std::less<>> extensions;
  std::optional<GradientWiring> wiring;
};

struct PluginTables {
  PluginSchema schema;
  std::vector<OpCode> code;  ///< In the order of schema.ops.
  decltype(opdock_plugin::prepare) prepare = nullptr;
  decltype(opdock_plugin::release) release = nullptr;
};

/// Refuses a gradient op whose ports or attributes do not fit its op.
GradientWiring wire_gradient(const OpSchema& op, const OpSchema& gradient);

class Plugin {
 public:
  /// Told whether the code was really unmapped.
  using UnloadListener = std::function<void(const PluginSchema&, bool unmapped)>;

  /// `unmap` holds the library that the tables point into. It returns false if the loader keeps the code all the same.
  Plugin(PluginTables tables, std::function<bool()> unmap);
  Plugin(const Plugin&) = delete;
  Plugin& operator=(const Plugin&) = delete;
  ~Plugin();

  const PluginSchema& schema() const { return *schema_; }
  /// It does not keep the plugin loaded.
  const std::shared_ptr<const PluginSchema>& shared_schema() const { return schema_; }

  static Op op(std::shared_ptr<const Plugin> plugin, size_t index) { return {std::move(plugin), index}; }
  static const std::shared_ptr<const Plugin>& of(const Op& op) { return op.plugin_; }
  static const OpCode& code_of(const Op& op) { return op.plugin_->tables_.code[op.index_]; }

  void on_unload(UnloadListener listener) { on_unload_ = std::move(listener); }
  bool has_unload_listener() const { return on_unload_ != nullptr; }

  /// Runs the plugin's prepare hook, if it has not yet run for this device.
  void prepare(Device device) const;
  bool has_been_on_a_gpu() const { return has_been_on_a_gpu_; }

 private:
  PluginTables tables_;
  std::function<bool()> unmap_;
  std::shared_ptr<const PluginSchema> schema_;
  UnloadListener on_unload_;
  mutable ForkSafeMutex preparing_;
  mutable std::vector<Device> prepared_;
  mutable std::atomic<bool> has_been_on_a_gpu_ = false;
};

/// Prepares the op's plugin, unless the op has no kernel for the device. It comes before any other call of the ABI.
void prepare_for(const Op& op, Device device);

std::vector<Op> ops_of(const std::shared_ptr<const Plugin>& plugin);
/// Such as "huber_loss 1.0.0".
std::string title_of(const PluginSchema& plugin);
bool has_cuda_kernels(const PluginSchema& plugin);

/// Where a plugin's function may write why it failed.
class ErrorBuffer {
 public:
  ErrorBuffer() { message_[0] = '\0'; }
  ErrorBuffer(const ErrorBuffer&) = delete;
  ErrorBuffer& operator=(const ErrorBuffer&) = delete;

  opdock_error* table() { return &table_; }
  /// Throws the message, and clears it.
  [[noreturn]] void raise(ErrorKind kind);

 private:
  char message_[1024];
  opdock_error table_{sizeof(opdock_error), sizeof message_, message_};
};

}  // namespace opdock
