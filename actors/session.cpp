#include "actors/actor.hpp"
#include "actors/spawn.hpp"
#include "actors/turns.hpp"
#include "devices/ops/collective.hpp"
#include "messages/fail.hpp"

namespace troupe {
namespace {

/// One context's share of a node. It gives each call a step, and owns the executors, the rendezvous
/// and the members of groups.
class Session final : public State<SessionActor> {
 public:
  static constexpr const char* name = "troupe.session";
  static constexpr std::size_t max_calls = 1024;
  static constexpr std::size_t max_idle_steps = 32;
  static constexpr std::size_t max_groups = 256;

  Session(Self self, ServicesPtr services, DeviceActors devices)
      : State(self, std::move(services)), devices_(std::move(devices)) {}

  Behavior behavior() {
    return {
        [this](const Join& join) { take_seat(join); },
        [this](Start& request) { start(std::move(request.call)); },
        [this](const StepIdle& idle) { rest(finish(idle.call)); },
        [this](Reduce& reduce) { route(std::move(reduce)); },
        [this](const Adopt& request) { adopt(request); },
    };
  }

 private:
  void start(Call call) {
    if (running_.size() >= max_calls) {
      return call.reply->deliver(
          {{Code::resource_exhausted, fmt::format("{} calls are running", max_calls)}});
    }
    require(!running_.contains(call.id), "call {} is running already", call.id);
    if (idle_.empty())
      idle_.push_back(adopt(spawn_step(*self_, shared_services(), handle(), devices_)));
    const StepActor& step = running_[call.id] = std::move(idle_.back());
    idle_.pop_back();
    const bool has_turn = turns_.arrive(call.id, call.function);
    send(step, Supervise{std::move(call), has_turn});
  }

  /// Returns the call's step.
  StepActor finish(CallId call) {
    for (const CallId next : turns_.leave(call)) send(running_.at(next), TakeTurn{next});
    return std::move(running_.extract(call).mapped());
  }

  void rest(StepActor step) {
    if (idle_.size() < max_idle_steps) return idle_.push_back(std::move(step));
    end_actor(step, {Code::cancelled, "it is not needed"});
  }

  void take_seat(const Join& join) {
    if (members_.size() >= max_groups) {
      fail(Code::resource_exhausted, "the session is in {} groups already", max_groups);
    }
    MemberActor& member = members_[join.key];
    if (member) end_actor(member, {Code::aborted, "it joined another group"});
    member = adopt(spawn_member(*self_, shared_services(), join));
  }

  void route(Reduce reduce) {
    const int key = reduce.request->group_key;
    if (const auto found = members_.find(key); found != members_.end()) {
      return send(found->second, std::move(reduce));
    }
    send(reduce.waiter.step,
         Cancel{reduce.waiter.call,
                {Code::failed_precondition,
                 fmt::format("{} needs {} members, but this session is in no group with key {}",
                             describe(*reduce.request), reduce.request->group_size, key)}});
  }

  void on_down(const caf::actor_addr& source, const Status& /*reason*/) override {
    const auto is_source = [&](const auto& entry) { return entry.second.address() == source; };
    if (const auto failed = std::ranges::find_if(running_, is_source); failed != running_.end()) {
      finish(failed->first);
    }
    std::erase_if(members_, is_source);
  }

  DeviceActors devices_;

  std::map<CallId, StepActor> running_;
  std::vector<StepActor> idle_;
  Turns turns_;
  /// By group key.
  std::map<int, MemberActor> members_;
};

}  // namespace

SessionActor spawn_session(caf::actor_system& system, ServicesPtr services, DeviceActors devices) {
  return system.spawn<Hosted<Session>>(std::move(services), std::move(devices));
}

}  // namespace troupe
