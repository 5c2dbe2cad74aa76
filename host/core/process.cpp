#include "core/process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <thread>

#include "core/fail.h"

namespace opdock {
namespace {

using Clock = std::chrono::steady_clock;
constexpr size_t kKeptOutput = 2048;
constexpr size_t kKeptReport = 1 << 22;

// Above the numbers that the child's descriptors are moved to, so that no move overwrites another's source.
File lifted(const File& file) {
  File copy(fcntl(file.descriptor(), F_DUPFD_CLOEXEC, kInputDescriptor + 1));
  if (copy.descriptor() < 0) fail("cannot pass a file to a process: {}", system_message());
  return copy;
}

struct Pipe {
  Pipe() {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) fail("cannot make a pipe: {}", system_message());
    reader = File(ends[0]);
    writer = lifted(File(ends[1]));
  }
  File reader;
  File writer;
};

pid_t spawn(const std::filesystem::path& program, const std::vector<std::string>& arguments, const File& output,
            const File& report, const File& input) {
  std::vector<char*> words = {const_cast<char*>(program.c_str())};
  for (const std::string& argument : arguments) words.push_back(const_cast<char*>(argument.c_str()));
  words.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, output.descriptor(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output.descriptor(), STDERR_FILENO);
  posix_spawn_file_actions_adddup2(&actions, report.descriptor(), kReportDescriptor);
  posix_spawn_file_actions_adddup2(&actions, input.descriptor(), kInputDescriptor);
  posix_spawn_file_actions_addclosefrom_np(&actions, kInputDescriptor + 1);

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);

  pid_t child = 0;
  const int status = posix_spawn(&child, program.c_str(), &actions, &attributes, words.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (status != 0) fail("cannot start {}: {}", program.string(), system_message(status));
  return child;
}

void read_available(pollfd& source, std::string& text, size_t kept) {
  if (source.revents == 0) return;
  std::array<char, 4096> piece;
  const ssize_t got = read(source.fd, piece.data(), piece.size());
  if (got == 0) source.fd = -1;
  if (got > 0) text.append(piece.data(), got);
  if (text.size() > kept) text.erase(0, text.size() - kept);
}

// Leaves the child unreaped, so that its process group's number cannot be reused before the group is killed.
bool has_ended(pid_t child) {
  siginfo_t info{};
  return waitid(P_PID, child, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

}  // namespace

Ending run_process(const std::filesystem::path& program, const std::vector<std::string>& arguments, const File& input,
                   const TimeLimit& time_limit) {
  Pipe output;
  Pipe report;
  const pid_t child = spawn(program, arguments, output.writer, report.writer, lifted(input));
  output.writer = File();
  report.writer = File();

  Ending ending;
  const auto next_deadline = [&] { return Clock::now() + (ending.time_limit = time_limit(ending)); };
  Clock::time_point deadline = next_deadline();
  std::array<pollfd, 2> sources = {{{output.reader.descriptor(), POLLIN, 0}, {report.reader.descriptor(), POLLIN, 0}}};
  for (;;) {
    const bool ended = has_ended(child);
    const bool listening = sources[0].fd >= 0 || sources[1].fd >= 0;
    const timespec pause{0, ended ? 0 : listening ? 20'000'000 : 200'000};
    const int ready = ppoll(sources.data(), sources.size(), &pause, nullptr);
    if (ready > 0) {
      read_available(sources[0], ending.output, kKeptOutput);
      const size_t reported = ending.report.size();
      read_available(sources[1], ending.report, kKeptReport);
      if (ending.report.size() > reported) deadline = next_deadline();
    }
    if (ended && ready == 0) break;
    if (Clock::now() > deadline) {
      ending.timed_out = !ended;
      break;
    }
  }

  kill(-child, SIGKILL);
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  if (WIFSIGNALED(status)) ending.signal = WTERMSIG(status);
  if (WIFEXITED(status)) ending.exit_status = WEXITSTATUS(status);
  return ending;
}

}  // namespace opdock
