#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "troupe/trainer.hpp"

namespace troupe {

/// Knows the nodes of a job, and probes those that are not in it. Each probe has a thread of its
/// own, so that a frozen node delays neither the others nor the training. Any thread may use it.
class NodeProber {
 public:
  static constexpr std::size_t max_nodes = 256;
  static constexpr std::chrono::milliseconds retry_interval{200};

  /// The `first` nodes count as members, and are probed for ever once lost. `timeout` is for one
  /// attempt.
  NodeProber(Environment environment, const std::vector<std::string>& first, Timeout timeout);

  /// Starts to probe a node, unless it is known. Such a node is forgotten as soon as it does not
  /// answer. Throws ResourceExhausted if there are too many.
  void offer(const std::string& node);
  /// WorkerPool describes `start_probing` and `take_reachable`.
  void start_probing(const std::string& node, Timeout pause);
  std::vector<std::string> take_reachable(Timeout timeout, const std::stop_token& stop);

 private:
  struct NodeRecord {
    bool is_initial = false;
    bool is_given_up = false;
    std::jthread probe;
  };

  void start_probe(const std::string& node, NodeRecord& record, Timeout pause);
  void probe(const std::string& node, NodeRecord& record, Timeout pause,
             const std::stop_token& stop);
  bool answers(const std::string& node, const std::stop_token& stop) const;

  Environment environment_;
  Timeout timeout_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::vector<std::string> reachable_;
  /// Last, so that its threads end before the rest is destroyed.
  std::map<std::string, NodeRecord> nodes_;
};

}  // namespace troupe
