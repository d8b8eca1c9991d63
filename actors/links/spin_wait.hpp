#pragma once

#include <chrono>
#include <thread>

namespace troupe {

/// Paces a thread that polls for something which is likely to come sooner than a sleep would end.
class SpinWait {
 public:
  using Clock = std::chrono::steady_clock;
  /// After this it yields between polls, because whoever it waits for may need its core.
  static constexpr std::chrono::microseconds yield_after{8};
  static constexpr std::chrono::microseconds max_spin{200};

  /// Call it after each poll. False once it is time to sleep instead.
  bool keep_spinning(bool has_progressed) {
    if (has_progressed) {
      since_ = {};
      return true;
    }
    const Clock::time_point now = Clock::now();
    if (since_ == Clock::time_point()) since_ = now;
    if (now - since_ > max_spin) return false;
    if (now - since_ > yield_after) std::this_thread::yield();
    return true;
  }

 private:
  /// The time of the first poll that found nothing.
  Clock::time_point since_;
};

}  // namespace troupe
