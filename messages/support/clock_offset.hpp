#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>

namespace troupe {

/// What to add to another process's steady clock to get this one's. Each request and its response
/// bound that from both sides, and the estimate moves only as far as they force it to. So it stays
/// exactly 0 within one machine, and follows the drift between two.
class ClockOffset {
 public:
  using Duration = std::chrono::steady_clock::duration;

  /// `least` is the lower bound that the request gives, and `most` the upper one from the response.
  Duration refine(Duration least, Duration most) {
    return estimate_ = std::min(std::max(estimate_.load(), least), most);
  }

 private:
  std::atomic<Duration> estimate_{};
};

}  // namespace troupe
