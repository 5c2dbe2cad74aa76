// The one rule by which live ops and pipelines move from version to version.
#pragma once

#include "registry/catalog.h"

namespace opdock {

/// What a live op, or a pipeline's node, needs of any version that it moves to.
struct Needs {
  VersionRange range;  ///< If it allows any, the major version in use holds.
  bool cuda_kernels = false;
  /// What the calls were written for, which any version that it rolls back to must still cover.
  const PluginSchema* first_version = nullptr;
  /// If the calls are known, as a pipeline's are: throws unless they work on that op. They then decide on a roll-back
  /// to before the first version.
  std::function<void(const Op&)> try_calls{};
};

/// The versions of the same plugin within the range, with the best first.
std::vector<Op> candidates_to_succeed(const Op& current, const Needs& needs, const Catalog& catalog,
                                      const SearchPath& path);

/// Refuses a version that could break a call which works now.
void require_may_succeed(const Op& current, const Op& next, const Needs& needs);

/// The best candidate that may succeed `current`, or else `current`. `refusals` gets an event for each better one.
Op successor_of(const Op& current, const Needs& needs, const Catalog& catalog, const SearchPath& path,
                std::vector<Event>& refusals);

}  // namespace opdock
