// What the fuzz targets share. A target may throw an Error, which is a refusal. Anything else is a finding.
#pragma once

#include <opdock/host.h>

#include <string_view>

#include "core/file.h"

namespace opdock::fuzzing {

/// Each target defines it.
void try_input(std::string_view bytes);

/// It never unloads a plugin, since libFuzzer keeps pointers into each.
Host& host();

/// Takes the first byte off, as a choice among `count`. Digits choose by their value, to keep inputs readable.
size_t take_choice(std::string_view& bytes, size_t count);

/// Ends the run with a finding.
void require(bool holds, std::string_view what);

/// A model of the tests' fixtures, and a data file for it.
struct StoredModel {
  std::filesystem::path model;
  std::filesystem::path data;
};

/// In the order of their names.
const std::vector<StoredModel>& stored_models();

class MemoryFile {
 public:
  explicit MemoryFile(std::string_view bytes);
  std::filesystem::path path() const;

 private:
  File file_;
};

}  // namespace opdock::fuzzing
