#pragma once

#include <atomic>
#include <future>
#include <mutex>
#include <vector>

#include "messages/support/function_ref.hpp"

namespace troupe {

/// Calls `work` with each index below `count`, on up to `threads` threads, of which the caller's is
/// one. Of several errors, it throws that of the lowest index.
inline void in_parallel(std::int64_t count, std::int64_t threads,
                        FunctionRef<void(std::int64_t)> work) {
  std::atomic<std::int64_t> next = 0;
  std::mutex mutex;
  std::int64_t failed = count;
  std::exception_ptr error;
  const auto take_turns = [&] {
    for (std::int64_t i = next++; i < count; i = next++) {
      try {
        work(i);
      } catch (...) {
        next = count;
        const std::scoped_lock lock(mutex);
        if (i < failed) error = std::current_exception();
        failed = std::min(failed, i);
      }
    }
  };
  // With both policies, a task for which there is no thread runs in `get`.
  std::vector<std::future<void>> tasks;
  while (std::ssize(tasks) + 1 < std::min(threads, count)) {
    tasks.push_back(std::async(std::launch::async | std::launch::deferred, take_turns));
  }
  take_turns();
  for (std::future<void>& task : tasks) task.get();
  if (error) std::rethrow_exception(error);
}

}  // namespace troupe
