#include "check/check.h"

#include <algorithm>

#include "core/fail.h"
#include "core/wording.h"
#include "load/elf.h"
#include "load/plugin_file.h"

namespace opdock::check {
namespace {

constexpr size_t kMostNamesShown = 3;

template <class Offends>
Verdict none_of(std::vector<std::string> names, const Offends& offends, std::string_view verb,
                std::string_view remedy) {
  std::erase_if(names, std::not_fn(offends));
  if (names.empty()) return {};
  if (const size_t count = names.size(); count > kMostNamesShown) {
    names.resize(kMostNamesShown);
    names.push_back(fmt::format("{} more", count - kMostNamesShown));
  }
  return {Status::failed, fmt::format("it {} {}; {}", verb, listed(names), remedy)};
}

bool is_foreign(std::string_view library) {
  constexpr std::string_view kSystem[] = {"libc.",  "libm.",  "libstdc++.",  "libgcc_s.",
                                          "libdl.", "librt.", "libpthread.", "ld-linux"};
  return std::ranges::none_of(kSystem, [&](std::string_view name) { return library.starts_with(name); });
}

std::vector<Finding> check_file(const ElfFacts& facts) {
  constexpr std::string_view kUseScript =
      "link it with a version script that exports opdock_plugin_entry alone, as opdock_add_plugin() does";
  const auto is_not_entry = [](const std::string& name) { return name != "opdock_plugin_entry"; };
  const auto registers_destructor = [](const std::string& name) { return name.starts_with("__cxa_thread_atexit"); };
  const bool has_openmp = std::ranges::any_of(facts.needed_libraries, is_openmp);
  const Verdict static_tls{
      Status::failed,
      "it uses static TLS, which runs out after a few loads; build it without -ftls-model=initial-exec"};
  return {
      {"exports", none_of(facts.exports, is_not_entry, "also exports", kUseScript)},
      {"libraries", none_of(facts.needed_libraries, is_foreign, "needs",
                            has_openmp ? "use the host's parallel_for in place of OpenMP"
                                       : "link that statically, so that the one file is the whole plugin")},
      {"unique symbols",
       none_of(facts.unique_exports, is_not_entry, "would share with its other versions", kUseScript)},
      {"static TLS", facts.static_tls ? static_tls : Verdict()},
      {"thread_local destructors",
       none_of(facts.imports, registers_destructor, "calls",
               "such a destructor keeps it loaded while any thread lives, so use the workspace instead")},
  };
}

// Returns whether the helper got to the end.
bool collect(const Ending& ending, std::vector<Finding>& findings) {
  std::string check;
  std::string doing = "starting";
  const size_t before = findings.size();
  for (const auto& [word, text] : report_lines(ending)) {
    if (word == kEnd) return true;
    if (word == kBegin) check = text;
    if (word == kBegin) doing = "being checked";
    if (word == kDoing || word == kPreparing) doing = text;
    for (const Status status : {Status::passed, Status::failed, Status::skipped, Status::noted}) {
      if (word == name_of(status)) findings.push_back({std::exchange(check, ""), {status, text}});
    }
  }
  // With no check begun, it either ended itself after a finding, or could not load the plugin.
  if (check.empty() && findings.size() > before) return false;
  findings.push_back({check.empty() ? "loading" : check, {Status::failed, describe_accident(ending, doing)}});
  return check.empty();
}

}  // namespace

std::string_view name_of(Status status) {
  constexpr std::string_view kNames[] = {"passed", "failed", "skipped", "noted"};
  return kNames[static_cast<int>(status)];
}

std::vector<Finding> check_plugin(const std::filesystem::path& file, const std::filesystem::path& earlier,
                                  const Helper& helper) {
  if (!earlier.empty()) within_file(earlier, [&] { read_elf(File::open(earlier).read_all(kLargestPlugin)); });
  return within_file(file, [&] {
    const PrivateCopy copy(File::open(file), kLargestPlugin, file);
    std::vector<Finding> findings = check_file(read_elf(copy.bytes()));
    std::vector<Finding> from_helper;
    for (bool ended = false; !ended;) {
      const Ending ending = helper.run({"check", std::to_string(from_helper.size()), earlier}, copy.file());
      ended = collect(ending, from_helper);
      if (!from_helper.empty() && from_helper[0].verdict.status == Status::failed) {
        from_helper.push_back({"all other checks", {Status::skipped, "it does not load"}});
        break;
      }
    }
    std::ranges::copy(from_helper, std::back_inserter(findings));
    return findings;
  });
}

}  // namespace opdock::check
