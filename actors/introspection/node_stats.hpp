#pragma once

#include <atomic>
#include <deque>
#include <mutex>

#include "messages/support/runner.hpp"
#include "troupe/node_report.hpp"

namespace troupe {

/// What a node remembers of actors that may be gone by the time it is asked. Any thread may use it.
class NodeStats {
 public:
  static constexpr std::size_t max_exits = 256;

  void record_exit(NodeReport::Exit exit, TimePoint now);
  std::vector<NodeReport::Exit> exits(TimePoint now) const;

  std::atomic<std::uint64_t> steps = 0;
  std::atomic<std::uint64_t> failed_steps = 0;
  std::atomic<std::uint64_t> collectives = 0;

 private:
  mutable std::mutex mutex_;
  std::deque<std::pair<NodeReport::Exit, TimePoint>> exits_;
};

}  // namespace troupe
