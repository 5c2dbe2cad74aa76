// Decides which of the plugins that passed their trials may serve, beside each other and the live pipelines. It
// remembers no refusal, so one ends with its cause.
#pragma once

#include "registry/catalog.h"

namespace opdock {

/// Given a catalog in which the candidate serves, it throws if a live pipeline would suffer.
using Vet = std::function<void(const Catalog&, const Plugin& candidate)>;

/// `before` gives only each file's last good content, which serves on while the file holds something that is refused.
Catalog admit(const Scanner& scanner, const SearchPath& own_path, const SearchPath& places, const Catalog& before,
              const Vet& vet);

}  // namespace opdock
