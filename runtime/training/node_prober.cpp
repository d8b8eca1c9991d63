#include "runtime/training/node_prober.hpp"

#include "messages/support/fail.hpp"
#include "runtime/core/access.hpp"
#include "runtime/core/context_impl.hpp"

namespace troupe {

NodeProber::NodeProber(Environment environment, const std::vector<std::string>& first,
                       Timeout timeout)
    : environment_(std::move(environment)), timeout_(timeout) {
  for (const std::string& node : first) nodes_[node].is_initial = true;
}

void NodeProber::offer(const std::string& node) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(nodes_, [](const auto& entry) { return entry.second.is_given_up; });
  if (nodes_.contains(node)) return;
  if (nodes_.size() >= max_nodes) fail(Code::resource_exhausted, "it has {} nodes", max_nodes);
  start_probe(node, nodes_[node], {});
}

void NodeProber::start_probing(const std::string& node, Timeout pause) {
  const std::scoped_lock lock(mutex_);
  start_probe(node, nodes_.at(node), pause);
}

std::vector<std::string> NodeProber::take_reachable(Timeout timeout, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  if (timeout > Timeout()) {
    changed_.wait_until(lock, stop, deadline_after(timeout), [&] { return !reachable_.empty(); });
  }
  return std::exchange(reachable_, {});
}

// Joining an earlier probe under the lock is safe, because it takes the lock no more after its
// result.
void NodeProber::start_probe(const std::string& node, NodeRecord& record, Timeout pause) {
  record.probe = std::jthread([this, node, &record, pause](const std::stop_token& stop) {
    probe(node, record, pause, stop);
  });
}

void NodeProber::probe(const std::string& node, NodeRecord& record, Timeout pause,
                       const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  for (;; pause = retry_interval) {
    changed_.wait_for(lock, stop, pause, [] { return false; });
    if (stop.stop_requested()) return;
    lock.unlock();
    const bool is_there = answers(node, stop);
    lock.lock();
    if (is_there) {
      reachable_.push_back(node);
      return changed_.notify_all();
    }
    record.is_given_up = !record.is_initial;
    if (record.is_given_up) return;
  }
}

bool NodeProber::answers(const std::string& node, const std::stop_token& stop) const {
  const Status status = catch_status([&] {
    Context context(environment_);
    const std::stop_callback interruption(stop, [&] { Access::context(context)->close(); });
    context.connect(node, timeout_);
  });
  return status.ok();
}

}  // namespace troupe
