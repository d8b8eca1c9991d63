#include "actors/introspection/node_stats.hpp"

#include "actors/introspection/report_builder.hpp"

namespace troupe {

void NodeStats::record_exit(NodeReport::Exit exit, TimePoint now) {
  exit.state = clipped(exit.state);
  exit.reason.message = clipped(exit.reason.message);
  const std::scoped_lock lock(mutex_);
  if (exits_.size() == max_exits) exits_.pop_front();
  exits_.emplace_back(std::move(exit), now);
}

std::vector<NodeReport::Exit> NodeStats::exits(TimePoint now) const {
  std::vector<NodeReport::Exit> all;
  const std::scoped_lock lock(mutex_);
  for (const auto& [exit, time] : exits_) all.emplace_back(exit).age = now - time;
  return all;
}

}  // namespace troupe
