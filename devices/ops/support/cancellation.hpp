#pragma once

#include <atomic>
#include <cstdint>

// How a long kernel notices that its step has ended.
namespace troupe {

/// Makes the calling thread work for the step that has this flag, if it is not null.
class CancelScope {
 public:
  explicit CancelScope(const std::atomic<bool>* cancelled);
  CancelScope(const CancelScope&) = delete;
  CancelScope& operator=(const CancelScope&) = delete;
  ~CancelScope();

  /// That of the thread's innermost scope, or null.
  static const std::atomic<bool>* flag();

 private:
  const std::atomic<bool>* outer_;
};

/// Throws Cancelled if that flag is raised.
void check_cancelled();

/// The same in every few thousandth `iteration` of a loop.
inline void poll_cancelled(std::int64_t iteration) {
  if (iteration % 8192 == 8191) check_cancelled();
}

}  // namespace troupe
