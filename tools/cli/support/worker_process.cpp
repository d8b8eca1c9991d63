#include "support/worker_process.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <filesystem>
#include <troupe/status.hpp>

#include "support/op_libraries.hpp"

namespace troupe::cli {
namespace {

constexpr std::chrono::milliseconds max_startup_time{30'000};

[[noreturn]] void fail_to_start(int error) {
  throw Error(Code::resource_exhausted,
              "cannot start a worker: " + std::generic_category().message(error));
}

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

void add_inherited(std::vector<std::string>& settings) {
  for (char** next = environ; *next != nullptr; ++next) {
    const std::string_view inherited = *next;
    const auto replaces_it = [&](const std::string& setting) {
      return setting.starts_with(inherited.substr(0, inherited.find('=') + 1));
    };
    if (std::ranges::none_of(settings, replaces_it)) settings.emplace_back(inherited);
  }
}

}  // namespace

WorkerProcess::WorkerProcess(std::vector<std::string> flags,
                             const std::vector<std::string>& command,
                             std::vector<std::string> settings) {
  flags.insert(flags.begin(), command.begin(), command.end());
  flags.insert(flags.begin(), std::filesystem::read_symlink("/proc/self/exe"));
  for (const OpLibrary& library : op_libraries()) flags.push_back("--load-ops=" + library.path);
  add_inherited(settings);
  const std::vector<char*> arguments = pointers_to(flags);
  const std::vector<char*> environment = pointers_to(settings);
  const pid_t parent = getpid();
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) fail_to_start(errno);
  pid_ = fork();
  if (pid_ == 0) {
    // The parent may have died before this was set.
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent &&
        dup2(ends[1], STDOUT_FILENO) >= 0) {
      execve(arguments[0], arguments.data(), environment.data());
    }
    _exit(exit_resource_exhausted);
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

bool WorkerProcess::has_ended() const {
  siginfo_t ending{};
  return waitid(P_PID, pid_, &ending, WEXITED | WNOHANG | WNOWAIT) == 0 && ending.si_pid != 0;
}

std::string WorkerProcess::await_address() const {
  constexpr std::string_view prefix = "listening on ";
  pollfd readable{.fd = output_, .events = POLLIN};
  std::string line(256, '\0');
  // One short write to a pipe arrives whole.
  const int ready = poll(&readable, 1, static_cast<int>(max_startup_time.count()));
  const bool spoke = ready > 0 && read(output_, line.data(), line.size()) > 0;
  if (!spoke || !line.starts_with(prefix)) {
    siginfo_t ending{};
    const bool has_ended =
        ready > 0 && !spoke && waitid(P_PID, pid_, &ending, WEXITED | WNOWAIT) == 0;
    if (has_ended && ending.si_code == CLD_EXITED && ending.si_status == exit_resource_exhausted) {
      throw Error(Code::resource_exhausted,
                  "a worker could not start, for lack of threads, descriptors or memory");
    }
    throw Error(Code::unavailable, fmt::format("the worker with pid {} did not start", pid_));
  }
  return line.substr(prefix.size(), line.find('\n') - prefix.size());
}

}  // namespace troupe::cli
