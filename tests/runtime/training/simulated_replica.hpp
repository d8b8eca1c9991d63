#pragma once

#include "runtime/training/worker_pool.hpp"
#include "tests/simulation/simulation.hpp"

namespace troupe::test {

/// A member whose steps run on a simulated node's real actors. A step all-reduces the members'
/// shares, mixes the sum into the variable "history", and counts itself.
class SimulatedReplica {
 public:
  static NamedTensors variables_with(std::int64_t history);
  static std::int64_t history_in(const NamedTensors& variables);
  /// What a step must make of `history`, worked out without any actor. The rows of its shares stand
  /// for its epoch, so that a step that is taken again gives another history.
  static std::int64_t history_after(std::int64_t history, const TrainingStep& step);

  SimulatedReplica(const TrainingState& state, std::int64_t epoch);

  /// `world` is needed for as long as `start_next` is called.
  void assign_rank(Simulation& world, int rank, int size);
  /// Starts the next step up to `last`, unless one is under way or has failed.
  void start_next(std::int64_t last);
  /// Cancels the step that is under way, or else the next one.
  void cancel() { stop_.request_stop(); }

  bool is_busy() const { return call_ && !call_->has_value(); }
  /// Why its last step has failed, if it has.
  Status failure() const { return call_ && !is_busy() ? call_->value().status : Status(); }
  /// The last step whose call has succeeded.
  std::int64_t succeeded() const { return is_busy() || !failure().ok() ? started_ - 1 : started_; }
  /// Reads the state from its variables.
  TrainingState state() const;

 private:
  std::map<std::string, VariableStoragePtr> variables_;
  std::int64_t epoch_;
  std::int64_t started_;
  Simulation* world_ = nullptr;
  int rank_ = 0;
  std::shared_ptr<BoundFunction> step_;
  Simulation::Result call_;
  std::stop_source stop_;
};

}  // namespace troupe::test
