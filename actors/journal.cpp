#include "actors/journal.hpp"

#include "actors/census.hpp"

namespace troupe {

void Journal::note_exit(NodeReport::Exit exit, Deadline now) {
  exit.state = clipped(exit.state);
  exit.reason.message = clipped(exit.reason.message);
  const std::scoped_lock lock(mutex_);
  if (exits_.size() == max_exits) exits_.pop_front();
  exits_.emplace_back(std::move(exit), now);
}

std::vector<NodeReport::Exit> Journal::exits(Deadline now) const {
  std::vector<NodeReport::Exit> all;
  const std::scoped_lock lock(mutex_);
  for (const auto& [exit, time] : exits_) all.emplace_back(exit).age = now - time;
  return all;
}

}  // namespace troupe
