#include "tests/runtime/embedding/application.hpp"
#include "tests/support/node_process.hpp"

namespace troupe::test {
namespace {

using namespace std::chrono_literals;

TEST_CASE_FIXTURE(ActorApplication, "a context in an application's system computes on a node") {
  NodeProcess node;
  Context context(environment_in(system));
  const std::string task = context.connect(node.address());
  const ContextActor actor = spawn_context_actor(context);
  const auto negated = ask<ExecuteResult>(
      actor, ExecuteRequest{
                 .name = "Neg", .inputs = {floats({1})}, .device = task, .fetches_outputs = false});
  CHECK(negated.outputs.at(0).device().starts_with("/job:worker/"));
  const auto fetched =
      ask<ExecuteResult>(actor, ExecuteRequest{.name = "Square", .inputs = negated.outputs});
  CHECK(Observer(context.environment()).report(node.address()).sessions == 1);

  const ModelActor model =
      spawn_model_actor(Model(context, SavedModel(fixture("models/basics")), task));
  self->send(model, CallRequest{"collatz", {{"n", Tensor::scalar(0)}}});
  CHECK(ask<ModelReport>(model, ReportRequest{}).running_calls == 1);
  node.kill();
  CHECK(next<CallResult>().status.code == Code::unavailable);
  CHECK_SAME(fetched.outputs.at(0).get(), floats({1}));
}

TEST_CASE_FIXTURE(ActorApplication, "an application's system serves as a node, and outlives it") {
  const std::size_t actors_before = system.registry().running();
  Context client;
  std::string task;
  {
    const Node node = node_in(system);
    task = client.connect(node.address());
    CHECK_SAME(client.execute("Neg", {floats({2})}, {}, {.device = task})[0].get(), floats({-2}));
    const Context own(node.environment());
    CHECK(ask<ExecuteResult>(spawn_context_actor(own), ExecuteRequest{"Neg", {1}}).status.ok());
  }
  CHECK_ERROR(client.execute("Neg", {floats({2})}, {}, {.device = task}), unavailable, task);
  wait_until([&] { return system.registry().running() == actors_before; });
  const Node again = node_in(system);
  task = client.connect(again.address());
  CHECK_SAME(client.execute("Neg", {floats({3})}, {}, {.device = task})[0].get(), floats({-3}));
}

TEST_CASE("actors of two applications enter collectives by message") {
  std::array<ActorApplication, 2> applications;
  Context first(environment_in(applications[0].system));
  Context second(environment_in(applications[1].system));
  const GroupMember root(first, {"127.0.0.1:0", 0, 2});
  std::optional<GroupMember> other(std::in_place, second, GroupMemberOptions{root.address(), 1, 2});
  const std::array actors{spawn_collective_actor(root), spawn_collective_actor(*other)};
  const auto on_both = [&](CollectiveRequest::Kind kind, std::int64_t size) {
    for (int rank = 0; rank < 2; ++rank) {
      const Tensor value = floats(std::vector(size, 1.0F + static_cast<float>(rank)));
      applications.at(rank).self->send(actors.at(rank),
                                       CollectiveRequest{.kind = kind, .value = value, .root = 1});
    }
    const auto result = applications[0].next<TensorResult>();
    CHECK((result.status.ok() && applications[1].next<TensorResult>().status.ok()));
    return result.value;
  };
  using enum CollectiveRequest::Kind;
  CHECK_SAME(on_both(all_reduce, 2), floats({3, 3}));
  CHECK_SAME(on_both(all_reduce, 1'000'000), floats(std::vector(1'000'000, 3.0F)));
  CHECK_SAME(on_both(broadcast, 1), floats({2}));
  CHECK_SAME(on_both(all_gather, 1), floats({1, 2}));
  CHECK_SAME(on_both(reduce_scatter, 2), floats({3}));
  CHECK_SAME(on_both(all_to_all, 2), floats({1, 2}));
  on_both(barrier, 0);

  applications[0].self->send(actors[0], CollectiveRequest{.value = floats({1})});
  other.reset();
  CHECK_FALSE(applications[0].next<TensorResult>().status.ok());
  CHECK_FALSE(applications[1].ask<TensorResult>(actors[1], CollectiveRequest{barrier}).status.ok());
}

TEST_CASE("an application with heartbeats keeps its nodes, and its own published actors") {
  ActorApplication::Config config;
  config.set("middleman.heartbeat-interval", caf::timespan(10ms));
  config.set("middleman.connection-timeout", caf::timespan(30ms));
  REQUIRE(get_or(config, "middleman.heartbeat-interval", caf::timespan()) == 10ms);
  config.load<caf::io::middleman>();
  caf::actor_system system(config);
  const Node node;
  Context context(environment_in(system));
  const std::string task = context.connect(node.address());
  const ModelActor model = spawn_model_actor(Model(context, SavedModel(fixture("models/basics"))));
  CHECK(system.middleman().publish(model, 0, "127.0.0.1").value() != 0);
  CHECK_ERROR(Rendezvous(context).receive(key_named("x"), {.timeout = 100ms}), deadline_exceeded,
              "");
  CHECK_SAME(context.execute("Neg", {floats({2})}, {}, {.device = task})[0].get(), floats({-2}));
}

TEST_CASE("an actor system that was not configured cannot reach other processes") {
  caf::actor_system_config config;
  caf::actor_system system(config);
  const Node node;
  Context context(environment_in(system));
  CHECK_ERROR(context.connect(node.address()), failed_precondition, "troupe::configure");
  CHECK_ERROR(node_in(system), failed_precondition, "troupe::configure");
  CHECK_ERROR(GroupMember(context, {"127.0.0.1:0"}), failed_precondition, "troupe::configure");
  CHECK_ERROR(Observer(context.environment()).report(node.address()), failed_precondition,
              "troupe::configure");
}

}  // namespace
}  // namespace troupe::test
