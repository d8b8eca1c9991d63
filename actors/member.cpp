#include <map>

#include "actors/collectives/epoch.hpp"
#include "actors/collectives/stall_reports.hpp"
#include "actors/support/actor.hpp"
#include "actors/support/spawn.hpp"
#include "messages/support/fail.hpp"

namespace troupe {
namespace {

/// One rank of a group. It runs choreographies over its links, and a collective that succeeds in
/// time needs no message to the coordinator. When an epoch ends, each member reports exactly one
/// failure, so that every rank learns of it: in the collectives that it is running, or else in its
/// next.
class Member final : public ActorState<MemberActor> {
 public:
  static constexpr const char* name = "troupe.member";
  /// A collective that has received nothing for so long does not keep another member from leaving.
  static constexpr std::chrono::seconds quiesce_timeout{2};

  Member(Self self, WorkerEnvPtr env, JoinGroup join, std::shared_ptr<MemberStatus> status)
      : ActorState(self, std::move(env)), join_(std::move(join)), status_(std::move(status)) {}

  Behavior behavior() {
    self_->monitor(join_.group);
    send(join_.group, JoinRequest{join_.spec, handle()});
    reset_epoch();
    // CAF tries handlers in turn, so those of every collective come first.
    return {
        [this](const StartCollectives& request) { enter(*request.calls, request.step); },
        [this](PacketArrived& arrived) {
          if (arrived.epoch != generation_) return;
          if (quiesce_) quiesce_->due = now() + quiesce_timeout;
          update_epoch([&] { epoch_->receive(arrived.peer, std::move(arrived.packet)); });
        },
        [this](const RankAssigned& assigned) { assign_rank(assigned); },
        [this](const MemberRemoved& removed) { quit(removed.reason); },
        [this](EpochBegun& begun) {
          if (begun.epoch != epoch_number_) return;
          update_epoch([&] { epoch_->begin(begun.rank, std::move(begun.members), begun.secret); });
        },
        [this](const EpochEnded& ended) { end_epoch(ended); },
        [this](const StragglerReport& stragglers) {
          if (stragglers.epoch == epoch_number_)
            epoch_->record_stragglers(stragglers.instance, stragglers.names);
          stall_reports_.close(stragglers.epoch, stragglers.instance, stragglers.ranks,
                               stragglers.names);
        },
        [this](const Quiesce& quiesce) { begin_quiesce(quiesce); },
        [this](const StragglerQuery& query) {
          send(join_.group, StragglerReply{query, query.epoch == epoch_number_ &&
                                                      epoch_->has_entered(query.instance)});
        },
        [this](const LinkRequest& request) {
          if (request.epoch == epoch_number_) update_epoch([&] { epoch_->connect(request.from); });
        },
        [this](const Cancel& cancel) {
          if (epoch_->has_call_of(cancel.call)) abort_epoch(cancel.reason);
        },
        [this](const CollectiveTaskDone& done) {
          if (done.generation != generation_) return;
          if (!done.status.ok()) return abort_epoch(done.status);
          update_epoch([&] { epoch_->resume(done.instance); });
        },
        [this](const LinkLost& lost) {
          if (lost.epoch != generation_) return;
          report_failure(
              {lost.reason.code, fmt::format("{} lost {}: {}", own_name(),
                                             epoch_->name_of(lost.peer), lost.reason.message)});
        },
        [this](const Timer& timer) {
          clear_alarm(timer);
          check_deadlines();
          if (const auto due = stall_reports_.close_overdue(now())) set_alarm(*due);
        },
    };
  }

 private:
  struct PendingQuiesce {
    Quiesce reply;
    TimePoint due;
  };

  const std::string& own_name() const { return join_.spec.info.name; }

  void reset_epoch() {
    const std::uint64_t generation = ++generation_;
    is_requested_ = false;
    epoch_ = std::make_unique<Epoch>(Epoch::Dependencies{
        .group_key = join_.spec.key,
        .transport = env().transport.get(),
        .host = env().devices.front().get(),
        .status = status_.get(),
        .log = &env().log,
        .completed = &env().stats->collectives,
        .link_events = [this, generation](int peer) { return link_events(generation, peer); },
        .task_done =
            [member = handle(), generation](Epoch::Id id, Status status) {
              send_inline(member, CollectiveTaskDone{generation, id, std::move(status)});
            },
        .request_link = [this](int from,
                               int to) { send(join_.group, LinkRequest{epoch_number_, from, to}); },
        .query_stragglers =
            [this](Epoch::Id id) { send(join_.group, StragglerQuery{epoch_number_, id}); }});
  }

  void assign_rank(const RankAssigned& assigned) {
    epoch_number_ = assigned.epoch;
    status_->set_rank(assigned.rank, assigned.size);
    request_epoch();
  }

  void request_epoch() {
    if (epoch_number_ == 0 || epoch_->has_begun() || epoch_->is_idle()) return;
    if (!std::exchange(is_requested_, true)) send(join_.group, RequestEpoch{epoch_number_});
  }

  void enter(std::vector<CollectiveCall>& calls, const StepActor& step) {
    if (step && !admit(step, calls.front().owner)) return;
    if (!undelivered_failure_.ok()) {
      const Status reason = std::exchange(undelivered_failure_, {});
      if (step) steps_[step.address()].has_failed = true;
      for (const CollectiveCall& entry : calls) entry.result.set_status(reason);
      return;
    }
    const TimePoint time = now();
    for (CollectiveCall& entry : calls) {
      run_or_report([&] { set_alarm(epoch_->enter(std::move(entry), time)); });
    }
    if (step) status_->stop_polling();
    update_epoch([this] { request_epoch(); });
  }

  /// False for a step whose collectives have failed. Its data must not enter a later epoch.
  bool admit(const StepActor& step, CallId call) {
    const auto [entry, is_new] = steps_.try_emplace(step.address());
    if (is_new) self_->monitor(step);
    entry->second.call = call;
    return !entry->second.has_failed;
  }

  template <class Action>
  void run_or_report(const Action& action) {
    if (const Status status = catch_status(action); !status.ok()) report_failure(status);
  }

  template <class Action>
  void update_epoch(const Action& action) {
    run_or_report(action);
    epoch_->flush();
    check_quiesced();
  }

  /// The coordinator responds with the epoch's end, so that all members name the same cause.
  void report_failure(const Status& reason) {
    epoch_->halt();
    set_alarm(now());
    send(join_.group, EpochFailed{epoch_number_, reason});
  }

  void check_deadlines() {
    const Status expired = catch_status([this] {
      if (const auto due = epoch_->check_deadlines(now())) set_alarm(*due);
    });
    if (!expired.ok()) abort_epoch(expired);
    check_quiesced();
  }

  /// Reports the member's one failure of this epoch at once, without waiting for the coordinator.
  void abort_epoch(const Status& reason) {
    const Status abandoned{reason.code, fmt::format("{} gave up: {}", own_name(), reason.message)};
    if (epoch_number_ != 0) send(join_.group, EpochFailed{epoch_number_++, abandoned});
    fail_all(abandoned);
    if (epoch_->has_begun()) aborted_epoch_ = std::move(epoch_);
    reset_epoch();
    check_quiesced();
  }

  void end_epoch(const EpochEnded& ended) {
    aborted_epoch_.reset();
    status_->set_rank(ended.next.rank, ended.next.size);
    if (ended.next.epoch <= epoch_number_) return;
    epoch_number_ = ended.next.epoch;
    if (epoch_->is_idle()) undelivered_failure_ = ended.reason;
    fail_all(ended.reason);
    reset_epoch();
    check_quiesced();
  }

  void fail_all(const Status& reason) {
    const std::vector<CallId> owners = epoch_->fail_all(reason);
    for (auto& [address, step] : steps_) {
      if (std::ranges::count(owners, step.call) > 0) step.has_failed = true;
    }
  }

  void begin_quiesce(const Quiesce& quiesce) {
    quiesce_ = {quiesce, now() + quiesce_timeout};
    check_quiesced();
  }

  void check_quiesced() {
    if (!quiesce_) return;
    if (!epoch_->is_idle() && now() < quiesce_->due) return set_alarm(quiesce_->due);
    send(join_.group, std::exchange(quiesce_, {})->reply);
  }

  Summary summary() const override {
    const MemberStatus::Snapshot snapshot = status_->snapshot();
    const int key = join_.spec.key;
    if (epoch_number_ == 0) return {fmt::format("joining group {}", key)};
    return {fmt::format("rank {} of {} in group {}, epoch {}", snapshot.rank, snapshot.size, key,
                        epoch_number_),
            epoch_->size()};
  }

  void add_to_report(const ReportBuilderPtr& report) override {
    const std::optional<Epoch::Outstanding> oldest = epoch_->oldest(now());
    if (!oldest || !stall_reports_.open(report, epoch_number_, *oldest, now())) return;
    send(join_.group, StragglerQuery{epoch_number_, oldest->id});
    set_alarm(now() + PendingStallReports::query_timeout);
  }

  void on_down(const caf::actor_addr& source, const Status& reason) override {
    if (source == join_.group.address()) {
      const bool keeps_code = reason.code == Code::invalid_argument || reason.code == Code::aborted;
      const Code code = keeps_code ? reason.code : Code::unavailable;
      return quit({code, fmt::format("group {} has ended: {}", join_.spec.key, reason.message)});
    }
    const auto step = steps_.extract(source);
    if (step && epoch_->has_call_of(step.mapped().call)) abort_epoch(reason);
  }

  void on_exit(const Status& reason) override {
    status_->end(reason);
    if (epoch_) epoch_->fail_all(reason);
  }

  struct MonitoredStep {
    /// The call that has entered collectives last.
    CallId call = 0;
    bool has_failed = false;
  };

  JoinGroup join_;
  std::shared_ptr<MemberStatus> status_;
  /// 0 until the member has a rank.
  std::uint64_t epoch_number_ = 0;
  /// Distinguishes this Epoch object's links and runners from those of earlier ones.
  std::uint64_t generation_ = 0;
  std::unique_ptr<Epoch> epoch_;
  bool is_requested_ = false;
  Status undelivered_failure_;
  /// The steps that have started collectives here. The member monitors them.
  std::map<caf::actor_addr, MonitoredStep> steps_;
  /// Keeps its links open until the coordinator has ended the epoch. Otherwise peers would report
  /// the closed links instead of the real cause.
  std::unique_ptr<Epoch> aborted_epoch_;
  std::optional<PendingQuiesce> quiesce_;
  PendingStallReports stall_reports_{id()};
};

}  // namespace

MemberActor spawn_member(const WorkerEnvPtr& env, JoinGroup join,
                         std::shared_ptr<MemberStatus> status) {
  if (!status) status = std::make_shared<MemberStatus>();
  return spawn_actor<Member>(env, std::move(join), std::move(status));
}

}  // namespace troupe
