#pragma once

#include <optional>
#include <vector>

#include "actors/census.hpp"
#include "actors/courier.hpp"
#include "actors/services.hpp"
#include "messages/protocols/common.hpp"
#include "messages/protocols/survey.hpp"
//
#include <caf/typed_event_based_actor.hpp>

// What all of Troupe's actors share: supervision, exit reasons, an alarm, and being observed.
namespace troupe {

/// Never OK: an actor that is gone is a failure to whoever needs it.
Status to_status(const caf::error& reason);

/// Makes `actor` exit, and its children with it.
void end_actor(caf::abstract_actor& actor, const Status& reason);

template <class Handle>
void end_actor(const Handle& actor, const Status& reason) {
  end_actor(*caf::actor_cast<caf::abstract_actor*>(actor), reason);
}

/// The base of an actor's state. A state is destroyed when its actor exits, which breaks the cycles
/// between the handles of parents and children.
class Supervised {
 public:
  Supervised(caf::scheduled_actor* actor, ServicesPtr services);
  Supervised(const Supervised&) = delete;
  Supervised& operator=(const Supervised&) = delete;
  virtual ~Supervised() = default;

  /// Makes stray messages harmless, and routes exits of others to `on_down`.
  void install_handlers();
  /// Calls `on_exit`, and ends the children with the same reason.
  void shut_down(const caf::error& reason);

 protected:
  /// An actor that this one monitors has exited.
  virtual void on_down(const caf::actor_addr& /*source*/, const Status& /*reason*/) {}
  virtual void on_exit(const Status& /*reason*/) {}

  struct Condition {
    std::string state;
    /// What it holds besides its mailbox.
    std::size_t backlog = 0;
    /// If so, its exit is news only if it follows from a kill.
    bool is_spare = false;
  };

  virtual Condition condition() const = 0;
  /// Adds its waits and its figures. It may keep the census for a moment.
  virtual void testify(const CensusPtr& /*census*/) {}
  /// Acts on an operator's message, or is false if that is not for its kind. Throws to refuse.
  virtual bool obey(const ActorMessage& /*message*/) { return false; }
  virtual void be_killed(const Status& reason) { quit(reason); }
  void take(const Probe& probe);

  std::uint64_t id() const { return actor_->id(); }

  const Services& services() const { return *services_; }
  const ServicesPtr& shared_services() const { return services_; }
  Courier courier() const { return Courier(services_->lends_threads); }
  Deadline now() const;
  void quit(const Status& reason);

  /// Monitors `child`, which from now on ends with this actor.
  template <class Handle>
  Handle adopt(Handle child) {
    actor_->monitor(child);
    children_.push_back(caf::actor_cast<caf::actor>(child));
    return child;
  }

  void adopt(const Adopt& request) {
    adopt(request.child);
    request.reply->deliver({});
  }

  /// Makes sure that a Wake comes no later than `due`. It may come earlier, and its handler must
  /// call `silence` and set the alarm again for whatever is still due.
  void set_alarm(Deadline due);
  void silence(const Wake& wake);

 private:
  std::string kind() const;
  void answer(const Probe& probe);

  caf::scheduled_actor* actor_;
  ServicesPtr services_;
  std::vector<caf::actor> children_;
  std::optional<Deadline> alarm_;
};

template <class HandleType>
class State : public Supervised {
 public:
  using Handle = HandleType;
  using Self = typename Handle::pointer;
  using Behavior = typename Handle::behavior_type;

  State(Self self, ServicesPtr services) : Supervised(self, std::move(services)), self_(self) {}

 protected:
  Handle handle() const { return Handle(self_); }

  template <class Receiver, class Message>
  void send(const Receiver& receiver, Message message) {
    self_->send(receiver, std::move(message));
  }

  /// Sends this actor a Cancel for `call` when `stop` fires, for as long as the result exists.
  std::unique_ptr<StopCallback> cancel_on(const std::stop_token& stop, CallId call) const
    requires std::is_constructible_v<Accepts<Cancel>, Handle>
  {
    if (!stop.stop_possible()) return nullptr;
    // Dropping a callback waits for it, so it must not be lent to a handler.
    return std::make_unique<StopCallback>(stop, [actor = handle(), call] {
      Courier(false).send(actor, Cancel{call, stopped_status()});
    });
  }

  /// Link events that come to this actor as messages.
  Link::Events link_events(std::uint64_t epoch = 0, int peer = 0) const
    requires std::is_constructible_v<Accepts<PacketArrived, LinkLost>, Handle>
  {
    return {[=, courier = courier(), owner = handle()](Packet packet) {
              courier.send(owner, PacketArrived{std::move(packet), epoch, peer});
            },
            [=, courier = courier(), owner = handle()](Status reason) {
              courier.send(owner, LinkLost{std::move(reason), epoch, peer});
            }};
  }

  Self self_;
};

/// The CAF actor around a state, which has a `name` and `Behavior behavior()`.
template <class StateType>
class Hosted final : public StateType::Handle::base {
 public:
  template <class... Args>
  explicit Hosted(caf::actor_config& config, Args&&... args)
      : StateType::Handle::base(config), state_(std::in_place, this, std::forward<Args>(args)...) {}

  const char* name() const override {
    static_assert(std::string_view(StateType::name).starts_with(actor_name_prefix));
    return StateType::name;
  }

  typename StateType::Behavior make_behavior() override {
    state_->install_handlers();
    return state_->behavior();
  }

  void on_exit() override {
    state_->shut_down(this->fail_state_);
    state_.reset();
  }

 private:
  std::optional<StateType> state_;
};

}  // namespace troupe
