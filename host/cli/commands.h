// What each subcommand does, once its arguments are parsed. A failure is an exception.
#pragma once

#include <opdock/host.h>

#include <string>
#include <vector>

namespace opdock::cli {

struct RunArguments {
  std::string pipeline;
  std::string inputs;
  std::vector<std::string> named_inputs;  ///< Each is NAME=FILE.
  std::string output;
  std::string device = "cpu";
};

void list(const HostOptions& options, bool json);
void describe(const HostOptions& options, const std::string& op, const std::string& version, bool json);
void run(const HostOptions& options, const RunArguments& arguments);
void bench(const HostOptions& options, const RunArguments& arguments, double seconds, bool json);

}  // namespace opdock::cli
