// Two actors' handlers write one number, with nothing to order them. `tools/dev tsan` expects
// ThreadSanitizer to report that, which proves that it sees into handlers.

#include <thread>

#include "actors/caf/system_config.hpp"
#include "actors/support/actor.hpp"

namespace troupe {
namespace {

int unguarded = 0;
// Relaxed, and so no synchronisation.
std::atomic<int> arrivals = 0;

class Racer final : public ActorState<Accepts<Timer>> {
 public:
  static constexpr const char* name = "troupe.racer";

  using ActorState::ActorState;

  Summary summary() const override { return {}; }

  Behavior behavior() {
    return {[this](const Timer&) { planted_race(); }};
  }

 private:
  [[gnu::noinline]] void planted_race() {
    const auto deadline = TimePoint::clock::now() + std::chrono::seconds(30);
    arrivals.fetch_add(1, std::memory_order_relaxed);
    while (arrivals.load(std::memory_order_relaxed) < 2 && TimePoint::clock::now() < deadline) {
      std::this_thread::yield();
    }
    ++unguarded;
    quit({Code::cancelled, "it has raced"});
  }
};

void race() {
  SystemConfig config;
  caf::actor_system system(config);
  for (int i = 0; i < 2; ++i) {
    send_async(system.spawn<StatefulActor<Racer>>(std::make_shared<const WorkerEnv>()), Timer{});
  }
}

}  // namespace
}  // namespace troupe

int main() {
  troupe::race();
  return troupe::unguarded == 0 ? 1 : 0;
}
