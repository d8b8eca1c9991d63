#pragma once

#include <set>

#include "actors/coordination/evaluations.hpp"
#include "actors/coordination/job_config.hpp"
#include "actors/coordination/step_results.hpp"
#include "actors/coordination/transfers.hpp"
#include "actors/support/actor.hpp"

namespace troupe {

/// The coordinator of a training job. It decides who is a member, permits steps and reports them.
/// It holds nothing that the job needs, so another can take over from what the trainers know.
///
/// - stepping -> sealing: a member fails, or one wants to come or go. All end their epoch, and
///   report their versions.
/// - sealing -> syncing: those who are behind receive the greatest version.
/// - syncing -> stepping: all members have it, and there are enough of them.
///
/// A step counts as applied once every member has it. So any survivor has every applied step.
class JobCoordinator final : public ActorState<JobCoordinatorActor> {
 public:
  static constexpr const char* name = "troupe.coordinator";
  /// Members are permitted steps ahead, and so never wait for the coordinator. Of slow steps they
  /// get fewer, because a job that stops has to finish them.
  static constexpr std::int64_t quick_steps_ahead = 4;
  static constexpr std::int64_t slow_steps_ahead = 2;
  static constexpr std::chrono::milliseconds max_quick_step{250};
  /// Epochs in a row that may fail without a step applied or a member lost.
  static constexpr int max_failed_epochs = 3;
  static constexpr std::chrono::milliseconds retry_interval{200};
  /// How long a node is ignored that is reachable but cannot take part.
  static constexpr std::chrono::seconds pause_after_refusal{30};
  static constexpr std::chrono::seconds min_time_to_load{60};
  /// How long a coordinator that takes a job over waits for workers whose addresses it lacks.
  static constexpr std::chrono::seconds time_to_offer{2};
  /// How long a job whose workers differ waits for the rest, who should hear of that too.
  static constexpr std::chrono::seconds time_to_tell_all{10};
  /// Then it leaves the job to another. That is longer than the leases of workers that have died.
  static constexpr std::chrono::seconds max_time_as_minority{10};
  static constexpr std::chrono::seconds time_to_dismiss{1};

  JobCoordinator(Self self, WorkerEnvPtr env, JobConfig config)
      : ActorState(self, std::move(env)), config_(std::move(config)) {}

  Behavior behavior();

 private:
  enum class Phase { syncing, stepping, sealing, ended };
  using Stage = JobWorker::Stage;

  /// Does whatever is due. Only the messages of each step have a shorter way, through `step`.
  void update();

  template <Stage stage>
  static bool is_in(const JobWorker& worker) {
    return worker.connection.stage == stage;
  }

  template <class Predicate>
  bool any_member(Predicate holds) const {
    return std::ranges::any_of(roster_.members(), [&](const JobWorker* it) { return holds(*it); });
  }

  /// Returns whether `due` has come, and otherwise makes sure of an update then.
  bool has_come(TimePoint due);
  void check_deadlines();

  // Connections

  JobWorker& add_worker(const std::string& address);
  void list_workers(const std::vector<std::string>& addresses);
  void connect_workers();
  void greet(TrainerConnected connected);
  /// Sends an order that is answered with a Report.
  void ask(JobWorker& worker, Stage stage, job::Message order, TimePoint::duration timeout);
  void on_refusal(JobWorker& worker, const TrainerRefused& refused);
  void on_down(const caf::actor_addr& source, const Status& reason) override;
  /// Ends the worker's connection. The next attempt comes after `pause`.
  void lose(JobWorker& worker, const Status& cause, TimePoint::duration pause = {});

  // Messages from trainers

  void read(std::uint64_t token, Packet packet);
  void hear(JobWorker& worker, job::Message& message);
  void take_report(JobWorker& worker, const job::Report& report);
  /// Others may fail first, for the loss of the member that has the real cause.
  void take_failure(const JobWorker& worker, const Status& reason);

  // Stepping

  void step();
  /// The members must all have the last applied step, and no later one.
  void serve_application();
  void grant_steps();
  void apply_next();
  void answer_halt();

  // Joining and leaving

  void serve_outsiders();
  /// Takes a donor from the list, if one is free.
  void start_transfer(JobWorker& receiver, std::vector<JobWorker*>& donors);
  void end_transfer(JobWorker& worker, const job::Received& received);
  /// Has the next epoch include the worker, and wait for it if it is behind.
  void admit(JobWorker& worker);
  void dismiss(JobWorker& worker);
  /// A member's loss is announced after the last step that it took part in.
  void announce_losses();
  void announce_members();

  // Sealing

  /// `cause` is OK unless a member has failed.
  void seal(const Status& cause);
  void end_sealing();
  /// Deals with an epoch that has failed although every member is alive.
  void classify_failure();

  // Syncing

  void sync();
  /// Decides where the job stands, once the workers that can tell have answered.
  bool gather();
  std::optional<StateVersion> greatest_version() const;
  void admit_outsiders(const StateVersion& target);
  /// Returns whether all members have the target.
  bool sync_members(const StateVersion& target);
  /// Dismisses those who are leaving, unless only they have the target. Returns false while so.
  bool release_leavers(const StateVersion& target);
  /// Why the members cannot go on by themselves, if they cannot.
  std::string shortage() const;
  std::string lack_of_quorum(bool needs_all) const;
  void await(const std::string& lack);
  void await_state();
  void announce_shortage(const std::string& lack);
  void form_epoch();

  // The end

  void fail_job(const Status& reason);
  void dismiss_all(const Status& status);
  void quit_when_dismissed();
  void on_exit(const Status& reason) override { config_.emit(CoordinatorExited{reason}); }

  Summary summary() const override;
  void add_to_report(const ReportBuilderPtr& report) override;

  JobConfig config_;
  TimePoint started_ = now();
  Phase phase_ = Phase::syncing;
  Roster roster_;
  /// Workers are forgotten only between two passes over the roster.
  std::vector<const JobWorker*> to_forget_;
  bool has_unannounced_members_ = false;
  bool is_gathered_ = false;
  bool is_ready_ = false;

  /// The last step that all members have, that they may take, and that the application allows.
  std::int64_t applied_ = 0;
  std::int64_t granted_ = 0;
  std::int64_t permitted_ = 0;
  std::int64_t steps_ahead_ = slow_steps_ahead;
  TimePoint progress_at_;
  bool is_halting_ = false;
  /// A step's batch is kept until the step is applied, because it may be taken again.
  std::map<std::int64_t, TensorsByName> batches_;
  bool needs_batches_ = false;
  StepResults results_;
  Evaluations evaluations_;
  Transfers transfers_{[this](const JobWorker& worker, std::uint64_t token) {
    return worker.is_local ? env().local_links->open(token, link_events(token))
                           : env().transport->connect(Address::parse(worker.address), token,
                                                      link_events(token));
  }};

  std::uint64_t epoch_ = 0;
  GroupActor group_;
  bool wants_new_epoch_ = false;
  /// Why the epoch has ended, if a member has failed.
  Status cause_;
  bool has_lost_member_ = false;
  int failed_epochs_ = 0;
  /// Ends the job once the steps before it have been applied.
  Status step_failure_;

  /// The addresses of lost workers, with the reasons.
  std::vector<std::pair<std::string, std::string>> losses_;
  Status last_loss_;
  /// A worker's refusal to take part, because its job differs.
  Status disagreement_;
  std::set<std::string> dissenters_;
  std::optional<TimePoint> waiting_since_;
  std::string announced_shortage_;
  bool has_lost_state_ = false;
  Status failure_;
  Status ending_;
};

}  // namespace troupe
