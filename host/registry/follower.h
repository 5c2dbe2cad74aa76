// What the registry knows of a pipeline: it has places of its own, may refuse a plugin, and may be edited.
#pragma once

#include "registry/catalog.h"
#include "registry/events.h"

namespace opdock {

/// Only the thread that holds the reloader's lock calls it.
class Follower {
 public:
  virtual ~Follower() = default;

  /// Its own places, and those of the registry that it allows more of. With `after_edit`, only the edit's.
  virtual SearchPath places(const SearchPath& own_path, bool after_edit) const = 0;
  virtual Device device() const = 0;
  /// Its own, and those of its constants.
  virtual std::vector<std::filesystem::path> files() const = 0;

  /// Returns false if one of its files is still being written.
  virtual bool read_edit(EventQueue& events) = 0;
  virtual bool has_edit() const = 0;
  /// Whether the edit plans with what the catalog has, as it would in a new process.
  virtual bool edit_fits(const Catalog& catalog) const = 0;

  /// See Vet.
  virtual void vet(const Catalog& catalog, const Plugin& candidate) const = 0;
  /// Moves to its edit, to new constants, and to the best versions.
  virtual void follow(const Catalog& catalog, EventQueue& events) = 0;
  /// Lets go of the old versions that no run is using. Returns whether any remain.
  virtual bool free_retired() = 0;
};

}  // namespace opdock
