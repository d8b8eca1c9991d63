#pragma once

#include <map>
#include <optional>

#include "actors/caf/send.hpp"
#include "actors/introspection/report_builder.hpp"
#include "actors/support/worker_env.hpp"
#include "messages/protocols/inspect.hpp"
//
#include <caf/actor_system.hpp>
#include <caf/typed_event_based_actor.hpp>

// What all of Troupe's actors share: supervision, exit reasons, an alarm, and being inspected.
namespace troupe {

/// The result is never OK: an actor that is gone is a failure to whoever needs it.
Status to_status(const caf::error& reason);

/// Makes `actor` exit, and its children with it.
void end_actor(caf::abstract_actor& actor, const Status& reason);

template <class Handle>
void end_actor(const Handle& actor, const Status& reason) {
  end_actor(*caf::actor_cast<caf::abstract_actor*>(actor), reason);
}

/// Makes `child` a child of `parent`, or ends it if the parent has exited.
template <class Parent, class Child>
Child add_child(const Parent& parent, Child child) {
  const auto end_if_refused = [child](const Status& status, auto&) {
    if (!status.ok()) end_actor(child, status);
  };
  send_inline(parent, Adopt{caf::actor_cast<caf::actor>(child), Promise<>::make(end_if_refused)});
  return child;
}

/// Turns a stop token into a Cancel for the actor that holds `call`, for as long as the result
/// exists.
template <class Holder>
std::unique_ptr<StopCallback> cancel_on(const std::stop_token& stop, const Holder& holder,
                                        CallId call) {
  if (!stop.stop_possible()) return nullptr;
  // Destroying a stop callback waits for it, so it must not run a handler inline.
  return std::make_unique<StopCallback>(
      stop, [holder, call] { send_async(holder, Cancel{call, stopped_status()}); });
}

/// The base of an actor's state. A state is destroyed when its actor exits, which breaks the cycles
/// between the handles of parents and children.
class ActorBase {
 public:
  ActorBase(caf::scheduled_actor* actor, WorkerEnvPtr env);
  ActorBase(const ActorBase&) = delete;
  ActorBase& operator=(const ActorBase&) = delete;
  virtual ~ActorBase() = default;

  /// Makes stray messages harmless, and routes the exits of other actors to `on_down`.
  void install_handlers();
  /// Calls `on_exit`, and ends the children with the same reason.
  void shut_down(const caf::error& reason);

 protected:
  /// An actor that this one monitors has exited.
  virtual void on_down(const caf::actor_addr& /*source*/, const Status& /*reason*/) {}
  virtual void on_exit(const Status& /*reason*/) {}

  /// An actor's row in a report.
  struct Summary {
    std::string state;
    /// The calls, runs or values that it holds, besides its mailbox.
    std::size_t backlog = 0;
    /// The exit of an idle actor is recorded only if it was killed.
    bool is_idle = false;
    /// Set for a step whose parent is another step, although its session has spawned it.
    std::uint64_t parent = 0;
  };
  virtual Summary summary() const = 0;
  /// Adds the actor's waits and figures. It may keep the builder, and finish a moment later.
  virtual void add_to_report(const ReportBuilderPtr& /*report*/) {}
  /// Acts on an operator's message. Returns false if that is not for this kind of actor.
  virtual bool handle_admin(const ActorMessage& /*message*/) { return false; }
  virtual void on_kill(const Status& reason) { quit(reason); }
  /// Adds this actor to a report, and passes the request on to its children.
  void inspect_subtree(const InspectChild& request);

  std::uint64_t id() const { return actor_->id(); }
  const WorkerEnv& env() const { return *env_; }
  const WorkerEnvPtr& shared_env() const { return env_; }
  TimePoint now() const;
  void quit(const Status& reason);

  /// Monitors `child`, which from now on ends with this actor.
  template <class Handle>
  Handle adopt(Handle child) {
    actor_->monitor(child);
    children_.emplace(child.address(), caf::actor_cast<caf::actor>(child));
    return child;
  }

  void adopt(const Adopt& request) {
    adopt(request.child);
    request.adopted.set_status({});
  }

  /// Makes sure that a Timer comes no later than `due`. It may come earlier, so its handler must
  /// call `clear_alarm`, and set the alarm again for whatever is still due.
  void set_alarm(TimePoint due);
  void clear_alarm(const Timer& timer);

 private:
  std::string kind() const;
  void report_on_self(const InspectChild& request);

  caf::scheduled_actor* actor_;
  WorkerEnvPtr env_;
  std::map<caf::actor_addr, caf::actor> children_;
  std::optional<TimePoint> alarm_;
  bool was_killed_ = false;
};

/// The state of an actor whose interface is `HandleType`.
template <class HandleType>
class ActorState : public ActorBase {
 public:
  using Handle = HandleType;
  using Self = typename Handle::pointer;
  using Behavior = typename Handle::behavior_type;

  ActorState(Self self, WorkerEnvPtr env) : ActorBase(self, std::move(env)), self_(self) {}

 protected:
  Handle handle() const { return Handle(self_); }

  template <class Receiver, class Message>
  void send(const Receiver& receiver, Message message) {
    self_->send(receiver, std::move(message));
  }

  /// Link events that come to this actor as messages.
  Link::Events link_events(std::uint64_t epoch = 0, int peer = 0) const
    requires std::is_constructible_v<Accepts<PacketArrived, LinkLost>, Handle>
  {
    return {[=, owner = handle()](Packet packet) {
              send_inline(owner, PacketArrived{std::move(packet), epoch, peer});
            },
            [=, owner = handle()](Status reason) {
              send_inline(owner, LinkLost{std::move(reason), epoch, peer});
            }};
  }

  Self self_;
};

/// The CAF actor around a state, which has a `name` and a `Behavior behavior()`.
template <class State>
class StatefulActor final : public State::Handle::base {
 public:
  template <class... Args>
  explicit StatefulActor(caf::actor_config& config, Args&&... args)
      : State::Handle::base(config), state_(std::in_place, this, std::forward<Args>(args)...) {}

  const char* name() const override {
    static_assert(std::string_view(State::name).starts_with(actor_name_prefix));
    return State::name;
  }

  typename State::Behavior make_behavior() override {
    state_->install_handlers();
    return state_->behavior();
  }

  void on_exit() override {
    state_->shut_down(this->fail_state_);
    state_.reset();
  }

 private:
  std::optional<State> state_;
};

/// With `caf::lazy_init`, the actor starts at its first message, and so wakes no scheduler thread.
template <class State, caf::spawn_options options = caf::no_spawn_options, class... Args>
typename State::Handle spawn_actor(const WorkerEnvPtr& env, Args&&... args) {
  return env->system->spawn<StatefulActor<State>, options>(env, std::forward<Args>(args)...);
}

}  // namespace troupe
