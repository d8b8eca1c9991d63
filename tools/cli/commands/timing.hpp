#pragma once

#include <functional>
#include <troupe/options.hpp>
#include <vector>

namespace troupe::cli {

struct Timing {
  double median_us = 0;
  double p99_us = 0;
  std::size_t count = 0;
  /// Rounds of all callers, over the time from the first one's start to the last one's end.
  double per_second = 0;
};

/// Summarises rounds that took `elapsed` in all.
Timing summarise(std::vector<float> times_us, Timeout elapsed);

/// What one thread repeats. `check` follows each round, and is not part of the round's time.
struct Caller {
  std::function<void()> work;
  std::function<void()> check;
};

/// Times the callers concurrently for `duration`, after a tenth of that to warm up. The first runs
/// on this thread, and each of the others on one of its own.
Timing measure(Timeout duration, const std::vector<Caller>& callers);

inline Timing measure(Timeout duration, const std::function<void()>& work,
                      const std::function<void()>& check) {
  return measure(duration, {{work, check}});
}

}  // namespace troupe::cli
