#pragma once

#include "actors/calls/collective_tape.hpp"
#include "actors/collectives/member_status.hpp"
#include "actors/support/actor.hpp"
#include "actors/training/followers.hpp"
#include "actors/training/replica.hpp"
#include "actors/training/state_receiver.hpp"
#include "actors/training/step_inputs.hpp"
#include "actors/training/trainer_host.hpp"

namespace troupe {

/// One worker's part of a training job. It owns a replica, takes the steps that its coordinator
/// permits, and sends its state to other trainers or receives theirs. It obeys only the coordinator
/// of the latest term, and keeps the replica while it has none.
///
/// The replica is used by one piece of work at a time, and `advance` picks the next.
class TrainerState final : public ActorState<TrainerActor> {
 public:
  static constexpr const char* name = "troupe.trainer";
  /// How long a trainer without a host keeps its replica for a coordinator that has fallen silent,
  /// and for one that has closed the link. That one would be back at once if it lived.
  static constexpr std::chrono::minutes wait_after_silence{10};
  static constexpr std::chrono::seconds wait_after_close{10};
  /// How long a step may go on after its epoch, if it may have all its collectives' results.
  static constexpr std::chrono::seconds seal_grace{1};
  static constexpr std::size_t max_evaluations = 16;
  /// A smaller state is sent sooner than a step could be compiled to replay it.
  static constexpr std::size_t min_bytes_to_replay = std::size_t{4} << 20;

  TrainerState(Self self, WorkerEnvPtr env, SessionActor session, std::shared_ptr<TrainerHost> host)
      : ActorState(self, std::move(env)), session_(std::move(session)), host_(std::move(host)) {}

  Behavior behavior();

 private:
  using AfterWork = std::function<void(WorkDone&)>;

  struct RunningStep {
    CallId call = 0;
    std::shared_ptr<CollectiveTape> tape;
    /// Set when its epoch has ended.
    std::optional<TimePoint> cancel_at;
  };

  struct Receiving {
    std::uint64_t token = 0;
    StateReceiver receiver;
    Status failure;
  };

  struct Evaluation {
    job::Evaluate order;
    Status status;
  };

  // The coordinator

  void attach(const OpenTrainer& request);
  void detach(const std::string& reason);
  Link::Events events_for(std::uint64_t token) const;
  LinkPtr accept_link(std::uint64_t token, bool is_local) const;
  void tell(job::Message message);
  void read(std::uint64_t token, Packet packet);
  /// What this throws ends the trainer, and the coordinator hears why.
  void obey(job::Message message);
  void on_link_lost(std::uint64_t token, const Status& reason);
  void check_deadlines();

  // Work

  void advance();
  void start_work();
  /// Runs `work` on a compute thread.
  void compute(Task work, AfterWork after);
  CallId call(const std::shared_ptr<BoundFunction>& function, const job::FunctionSpec& spec,
              const TensorsByName& inputs, CallContext context, AfterWork after);
  void load();
  void report(const Status& status, bool repeats_results);
  /// `step` is what leads there from the present version, if it has been recorded.
  void reach(const StateVersion& version, std::optional<TensorsByName> step);
  /// Up to this size, a step is much cheaper to send than the variables that it changes.
  std::size_t bytes_worth_replaying() const;

  // Steps

  /// Returns whether the epoch's collectives can run.
  bool join_group();
  /// The most that the next step's tape may hold.
  std::size_t bytes_to_record() const;
  void take_step();
  void end_step(job::StepDone result, TensorsByName inputs, WorkDone& done,
                MetadataCollector* collector, TimePoint permitted_at);
  void fail_epoch(const Status& reason);
  /// A step that has all its collectives' results may still commit, which saves it a transfer.
  void end_epoch();

  // Rows

  void read_rows(std::function<TensorsByName()> read, std::function<void(RowsRead&)> after);
  void start_read();

  // Evaluation

  void evaluate();

  // Transfers

  /// `order` says which variables are wanted.
  void take_snapshot(const job::Serve& order, std::function<void(const Status&, Snapshot&)> after);
  void serve(const job::Serve& order);
  void answer_snapshot_request();
  void begin_receiving(const job::Receive& order);
  void apply_received();

  // Supervision

  Summary summary() const override;
  void add_to_report(const ReportBuilderPtr& report) override;
  void on_down(const caf::actor_addr& source, const Status& reason) override;
  void on_exit(const Status& reason) override;

  SessionActor session_;
  std::shared_ptr<TrainerHost> host_;
  MemoryBudget::Ptr budget_;
  std::optional<Future<>::Subscription> on_drain_;
  /// A node that drains waits until the job has this replica's state elsewhere.
  DrainGate::Hold drain_hold_;

  std::string job_;
  std::uint64_t term_ = 0;
  /// The link to the coordinator and its token, or null and 0.
  LinkPtr link_;
  std::uint64_t token_ = 0;
  bool is_local_ = false;
  std::optional<TimePoint> give_up_at_;
  TimePoint::duration timeout_ = max_timeout;

  std::shared_ptr<Replica> replica_;
  StateVersion version_;
  /// Set while a piece of work, or a read, is under way.
  AfterWork after_work_;
  std::function<void(RowsRead&)> after_read_;

  // The orders that wait for their turn.
  std::optional<job::Seal> seal_;
  std::optional<job::Load> load_;
  std::optional<JoinEpoch> join_;
  Promise<Snapshot> snapshot_request_;
  std::deque<std::shared_ptr<Evaluation>> evaluations_;
  /// Bound to the present version.
  std::shared_ptr<BoundFunction> evaluate_;

  /// Null between epochs.
  std::shared_ptr<StepInputs> inputs_;
  MemberActor member_;
  std::shared_ptr<MemberStatus> member_status_;
  std::optional<RunningStep> step_;

  Followers followers_;
  std::shared_ptr<Receiving> receiving_;
};

}  // namespace troupe
