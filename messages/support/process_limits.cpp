#include "messages/support/process_limits.hpp"

#include <sys/eventfd.h>

#include <chrono>
#include <csignal>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "messages/support/fail.hpp"
#include "messages/support/unique_fd.hpp"

namespace troupe {

bool can_open_descriptors(int count) {
  std::vector<UniqueFd> opened;
  while (std::ssize(opened) < count) {
    if (!opened.emplace_back(eventfd(0, EFD_CLOEXEC))) return false;
  }
  return true;
}

void require_descriptors(int count) {
  if (can_open_descriptors(count)) return;
  fail(Code::resource_exhausted, "the process is out of file descriptors; raise `ulimit -n`");
}

void require_threads(int count) {
  std::vector<pid_t> ids(count);
  try {
    std::mutex all_started;
    std::vector<std::jthread> threads;
    const std::scoped_lock starting(all_started);
    for (pid_t& id : ids) {
      threads.emplace_back([&] {
        id = gettid();
        const std::scoped_lock wait(all_started);
      });
    }
  } catch (const std::system_error&) {
    fail(Code::resource_exhausted,
         "the process cannot start {} more threads; raise `ulimit -u` or the container's pids.max",
         count);
  }
  // A thread counts for a moment after it has been joined, and for longer under a debugger.
  const auto limit = std::chrono::steady_clock::now() + std::chrono::milliseconds(100);
  for (const pid_t id : ids) {
    while (tgkill(getpid(), id, 0) == 0 && std::chrono::steady_clock::now() < limit) {
      std::this_thread::yield();
    }
  }
}

}  // namespace troupe
