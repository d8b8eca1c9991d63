#include "actors/actor.hpp"
#include "actors/collectives/collective_call.hpp"
#include "actors/group_table.hpp"
#include "actors/spawn.hpp"
#include "actors/turns.hpp"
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

  Session(Self self, ServicesPtr services, DeviceActors devices)
      : State(self, std::move(services)),
        devices_(std::move(devices)),
        groups_(self->system(), shared_services(),
                [this](const caf::actor& child) { adopt(child); }) {}

  Behavior behavior() {
    return {
        [this](const JoinGroup& join) { groups_.add_member(join); },
        [this](const AttachMember& attach) { groups_.add_member(attach.join, attach.member); },
        [this](Start& request) { start(std::move(request.call)); },
        [this](const StepIdle& idle) { rest(finish(idle.call)); },
        [this](const StartCollectives& enter) { route(enter); },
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

  void route(const StartCollectives& enter) {
    const CollectiveCall& first = enter.calls->front();
    const Status refusal = attempt([&] { send(groups_.member_for(first.request), enter); });
    if (!refusal.ok()) first.reply->deliver({refusal});
  }

  Condition condition() const override {
    return {running_.empty() ? "idle" : "calling", running_.size(), running_.empty()};
  }

  void testify(const CensusPtr& census) override {
    census->edit([&](NodeReport& report) { report.running_steps += running_.size(); });
  }

  void on_down(const caf::actor_addr& source, const Status& reason) override {
    const auto is_source = [&](const auto& entry) { return entry.second.address() == source; };
    if (const auto failed = std::ranges::find_if(running_, is_source); failed != running_.end()) {
      finish(failed->first);
    }
    std::erase_if(idle_, [&](const StepActor& step) { return step.address() == source; });
    groups_.forget(source, reason);
  }

  DeviceActors devices_;

  std::map<CallId, StepActor> running_;
  std::vector<StepActor> idle_;
  Turns turns_;
  GroupTable groups_;
};

}  // namespace

SessionActor spawn_session(caf::actor_system& system, ServicesPtr services, DeviceActors devices) {
  return system.spawn<Hosted<Session>>(std::move(services), std::move(devices));
}

}  // namespace troupe
