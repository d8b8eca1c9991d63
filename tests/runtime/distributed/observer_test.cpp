#include <algorithm>
#include <future>

#include "messages/support/fail.hpp"
#include "tests/support/test_ops.hpp"

namespace troupe::test {
namespace {

using MessageKind = ActorMessage::Kind;

struct Observed {
  std::vector<NodeReport::Actor> all(const std::string& kind, const std::string& address) const {
    std::vector<NodeReport::Actor> found = observer.report(address, 1min).actors;
    std::erase_if(found, [&](const NodeReport::Actor& actor) { return actor.kind != kind; });
    return found;
  }

  NodeReport::Actor tell(const std::string& kind, const ActorMessage& message) const {
    return observer.send(node.address(), all(kind, node.address()).at(0).id, message, 1min);
  }

  /// The first actor to have a wait that contains `text`, once there is one.
  NodeReport::Actor waiter(const std::string& text, const std::string& address = {}) const {
    NodeReport::Actor found;
    wait_until([&] {
      for (const NodeReport::Actor& actor : observer.report(address, 1min).actors) {
        found = actor;
        if (!actor.waits.empty() && actor.waits[0].what.find(text) != std::string::npos)
          return true;
      }
      return false;
    });
    return found;
  }

  Node node{{.environment = {.threads = 1}}};
  Context context{{.mode = Executor::Mode::async, .timeout = 2min}};
  std::string task = context.connect(node.address());
  Observer observer{context.environment()};
};

TEST_CASE_FIXTURE(Observed, "a report has the supervision tree, and the nodes in use") {
  const NodeReport here = observer.report({}, 1min);
  CHECK(here.peers == std::vector{node.address()});
  CHECK(all("remote_executor", {}).at(0).parent == all("session", {}).at(0).id);
  const std::string there = node.address();
  CHECK(all("node", there).at(0).parent == 0);
  CHECK(all("device", there).at(0).parent == all("node", there).at(0).id);
  CHECK(all("session", there).at(0).parent == all("node", there).at(0).id);
  CHECK(node.report(1min).sessions == 1);
}

TEST_CASE_FIXTURE(Observed, "a node counts its steps, bytes and memory") {
  const TensorHandle kept = context.tensor(noise({512, 512}), task);
  context.execute("MatMul", {kept, kept}, {}, {.device = task})[0].get();
  const NodeReport report = node.report(1min);
  const std::uint64_t bytes = 512 * 512 * 4;
  CHECK(report.totals.steps == 1);
  CHECK(report.totals.failed_steps == 0);
  CHECK(report.totals.bytes_received >= bytes);
  CHECK(report.totals.bytes_received < 2 * bytes);
  CHECK(report.session_bytes >= bytes);
  CHECK(report.devices.at(0).busy > 0ns);
  CHECK(report.devices.at(0).bytes_in_use > bytes);
  wait_until([&] { return node.report(1min).totals.bytes_sent >= bytes; });
}

TEST_CASE_FIXTURE(Observed,
                  "a node answers while its only thread computes, and its step can be ended") {
  const GraphFunction loop = endless(context);
  for (const auto& [kind, code] :
       {std::pair{MessageKind::cancel, Code::cancelled}, {MessageKind::kill, Code::aborted}}) {
    const TensorHandle never = loop({}, {.device = task})[0];
    wait_until([&] { return node.report(1min).running_steps == 1; });
    CHECK(waiter("has not answered").kind == "remote_executor");
    const std::uint64_t step = tell("step", {kind}).id;
    CHECK(error_mismatch(error_of([&] { never.get(); }), code, "") == "");
    CHECK(error_of([&] { context.sync(); }) != "no error");
    wait_until([&] { return node.report(1min).running_steps == 0; });
    const std::vector<NodeReport::Exit> exits = node.report(1min).exits;
    const auto exit = std::ranges::find(exits, step, &NodeReport::Exit::actor);
    REQUIRE(exit != exits.end());
    CHECK(exit->reason.code == code);
  }
  CHECK(node.report(1min).totals.failed_steps == 2);
}

TEST_CASE_FIXTURE(Observed, "a step names the value that it waits for") {
  const Gate gate(context);
  CHECK(waiter("has not sent").kind == "step");
  const TensorHandle behind = gate.value() + 1.0F;
  CHECK(all("executor", {}).at(0).queue >= 2);
  gate.open();
  CHECK(behind.item<float>() == 1);
  context.sync();
  for (const NodeReport::Actor& step : all("step", {})) CHECK(step.waits.empty());
  CHECK(observer.report({}, 1min).exits.empty());
}

TEST_CASE_FIXTURE(Observed, "a paused device holds its runs until it resumes, or the pause ends") {
  const auto product = [&] {
    return context.execute("MatMul", Handles(2, noise({128, 128})), {}, {.device = task})[0];
  };
  CHECK(tell("device", {MessageKind::pause, 1h}).state.ends_with("paused"));
  const TensorHandle held = product();
  CHECK(waiter("has not granted", node.address()).waits[0].detail == "it is paused");
  CHECK_FALSE(tell("device", {MessageKind::resume}).state.ends_with("paused"));
  const Tensor expected = held.get();
  tell("device", {MessageKind::pause, 50ms});
  CHECK_SAME(product().get(), expected);
}

TEST_CASE_FIXTURE(Observed, "a member names the ranks that have not arrived") {
  std::array<Context, 3> contexts;
  std::vector<std::unique_ptr<GroupMember>> members;
  for (int rank = 0; rank < 3; ++rank) {
    const std::string coordinator = rank == 0 ? "127.0.0.1:0" : members[0]->address();
    members.push_back(std::make_unique<GroupMember>(
        contexts.at(rank),
        GroupMemberOptions{.coordinator = coordinator, .rank = rank, .size = 3}));
  }
  observer = Observer(contexts[0].environment());
  const auto sum = [&](int rank) {
    return std::async(std::launch::async,
                      [&, rank] { return members[rank]->all_reduce(Tensor{1}); });
  };
  auto first = sum(0);
  waiter("all-reduce 0, epoch 1: ranks 1, 2 have not arrived");
  auto second = sum(1);
  CHECK(waiter("all-reduce 0, epoch 1: rank 2 has not arrived").waits[0].detail ==
        "rank 2 at " + members[2]->address());
  CHECK(observer.send({}, all("group", {}).at(0).id, {MessageKind::end_epoch}, 1min).state ==
        "key 1, epoch 2, 3 of 3 members");
  CHECK_ERROR(first.get(), aborted, "was told to end");
  CHECK_ERROR(second.get(), aborted, "was told to end");
}

TEST_CASE_FIXTURE(Observed, "killing a client's session ends it, and the node goes on") {
  const std::uint64_t session = tell("session", {MessageKind::kill}).id;
  wait_until([&] { return observer.report({}, 1min).peers.empty(); });
  CHECK_ERROR(context.tensor(Tensor{1}, task), aborted,
              "session " + std::to_string(session) + " was killed");
  wait_until([&] { return node.report(1min).exits.size() == 1; });
  CHECK(node.report(1min).exits[0].kind == "session");
  context.reconnect(task);
  CHECK_SAME(context.tensor(Tensor{1}, task).get(), ints({1}));
}

/// A function whose part on the node has computed and voted, while its part here never ends.
struct SplitCall : Observed {
  NodeReport::Actor step_that(const std::string& state, const std::string& address = {}) const {
    NodeReport::Actor found;
    wait_until([&] {
      for (const NodeReport::Actor& step : all("step", address)) {
        if (step.state.find(state) != std::string::npos) found = step;
      }
      return found.id != 0;
    });
    return found;
  }

  void check_nothing_committed(const std::string& cause) {
    CHECK_ERROR(result.get(), aborted, cause);
    CHECK_THROWS(context.sync());
    count.assign_add(10);
    CHECK(count.read().item<int>() == 10);
    wait_until([&] {
      return node.report(1min).running_steps + observer.report({}, 1min).running_steps == 0;
    });
  }

  const Variable count = context.variable(0, task);
  const GraphFunction loop = endless(context);
  const GraphFunction split = context.trace("split", [this] {
    count.assign_add(1);
    return loop({}, {.device = cpu(0)})[0];
  });
  const TensorHandle result = split({})[0];
  const NodeReport::Actor part = waiter("have not all computed", node.address());
  const NodeReport::Actor parent = step_that("on several tasks");
};

TEST_CASE_FIXTURE(SplitCall,
                  "the parts of a split call are children of its step, and end with it") {
  CHECK(part.state.ends_with(fmt::format("for step {} of its client", parent.id)));
  wait_until([&] {
    return std::ranges::count(all("step", {}), parent.id, &NodeReport::Actor::parent) == 1;
  });
  observer.send({}, parent.id, {MessageKind::kill}, 1min);
  const std::string cause = fmt::format("step {} was killed", parent.id);
  check_nothing_committed(cause);
  CHECK(node.report(1min).exits.back().reason.message == cause);
}

TEST_CASE_FIXTURE(SplitCall, "killing a part that has voted aborts the whole call") {
  observer.send(node.address(), part.id, {MessageKind::kill}, 1min);
  check_nothing_committed(fmt::format("step {} was killed", part.id));
}

TEST_CASE_FIXTURE(Observed, "a step scope owns its container, and killing it ends its calls") {
  context.start_step();
  CHECK(tally(context).item<int>() == 1);
  const Executor other(context, Executor::Mode::async);
  const Gate here(context);
  const TensorHandle there = endless(context)({}, {.device = task, .executor = &other})[0];
  const NodeReport::Actor scope = observer.send({}, waiter("has not sent").parent, {}, 1min);
  CHECK((scope.kind == "step" && scope.state.starts_with("scope")));
  wait_until([&] { return node.report(1min).running_steps == 1; });

  observer.send({}, scope.id, {MessageKind::kill}, 1min);
  const std::string cause = fmt::format("step {} was killed", scope.id);
  CHECK_ERROR(here.value().get(), aborted, cause);
  CHECK_ERROR(there.get(), aborted, cause);
  CHECK(context.step_container()->size() == 0);
  CHECK_THROWS(context.sync());
  CHECK_ERROR(tally(context).get(), aborted, cause);
  CHECK_THROWS(context.sync());

  context.end_step();
  CHECK(tally(context).item<int>() == 1);
}

TEST_CASE_FIXTURE(Observed, "queued calls keep their deadlines while the device is paused") {
  observer.send({}, all("device", {}).at(0).id, {MessageKind::pause, 1h}, 1min);
  const Variable count = context.variable(0);
  count.assign_add(Tensor::scalar(1), {.timeout = 20ms});
  CHECK_ERROR(context.sync(), deadline_exceeded, "the calls before it did not finish in time");
  // The sync has reported that failure, and has not merely timed out itself.
  context.sync();
}

TEST_CASE_FIXTURE(Observed, "a device does not keep the requests of calls that have failed") {
  observer.send({}, all("device", {}).at(0).id, {MessageKind::pause, 1h}, 1min);
  const Executor direct(context, Executor::Mode::sync);
  for (int i = 0; i < 20; ++i) {
    CHECK_ERROR(context.execute("MatMul", Handles(2, noise({128, 128})), {},
                                {.timeout = 5ms, .executor = &direct}),
                deadline_exceeded, "in time");
  }
  CHECK(all("device", {}).at(0).queue <= 1);
}

TEST_CASE_FIXTURE(Observed, "a group's call that waits for another keeps its own deadline") {
  const Group group(context, 1, {task});
  tell("device", {MessageKind::pause, 1h});
  auto first = std::async(std::launch::async, [&] { group.barrier(); });
  waiter("has not granted", node.address());
  CHECK_ERROR(group.barrier({.timeout = 10ms}), deadline_exceeded, "kept group 1 busy");
  tell("device", {MessageKind::resume});
  first.get();
}

TEST_CASE_FIXTURE(Observed, "a node whose root is killed says so") {
  tell("node", {MessageKind::kill});
  CHECK_ERROR(node.report(1min), unavailable, "");
  CHECK_ERROR(observer.report(node.address(), 1min), unavailable, node.address());
}

TEST_CASE_FIXTURE(Observed, "an actor refuses what is not for it, and lives on") {
  CHECK_ERROR(observer.send(node.address(), 99999, {}, 1min), not_found, "no actor 99999");
  CHECK_ERROR(observer.send({}, 0, {MessageKind::kill}, 1min), not_found, "no actor 0");
  CHECK_ERROR(tell("session", {MessageKind::pause, 1s}), invalid_argument, "does not take");
  CHECK_ERROR(tell("device", {static_cast<MessageKind>(200)}), invalid_argument, "does not take");
  CHECK_ERROR(tell("device", {MessageKind::pause, 2h}), invalid_argument, "an hour at most");
  CHECK_ERROR(tell("device", {MessageKind::pause, -1s}), invalid_argument, "above 0");
  CHECK_ERROR(observer.report("nonsense"), invalid_argument, "nonsense");
  CHECK(node.report(1min).exits.empty());
}

TEST_CASE_FIXTURE(Observed, "a killed step leaves its session's pool") {
  const auto product = [&] {
    return context.execute("MatMul", Handles(2, noise({128, 128})), {}, {.device = task})[0].get();
  };
  const Tensor expected = product();
  CHECK_ERROR(tell("step", {MessageKind::cancel}), failed_precondition, "has no call");
  tell("step", {MessageKind::kill});
  wait_until(
      [&] { return node.report(1min).exits.size() == 1 && all("step", node.address()).empty(); });
  CHECK_SAME(product(), expected);
}

TEST_CASE("a report of very many actors and exits is bounded") {
  const Context client;
  const Observer observer(client.environment());
  std::vector<Rendezvous> many;
  for (int i = 0; i < 6000; ++i) many.emplace_back(client);
  const NodeReport report = observer.report({}, 1min);
  CHECK(report.omitted_actors > 0);
  CHECK(report.actors.size() + report.omitted_actors > 6000);
  for (int i = 0; i < 300; ++i) {
    CHECK_ERROR(many[0].receive(key_named(std::string(5000, 'x')), {.timeout = 1ms}),
                deadline_exceeded, "");
  }
  const std::vector<NodeReport::Exit> exits = observer.report({}, 1min).exits;
  CHECK(exits.size() == 256);
  CHECK(exits[0].age >= exits[255].age);
}

}  // namespace
}  // namespace troupe::test
