#include <deque>

#include "actors/actor.hpp"
#include "actors/spawn.hpp"

namespace troupe {
namespace {

/// Pairs the sends and receives of one call's parts. It has no abort of its own: it exits with its
/// step, and so does everything that waits here.
class Rendezvous final : public State<RendezvousActor> {
 public:
  static constexpr const char* name = "troupe.rendezvous";

  using State::State;

  Behavior behavior() {
    return {
        [this](Post& post) {
          keys_[post.key].values.push_back(std::move(post.value));
          pair_up(post.key);
        },
        [this](Collect& collect) {
          keys_[collect.key].waiters.push_back(std::move(collect.waiter));
          pair_up(collect.key);
        },
    };
  }

 private:
  struct Queues {
    std::deque<Tensor> values;
    std::deque<Waiter> waiters;
  };

  void pair_up(int key) {
    auto& [values, waiters] = keys_[key];
    if (values.empty() || waiters.empty()) return;
    const auto& [step, call, part] = waiters.front();
    send(step, Supply{call, part, std::move(values.front())});
    values.pop_front();
    waiters.pop_front();
  }

  std::map<int, Queues> keys_;
};

}  // namespace

RendezvousActor spawn_rendezvous(caf::local_actor& step, ServicesPtr services) {
  return step.spawn<Hosted<Rendezvous>>(std::move(services));
}

}  // namespace troupe
