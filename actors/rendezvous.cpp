#include <map>

#include "actors/support/actor.hpp"
#include "actors/support/spawn.hpp"
#include "messages/support/fail.hpp"

namespace troupe {
namespace {

/// Pairs sends with receives. To abort it is to end it: the steps that use it monitor it, and so
/// fail with its reason, then or later.
class RendezvousState final : public ActorState<RendezvousActor> {
 public:
  static constexpr const char* name = "troupe.rendezvous";
  static constexpr std::size_t max_values = 65536;

  using ActorState::ActorState;

  Behavior behavior() {
    return {
        [this](Send& request) {
          if (add_value(std::move(request.key), std::move(request.value))) {
            return respond(request.waiter, {});
          }
          send(request.waiter.step, Cancel{request.waiter.call, overflow()});
        },
        [this](Recv& request) {
          if (const auto found = take_first(values_, request.key)) {
            return respond(request.waiter, found.mapped());
          }
          waiters_.emplace(std::move(request.key), std::move(request.waiter));
        },
        // The sender has gone on, so the loss of a value can only be told to those who receive.
        [this](RemoteSend& sent) {
          if (!sent.drop_status.ok()) return quit(sent.drop_status);
          if (!add_value(std::move(sent.key), std::move(sent.value))) quit(overflow());
        },
        [this](const CancelRecvs& cancel) {
          std::erase_if(waiters_,
                        [&](const auto& entry) { return entry.second.step == cancel.step; });
        },
    };
  }

 private:
  template <class Queues>
  static typename Queues::node_type take_first(Queues& queues, const std::string& key) {
    const auto [first, last] = queues.equal_range(key);
    return first == last ? typename Queues::node_type() : queues.extract(first);
  }

  static Status overflow() {
    return {Code::resource_exhausted, fmt::format("{} values wait at the rendezvous", max_values)};
  }

  /// Returns false if the value would have to wait, and there is no room.
  bool add_value(std::string key, Tensor value) {
    if (const auto found = take_first(waiters_, key)) {
      respond(found.mapped(), std::move(value));
      return true;
    }
    if (values_.size() >= max_values) return false;
    values_.emplace(std::move(key), std::move(value));
    return true;
  }

  void respond(const Waiter& waiter, Tensor value) {
    send(waiter.step, ValueReady{waiter.call, waiter.partition, std::move(value)});
  }

  Summary summary() const override {
    return {fmt::format("values: {}, receivers: {}", values_.size(), waiters_.size()),
            values_.size() + waiters_.size(), waiters_.empty()};
  }

  /// Values and receivers are ordered by key, and then by arrival.
  std::multimap<std::string, Tensor> values_;
  std::multimap<std::string, Waiter> waiters_;
};

}  // namespace

RendezvousActor spawn_rendezvous(const WorkerEnvPtr& env) {
  return spawn_actor<RendezvousState, caf::lazy_init>(env);
}

}  // namespace troupe
