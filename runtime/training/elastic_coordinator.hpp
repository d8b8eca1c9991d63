#pragma once

#include <optional>
#include <set>

#include "runtime/training/worker_pool.hpp"

namespace troupe {

/// The state machine of elastic training. It has no thread, clock or socket of its own.
///
/// - gathering -> stepping: there are enough members, and their group has formed.
/// - stepping -> recovering: a step fails, or a node wants to join.
/// - recovering -> gathering: the epoch is aborted, and the most advanced state is fetched.
///
/// A step counts as applied once every member has committed it, or recovery has adopted it. So
/// every member of an epoch is at least at the last applied step, and any survivor can supply the
/// state.
class ElasticCoordinator {
 public:
  /// Members get their next batches while they compute, and so never wait for the coordinator.
  static constexpr int max_steps_in_flight = 4;
  /// Slower steps gain nothing from pipelining, and would use up the deadlines of those behind
  /// them.
  static constexpr std::chrono::milliseconds max_pipelined_step{250};
  /// The bound for all members together. Beyond it, a context makes calls wait, and a failure would
  /// go unnoticed meanwhile.
  static constexpr int max_calls_in_flight = 256;
  /// Epochs in a row that may fail without a step applied or a member lost.
  static constexpr int max_failed_epochs = 3;
  /// How long a node is ignored that is reachable but cannot take part.
  static constexpr std::chrono::seconds pause_after_refusal{30};

  /// Adds `options.nodes` as workers, and throws if one of them fails. `pool` must outlive it.
  ElasticCoordinator(WorkerPool& pool, TrainerOptions options, NamedTensors variables);

  void run_until(std::int64_t step, const std::stop_token& stop);
  std::int64_t applied() const { return applied_; }
  /// The state after the last applied step.
  const TrainingState& state();
  const std::vector<std::string>& members() const { return members_; }

 private:
  enum class Phase { gathering, stepping, recovering };

  void add_candidates();
  void gather(const std::stop_token& stop);
  void await_members(const std::stop_token& stop);
  void step(std::int64_t last);
  /// How many steps may be in flight.
  std::int64_t pipeline_depth() const;
  void recover();
  /// Fetches the most advanced state that a member has. Returns the members that did not answer.
  std::map<std::string, Status> collect_state();
  /// Deals with an epoch that has failed although every member is alive.
  void classify_failure(std::vector<std::string>& survivors);

  /// Runs `action`, and turns to recovery if it throws.
  bool run_or_recover(const std::function<void()>& action);
  /// Runs `action`. If it throws, the job is over.
  void run_or_terminate(const std::function<void()>& action);
  /// Runs one of the user's callbacks. What it throws is kept until no step is in flight.
  void notify(const std::function<void()>& listener);
  void apply_next();
  void exclude(const std::string& node, const Status& reason, Timeout pause = {});
  void collect_candidates(Timeout timeout, const std::stop_token& stop);
  void emit_event(std::string name, std::vector<std::string> nodes, std::string reason = {});

  WorkerPool* pool_;
  TrainerOptions options_;
  Phase phase_ = Phase::gathering;
  /// While gathering, it is the state after the last applied step.
  TrainingState state_;
  std::int64_t applied_;
  std::int64_t started_;
  /// Whether this epoch's last step was quick.
  bool is_pipelined_ = false;

  /// Indexed by rank.
  std::vector<std::string> members_;
  /// The nodes that the next epoch is to add.
  std::vector<std::string> candidates_;
  /// The members that have joined since the last applied step.
  std::set<std::string> newcomers_;

  /// Why the epoch has ended, unless it was to let a node in.
  Status cause_;
  int failed_epochs_ = 0;
  std::optional<WorkerPool::Time> waiting_since_;
  std::string announced_shortage_;
  std::exception_ptr thrown_by_listener_;
  /// Why the job is over.
  Status fatal_error_;
};

}  // namespace troupe
