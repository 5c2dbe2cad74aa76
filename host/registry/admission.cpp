#include "registry/admission.h"

#include "core/fail.h"

namespace opdock {
namespace {

// Gives each op's name to one plugin. Several versions of that plugin may offer it.
class Claims {
 public:
  explicit Claims(const Catalog& before) {
    for (const Listing& listing : before.listings) {
      if (listing.serving && listing.serving->is_in_use()) in_use_.insert(listing.serving->schema().name);
    }
  }

  /// Lower is stronger: a plugin that is in use, one that its file still holds, one of our own, an earlier place.
  auto rank_of(const Listing& listing) const {
    return std::tuple(!in_use_.contains(listing.serving->schema().name), listing.serving != listing.offer.build,
                      !listing.place.is_our_own, listing.place.lateness);
  }

  /// For what the listing serves. The strongest must come first. Returns why not, if it gets no names.
  std::string claim(Listing& listing) {
    const PluginSchema& plugin = listing.serving->schema();
    std::string refusal;
    for (const OpSchema& op : plugin.ops) {
      const auto owned = owners_.find(op.name);
      if (owned == owners_.end() || owned->second->serving->schema().name == plugin.name) continue;
      const Listing& owner = *owned->second;
      if (listing.serving == listing.offer.build && rank_of(owner) == rank_of(listing))
        listing.contested_ops.insert(op.name);
      if (!refusal.empty()) continue;
      refusal = fmt::format("its plugin {} offers the op {}, which the plugin {} in {} owns", plugin.name, op.name,
                            owner.serving->schema().name, owner.file.string());
    }
    for (size_t index = 0; refusal.empty() && index < plugin.ops.size(); ++index)
      owners_.try_emplace(plugin.ops[index].name, &listing);
    return refusal;
  }

 private:
  std::set<std::string> in_use_;
  std::map<std::string, const Listing*> owners_;
};

std::shared_ptr<const Build> last_good_content(const Listing& listing, const Catalog& before) {
  const Listing* const old = listing.offer.state == Offer::State::no_candidate ? nullptr : before.listing_like(listing);
  return old ? old->serving : nullptr;
}

void vet_arrivals(Catalog& catalog, const Vet& vet) {
  for (Listing& listing : catalog.listings) {
    if (!listing.offer.build || listing.offer.build == listing.serving) continue;
    std::shared_ptr<const Build> last_good = std::exchange(listing.serving, listing.offer.build);
    try {
      vet(catalog, *listing.serving->plugin);
    } catch (const Error& error) {
      listing.serving = std::move(last_good);
      listing.refusal = error.what();
    }
  }
}

void settle_clashes(Catalog& catalog, const Catalog& before) {
  Claims claims(before);
  std::vector<Listing*> claimants;
  for (Listing& listing : catalog.listings) {
    if (listing.serving) claimants.push_back(&listing);
  }
  std::ranges::stable_sort(claimants, {}, [&](const Listing* listing) { return claims.rank_of(*listing); });
  for (Listing* listing : claimants) {
    const std::string refusal = claims.claim(*listing);
    if (refusal.empty()) continue;
    if (listing->refusal.empty()) listing->refusal = refusal;
    listing->serving = last_good_content(*listing, before);
    if (listing->serving && !claims.claim(*listing).empty()) listing->serving = nullptr;
  }
}

}  // namespace

Catalog admit(const Scanner& scanner, const SearchPath& own_path, const SearchPath& places, const Catalog& before,
              const Vet& vet) {
  Catalog catalog{own_path, places};
  scanner.for_each_offer([&](const Place& place, const std::filesystem::path& file, const Offer& offer) {
    if (std::ranges::count(places, place.path, &Place::path) == 0) return;
    Listing& listing = catalog.add({place, file, offer});
    listing.serving = last_good_content(listing, before);
    listing.refusal = offer.reason;
  });
  vet_arrivals(catalog, vet);
  settle_clashes(catalog, before);
  for (Listing& listing : catalog.listings) {
    if (listing.offer.state == Offer::State::no_candidate) continue;
    const Listing* const old = before.listing_like(listing);
    listing.last_rejection = listing.is_rejected() ? listing.refusal : old ? old->last_rejection : "";
  }
  return catalog;
}

}  // namespace opdock
