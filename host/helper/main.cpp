// opdock-helper: runs a plugin's code in a process that may crash. The host starts it; people have no use for it.
#include <sys/prctl.h>
#include <sys/resource.h>

#include <csignal>
#include <cstdio>
#include <string>
#include <vector>

#include "check/check.h"
#include "load/trial.h"

int main(int count, char** words) {
  using namespace opdock;
  // A plugin that hangs must not outlive a host that is killed, and a crash here is an answer, not an accident.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const rlimit no_core_file{};
  setrlimit(RLIMIT_CORE, &no_core_file);
  close_inherited_files();

  const std::vector<std::string> arguments(words + 1, words + count);
  if (arguments.size() >= 2 && arguments[0] == "check") {
    check::run_checks(File(kInputDescriptor), std::stoi(arguments[1]), arguments.size() > 2 ? arguments[2] : "");
    return 0;
  }
  if (arguments.empty() || arguments[0] != "try") {
    std::fputs("opdock starts this program itself. To test a plugin, run: opdock check PLUGIN.so\n", stderr);
    return 2;
  }
  std::vector<Device> gpus;
  for (size_t at = 1; at < arguments.size(); ++at) gpus.push_back(Device::named(arguments[at]));
  run_trial(File(kInputDescriptor), gpus);
  return 0;
}
