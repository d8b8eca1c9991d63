#pragma once

#include <atomic>
#include <cstdint>

// How a long kernel notices that its step has ended.
namespace troupe {

/// While it lives, `check_cancelled` on this thread reads a step's cancellation flag, which may be
/// null.
class CancelScope {
 public:
  explicit CancelScope(const std::atomic<bool>* cancelled);
  CancelScope(const CancelScope&) = delete;
  CancelScope& operator=(const CancelScope&) = delete;
  ~CancelScope();

  /// The flag of this thread's innermost scope, or null.
  static const std::atomic<bool>* flag();

 private:
  const std::atomic<bool>* outer_;
};

/// Throws Cancelled if this thread's step has been cancelled.
void check_cancelled();

/// Calls `check_cancelled` once in 8,192 iterations of a loop.
inline void poll_cancelled(std::int64_t iteration) {
  if (iteration % 8192 == 8191) check_cancelled();
}

}  // namespace troupe
