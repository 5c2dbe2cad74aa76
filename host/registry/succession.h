// The one rule by which live ops and pipelines move from version to version.
#pragma once

#include "registry/catalog.h"

namespace opdock {

/// What a live op, or a pipeline's node, needs of any version that it moves to.
struct Needs {
  VersionRange range;  ///< If it allows any, the major version in use holds.
  bool cuda_kernels = false;
  /// What the calls were written for, which an older version must still cover. A pipeline has none, since planning
  /// tries its every call.
  const PluginSchema* first_version = nullptr;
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
