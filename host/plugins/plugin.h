// A loaded plugin. Its code is unmapped when its last owner lets go.
#pragma once

#include <opdock/op.h>

#include <functional>
#include <mutex>

#include "plugins/image.h"
#include "plugins/tables.h"

namespace opdock {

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
  const OpCode& code(size_t op) const { return tables_.code[op]; }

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

inline const OpCode& code_of(const Op& op) { return op.plugin()->code(op.index()); }
std::vector<Op> ops_of(const std::shared_ptr<const Plugin>& plugin);
/// Such as "huber_loss 1.0.0".
std::string title_of(const PluginSchema& plugin);

/// Checks a plugin file's bytes, and makes their private copy.
File checked_copy(std::string_view bytes, const std::filesystem::path& file);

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
