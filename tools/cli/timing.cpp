#include "timing.hpp"

#include <algorithm>
#include <vector>

namespace troupe::cli {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t min_rounds = 5;
constexpr std::size_t max_rounds = 10'000'000;

}  // namespace

Timing measure(Timeout duration, const std::function<void()>& work,
               const std::function<void()>& check) {
  std::vector<double> times_us;
  for (const Timeout phase : {duration / 10, duration}) {
    times_us.clear();
    const auto end = Clock::now() + phase;
    while (times_us.size() < min_rounds || (Clock::now() < end && times_us.size() < max_rounds)) {
      const auto start = Clock::now();
      work();
      times_us.push_back(std::chrono::duration<double, std::micro>(Clock::now() - start).count());
      check();
    }
  }
  std::ranges::sort(times_us);
  return {times_us[times_us.size() / 2], times_us[times_us.size() * 99 / 100], times_us.size()};
}

}  // namespace troupe::cli
