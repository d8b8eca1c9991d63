#include <future>

#include "actors/caf/system_config.hpp"
#include "actors/support/actor.hpp"
//
#include <caf/actor_system.hpp>

#include "tests/support/check.hpp"

namespace troupe::test {
namespace {

/// Gets two messages at the moment when it is asked for its state.
class Interrupted final : public ActorState<Accepts<Timer>> {
 public:
  static constexpr const char* name = "troupe.interrupted";

  using ActorState::ActorState;

  static Behavior behavior() {
    return {[](const Timer& /*wake*/) {}};
  }

 private:
  Summary summary() const override {
    for (int i = 0; i < 2; ++i) self_->send(handle(), Timer{});
    return {"interrupted"};
  }
};

TEST_CASE("an actor's queue includes the messages that come while it reports") {
  std::promise<NodeReport> answer;
  SystemConfig config;
  caf::actor_system system(config);
  const auto actor = system.spawn<StatefulActor<Interrupted>>(std::make_shared<const WorkerEnv>());
  const auto done = [&](const Status& /*status*/, NodeReport report) {
    answer.set_value(std::move(report));
  };
  std::future<NodeReport> report = answer.get_future();
  caf::anon_send(caf::actor_cast<caf::actor>(actor),
                 InspectChild{std::make_shared<ReportBuilder>(0, ActorMessage(), done)});
  const std::future_status waited = report.wait_for(std::chrono::seconds(60));
  end_actor(actor, {Code::cancelled, "the test is over"});
  REQUIRE(waited == std::future_status::ready);
  CHECK(report.get().actors.at(0).queue == 2);
}

}  // namespace
}  // namespace troupe::test
