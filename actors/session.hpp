#pragma once

#include "actors/calls/group_table.hpp"
#include "actors/calls/rendezvous_table.hpp"
#include "actors/calls/write_locks.hpp"
#include "actors/collectives/collective_call.hpp"
#include "actors/rpc/remote_send.hpp"
#include "actors/support/actor.hpp"
#include "devices/ops/communication/transfer.hpp"
#include "messages/support/fail.hpp"

namespace troupe {

/// One context's share of a node. It gives each call a step, routes the steps' collectives and
/// transfers, and owns the executors, the rendezvous and the members of groups. session.cpp
/// completes it for a context in this process, and worker_session.cpp for one in another.
template <class Handle>
class SessionState : public ActorState<Handle> {
 public:
  using typename ActorState<Handle>::Behavior;
  using typename ActorState<Handle>::Self;

  static constexpr const char* name = "troupe.session";
  static constexpr std::size_t max_calls = 1024;
  static constexpr std::size_t max_idle_steps = 32;

  SessionState(Self self, WorkerEnvPtr env, std::string task)
      : ActorState<Handle>(self, std::move(env)),
        task_(std::move(task)),
        rendezvous_([this] { return this->adopt(spawn_rendezvous(this->shared_env())); }),
        groups_(this->shared_env(), [this](const caf::actor& child) { this->adopt(child); }) {}

 protected:
  /// CAF tries handlers in turn, so those of every call come first.
  template <class First, class... Others>
  Behavior behavior_with(First first, Others... others) {
    return {
        [this](StartCall& request) { start(std::move(request.call)); },
        [this](const StepIdle& idle) { return_to_pool(end_call(idle.call)); },
        std::move(first),
        std::move(others)...,
        [this](const StartCollectives& request) { route(request); },
        [this](Send& send) { route(std::move(send)); },
        [this](Recv& recv) { route(std::move(recv)); },
        [this](RemoteSend& send) { receive(std::move(send)); },
        [this](const CancelRecvs& cancel) {
          catch_status([&] { this->send(rendezvous_.at(cancel.rendezvous), cancel); });
        },
        [this](const ReleaseRendezvous& release) { rendezvous_.release(release.id); },
        [this](const Cancel& cancel) { send_to_step(cancel); },
        [this](const Commit& commit) { send_to_step(commit); },
        [this](const JoinGroup& join) { groups_.add_member(join); },
        [this](const AttachMember& attach) { groups_.add_member(attach.join, attach.member); },
        [this](const Adopt& request) { this->adopt(request); },
    };
  }

  /// Whether the session has other tasks. Until it does, all keys count as its own.
  virtual bool is_in_cluster() const = 0;
  /// Null if there is no link to `task`.
  virtual LinkPtr link_to(const std::string& task) const = 0;
  virtual const RendezvousActor& rendezvous(std::uint64_t id) { return rendezvous_.at(id); }

  const std::string& task() const { return task_; }
  RendezvousTable& rendezvous_table() { return rendezvous_; }
  std::size_t running_calls() const { return running_.size(); }

  void start(LocalCall call) {
    const CallId id = call.context.id;
    if (running_.size() >= max_calls) {
      return call.result.set_status(
          {Code::resource_exhausted, fmt::format("{} calls are running", max_calls)});
    }
    require(!running_.contains(id), "call {} is running already", id);
    if (idle_.empty()) idle_.push_back(this->adopt(spawn_step(this->shared_env(), this->handle())));
    const StepActor& step = running_[id] = std::move(idle_.back());
    idle_.pop_back();
    const bool has_locks = locks_.acquire(id, call.function);
    this->send(step, RunCall{std::move(call), has_locks});
  }

  /// Returns false if the call has no step.
  template <class Message>
  bool send_to_step(const Message& message) {
    const auto found = running_.find(message.call);
    if (found != running_.end()) this->send(found->second, message);
    return found != running_.end();
  }

  /// A value for a rendezvous that has ended is dropped.
  void receive(RemoteSend send) {
    const std::uint64_t id = send.rendezvous;
    catch_status([&] { this->send(rendezvous(id), std::move(send)); });
  }

  void add_to_report(const ReportBuilderPtr& report) override {
    report->edit([&](NodeReport& totals) { totals.running_steps += running_.size(); });
  }

  void on_down(const caf::actor_addr& source, const Status& reason) override {
    const auto is_source = [&](const auto& entry) { return entry.second == source; };
    if (const auto failed = std::ranges::find_if(running_, is_source); failed != running_.end()) {
      end_call(failed->first);
    }
    std::erase(idle_, source);
    groups_.on_down(source, reason);
  }

 private:
  /// Returns the call's step.
  StepActor end_call(CallId call) {
    for (const CallId next : locks_.release(call))
      this->send(running_.at(next), LocksGranted{next});
    return std::move(running_.extract(call).mapped());
  }

  void return_to_pool(StepActor step) {
    if (idle_.size() < max_idle_steps) return idle_.push_back(std::move(step));
    end_actor(step, {Code::cancelled, "it is not needed"});
  }

  void route(const StartCollectives& request) {
    const CollectiveCall& first = request.calls->front();
    const Status refusal =
        catch_status([&] { this->send(groups_.member_for(first.request), request); });
    if (!refusal.ok()) first.result.set_status(refusal);
  }

  template <class Transfer>
  void route(Transfer transfer) {
    const Waiter waiter = transfer.waiter;
    const Status refusal = catch_status([&] {
      const RendezvousActor& actor = rendezvous(transfer.rendezvous);
      this->send(waiter.step, DependOn{waiter.call, caf::actor_cast<caf::actor>(actor)});
      if (!is_in_cluster() || !send_to_other_task(transfer)) this->send(actor, std::move(transfer));
    });
    if (!refusal.ok()) this->send(waiter.step, Cancel{waiter.call, refusal});
  }

  bool send_to_other_task(const Recv& recv) const {
    const std::string destination = tasks_of_transfer(recv.key).second;
    require(destination == task_, "{} cannot receive into a device of {}", task_, destination);
    return false;
  }

  bool send_to_other_task(const Send& send) {
    const auto [source, destination] = tasks_of_transfer(send.key);
    require(source == task_, "{} cannot send from a device of {}", task_, source);
    if (destination == task_) return false;
    const LinkPtr link = link_to(destination);
    if (!link) fail(Code::unavailable, "{} has no link to {}", task_, destination);
    link->send(encode_remote_send(send));
    this->send(send.waiter.step, ValueReady{send.waiter.call, send.waiter.partition});
    return true;
  }

  std::string task_;
  std::map<CallId, StepActor> running_;
  std::vector<StepActor> idle_;
  WriteLocks locks_;
  RendezvousTable rendezvous_;
  GroupTable groups_;
};

}  // namespace troupe
