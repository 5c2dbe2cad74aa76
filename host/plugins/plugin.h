// A loaded plugin. Its code is unmapped when its last owner lets go.
#pragma once

#include <opdock/op.h>

#include <functional>
#include <mutex>

#include "plugins/mapped_library.h"
#include "plugins/private_copy.h"
#include "plugins/tables.h"

namespace opdock {

inline constexpr size_t kLargestPlugin = size_t{1} << 30;

class Plugin {
 public:
  /// Told whether the code was really unmapped.
  using UnloadListener = std::function<void(const PluginSchema&, bool unmapped)>;

  /// `copy` is the private copy of `file`.
  Plugin(File copy, const std::filesystem::path& file);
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

  /// Runs the plugin's prepare hook, if it has not yet run for this device.
  void prepare(Device device) const;

 private:
  MappedLibrary library_;
  PluginTables tables_;
  std::shared_ptr<const PluginSchema> schema_;
  UnloadListener on_unload_;
  mutable std::mutex preparing_;
  mutable std::vector<Device> prepared_;
};

std::vector<Op> ops_of(const std::shared_ptr<const Plugin>& plugin);
/// Such as "huber_loss 1.0.0".
std::string title_of(const PluginSchema& plugin);
bool has_cuda_kernels(const PluginSchema& plugin);

/// Refuses a copy that is no plugin, or that could not be reloaded.
File checked(PrivateCopy copy);

/// Where a plugin's function may write why it failed.
class ErrorBuffer {
 public:
  ErrorBuffer() { message_[0] = '\0'; }
  ErrorBuffer(const ErrorBuffer&) = delete;
  ErrorBuffer& operator=(const ErrorBuffer&) = delete;

  opdock_error* table() { return &table_; }
  /// Throws the message, and clears it.
  [[noreturn]] void raise();

 private:
  char message_[1024];
  opdock_error table_{sizeof(opdock_error), sizeof message_, message_};
};

}  // namespace opdock
