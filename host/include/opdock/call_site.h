// One node of a framework's graph. Its attributes and outputs are fixed, while its shapes and its op's version vary.
#pragma once

#include <opdock/bound_call.h>

#include <memory>
#include <string_view>

namespace opdock {

/// From a JSON object, which is how an attribute of any type passes whole through a framework's own. A number that is
/// not finite is the text "NaN", "Infinity" or "-Infinity".
Attributes attributes_from_json(const OpSchema& op, std::string_view json);

/// Any threads may use it at once. It keeps the version of its last call loaded.
class CallSite {
 public:
  /// `outputs` are as in a CallSignature.
  CallSite(Attributes attributes, std::vector<std::string> outputs);
  CallSite(CallSite&&) noexcept;
  CallSite& operator=(CallSite&&) noexcept;
  ~CallSite();

  /// A recent call is found again.
  std::shared_ptr<const BoundCall> bind(const Op& op, std::span<const std::optional<TypeView>> inputs,
                                        const CallOptions& options);
  // These two are as BoundCall::run, and bring their own fault records.
  /// On a GPU, it waits for the stream, and so reports bad data as the CPU does.
  void run_and_wait(const BoundCall& call, BoundCall::Memory memory);
  /// On a GPU, it only queues work. Bad data then spoils its results, and a later call throws.
  void start(const BoundCall& call, BoundCall::Memory memory);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace opdock
