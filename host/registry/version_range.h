// Which versions a node accepts.
#pragma once

#include <opdock/schema.h>

#include <string>
#include <vector>

namespace opdock {

class VersionRange {
 public:
  /// Any version.
  VersionRange() = default;
  /// From "1", "1.2" or "1.2.3".
  static VersionRange parse(std::string_view text);

  /// Itself, unless it allows any version.
  VersionRange or_major_of(Version version) const { return leading_.empty() ? VersionRange({version.major}) : *this; }
  bool contains(Version version) const;
  std::string text() const;

 private:
  explicit VersionRange(std::vector<uint32_t> leading) : leading_(std::move(leading)) {}
  std::vector<uint32_t> leading_;
};

}  // namespace opdock
