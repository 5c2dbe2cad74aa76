#include "registry/catalog.h"

#include "core/fail.h"
#include "core/wording.h"

namespace opdock {
namespace {

std::vector<const Listing*> listings_on(const Catalog& catalog, const SearchPath& path) {
  std::vector<const Listing*> found;
  for (const Place& place : without_repeats(path)) {
    for (const Listing& listing : catalog.listings) {
      if (listing.place.path.native() == place.path.native()) found.push_back(&listing);
    }
  }
  return found;
}

}  // namespace

Listing& Catalog::add(Listing listing) {
  positions.try_emplace({listing.place.path, listing.file}, listings.size());
  return listings.emplace_back(std::move(listing));
}

const Listing* Catalog::listing_like(const Listing& other) const {
  const auto found = positions.find({other.place.path, other.file});
  return found == positions.end() ? nullptr : &listings[found->second];
}

std::vector<Op> Catalog::matches(const SearchPath& path, std::string_view op, const VersionRange& range) const {
  std::vector<Op> found;
  for (const Listing* listing : listings_on(*this, path)) {
    if (!listing->serving || !range.contains(listing->serving->schema().version)) continue;
    const int index = index_of(listing->serving->schema().ops, op);
    if (index >= 0) found.push_back(Plugin::op(listing->serving->plugin, index));
  }
  std::ranges::stable_sort(found, std::greater(), [](const Op& each) { return each.plugin_schema().version; });
  return found;
}

Op Catalog::require(const SearchPath& path, std::string_view op, const VersionRange& range) const {
  const std::vector<const Listing*> searched = listings_on(*this, path);
  for (const Listing* listing : searched) {
    if (listing->contested_ops.contains(op))
      fail(ErrorKind::not_found, "{} is ambiguous: {}: {}", op, listing->file.string(), listing->refusal);
  }
  if (const std::vector<Op> found = matches(path, op, range); !found.empty()) return found[0];

  std::set<std::string> ops;
  std::set<Version> versions;
  std::string skipped;
  bool skipped_namesake = false;
  for (const Listing* listing : searched) {
    if (!listing->refusal.empty() && (listing->file.extension() == ".so" || listing->file == listing->place.path)) {
      skipped += fmt::format("\n  skipped {}: {}", listing->file.string(), listing->refusal);
      skipped_namesake |= listing->file.stem() == op;
    }
    if (!listing->serving) continue;
    for (const OpSchema& offered : listing->serving->schema().ops) {
      ops.insert(offered.name);
      if (offered.name == op) versions.insert(listing->serving->schema().version);
    }
  }
  if (versions.empty() && skipped_namesake) {
    fail(ErrorKind::not_found, "no plugin on the search path offers the op {}, because its file was refused{}",
         in_quotes(op), skipped);
  }
  if (versions.empty()) {
    fail(ErrorKind::not_found,
         "no plugin on the search path offers the op {}{}{}\n  a plugin of your own needs --plugins or "
         "OPDOCK_PLUGIN_PATH",
         in_quotes(op), suggestion(op, {ops.begin(), ops.end()}), skipped);
  }
  fail(ErrorKind::not_found, "no version of {} matches \"{}\"; found {}{}", op, range.text(),
       listed(texts_of(versions, &Version::text)), skipped);
}

std::vector<PluginFile> Catalog::files(const SearchPath& path) const {
  std::vector<PluginFile> all;
  for (const Listing* listing : listings_on(*this, path)) {
    all.push_back({listing->file, listing->serving ? listing->serving->plugin->shared_schema() : nullptr,
                   listing->refusal, listing->last_rejection});
  }
  return all;
}

std::vector<Event> events_between(const Catalog& before, const Catalog& after) {
  std::vector<Event> events;
  for (const Listing& old : before.listings) {
    if (!old.serving || std::ranges::count(after.places, old.place.path, &Place::path) == 0) continue;
    const Listing* const now = after.listing_like(old);
    if (!now || now->offer.state == Offer::State::no_candidate)
      events.push_back({Event::Kind::removed, old.file, title_of(old.serving->schema())});
  }
  for (const Listing& now : after.listings) {
    if (now.offer.state == Offer::State::no_candidate) continue;
    const Listing* const old = before.listing_like(now);
    if (now.serving && (!old || old->serving != now.serving))
      events.push_back({Event::Kind::loaded, now.file, title_of(now.serving->schema())});
    if (now.is_rejected() && (!old || old->refusal != now.refusal || old->offer.content != now.offer.content))
      events.push_back({Event::Kind::rejected, now.file, now.refusal});
  }
  return events;
}

}  // namespace opdock
