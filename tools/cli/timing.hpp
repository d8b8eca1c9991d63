#pragma once

#include <functional>
#include <troupe/options.hpp>

namespace troupe::cli {

struct Timing {
  double median_us = 0;
  double p99_us = 0;
  std::size_t count = 0;
};

/// Times `work` again and again for `duration`, after a tenth of that to warm up. `check` follows
/// each round, and is not timed.
Timing measure(Timeout duration, const std::function<void()>& work,
               const std::function<void()>& check);

}  // namespace troupe::cli
