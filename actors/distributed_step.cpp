#include <list>

#include "actors/calls/distributed_call.hpp"
#include "actors/support/actor.hpp"

namespace troupe {
namespace {

/// Supervises a call that spans processes, and coordinates its two-phase commit. Its parts are its
/// children: the first failure makes it exit, and its exit cancels the parts on every node.
class DistributedStep final : public ActorState<DistributedStepActor> {
 public:
  static constexpr const char* name = "troupe.step";

  DistributedStep(Self self, WorkerEnvPtr env, ContextSessionActor session,
                  std::shared_ptr<DistributedCall> call)
      : ActorState(self, std::move(env)),
        session_(std::move(session)),
        call_(std::move(call)),
        name_(call_->name()),
        done_(call_->context().done),
        runner_(call_->context().runner),
        parent_(call_->context().parent),
        deadline_(call_->context().deadline) {}

  Behavior behavior() {
    on_stop_ = cancel_on(call_->context().stop, handle(), call_->context().id);
    if (parent_) self_->monitor(parent_);
    return {
        [this](PartsPrepared& prepared) { start_phase(std::move(prepared.phase)); },
        [this](const Vote& vote) { count_vote(vote); },
        [this](const PartEnded& ended) { end_part(ended); },
        [this](const DependOn& dependency) { depend_on(dependency); },
        [this](const Cancel& cancel) { abort(cancel.reason); },
        [this](const Timer& timer) {
          clear_alarm(timer);
          check_deadline();
        },
    };
  }

 private:
  void start_phase(std::shared_ptr<CallPhase> phase) {
    for (const caf::actor& dependency : phase->dependencies) depend_on({.actor = dependency});
    is_last_phase_ = phase->is_last;
    running_ = phase->parts;
    std::vector<Future<>> futures;
    for (const auto& [part, future] : running_) {
      if (phase->needs_commit) unprepared_.insert(part);
      futures.push_back(future);
      future.then([step = handle(), id = part](const Status& status) {
        send_inline(step, PartEnded{id, status});
      });
    }
    if (is_last_phase_) outcome_ = when_all(futures);
    has_one_part_ = futures.size() == 1 && !phase->needs_commit;
    if (running_.empty()) return end_phase();
    send(session_, StartParts{std::move(phase), handle()});
  }

  void depend_on(const DependOn& dependency) {
    if (dependency.actor) return self_->monitor(dependencies_.emplace_back(dependency.actor));
    links_.emplace_back(dependency.link, [step = handle()](const Status& loss) {
      send_inline(step, Cancel{.reason = loss});
    });
  }

  void count_vote(const Vote& vote) {
    if (!vote.status.ok()) return abort(vote.status);
    if (!unprepared_.contains(vote.call)) return;
    prepared_.push_back(vote);
    mark_prepared(vote.call);
  }

  /// Decides to commit once the last part is prepared. All commits leave within this one handler,
  /// and so reach their parts before this actor's exit can.
  void mark_prepared(CallId part) {
    if (unprepared_.erase(part) == 0 || !unprepared_.empty()) return;
    is_committing_ = true;
    for (const Vote& vote : prepared_) send(vote.participant, Commit{vote.call});
  }

  void end_part(const PartEnded& ended) {
    if (!ended.status.ok()) return quit(ended.status);
    // A part that has run inline has nothing to commit, and ends without a vote.
    mark_prepared(ended.part);
    running_.erase(ended.part);
    if (running_.empty()) end_phase();
  }

  void end_phase() {
    if (is_last_phase_) {
      has_succeeded_ = true;
      return quit({Code::cancelled, "the call is over"});
    }
    runner_->post([call = call_, step = handle()]() mutable {
      DistributedCall::prepare_next_phase(std::move(call), step);
    });
    check_deadline();
  }

  /// While parts run, they keep the deadline, because they can say more about the cause.
  void check_deadline() {
    if (!running_.empty()) return;
    if (now() < deadline_) return set_alarm(deadline_);
    quit({Code::deadline_exceeded, fmt::format("'{}' did not finish in time", name_)});
  }

  void abort(const Status& reason) {
    if (!is_committing_) quit(reason);
  }

  Summary summary() const override {
    return {
        fmt::format("{} '{}' on several tasks", is_committing_ ? "committing" : "running", name_),
        running_.size(), has_succeeded_, parent_ ? parent_.id() : 0};
  }

  void add_to_report(const ReportBuilderPtr& report) override {
    if (prepared_.empty() || is_committing_) return;
    report->add_wait(
        id(), {fmt::format("'{}': {} of its parts have not computed", name_, unprepared_.size()),
               now() - started_});
  }

  bool handle_admin(const ActorMessage& message) override {
    if (message.kind != ActorMessage::Kind::cancel) return false;
    abort(stopped_status());
    return true;
  }

  void on_down(const caf::actor_addr& /*source*/, const Status& reason) override { abort(reason); }

  /// The parts may commit although this step has exited, so they decide whether the call has
  /// succeeded. If any may have committed, a part's own failure is reported instead of `reason`,
  /// because only that tells the caller that the outcome is unknown.
  void on_exit(const Status& reason) override {
    if (parent_) self_->demonitor(parent_.address());
    for (const caf::actor& dependency : dependencies_) self_->demonitor(dependency.address());
    if (!outcome_) return done_.set_status(reason);
    const bool may_have_committed = is_committing_ || has_one_part_;
    outcome_->then([call = std::move(call_), done = done_, reason,
                    may_have_committed](const Status& status) mutable {
      if (status.ok()) call->fill_outputs();
      call.reset();
      done.set_status(status.ok() || may_have_committed ? status : reason);
    });
  }

  ContextSessionActor session_;
  std::shared_ptr<DistributedCall> call_;
  std::string name_;
  Promise<> done_;
  std::shared_ptr<Runner> runner_;
  caf::actor parent_;
  TimePoint deadline_;
  TimePoint started_ = now();
  std::unique_ptr<StopCallback> on_stop_;
  std::vector<caf::actor> dependencies_;
  std::list<Future<>::Subscription> links_;

  /// The parts of the present phase that have not ended.
  std::map<CallId, Future<>> running_;
  bool is_last_phase_ = false;
  /// Set with the last phase: ready when all its parts have succeeded, or one has failed.
  std::optional<Future<>> outcome_;
  std::set<CallId> unprepared_;
  std::vector<Vote> prepared_;
  bool is_committing_ = false;
  /// A single part commits by itself.
  bool has_one_part_ = false;
  bool has_succeeded_ = false;
};

}  // namespace

DistributedStepActor spawn_distributed_step(const WorkerEnvPtr& env, ContextSessionActor session,
                                            std::shared_ptr<DistributedCall> call) {
  return spawn_actor<DistributedStep, caf::lazy_init>(env, std::move(session), std::move(call));
}

}  // namespace troupe
