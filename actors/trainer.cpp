#include "actors/calls/collective_tape.hpp"
#include "actors/collectives/member_status.hpp"
#include "actors/links/link_failures.hpp"
#include "actors/rpc/remote_ref.hpp"
#include "actors/support/actor.hpp"
#include "actors/support/spawn.hpp"
#include "actors/training/followers.hpp"
#include "actors/training/replica.hpp"
#include "actors/training/state_receiver.hpp"
#include "actors/training/step_inputs.hpp"
#include "actors/training/trainer_host.hpp"
#include "devices/plan/execute/metadata_collector.hpp"
#include "devices/plan/execute/recorded_group.hpp"
#include "messages/codecs/metadata_codec.hpp"
#include "messages/support/fail.hpp"
#include "messages/support/overloaded.hpp"
#include "troupe_rpc.pb.h"

namespace troupe {
namespace {

/// Names the first entry in which two identities differ. Empty if there is none.
std::string difference_between(const JobIdentity& ours, const JobIdentity& theirs) {
  JobIdentity all = ours;
  all.insert(theirs.begin(), theirs.end());
  for (const auto& [key, unused] : all) {
    const auto value_in = [&key = key](const JobIdentity& identity) {
      return identity.contains(key) ? identity.at(key) : "none";
    };
    if (value_in(ours) == value_in(theirs)) continue;
    return fmt::format("{} differs: the worker has {}, and the coordinator {}", key, value_in(ours),
                       value_in(theirs));
  }
  return {};
}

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
  static constexpr std::chrono::seconds wait_after_close{5};
  /// How long a step may go on after its epoch, if it may have all its collectives' results.
  static constexpr std::chrono::seconds seal_grace{1};
  static constexpr std::size_t max_evaluations = 16;
  /// A smaller state is sent sooner than a step could be compiled to replay it.
  static constexpr std::size_t min_bytes_to_replay = std::size_t{4} << 20;

  TrainerState(Self self, WorkerEnvPtr env, SessionActor session, std::shared_ptr<TrainerHost> host)
      : ActorState(self, std::move(env)), session_(std::move(session)), host_(std::move(host)) {}

  Behavior behavior() {
    if (!host_ && env().session_memory > 0) {
      budget_ = std::make_shared<MemoryBudget>(env().session_memory);
    }
    on_drain_.emplace(env().drain_gate->closed(),
                      [self = handle()](const Status&) { send_async(self, DrainBegun{}); });
    return {
        [this](PacketArrived& arrived) {
          read(arrived.epoch, std::move(arrived.packet));
          advance();
        },
        [this](WorkDone& done) {
          std::exchange(after_work_, {})(done);
          advance();
        },
        [this](RowsRead& read) {
          std::exchange(after_read_, {})(read);
          advance();
        },
        [this](const JoinEpoch& order) {
          if (order.token != token_ || (join_ && join_->epoch > order.epoch)) return;
          join_ = order;
          advance();
        },
        [this](const LinkLost& lost) {
          on_link_lost(lost.epoch, lost.reason);
          advance();
        },
        [this](const OpenTrainer& request) {
          attach(request);
          advance();
        },
        [this](DrainBegun) {
          if (!version_.exists()) return quit(DrainGate::refusal());
          tell(job::Leaving{});
        },
        [this](RequestStop) { tell(job::Leaving{.stops_job = true}); },
        [this](ReadSnapshot& request) {
          snapshot_request_ = std::move(request.snapshot);
          advance();
        },
        [this](const Timer& timer) {
          clear_alarm(timer);
          check_deadlines();
          advance();
        },
    };
  }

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

  void attach(const OpenTrainer& request) {
    const std::string difference =
        host_ ? difference_between(host_->identity, request.identity) : "";
    if (!difference.empty()) {
      const Status refusal{Code::failed_precondition, difference};
      if (!version_.exists() && !link_) host_->end(refusal);
      return send(request.client, TrainerRefused{refusal, version_.exists()});
    }
    if (request.term < term_) {
      const Status refusal{Code::aborted, "a later coordinator has taken the job over"};
      return send(request.client, TrainerRefused{refusal, version_.exists()});
    }
    detach("a coordinator has connected anew");
    job_ = request.job;
    env().log("session_opened", job_, "");
    term_ = request.term;
    token_ = request.token;
    is_local_ = request.is_local;
    link_ = accept_link(token_, is_local_);
    Address advertised = env().advertised;
    if (advertised.port == 0) advertised.port = env().transport->port();
    send(request.client, TrainerOpened{handle(), advertised});
    if (!env().drain_gate->is_open()) tell(job::Leaving{});
  }

  void detach(const std::string& reason) {
    if (link_) env().log("session_closed", job_, reason);
    end_epoch();
    link_.reset();
    token_ = 0;
    join_.reset();
    seal_.reset();
    load_.reset();
    followers_.clear();
    receiving_.reset();
    evaluations_.clear();
    give_up_at_.reset();
  }

  Link::Events events_for(std::uint64_t token) const {
    Link::Events events = link_events(token);
    events.budget = budget_;
    return events;
  }

  LinkPtr accept_link(std::uint64_t token, bool is_local) const {
    return is_local ? env().local_links->open(token, events_for(token))
                    : env().transport->accept(token, events_for(token));
  }

  void tell(job::Message message) {
    if (link_) job::send_on(*link_, std::move(message));
  }

  void read(std::uint64_t token, Packet packet) {
    if (receiving_ && token == receiving_->token) {
      if (!receiving_->failure.ok()) return;
      receiving_->failure = catch_status([&] { receiving_->receiver.receive(std::move(packet)); });
    } else if (token == token_) {
      obey(job::from_packet(std::move(packet)));
    } else {
      followers_.receive(token, std::move(packet), now());
    }
  }

  /// What this throws ends the trainer, and the coordinator hears why.
  void obey(job::Message message) {
    std::visit(
        Overloaded{
            [&](job::Permit& permit) {
              if (inputs_) inputs_->permit(std::move(permit), now());
            },
            [&](job::Load& load) { load_ = std::move(load); },
            [&](job::Seal& seal) {
              end_epoch();
              seal_ = seal;
            },
            [&](job::Begin& begin) {
              require(version_.exists() && !step_ && !receiving_, "it is not ready to begin");
              inputs_ = std::make_shared<StepInputs>(begin, version_.step);
            },
            [&](job::Serve& order) {
              require(version_.exists(), "it has no state to send");
              followers_.add(order, accept_link(order.token, order.is_local && is_local_), now());
            },
            [&](job::Finish& order) { followers_.finish(order.token, now()); },
            [&](job::Receive& order) { begin_receiving(order); },
            [&](job::Evaluate& order) {
              require(version_.exists() && evaluations_.size() < max_evaluations,
                      "it cannot evaluate now");
              evaluations_.push_back(std::make_shared<Evaluation>(Evaluation{std::move(order)}));
            },
            [&](job::Dismiss& order) {
              if (host_) host_->end(order.status);
              detach("its part in the job is over");
              quit({Code::cancelled, "its part in the job is over"});
            },
            [](auto&) { job::refuse_unexpected(); },
        },
        message);
  }

  void on_link_lost(std::uint64_t token, const Status& reason) {
    followers_.remove(token);
    if (receiving_ && token == receiving_->token && receiving_->failure.ok()) {
      receiving_->failure = reason;
    }
    if (token != token_) return;
    detach("the coordinator is gone: " + reason.message);
    if (host_) return;
    const TimePoint::duration wait =
        is_silence(reason) ? std::max<TimePoint::duration>(wait_after_silence, timeout_)
                           : wait_after_close;
    give_up_at_ = version_.exists() ? now() + wait : now();
    check_deadlines();
  }

  void check_deadlines() {
    if (give_up_at_ && *give_up_at_ <= now()) {
      if (version_.exists()) env().log("state_dropped", job_, "no coordinator has come back");
      return quit({Code::unavailable, "the job's coordinator is gone"});
    }
    if (give_up_at_) set_alarm(*give_up_at_);
    if (!step_ || !step_->cancel_at) return;
    if (*step_->cancel_at > now()) return set_alarm(*step_->cancel_at);
    send(session_, Cancel{step_->call, {Code::aborted, "its epoch has ended"}});
  }

  // Work

  void advance() {
    if (const auto due = followers_.drop_overdue(now(), timeout_)) set_alarm(*due);
    if (!after_work_) start_work();
    for (const std::uint64_t token : followers_.take_caught_up()) tell(job::CaughtUp{token});
    if (!after_read_ && host_) start_read();
    if (host_) host_->update(link_ != nullptr, term_, version_);
  }

  void start_work() {
    if (seal_) report({}, std::exchange(seal_, {})->repeats_results);
    if (load_) return load();
    if (const auto order = followers_.start_transfers(version_, now())) return serve(*order);
    if (snapshot_request_) return answer_snapshot_request();
    if (receiving_) return apply_received();
    if (!evaluations_.empty()) return evaluate();
    if (inputs_ && join_group() && inputs_->is_ready() && followers_.allow_step()) take_step();
  }

  /// Runs `work` on a compute thread.
  void compute(Task work, AfterWork after) {
    after_work_ = std::move(after);
    env().compute->post([self = handle(), budget = budget_, work = std::move(work)] {
      send_inline(self, WorkDone{catch_status([&] {
                    const MemoryBudget::Scope charged(budget);
                    work();
                  })});
    });
  }

  CallId call(const std::shared_ptr<BoundFunction>& function, const job::FunctionSpec& spec,
              const TensorsByName& inputs, CallContext context, AfterWork after) {
    after_work_ = std::move(after);
    const auto result =
        Promise<StepResult>::make([self = handle()](const Status& status, StepResult& ended) {
          send_inline(self, WorkDone{status, std::move(ended.outputs)});
        });
    const CallId id = context.id = next_id();
    context.deadline = now() + timeout_;
    context.budget = budget_;
    const Status refusal = catch_status([&] {
      send(session_,
           StartCall{{std::move(context), function, arguments_of(spec, inputs), true, result}});
    });
    if (!refusal.ok()) result.set_status(refusal);
    return id;
  }

  void load() {
    const auto loaded = std::make_shared<std::optional<Replica>>();
    timeout_ = std::clamp<TimePoint::duration>(std::chrono::nanoseconds(load_->timeout_ns),
                                               std::chrono::milliseconds(1), max_timeout);
    require(!version_.exists(), "it has a replica already");
    compute([loaded, order = *std::exchange(load_, {}), env = shared_env(),
             is_trusted = is_local_] { loaded->emplace(order, *env, is_trusted); },
            [this, loaded, token = token_](const WorkDone& done) {
              if (done.status.ok()) replica_ = {loaded, &loaded->value()};
              if (token == token_) report(done.status, false);
            });
  }

  void report(const Status& status, bool repeats_results) {
    if (repeats_results) {
      for (const job::StepDone& result : last_results_) tell(result);
    }
    tell(job::Report{status, replica_ != nullptr, host_ && host_->rows, version_});
  }

  /// `step` is what leads there from the present version, if it has been recorded.
  void reach(const StateVersion& version, std::optional<TensorsByName> step) {
    std::optional<job::Replay> replay;
    if (step) replay = {version_, version, std::move(*step)};
    followers_.advance(std::move(replay), now());
    followers_.limit_last_step(bytes_worth_replaying());
    version_ = version;
    evaluate_.reset();
    if (!drain_hold_) drain_hold_ = env().drain_gate->hold();
  }

  /// Up to this size, a step is much cheaper to send than the variables that it changes.
  std::size_t bytes_worth_replaying() const {
    return replica_->written_bytes() < min_bytes_to_replay ? 0 : replica_->written_bytes() / 4;
  }

  // Steps

  /// Returns whether the epoch's collectives can run.
  bool join_group() {
    if (member_ || inputs_->epoch().size == 1) return true;
    if (!join_ || join_->epoch != inputs_->epoch().epoch) return false;
    member_status_ = std::make_shared<MemberStatus>();
    member_ = spawn_member(shared_env(), join_->join, member_status_);
    self_->monitor(member_);
    send(session_, AttachMember{std::exchange(join_, {})->join, member_});
    return true;
  }

  void take_step() {
    StepInputs::Step step = inputs_->take();
    if (!step.status.ok()) return fail_epoch(step.status);
    const job::Begin& epoch = inputs_->epoch();
    const std::size_t to_record = followers_.are_following() ? SIZE_MAX : bytes_worth_replaying();
    const int key =
        epoch.size > 1 || !followers_.are_following() ? training_group_key : recorded_group_key;
    TensorsByName inputs = inputs_for(step.share, key);
    inputs.merge(step.rows.value());
    // The plan of a lone member skips its collectives, unless it has the key for recording.
    const bool is_recorded = epoch.size > 1 || key == recorded_group_key;
    CallContext context{.tape = std::make_shared<CollectiveTape>(is_recorded ? to_record : 0)};
    if (epoch.collects_metadata) context.collector = std::make_shared<MetadataCollector>();
    const job::StepDone result{{term_, epoch.epoch, version_.step + 1},
                               epoch.rank,
                               epoch.size,
                               step.share.batch_rows,
                               "",
                               step.sent_ns};
    const auto after = [this, result, inputs, collector = context.collector,
                        permitted_at = step.permitted_at.value()](WorkDone& done) mutable {
      end_step(result, std::move(inputs), done, collector.get(), permitted_at);
    };
    step_ = {.tape = context.tape};
    step_->call =
        call(replica_->train(), replica_->train_spec(), inputs, std::move(context), after);
  }

  void end_step(job::StepDone result, TensorsByName inputs, WorkDone& done,
                MetadataCollector* collector, TimePoint permitted_at) {
    const RunningStep step = std::exchange(step_, {}).value();
    if (!done.status.ok()) {
      // Without its member, a step fails for the lack of a group, which is not the cause.
      const bool has_lost_member = member_ && member_status_->ended().has_failed();
      if (!step.cancel_at)
        fail_epoch(has_lost_member ? member_status_->ended().status() : done.status);
      return;
    }
    std::optional<TensorsByName> recorded = step.tape->take();
    if (recorded) recorded->merge(inputs);
    reach(result.version, std::move(recorded));
    result.tensors = outputs_of(replica_->train_spec(), std::move(done.outputs));
    last_results_.push_back(result);
    if (std::ssize(last_results_) > job::kept_results) last_results_.pop_front();
    if (collector != nullptr) {
      schema::Metadata metadata;
      encode_metadata(collector->take(), permitted_at, metadata);
      result.metadata = metadata.SerializeAsString();
    }
    tell(std::move(result));
  }

  void fail_epoch(const Status& reason) {
    end_epoch();
    tell(job::Failed{reason});
  }

  /// A step that has all its collectives' results may still commit, which saves it a transfer.
  void end_epoch() {
    inputs_.reset();
    if (member_) end_actor(std::exchange(member_, {}), {Code::aborted, "its epoch has ended"});
    if (!step_ || step_->cancel_at) return;
    step_->cancel_at = step_->tape->has_begun() ? now() + seal_grace : now();
    check_deadlines();
  }

  // Rows

  void read_rows(std::function<TensorsByName()> read, std::function<void(RowsRead&)> after) {
    after_read_ = std::move(after);
    host_->reader->post([self = handle(), read = std::move(read)] {
      RowsRead result;
      result.status = catch_status([&] { result.rows = read(); });
      send_inline(self, std::move(result));
    });
  }

  void start_read() {
    for (const std::shared_ptr<Evaluation>& each : evaluations_) {
      if (!each->order.tensors.empty() || !each->status.ok()) continue;
      return read_rows([host = host_, first = each->order.first,
                        count = each->order.count] { return host->evaluation_rows(first, count); },
                       [each](RowsRead& read) {
                         each->status = read.status;
                         each->order.tensors = std::move(read.rows);
                       });
    }
    const std::optional<StepInputs::Read> next = inputs_ ? inputs_->next_read() : std::nullopt;
    if (!next) return;
    read_rows(
        [host = host_, next = *next] {
          return host->rows(next.step, next.share.first, rows_fed(next.share));
        },
        [inputs = inputs_, step = next->step](RowsRead& read) {
          inputs->supply(step, std::move(read));
        });
  }

  // Evaluation

  void evaluate() {
    const std::shared_ptr<Evaluation> next = evaluations_.front();
    if (host_ && next->order.tensors.empty() && next->status.ok()) return;
    const auto answer = [this, next](WorkDone& done) {
      if (std::erase(evaluations_, next) == 0) return;
      tell(job::Evaluated{next->order.id, done.status,
                          outputs_of(replica_->evaluate_spec(), std::move(done.outputs))});
    };
    if (evaluate_ && next->status.ok()) {
      TensorsByName inputs = inputs_for(share_of(next->order.count, 0, 1), training_group_key);
      inputs.merge(next->order.tensors);
      call(evaluate_, replica_->evaluate_spec(), inputs, {}, answer);
      return;
    }
    const auto bound = std::make_shared<std::shared_ptr<BoundFunction>>();
    compute(
        [bound, replica = replica_, status = next->status] {
          throw_if_failed(status);
          *bound = replica->bind_evaluate();
        },
        [this, bound, answer](WorkDone& done) {
          evaluate_ = *bound;
          if (!done.status.ok()) answer(done);
        });
  }

  // Transfers

  /// `order` says which variables are wanted.
  void take_snapshot(const job::Serve& order, std::function<void(const Status&, Snapshot&)> after) {
    const auto snapshot = std::make_shared<Snapshot>(Snapshot{version_});
    compute(
        [=, replica = replica_] {
          snapshot->variables = order.is_digest
                                    ? TensorsByName{{"", Tensor::scalar(replica->digest())}}
                                    : replica->values(order.theirs.exists());
        },
        [snapshot, after = std::move(after)](WorkDone& done) { after(done.status, *snapshot); });
  }

  void serve(const job::Serve& order) {
    take_snapshot(order,
                  [this, token = order.token](const Status& status, const Snapshot& snapshot) {
                    if (!status.ok()) return followers_.remove(token);
                    followers_.start_with(token, snapshot, now());
                  });
  }

  void answer_snapshot_request() {
    const Promise<Snapshot> request = std::exchange(snapshot_request_, {});
    if (!version_.exists()) {
      request.set_status({Code::unavailable, "the worker has no state yet"});
      return start_work();
    }
    take_snapshot({}, [request](const Status& status, Snapshot& snapshot) {
      if (!status.ok()) return request.set_status(status);
      request.set_value(std::move(snapshot));
    });
  }

  void begin_receiving(const job::Receive& order) {
    require(replica_ && !inputs_, "it is not ready to receive a state");
    LinkPtr link = order.donor.host.empty() ? accept_link(order.token, is_local_)
                                            : env().transport->connect(order.donor, order.token,
                                                                       events_for(order.token));
    receiving_ = std::make_shared<Receiving>(Receiving{order.token, {std::move(link), budget_}});
  }

  void apply_received() {
    const auto end = [this](const Status& status) {
      tell(job::Received{status, version_});
      receiving_.reset();
    };
    if (!receiving_->failure.ok()) return end(receiving_->failure);
    std::optional<StateReceiver::Item> item = receiving_->receiver.take();
    if (!item) return;
    // The replica's version must follow its values, even if the transfer has been dropped by then.
    const auto after = [this, transfer = std::weak_ptr(receiving_)](StateVersion version) {
      return [=, this](const WorkDone& done) {
        if (done.status.ok()) reach(version, {});
        const std::shared_ptr<Receiving> going_on = transfer.lock();
        if (going_on && done.status.ok()) going_on->receiver.acknowledge();
        if (going_on && !done.status.ok()) going_on->failure = done.status;
      };
    };
    std::visit(Overloaded{
                   [&](Snapshot& snapshot) {
                     compute([replica = replica_,
                              values = std::move(snapshot.variables)] { replica->restore(values); },
                             after(snapshot.version));
                   },
                   [&](job::Replay& step) {
                     if (step.before != version_)
                       return end({Code::data_loss, "a step is missing"});
                     call(replica_->train(), replica_->train_spec(), step.tensors,
                          {.tape = std::make_shared<CollectiveTape>(step.tensors)},
                          after(step.after));
                   },
                   [&](job::End& /*end*/) { end({}); },
               },
               *item);
  }

  // Supervision

  Summary summary() const override {
    if (!version_.exists()) return {receiving_ ? "receiving the state" : "without a state"};
    std::string state = fmt::format("after step {}", version_.step);
    if (inputs_) {
      state += fmt::format(", rank {} of {}", inputs_->epoch().rank, inputs_->epoch().size);
    }
    if (receiving_) state += ", catching up";
    if (!link_) state += ", without a coordinator";
    return {std::move(state), evaluations_.size()};
  }

  void add_to_report(const ReportBuilderPtr& report) override {
    if (budget_) report->edit([&](NodeReport& totals) { totals.session_bytes += budget_->used(); });
    if (const auto since = inputs_ ? inputs_->awaits_rows_since() : std::nullopt) {
      report->add_wait(id(), {"its rows have not been read", now() - *since});
    }
  }

  void on_down(const caf::actor_addr& source, const Status& reason) override {
    if (member_ != source) return;
    fail_epoch(reason);
    advance();
  }

  void on_exit(const Status& reason) override {
    if (link_) env().log("session_closed", job_, reason.message);
    if (host_) host_->end(reason);
    end_actor(session_, reason);
  }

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
  /// For a later coordinator, which must report the steps that the last one has not.
  std::deque<job::StepDone> last_results_;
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

}  // namespace

TrainerActor spawn_trainer(const WorkerEnvPtr& env, SessionActor session,
                           std::shared_ptr<TrainerHost> host) {
  return spawn_actor<TrainerState>(env, std::move(session), std::move(host));
}

}  // namespace troupe
