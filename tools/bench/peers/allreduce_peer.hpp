#pragma once

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <functional>
#include <vector>

/// Times `sum(term, result)` as `troupe bench allreduce` times its own, and has rank 0 print the
/// median in microseconds. Returns the program's exit status.
inline int time_sums(int rank, int size, std::size_t bytes, double seconds,
                     const std::function<void(std::vector<float>&, std::vector<float>&)>& sum) {
  using Clock = std::chrono::steady_clock;
  const auto pattern = [&](int scale) {
    std::vector<float> values(bytes / sizeof(float));
    for (std::size_t i = 0; i < values.size(); ++i)
      values[i] = static_cast<float>(scale * (i % 251));
    return values;
  };
  std::vector<float> term = pattern(rank + 1);
  std::vector<float> result = term;
  const std::vector<float> expected = pattern(size * (size + 1) / 2);
  sum(term, result);
  std::vector<double> times;
  const auto end = Clock::now() + std::chrono::duration<double>(seconds);
  while (true) {
    if (rank == 0 && times.size() >= 5 && Clock::now() > end) term[0] = 1;
    const auto start = Clock::now();
    sum(term, result);
    times.push_back(std::chrono::duration<double, std::micro>(Clock::now() - start).count());
    if (result[0] == 1) break;
    if (std::memcmp(result.data(), expected.data(), bytes) != 0) return 1;
  }
  std::ranges::sort(times);
  if (rank == 0) std::printf("%f\n", times[times.size() / 2]);
  return 0;
}
