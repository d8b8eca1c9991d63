#pragma once

#include <deque>
#include <mutex>

#include "actors/coordination/job_config.hpp"
#include "runtime/core/local_node.hpp"
#include "troupe/trainer.hpp"

namespace troupe {

/// Drives a coordinator from the application's thread: it permits steps, feeds their batches, and
/// calls the application's listeners with what the coordinator reports.
class JobClient {
 public:
  /// How many steps may be permitted beyond the last that the application has been told of.
  static constexpr std::int64_t max_steps_ahead = 5;

  /// `batch` returns a batch that has been checked. `config.emit` is set here.
  JobClient(const LocalNode& node, JobConfig config, const TrainerOptions& options,
            std::function<NamedTensors(std::int64_t)> batch);
  JobClient(const JobClient&) = delete;
  JobClient& operator=(const JobClient&) = delete;
  ~JobClient();

  const JobCoordinatorActor& coordinator() const { return coordinator_; }

  /// It calls no listener, so that the application can first decide where their output goes.
  Trainer::Start gather(const std::stop_token& stop);
  void run_until(std::int64_t step, const std::stop_token& stop);
  /// Waits for the steps in flight, and drops any evaluation.
  void halt();
  void end_job(const Status& status);
  Future<Snapshot> fetch(std::optional<std::string> member, bool is_digest = false) const;
  /// Tells the listeners of what has happened. What they throw is left for `run_until`.
  void catch_up();
  /// The reason to give for a request that the coordinator has dropped.
  Status explain(const Status& failure) const;

  std::int64_t steps_done() const { return steps_done_; }
  const std::vector<std::string>& members() const { return members_; }
  bool is_asked_to_stop() const { return is_asked_to_stop_; }

 private:
  class EventQueue;

  void take_events();
  void take(JobEvent& event);
  void tell_listeners();
  void permit(std::int64_t last);

  std::function<NamedTensors(std::int64_t)> batch_;
  std::function<void(const TrainingStep&)> on_step_;
  std::function<void(const TrainingEvent&)> on_event_;
  std::shared_ptr<EventQueue> events_;
  JobCoordinatorActor coordinator_;

  /// What the listeners have yet to hear of.
  std::deque<std::variant<TrainingStep, TrainingEvent>> untold_;
  std::optional<Trainer::Start> start_;
  bool is_takeover_ = false;
  std::int64_t applied_ = 0;
  std::int64_t steps_done_ = 0;
  std::int64_t permitted_ = 0;
  /// The last step whose batch has been asked for, and why the next one's could not be had.
  std::int64_t fed_ = 0;
  Status batch_failure_;
  bool needs_batches_;
  std::vector<std::string> members_;
  bool is_halting_ = false;
  bool is_asked_to_stop_ = false;
  std::exception_ptr thrown_by_listener_;
  /// Why the job is over.
  Status failure_;
};

}  // namespace troupe
