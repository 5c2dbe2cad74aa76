#include "load/elf.h"

#include <elf.h>

#include <algorithm>
#include <cstring>

#include "core/fail.h"
#include "core/wording.h"

namespace opdock {
namespace {

#if defined(__x86_64__)
constexpr int kThisMachine = EM_X86_64;
#elif defined(__aarch64__)
constexpr int kThisMachine = EM_AARCH64;
#endif

std::string machine_name(int machine) {
  if (machine == EM_X86_64) return "x86-64";
  return machine == EM_AARCH64 ? "64-bit Arm" : fmt::format("ELF machine {}", machine);
}

std::string_view part(std::string_view bytes, uint64_t offset, uint64_t size) {
  if (offset > bytes.size() || size > bytes.size() - offset) {
    fail("it is cut short or damaged: it has {} bytes, but names {} bytes at offset {}", bytes.size(), size, offset);
  }
  return bytes.substr(offset, size);
}

template <class Record>
std::vector<Record> records(std::string_view bytes) {
  constexpr size_t kMostRecords = size_t{1} << 17;
  if (bytes.size() / sizeof(Record) > kMostRecords)
    fail("its dynamic tables have more entries than the limit of {}", kMostRecords);
  std::vector<Record> all(bytes.size() / sizeof(Record));
  std::copy_n(bytes.data(), all.size() * sizeof(Record), reinterpret_cast<char*>(all.data()));
  return all;
}

std::string string_at(std::string_view strings, uint64_t offset) {
  constexpr size_t kLongestName = 1024;
  if (offset >= strings.size()) fail("it is damaged: a name lies outside its string table");
  const std::string_view rest = strings.substr(offset, kLongestName);
  return std::string(rest.substr(0, rest.find('\0')));
}

Elf64_Ehdr read_header(std::string_view bytes) {
  if (bytes.empty()) fail("it is empty");
  if (!std::string_view(ELFMAG).starts_with(bytes.substr(0, SELFMAG))) fail("it is not an ELF shared library");
  const Elf64_Ehdr header = records<Elf64_Ehdr>(part(bytes, 0, sizeof(Elf64_Ehdr)))[0];
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB) {
    fail("it was built for another architecture, which is 32-bit or big-endian");
  }
  if (header.e_machine != kThisMachine) {
    fail("it was built for another architecture: {}, and this is {}", machine_name(header.e_machine),
         machine_name(kThisMachine));
  }
  if (header.e_type != ET_DYN) fail("it is an ELF file, but not a shared library");
  return header;
}

void read_symbols(std::string_view table, std::string_view strings, ElfFacts& facts) {
  for (const Elf64_Sym& symbol : records<Elf64_Sym>(table)) {
    const int binding = ELF64_ST_BIND(symbol.st_info);
    if (binding == STB_LOCAL) continue;
    const std::string name = string_at(strings, symbol.st_name);
    (symbol.st_shndx == SHN_UNDEF ? facts.imports : facts.exports).push_back(name);
    if (binding == STB_GNU_UNIQUE) facts.unique_exports.push_back(name);
  }
}

void read_dynamic(std::string_view table, std::string_view strings, ElfFacts& facts) {
  for (const Elf64_Dyn& entry : records<Elf64_Dyn>(table)) {
    const uint64_t value = entry.d_un.d_val;
    if (entry.d_tag == DT_NEEDED) facts.needed_libraries.push_back(string_at(strings, value));
    if (entry.d_tag == DT_FLAGS) facts.static_tls = (value & DF_STATIC_TLS) != 0;
  }
}

bool is_of_standard_library(std::string_view symbol) {
  return symbol.starts_with("_ZSt") || symbol.starts_with("_ZNSt") || symbol.starts_with("_ZZNSt") ||
         symbol.starts_with("_ZZNKSt");
}

}  // namespace

ElfFacts read_elf(std::string_view bytes) {
  const Elf64_Ehdr header = read_header(bytes);
  for (const auto& segment : records<Elf64_Phdr>(part(bytes, header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr)))) {
    part(bytes, segment.p_offset, segment.p_filesz);
  }
  const auto sections = records<Elf64_Shdr>(part(bytes, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr)));
  const auto content = [&](const Elf64_Shdr& section) { return part(bytes, section.sh_offset, section.sh_size); };

  ElfFacts facts;
  for (const auto& [type, read] : {std::pair(SHT_DYNSYM, &read_symbols), std::pair(SHT_DYNAMIC, &read_dynamic)}) {
    const auto section = std::ranges::find(sections, type, &Elf64_Shdr::sh_type);
    if (section == sections.end() || section->sh_link >= sections.size()) {
      fail("it is damaged or unfinished: it has no dynamic sections");
    }
    read(content(*section), content(sections[section->sh_link]), facts);
  }
  return facts;
}

bool is_openmp(std::string_view library) {
  return library.starts_with("libgomp.") || library.starts_with("libomp.") || library.starts_with("libiomp5.");
}

void require_reloadable(const ElfFacts& facts) {
  if (facts.static_tls) {
    fail("it uses static TLS, which runs out after a few loads; build it without -ftls-model=initial-exec");
  }
  // The standard library's are constants, the same in every version.
  const auto shared = std::ranges::find_if_not(facts.unique_exports, is_of_standard_library);
  if (shared != facts.unique_exports.end()) {
    fail(
        "it exports the unique symbol {}, which its versions would share; export opdock_plugin_entry alone, as "
        "opdock_add_plugin() does",
        in_quotes(*shared));
  }
  if (std::ranges::any_of(facts.needed_libraries, is_openmp)) {
    fail("it uses OpenMP, whose threads crash when it is unloaded; use the host's parallel_for");
  }
}

}  // namespace opdock
