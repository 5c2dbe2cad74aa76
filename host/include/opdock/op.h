// One operator of a loaded plugin, called on its own.
#pragma once

#include <opdock/executor.h>
#include <opdock/gradient_wiring.h>
#include <opdock/schema.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace opdock {

class Plugin;

struct CallOptions {
  Device device = kCpu;
  int threads = 1;
  std::optional<Isa> isa{};              ///< The highest to use; best_isa() by default.
  std::shared_ptr<Executor> executor{};  ///< In place of `threads`, for which each call starts threads of its own.

  bool operator==(const CallOptions&) const = default;
};

/// A handle that keeps its plugin loaded. Any threads may use it at once.
class Op {
 public:
  const OpSchema& schema() const;
  const PluginSchema& plugin_schema() const;
  /// Such as "huber_loss 1.0.0".
  std::string title() const;
  /// From the same version of the same plugin.
  std::optional<Op> gradient() const;
  /// Null if it has no gradient op. It lives as long as the op.
  const GradientWiring* gradient_wiring() const;

  /// Checks everything, runs the op and waits for it. It returns, on the CPU, the named `outputs`; by default, all
  /// that are not intermediates.
  Tensors call(const Tensors& inputs, const Attributes& attributes = {}, const std::vector<std::string>& outputs = {},
               const CallOptions& options = {}) const;

  bool operator==(const Op&) const = default;

 private:
  friend class Plugin;
  Op(std::shared_ptr<const Plugin> plugin, size_t index) : plugin_(std::move(plugin)), index_(index) {}

  std::shared_ptr<const Plugin> plugin_;
  size_t index_;
};

/// Loads one file that the caller trusts, with no helper process and no watching. A Host is the safer way.
std::vector<Op> load_ops(const std::filesystem::path& file);

}  // namespace opdock
