#include "runtime/training/scout.hpp"

#include "messages/fail.hpp"
#include "runtime/context_core.hpp"
#include "runtime/internals.hpp"

namespace troupe {

Scout::Scout(Environment environment, const std::vector<std::string>& first, Timeout patience)
    : environment_(std::move(environment)), patience_(patience) {
  for (const std::string& node : first) known_[node].is_first = true;
}

void Scout::offer(const std::string& node) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(known_, [](const auto& entry) { return entry.second.is_given_up; });
  if (known_.contains(node)) return;
  if (known_.size() >= max_nodes) fail(Code::resource_exhausted, "it has {} nodes", max_nodes);
  start_search(node, known_[node], {});
}

void Scout::seek(const std::string& node, Timeout pause) {
  const std::scoped_lock lock(mutex_);
  start_search(node, known_.at(node), pause);
}

std::vector<std::string> Scout::arrivals(Timeout patience, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  if (patience > Timeout()) {
    changed_.wait_until(lock, stop, deadline_after(patience), [&] { return !found_.empty(); });
  }
  return std::exchange(found_, {});
}

// Joining an earlier search under the lock is safe: saying how it ended was its last act.
void Scout::start_search(const std::string& node, Known& known, Timeout pause) {
  known.search = std::jthread([this, node, &known, pause](const std::stop_token& stop) {
    search(node, known, pause, stop);
  });
}

void Scout::search(const std::string& node, Known& known, Timeout pause,
                   const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  for (;; pause = retry_interval) {
    changed_.wait_for(lock, stop, pause, [] { return false; });
    if (stop.stop_requested()) return;
    lock.unlock();
    const bool is_there = answers(node, stop);
    lock.lock();
    if (is_there) {
      found_.push_back(node);
      return changed_.notify_all();
    }
    known.is_given_up = !known.is_first;
    if (known.is_given_up) return;
  }
}

bool Scout::answers(const std::string& node, const std::stop_token& stop) const {
  const Status status = attempt([&] {
    Context probe(environment_);
    const std::stop_callback interruption(stop, [&] { Internals::core(probe)->close(); });
    probe.connect(node, patience_);
  });
  return status.ok();
}

}  // namespace troupe
