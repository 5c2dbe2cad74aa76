#include "load/plugin_file.h"

#include "core/fail.h"
#include "load/elf.h"
#include "load/mapped_library.h"
#include "load/tables.h"

namespace opdock {
namespace {

constexpr const char* kEntry = "opdock_plugin_entry";

[[noreturn]] void refuse_other_library() {
  fail(ErrorKind::bad_file, "it is no opdock plugin: it does not export {}", kEntry);
}

}  // namespace

File checked(PrivateCopy copy) {
  blaming(ErrorKind::bad_file, [&] {
    const ElfFacts facts = read_elf(copy.bytes());
    // Another kind of library must not get to run its initialisers.
    if (std::ranges::count(facts.exports, kEntry) == 0) refuse_other_library();
    require_reloadable(facts);
  });
  return copy.take_file();
}

std::shared_ptr<Plugin> map_plugin(File copy, const std::filesystem::path& file) {
  const auto library = std::make_shared<MappedLibrary>(std::move(copy));
  const auto entry = reinterpret_cast<decltype(&opdock_plugin_entry)>(library->symbol(kEntry));
  if (!entry) refuse_other_library();
  PluginTables tables = blaming(ErrorKind::bad_file, [&] { return read_tables(entry()); });
  tables.schema.file = file;
  return std::make_shared<Plugin>(std::move(tables), [library] { return library->unload(); });
}

std::vector<Op> load_ops(const std::filesystem::path& file) {
  return within_file(file, [&] { return ops_of(map_plugin(checked({File::open(file), kLargestPlugin, file}), file)); });
}

}  // namespace opdock
