#pragma once

#include "actors/coordination/job_config.hpp"
#include "tests/simulation/training/audit.hpp"

namespace troupe::test {

/// Drives one coordinator as a Trainer does, and checks all that it reports. It runs as tasks of
/// the coordinator's process, and so is frozen with it.
class Application : public std::enable_shared_from_this<Application> {
 public:
  Application(World& world, Audit& audit, CoordinatorId id);
  void start(const LocalNode& node, JobConfig config, std::int64_t last_step);

  // These take effect when the process next runs.
  void train_until(std::int64_t step);
  /// While it is paused, it permits no step.
  void pause(bool is_paused);
  void list_nodes(const std::vector<int>& processes);
  void offer_node(int process);
  void halt();
  void evaluate();
  /// Fetches the state, and saves it.
  void take_snapshot();
  /// Fetches each member's own copy.
  void compare_members();
  void end_job();

  /// From now on it runs no task, like an application that is stuck in a write to its log.
  void fall_behind() { is_stuck_ = true; }
  /// Ends the coordinator, without a word to its workers.
  void close();

  const CoordinatorId& id() const { return id_; }
  bool is_ready() const { return is_ready_; }
  bool is_closed() const { return is_closed_; }
  /// Whether it has no task to run, and waits for no answer.
  bool is_idle() const { return tasks_.empty() && open_requests_ == 0 && !is_halting_; }
  std::int64_t steps_done() const { return reported_; }
  const std::set<int>& members() const { return members_; }
  const std::vector<int>& listed() const { return listed_; }
  /// Since when it has lacked members, if it does.
  std::optional<TimePoint> waiting_since() const { return waiting_since_; }
  /// The members whose own copy has been compared after the last step.
  const std::set<int>& compared() const { return compared_; }
  const Status& failure() const { return failure_; }

 private:
  void post(Task task);
  template <class T>
  Promise<T> request(const std::function<void(const Status&, const T&)>& on_answer);
  void permit();
  void check_snapshot(const Snapshot& state, std::int64_t earliest);

  void hear(const JobEvent& event);
  void hear_step(const TrainingStep& step);
  void check_outputs(const TrainingStep& step);
  void hear_event(const TrainingEvent& event);
  void open_log();
  void note(const std::string& text) const;

  World* world_;
  Audit* audit_;
  CoordinatorId id_;
  std::shared_ptr<Runner> runner_;
  std::deque<Task> tasks_;
  JobCoordinatorActor coordinator_;
  bool feeds_rows_ = false;

  std::optional<std::int64_t> gathered_at_;
  bool is_ready_ = false;
  bool is_paused_ = false;
  bool is_halting_ = false;
  bool is_evaluating_ = false;
  bool is_ending_ = false;
  bool is_stuck_ = false;
  bool is_closed_ = false;
  int open_requests_ = 0;
  Status failure_;

  std::int64_t last_step_ = 0;
  std::int64_t permitted_ = 0;
  std::int64_t reported_ = 0;
  /// By step: the audit's moment when it was first permitted, and the lineage reported for it.
  std::map<std::int64_t, std::size_t> permitted_at_;
  std::map<std::int64_t, std::int64_t> lineages_;

  std::set<int> members_;
  std::set<int> compared_;
  Audit::Workers epoch_members_;
  std::vector<int> listed_;
  TimePoint listed_at_;
  std::map<int, TimePoint> losses_;
  std::optional<TimePoint> waiting_since_;
};

}  // namespace troupe::test
