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

  void take_value(Post post) {
    if (const auto found = take_first(waiters_, post.key)) {
      supply(found.mapped(), std::move(post.value));
    } else if (values_.size() < max_values) {
      values_.emplace(std::move(post.key), std::move(post.value));
    } else {
      const std::string full = fmt::format("{} values wait at the rendezvous", max_values);
      return send(post.waiter.step, Cancel{post.waiter.call, {Code::resource_exhausted, full}});
    }
    supply(post.waiter, {});
  }

  void supply(const Waiter& waiter, Tensor value) {
    send(waiter.step, Supply{waiter.call, waiter.part, std::move(value)});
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
