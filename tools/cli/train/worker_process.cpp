#include "train/worker_process.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <filesystem>
#include <troupe/status.hpp>

namespace troupe::cli {
namespace {

constexpr std::chrono::milliseconds max_startup_time{30'000};
constexpr int exit_not_executed = 127;

[[noreturn]] void fail_to_start(int error) {
  throw Error(Code::resource_exhausted,
              "cannot start a worker: " + std::generic_category().message(error));
}

}  // namespace

WorkerProcess::WorkerProcess(std::vector<std::string> flags,
                             const std::vector<std::string>& command) {
  flags.insert(flags.begin(), command.begin(), command.end());
  flags.insert(flags.begin(), std::filesystem::read_symlink("/proc/self/exe"));
  std::vector<char*> arguments;
  for (std::string& flag : flags) arguments.push_back(flag.data());
  arguments.push_back(nullptr);
  const pid_t parent = getpid();
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) fail_to_start(errno);
  pid_ = fork();
  if (pid_ == 0) {
    // The parent may have died before this was set.
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent &&
        dup2(ends[1], STDOUT_FILENO) >= 0) {
      execv(arguments[0], arguments.data());
    }
    _exit(exit_not_executed);
  }
  const int error = errno;
  close(ends[1]);
  output_ = ends[0];
  if (pid_ < 0) {
    close(output_);
    fail_to_start(error);
  }
}

// A worker holds nothing that needs saving, and only this signal ends one that is stopped.
WorkerProcess::~WorkerProcess() {
  close(output_);
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

std::string WorkerProcess::await_address() const {
  constexpr std::string_view prefix = "listening on ";
  pollfd readable{.fd = output_, .events = POLLIN};
  std::string line(256, '\0');
  // One short write to a pipe arrives whole.
  const bool spoke = poll(&readable, 1, static_cast<int>(max_startup_time.count())) > 0 &&
                     read(output_, line.data(), line.size()) > 0;
  if (!spoke || !line.starts_with(prefix)) {
    throw Error(Code::unavailable, fmt::format("the worker with pid {} did not start", pid_));
  }
  return line.substr(prefix.size(), line.find('\n') - prefix.size());
}

}  // namespace troupe::cli
