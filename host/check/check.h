// `opdock check`: tests any plugin from its own tables.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "load/trial.h"

namespace opdock::check {

enum class Status {
  passed,
  failed,
  skipped,  ///< It could not be checked here.
  noted,    ///< Worth knowing, but no fault.
};

std::string_view name_of(Status status);

struct Verdict {
  Status status = Status::passed;
  std::string message{};
};

struct Finding {
  std::string check;
  Verdict verdict;
};

/// In the host. `earlier` may be empty. A file that is no shared library at all is an Error.
std::vector<Finding> check_plugin(const std::filesystem::path& file, const std::filesystem::path& earlier,
                                  const Helper& helper);

/// In the helper: reports on each check from number `first` on. After a crash, the host starts it again at the next.
void run_checks(File copy, int first, const std::filesystem::path& earlier);

/// The words of its report, beside trial.h's and the statuses' names.
inline constexpr std::string_view kBegin = "begin";
inline constexpr std::string_view kEnd = "end";

}  // namespace opdock::check
