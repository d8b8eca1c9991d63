#include "commands/timing.hpp"

#include <algorithm>
#include <future>

namespace troupe::cli {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t min_timed_rounds = 3;
constexpr std::size_t max_rounds = 10'000'000;

/// The time of each round, in microseconds.
std::vector<float> repeat(const std::vector<Caller>& callers, Timeout duration,
                          std::size_t min_rounds) {
  const auto end = Clock::now() + duration;
  const auto times_of = [&](const Caller& caller) {
    std::vector<float> times_us;
    while (times_us.size() < min_rounds ||
           (Clock::now() < end && times_us.size() < max_rounds / callers.size())) {
      const auto start = Clock::now();
      caller.work();
      times_us.push_back(std::chrono::duration<float, std::micro>(Clock::now() - start).count());
      caller.check();
    }
    return times_us;
  };
  std::vector<std::future<std::vector<float>>> others(callers.size() - 1);
  for (std::size_t i = 0; i < others.size(); ++i) {
    others[i] = std::async(std::launch::async, times_of, std::cref(callers[i + 1]));
  }
  std::vector<float> times_us = times_of(callers[0]);
  for (auto& other : others) {
    const std::vector<float> more = other.get();
    times_us.insert(times_us.end(), more.begin(), more.end());
  }
  return times_us;
}

}  // namespace

Timing measure(Timeout duration, const std::vector<Caller>& callers) {
  repeat(callers, duration / 10, 1);
  const auto start = Clock::now();
  std::vector<float> times_us = repeat(callers, duration, min_timed_rounds);
  return summarise(std::move(times_us), Clock::now() - start);
}

Timing summarise(std::vector<float> times_us, Timeout elapsed) {
  std::ranges::sort(times_us);
  const std::size_t count = times_us.size();
  return {times_us[count / 2], times_us[count * 99 / 100], count,
          static_cast<double>(count) / elapsed.count()};
}

}  // namespace troupe::cli
