#include "tests/runtime/embedding/application.hpp"

namespace troupe::test {
namespace {

using namespace std::chrono_literals;

struct ContextApplication : ActorApplication {
  Context context{environment_in(system, {.threads = 2})};
  ContextActor actor = spawn_context_actor(context);
};

TEST_CASE_FIXTURE(ContextApplication, "an actor runs ops and functions by message") {
  const auto sum = ask<ExecuteResult>(actor, ExecuteRequest{"AddV2", {floats({1, 2}), 10}});
  CHECK_SAME(sum.outputs.at(0).get(), floats({11, 12}));
  const Variable total = context.variable(floats({0, 0}));
  const GraphFunction add = context.trace("add", [&](const TensorHandle& x) {
    total.assign_add(x);
    return total.read();
  });
  const auto added =
      ask<ExecuteResult>(actor, ExecuteRequest{.inputs = sum.outputs, .function = add});
  CHECK_SAME(added.outputs.at(0).get(), floats({11, 12}));
  CHECK(ask<ExecuteResult>(actor, ExecuteRequest{"Absent"}).status.code == Code::not_found);
  const auto wrong = ask<ExecuteResult>(
      actor, ExecuteRequest{.name = "AddV2", .inputs = {floats({1}), ints({1})}, .tag = 4});
  CHECK((wrong.status.code == Code::invalid_argument && wrong.tag == 4 && wrong.outputs.empty()));
}

TEST_CASE_FIXTURE(ContextApplication, "a request waits for a pending input without blocking") {
  const Executor queue(context, Executor::Mode::async);
  const RendezvousKey key = key_named("late");
  const TensorHandle late = context.execute("Recv", {}, key.attributes(), {.executor = &queue})[0];
  const ExecuteRequest hurried{.name = "Neg", .inputs = {late}, .timeout = 20ms};
  CHECK(ask<ExecuteResult>(actor, hurried).status.code == Code::deadline_exceeded);
  self->send(actor, ExecuteRequest{.name = "Neg", .inputs = {late}, .tag = 1});
  self->send(actor, ExecuteRequest{.name = "Neg", .inputs = {late}, .tag = 2});
  self->send(actor, CancelRequest{1});
  const auto cancelled = next<ExecuteResult>();
  CHECK((cancelled.tag == 1 && cancelled.status.code == Code::cancelled));
  CHECK(ask<TensorResult>(actor, SendRequest{key, floats({3})}).status.ok());
  CHECK_SAME(next<ExecuteResult>().outputs.at(0).get(), floats({-3}));
}

TEST_CASE_FIXTURE(ContextApplication, "sends and receives under one key keep their order") {
  const Rendezvous rendezvous(context);
  const RendezvousKey key = key_named("queue");
  constexpr int count = 100;
  for (int i = 0; i < count; ++i) self->send(actor, ReceiveRequest{key, rendezvous, {}, 1U + i});
  for (int i = 0; i < count; ++i) self->send(actor, SendRequest{key, ints({1 + i}), rendezvous});
  for (int i = 0; i < 2 * count; ++i) {
    const auto result = next<TensorResult>();
    REQUIRE(result.status.ok());
    if (result.tag != 0) CHECK_SAME(result.value, ints({static_cast<int>(result.tag)}));
  }
}

TEST_CASE_FIXTURE(ContextApplication, "a receive that has ended takes no later value") {
  const RendezvousKey key = key_named("x");
  CHECK(ask<TensorResult>(actor, ReceiveRequest{.key = key, .timeout = 10ms}).status.code ==
        Code::deadline_exceeded);
  self->send(actor, ReceiveRequest{.key = key, .tag = 1});
  self->send(actor, CancelRequest{1});
  CHECK(next<TensorResult>().status.code == Code::cancelled);
  CHECK(ask<TensorResult>(actor, SendRequest{key, ints({7})}).status.ok());
  CHECK_SAME(ask<TensorResult>(actor, ReceiveRequest{key}).value, ints({7}));
}

TEST_CASE_FIXTURE(ContextApplication, "an actor's exit cancels the requests that it serves") {
  self->send(actor, ExecuteRequest{.function = endless(context)});
  CHECK(ask<ExecuteResult>(actor, ExecuteRequest{"Neg", {1}}).status.ok());
  caf::anon_send_exit(actor, caf::exit_reason::user_shutdown);
  CHECK(next<ExecuteResult>().status.code == Code::cancelled);
  const Observer observer(context.environment());
  wait_until([&] { return observer.report().running_steps == 0; });
}

}  // namespace
}  // namespace troupe::test
