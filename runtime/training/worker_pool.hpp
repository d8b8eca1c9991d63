#pragma once

#include <chrono>

#include "troupe/trainer.hpp"

namespace troupe {

/// The state of a replica.
struct TrainingState {
  /// The number of steps that `variables` include.
  std::int64_t step = 0;
  NamedTensors variables;
};

/// The nodes of a training job, as its ElasticCoordinator acts on them. Time and every failure come
/// through this interface, so that a simulation can replace it. Methods throw on failure.
class WorkerPool {
 public:
  using Time = std::chrono::steady_clock::time_point;

  WorkerPool() = default;
  WorkerPool(const WorkerPool&) = delete;
  WorkerPool& operator=(const WorkerPool&) = delete;
  virtual ~WorkerPool() = default;

  // An epoch, from its beginning to its end

  /// Makes `node` the next rank, with a new replica of `state`.
  virtual void add_worker(const std::string& node, const TrainingState& state) = 0;
  virtual void form_group() = 0;
  /// Queues the step on every member. A member on which it fails runs no later step.
  virtual void start(std::int64_t step) = 0;
  /// Waits until every member has committed the step, or one has failed.
  virtual void await(std::int64_t step) = 0;
  /// Removes and returns the outputs of the oldest step that was started.
  virtual TrainingStep pop_result(std::int64_t step) = 0;
  /// Ends the group, and cancels every step in flight.
  virtual void abort_epoch() = 0;
  /// The last step that the member has committed.
  virtual std::int64_t last_committed_step(int rank) = 0;
  virtual TrainingState fetch(int rank) = 0;
  /// Drops all replicas. Whatever they do from now on has no effect.
  virtual void reset() = 0;

  // Nodes outside the epoch

  /// Starts to probe a node that has been excluded, after `pause`.
  virtual void start_probing(const std::string& node, Timeout pause) = 0;
  /// Returns the nodes that have become reachable, each once. Waits up to `timeout` for the first.
  virtual std::vector<std::string> take_reachable(Timeout timeout, const std::stop_token& stop) = 0;
  virtual Time now() const = 0;
};

}  // namespace troupe
