#include "check/check.h"

#include <fmt/ranges.h>

#include "cli/commands.h"
#include "core/json.h"
#include "core/wording.h"
#include "registry/home.h"

namespace opdock::cli {
namespace {

std::string file_of(const HostOptions& options, const std::string& file_or_op) {
  if (!is_identifier(file_or_op) || std::filesystem::is_regular_file(file_or_op)) return file_or_op;
  return Host(options).op(file_or_op).plugin_schema().file;
}

}  // namespace

bool check_plugin(const HostOptions& options, const std::string& plugin, const std::string& against, bool json) {
  using check::Finding;
  using check::Status;
  const std::vector<Finding> findings =
      check::check_plugin(file_of(options, plugin), against, helper_of(options, options.home));
  const auto count = [&](Status status) {
    return std::ranges::count(findings, status, [](const Finding& each) { return each.verdict.status; });
  };
  const bool passed = count(Status::failed) == 0;
  if (json) {
    const auto text = [](const Finding& each) {
      return fmt::format(R"(  {{"name": {}, "status": "{}", "message": {}}})", json_string(each.check),
                         name_of(each.verdict.status), json_string(each.verdict.message));
    };
    fmt::print("{{\"passed\": {}, \"checks\": [\n{}\n]}}\n", passed, fmt::join(texts_of(findings, text), ",\n"));
    return passed;
  }
  for (const auto& [name, verdict] : findings) {
    fmt::print("{:8} {}{}{}\n", verdict.status == Status::failed ? "FAILED" : name_of(verdict.status), name,
               verdict.message.empty() ? "" : ": ", on_one_line(verdict.message));
  }
  fmt::print("\n{} passed, {} failed, {} skipped\n", count(Status::passed), count(Status::failed),
             count(Status::skipped));
  return passed;
}

}  // namespace opdock::cli
