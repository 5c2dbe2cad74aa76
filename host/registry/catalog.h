// Which plugin each file gives at one moment, and so which version answers to a name. Once published, a catalog never
// changes, and any threads may read it.
#pragma once

#include <opdock/event.h>

#include "registry/scanner.h"
#include "registry/version_range.h"

namespace opdock {

struct Listing {
  Place place;
  std::filesystem::path file;
  Offer offer;                             ///< What the file holds. It may still be refused beside the others.
  std::shared_ptr<const Build> serving{};  ///< That, or else the file's last good content.
  std::string refusal{};                   ///< Why what it holds does not serve.
  std::string last_rejection{};
  std::set<std::string, std::less<>> contested_ops{};  ///< Another plugin has as good a claim to them.

  bool is_rejected() const { return !refusal.empty() && offer.state >= Offer::State::refused; }
};

struct Catalog {
  SearchPath own_path;  ///< The registry's. A pipeline's places come before it.
  SearchPath places;    ///< All that are searched.
  std::vector<Listing> listings{};
  std::map<std::pair<std::string, std::string>, size_t> positions{};  ///< By place and file.

  Listing& add(Listing listing);
  const Listing* listing_like(const Listing& other) const;

  /// The newest first; between equals, that of the earliest place.
  std::vector<Op> matches(const SearchPath& path, std::string_view op, const VersionRange& range) const;
  /// The first of those. It says what there is instead, and refuses an op that two plugins lay claim to.
  Op require(const SearchPath& path, std::string_view op, const VersionRange& range) const;
  std::vector<PluginFile> files(const SearchPath& path) const;
};

/// The files that were loaded, rejected or removed.
std::vector<Event> events_between(const Catalog& before, const Catalog& after);

}  // namespace opdock
