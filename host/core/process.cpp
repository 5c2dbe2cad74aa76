#include "core/process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "core/fail.h"
#include "core/fork.h"

namespace opdock {
namespace {

constexpr size_t kKeptOutput = 2048;
constexpr size_t kKeptReport = 1 << 22;

// Above the numbers that the child's descriptors are moved to, so that no move overwrites another's source.
File lifted(const File& file) {
  File copy(fcntl(file.descriptor(), F_DUPFD_CLOEXEC, kInputDescriptor + 1));
  if (copy.descriptor() < 0) fail_in_system("cannot pass a file to a process");
  return copy;
}

struct Pipe {
  Pipe() {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) fail_in_system("cannot make a pipe");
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
  if (status != 0) fail_in_system("cannot start " + program.string(), status);
  return child;
}

// Closes the pipe at its end.
void read_available(File& pipe, std::string& text, size_t kept) {
  std::array<char, 65536> piece;
  const ssize_t got = read(pipe.descriptor(), piece.data(), piece.size());
  if (got == 0) pipe = File();
  if (got > 0) text.append(piece.data(), got);
  if (text.size() > kept) text.erase(0, text.size() - kept);
}

// Leaves the child unreaped, so that its process group's number cannot be reused before the group is killed.
bool has_ended(pid_t child) {
  siginfo_t info{};
  return waitid(P_PID, child, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

}  // namespace

// glibc before 2.34 cannot have posix_spawn do this.
void close_inherited_files() {
  std::vector<int> open;
  std::error_code missing;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", missing))
    open.push_back(std::stoi(entry.path().filename()));
  for (const int descriptor : open) {
    if (descriptor > kInputDescriptor) close(descriptor);
  }
}

Process::Process(const std::filesystem::path& program, const std::vector<std::string>& arguments, const File& input,
                 TimeLimit time_limit)
    : time_limit_(std::move(time_limit)), fork_depth_(fork_depth()) {
  Pipe output;
  Pipe report;
  ending_.time_limit = time_limit_(ending_);
  deadline_ = Clock::now() + ending_.time_limit;
  child_ = spawn(program, arguments, output.writer, report.writer, lifted(input));
  output_ = std::move(output.reader);
  report_ = std::move(report.reader);
}

Process::~Process() {
  if (child_ != 0 && !is_inherited()) reap();
}

bool Process::is_inherited() const { return fork_depth_ != fork_depth(); }

// Returns whether there may be more to read at once.
bool Process::listen(std::chrono::nanoseconds pause) {
  std::array<pollfd, 2> sources = {{{output_.descriptor(), POLLIN, 0}, {report_.descriptor(), POLLIN, 0}}};
  const timespec time{0, pause.count()};
  if (ppoll(sources.data(), sources.size(), &time, nullptr) == 0) return false;
  if (sources[0].revents != 0) read_available(output_, ending_.output, kKeptOutput);
  const size_t reported = ending_.report.size();
  if (sources[1].revents != 0) read_available(report_, ending_.report, kKeptReport);
  if (ending_.report.size() > reported) deadline_ = Clock::now() + (ending_.time_limit = time_limit_(ending_));
  return true;
}

bool Process::ends_within(std::chrono::milliseconds patience) {
  using namespace std::chrono_literals;
  const Clock::time_point end = Clock::now() + patience;
  while (child_ != 0) {
    const bool ended = has_ended(child_);
    const bool has_pipes = output_.descriptor() >= 0 || report_.descriptor() >= 0;
    const bool heard = listen(ended || patience == 0ms ? 0us : has_pipes ? 20'000us : 200us);
    if ((ended && !heard) || Clock::now() > deadline_) {
      ending_.timed_out = !ended;
      reap();
    } else if (!ended && Clock::now() >= end) {
      return false;
    }
  }
  return true;
}

void Process::reap() {
  kill(-child_, SIGKILL);
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(child_, &status, 0));
  child_ = 0;
  if (WIFSIGNALED(status)) ending_.signal = WTERMSIG(status);
  if (WIFEXITED(status)) ending_.exit_status = WEXITSTATUS(status);
}

}  // namespace opdock
