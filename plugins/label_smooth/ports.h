// Where each port and attribute stands in the schemas of plugin.cpp.
#pragma once

namespace smooth {
enum Input { kX, kPrior, kUpstream };
enum Attribute { kEpsilon };
}  // namespace smooth

namespace entropy {
enum Input { kLogits, kLabel, kPrior, kUpstream };
enum Attribute { kEpsilon, kIgnoreIndex, kReduction };
}  // namespace entropy
