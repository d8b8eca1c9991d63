#include "actors/actor.hpp"
#include "actors/spawn.hpp"
#include "messages/fail.hpp"

namespace troupe {
namespace {

/// Pairs sends with receives. To abort it is to end it: the steps that use it monitor it, and so
/// fail with its reason, then or later.
class Rendezvous final : public State<RendezvousActor> {
 public:
  static constexpr const char* name = "troupe.rendezvous";
  static constexpr std::size_t max_values = 65536;

  using State::State;

  Behavior behavior() {
    return {
        [this](Post& post) { take_value(std::move(post)); },
        [this](Deliver& delivery) { take_delivery(std::move(delivery)); },
        [this](Collect& collect) {
          if (const auto found = take_first(values_, collect.key)) {
            return supply(collect.waiter, found.mapped());
          }
          waiters_.emplace(std::move(collect.key), std::move(collect.waiter));
        },
        [this](const Withdraw& withdraw) {
          std::erase_if(waiters_,
                        [&](const auto& entry) { return entry.second.step == withdraw.step; });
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

  /// False if it has to wait and there is no room.
  bool place(std::string key, Tensor value) {
    if (const auto found = take_first(waiters_, key)) {
      supply(found.mapped(), std::move(value));
      return true;
    }
    if (values_.size() >= max_values) return false;
    values_.emplace(std::move(key), std::move(value));
    return true;
  }

  void take_value(Post post) {
    if (place(std::move(post.key), std::move(post.value))) return supply(post.waiter, {});
    send(post.waiter.step, Cancel{post.waiter.call, overflow()});
  }

  // Its sender has gone on, so the loss of a value can only be told to those who receive.
  void take_delivery(Deliver delivery) {
    if (!delivery.refusal.ok()) return quit(delivery.refusal);
    if (!place(std::move(delivery.key), std::move(delivery.value))) quit(overflow());
  }

  void supply(const Waiter& waiter, Tensor value) {
    send(waiter.step, Supply{waiter.call, waiter.part, std::move(value)});
  }

  Condition condition() const override {
    return {fmt::format("values: {}, receivers: {}", values_.size(), waiters_.size()),
            values_.size() + waiters_.size(), waiters_.empty()};
  }

  /// Both by key, and then in order of arrival.
  std::multimap<std::string, Tensor> values_;
  std::multimap<std::string, Waiter> waiters_;
};

}  // namespace

RendezvousActor spawn_rendezvous(caf::actor_system& system, ServicesPtr services) {
  return system.spawn<Hosted<Rendezvous>>(std::move(services));
}

}  // namespace troupe
