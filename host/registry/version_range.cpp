#include "registry/version_range.h"

#include <fmt/ranges.h>

#include <array>
#include <charconv>

#include "core/fail.h"
#include "core/wording.h"

namespace opdock {

VersionRange VersionRange::parse(std::string_view text) {
  std::vector<uint32_t> leading;
  const char* const end = text.data() + text.size();
  for (const char* at = text.data(); leading.size() < 3;) {
    const auto [next, error] = std::from_chars(at, end, leading.emplace_back());
    if (error != std::errc()) break;
    if (next == end) return VersionRange(leading);
    if (*next != '.') break;
    at = next + 1;
  }
  fail(R"({} is no version; write one as "1", "1.2" or "1.2.3")", in_quotes(text));
}

bool VersionRange::contains(Version version) const {
  const std::array parts = {version.major, version.minor, version.patch};
  return std::equal(leading_.begin(), leading_.end(), parts.begin());
}

std::string VersionRange::text() const { return fmt::to_string(fmt::join(leading_, ".")); }

}  // namespace opdock
