#pragma once

#include <future>
#include <vector>

namespace troupe::test {

/// Calls `body(rank)` for all ranks at once, and waits for them. Each future has a result, or
/// throws.
template <class Body>
auto on_ranks(int size, const Body& body) {
  std::vector<std::shared_future<decltype(body(0))>> results;
  for (int rank = 0; rank < size; ++rank)
    results.push_back(std::async(std::launch::async, body, rank));
  for (const auto& result : results) result.wait();
  return results;
}

}  // namespace troupe::test
