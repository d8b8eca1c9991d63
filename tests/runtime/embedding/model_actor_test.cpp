#include "tests/runtime/embedding/application.hpp"
//
#include <caf/actor_registry.hpp>
#include <caf/event_based_actor.hpp>
#include <caf/send.hpp>
#include <future>

#include "tests/support/test_ops.hpp"

namespace troupe::test {
namespace {

struct Application : ActorApplication {
  // CAF 0.17 dereferences a null pointer when a spawned function has no arguments.
  caf::actor spawn_answering(const std::function<int(int)>& answer) {
    return system.spawn(
        [](const std::function<int(int)>& given) -> caf::behavior {
          return {[given](int x) { return given(x); }};
        },
        answer);
  }

  std::size_t running_calls() { return ask<ModelReport>(server, ReportRequest{}).running_calls; }
  static CallRequest slow(std::uint64_t tag) {
    return {"collatz", {{"n", Tensor::scalar(0)}}, {}, tag};
  }
  static CallRequest quick() { return {"collatz", {{"n", Tensor::scalar(6)}}}; }

  std::size_t actors_before = system.registry().running();
  SavedModel saved{fixture("models/basics")};
  std::optional<Context> context{environment_in(system, {.threads = 2})};
  ModelActor server = spawn_model_actor(Model(*context, saved));
};

TEST_CASE_FIXTURE(Application, "a typed request is answered with outputs, or with a status") {
  CHECK_SAME(ask<CallResult>(server, quick()).outputs.at("steps"), Tensor::scalar(8));
  CHECK(ask<CallResult>(server, CallRequest{"absent"}).status.code == Code::not_found);
  CHECK(ask<CallResult>(server, CallRequest{"collatz"}).status.code == Code::invalid_argument);
  CallRequest hurried = slow(5);
  hurried.timeout = 20ms;
  const auto late = ask<CallResult>(server, hurried);
  CHECK((late.status.code == Code::deadline_exceeded && late.tag == 5));
  CHECK(ask<ModelReport>(server, ReportRequest{}).signatures.size() == saved.signatures().size());
  // Threads can still call it directly.
  CHECK((context->tensor({1}) + 1).item<int>() == 2);
}

TEST_CASE_FIXTURE(Application, "a call blocks no scheduler thread, and its sender can cancel it") {
  self->send(server, slow(1));
  self->send(server, slow(2));
  CHECK(running_calls() == 2);
  const CallRequest echo{"echo", {{"texts", Tensor::scalar(std::string("hi")).reshaped({1})}}};
  CHECK(ask<CallResult>(server, echo).status.ok());
  // Another sender's tag is another tag.
  caf::anon_send(server, CancelRequest{1});
  self->send(server, CancelRequest{2});
  const CallResult second = next<CallResult>();
  CHECK((second.tag == 2 && second.status.code == Code::cancelled));
  CHECK(running_calls() == 1);
}

TEST_CASE_FIXTURE(Application, "a requester's exit cancels its calls") {
  const caf::actor requester = system.spawn(
      [](caf::event_based_actor* actor, const ModelActor& model) -> caf::behavior {
        actor->send(model, slow(1));
        return {[](const CallResult&) {}};
      },
      server);
  wait_until([&] { return running_calls() == 1; });
  caf::anon_send_exit(requester, caf::exit_reason::user_shutdown);
  wait_until([&] { return running_calls() == 0; });
  // It writes the same variable, so it would still be waiting for the write lock.
  CHECK(ask<CallResult>(server, quick()).status.ok());
}

TEST_CASE_FIXTURE(Application, "destroying the context resolves its calls, and spares the host") {
  const caf::actor bystander = spawn_answering([](int x) { return x + 1; });
  for (int tag = 0; tag < 3; ++tag) self->send(server, slow(tag));
  CHECK(running_calls() == 3);
  context.reset();
  for (int i = 0; i < 3; ++i) CHECK(next<CallResult>().status.code == Code::cancelled);
  wait_until([&] { return system.registry().running() == actors_before + 1; });
  CHECK(ask<int>(bystander, 1) == 2);
}

TEST_CASE_FIXTURE(Application, "a handler can make and destroy a context on the only thread") {
  const caf::actor owner = spawn_answering([this](int x) {
    const Context own(environment_in(system, {.threads = 1}));
    return (own.tensor({x}) * 2).item<int>();
  });
  CHECK(ask<int>(owner, 21) == 42);
}

TEST_CASE_FIXTURE(Application, "contexts, executors and failed calls leave no actors behind") {
  const auto churn = [&] {
    const Context other(context->environment());
    const Executor queue(*context, Executor::Mode::async);
    tally(*context, {.executor = &queue});
    CHECK_ERROR(Rendezvous(*context).receive(key_named("x"), {.timeout = 1ms}), deadline_exceeded,
                "");
    caf::anon_send_exit(spawn_model_actor(Model(other, saved)), caf::exit_reason::user_shutdown);
  };
  const std::size_t settled = system.registry().running();
  for (int i = 0; i < 200; ++i) churn();
  // A few steps stay in their session's pool.
  wait_until([&] { return system.registry().running() <= settled + 12; });
}

TEST_CASE_FIXTURE(Application,
                  "an observer sees a model's actor under its session, and can kill it") {
  const Observer observer(context->environment());
  const NodeReport::Actor seen = observer.send({}, server.id(), {}, 1min);
  CHECK(seen.kind == "model_server");
  CHECK(observer.send({}, seen.parent, {}, 1min).kind == "session");
  observer.send({}, server.id(), {ActorMessage::Kind::kill}, 1min);
  wait_until([&] { return !observer.report().exits.empty(); });
  CHECK(observer.report().exits.at(0).reason.code == Code::aborted);
}

TEST_CASE_FIXTURE(Application, "a published model is called from another actor system") {
  ActorApplication client;
  const std::uint16_t port = system.middleman().publish(server, 0, "127.0.0.1").value();
  const ModelActor remote =
      client.system.middleman().remote_actor<ModelActor>("127.0.0.1", port).value();
  CHECK_SAME(client.ask<CallResult>(remote, quick()).outputs.at("steps"), Tensor::scalar(8));
  const Tensor texts = Tensor::scalar(std::string("a\0b", 3)).reshaped({1});
  const auto echoed = client.ask<CallResult>(remote, CallRequest{"echo", {{"texts", texts}}});
  CHECK_SAME(echoed.outputs.at("column"), texts.reshaped({1, 1}));
  CHECK(client.ask<CallResult>(remote, CallRequest{"absent"}).status.code == Code::not_found);
  const auto report = client.ask<ModelReport>(remote, ReportRequest{});
  REQUIRE(report.signatures.size() == saved.signatures().size());
  CHECK(report.signatures[0].inputs[0].shape.dims == saved.signatures()[0].inputs[0].shape.dims);

  client.self->send(remote, slow(3));
  client.self->send(remote, CancelRequest{3});
  const auto cancelled = client.next<CallResult>();
  CHECK((cancelled.tag == 3 && cancelled.status.code == Code::cancelled));
}

TEST_CASE_FIXTURE(Application, "the end of a remote caller's actor system cancels its calls") {
  const std::uint16_t port = system.middleman().publish(server, 0, "127.0.0.1").value();
  {
    ActorApplication client;
    client.self->send(client.system.middleman().remote_actor<ModelActor>("127.0.0.1", port).value(),
                      slow(1));
    wait_until([&] { return running_calls() == 1; });
  }
  wait_until([&] { return running_calls() == 0; });
}

TEST_CASE("a model's messages keep NaNs and infinities, and malformed ones are refused") {
  const float infinity = std::numeric_limits<float>::infinity();
  CallRequest sent{"f", {{"x", floats({std::nanf("7"), -infinity})}}, Timeout(infinity), 9};
  const std::string bytes = detail::serialise(&sent);
  CallRequest received;
  REQUIRE(detail::deserialise(bytes, &received));
  CHECK(detail::serialise(&received) == bytes);
  CHECK(std::bit_cast<std::uint32_t>(received.inputs.at("x").values<float>()[0]) == 0x7fc00007);
  CHECK((received.signature == "f" && received.timeout == sent.timeout && received.tag == 9));
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    CHECK_FALSE(detail::deserialise(std::string_view(bytes).substr(0, size), &received));
  }
}

TEST_CASE("a model actor needs a context in the application's actor system") {
  const Context context;
  CHECK_ERROR(spawn_model_actor(Model(context, SavedModel(fixture("models/basics")))),
              failed_precondition, "actor system");
}

TEST_CASE("a context can be destroyed by another thread than the one that made it") {
  auto context = std::make_unique<Context>();
  CHECK_SAME((context->tensor(Tensor{1}) + 1).get(), ints({2}));
  auto destroyed = std::async(std::launch::async, [&] { context.reset(); });
  CHECK(destroyed.wait_for(std::chrono::seconds(60)) == std::future_status::ready);
}

}  // namespace
}  // namespace troupe::test
