// What can be learnt about a shared library without running it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace opdock {

struct ElfFacts {
  std::vector<std::string> needed_libraries;
  std::vector<std::string> exports;
  std::vector<std::string> unique_exports;  ///< STB_GNU_UNIQUE: the process keeps one copy, and never unloads it.
  std::vector<std::string> imports;
  bool static_tls = false;
};

/// Refuses anything but a whole shared library for this machine.
ElfFacts read_elf(std::string_view bytes);

bool is_openmp(std::string_view library);

/// Refuses a library that would harm the process once several versions of it had been loaded.
void require_reloadable(const ElfFacts& facts);

}  // namespace opdock
