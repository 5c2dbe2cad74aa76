// A pipeline and its inputs, loaded as `run` and `bench` both do it.
#pragma once

#include "cli/commands.h"

namespace opdock::cli {

class LoadedRun {
 public:
  LoadedRun(const HostOptions& options, const RunArguments& arguments);

  /// An error names the input files too.
  const Tensors& run();
  Session& session() { return session_; }

 private:
  Session session_;
  std::string data_files_;
};

}  // namespace opdock::cli
