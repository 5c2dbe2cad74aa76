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
  static VersionRange same_major_as(Version version) { return VersionRange({version.major}); }

  bool is_any() const { return leading_.empty(); }
  bool contains(Version version) const;
  std::string text() const;

 private:
  explicit VersionRange(std::vector<uint32_t> leading) : leading_(std::move(leading)) {}
  std::vector<uint32_t> leading_;
};

}  // namespace opdock
