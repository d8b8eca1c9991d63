#pragma once

#include <chrono>
#include <thread>

namespace troupe {

/// Paces a thread that polls for something which is likely to come sooner than a sleep would end.
class Spinner {
 public:
  using Clock = std::chrono::steady_clock;
  /// After this it yields between polls, because whoever it waits for may need its core.
  static constexpr std::chrono::microseconds selfish_time{8};
  static constexpr std::chrono::microseconds patience{200};

  /// Follows each poll. False once it is time to sleep instead.
  bool goes_on(bool has_progressed) {
    if (has_progressed) {
      since_ = {};
      return true;
    }
    const Clock::time_point now = Clock::now();
    if (since_ == Clock::time_point()) since_ = now;
    if (now - since_ > patience) return false;
    if (now - since_ > selfish_time) std::this_thread::yield();
    return true;
  }

 private:
  /// The first poll that found nothing.
  Clock::time_point since_;
};

}  // namespace troupe
