#include "messages/process_limits.hpp"

#include <sys/eventfd.h>

#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "messages/descriptor.hpp"
#include "messages/fail.hpp"

namespace troupe {

bool can_open_descriptors(int count) {
  std::vector<Descriptor> opened;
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
  std::mutex all_started;
  std::vector<std::jthread> threads;
  const std::scoped_lock starting(all_started);
  try {
    while (std::ssize(threads) < count) {
      threads.emplace_back([&] { const std::scoped_lock wait(all_started); });
    }
  } catch (const std::system_error&) {
    fail(Code::resource_exhausted,
         "the process cannot start {} more threads; raise `ulimit -u` or the container's pids.max",
         count);
  }
}

}  // namespace troupe
