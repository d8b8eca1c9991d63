#include <caf/send.hpp>

#include "actors/actor.hpp"
#include "actors/order_desk.hpp"
#include "actors/spawn.hpp"
#include "actors/turns.hpp"
#include "devices/ops/collective.hpp"
#include "messages/fail.hpp"
#include "messages/random_token.hpp"

namespace troupe {
namespace {

/// One context's share of a node. It gives each call a step, and owns the executors, the members of
/// groups and, for a client in another process, that client's modules.
class Session final : public State<SessionActor> {
 public:
  static constexpr const char* name = "troupe.session";
  static constexpr std::size_t max_calls = 1024;
  static constexpr std::size_t max_idle_steps = 32;
  static constexpr std::size_t max_groups = 256;

  Session(Self self, ServicesPtr services, DeviceActors devices, Client client)
      : State(self, std::move(services)),
        devices_(std::move(devices)),
        client_(std::move(client)) {}

  Behavior behavior() {
    if (client_) greet_client();
    return {
        [this](Order& order) { desk_.value().take(std::move(order), now()); },
        [this](const Cancel& cancel) { desk_.value().cancel(cancel.call); },
        [this](const Join& join) { take_seat(join); },
        [this](Start& request) { start(std::move(request.call)); },
        [this](const StepIdle& idle) { rest(finish(idle.call)); },
        [this](Reduce& reduce) { route(std::move(reduce)); },
        [this](const Adopt& request) { adopt(request); },
        [this](ParcelArrived& arrived) { desk_.value().take(std::move(arrived.parcel)); },
        [this](const LinkLost& lost) { lose_client(lost.reason); },
    };
  }

 private:
  void greet_client() {
    const auto queue = std::make_shared<JobQueue>();
    adopt(spawn_executor(self_->system(), shared_services(), handle(), devices_, queue));
    self_->monitor(client_);
    const std::uint64_t token = random_token();
    desk_.emplace(shared_services(), services().links->accept(token, link_events()),
                  OrderDesk::Ports{[this](Call call) { start(std::move(call)); }, queue,
                                   [client = client_](CallId id, Status reason) {
                                     caf::anon_send(client, Refused{id, std::move(reason)});
                                   }});
    Address advertised = services().advertised;
    if (advertised.port == 0) advertised.port = services().links->port();
    send(client_, SessionOpened{handle(), advertised, token});
  }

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

  void lose_client(const Status& reason) {
    quit({Code::cancelled, "the client is gone: " + reason.message});
  }

  void on_down(const caf::actor_addr& source, const Status& reason) override {
    if (client_ && source == client_.address()) return lose_client(reason);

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
  /// These two are set if the owner is in another process.
  Client client_;
  std::optional<OrderDesk> desk_;
};

}  // namespace

SessionActor spawn_session(caf::actor_system& system, ServicesPtr services, DeviceActors devices,
                           Client client) {
  return system.spawn<Hosted<Session>>(std::move(services), std::move(devices), std::move(client));
}

}  // namespace troupe
