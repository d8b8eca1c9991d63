#include <future>
#include <thread>

#include "tests/support/two_nodes.hpp"

namespace troupe::test {
namespace {

using Clock = std::chrono::steady_clock;

std::string session_name(const Context& context, const std::string& task) {
  return "eager_" + std::to_string(context.cluster_id()) + " " + task;
}

TEST_CASE_FIXTURE(TwoNodes, "devices on nodes are listed, and found by partial names") {
  const std::vector<DeviceInfo> devices = context.devices();
  REQUIRE(devices.size() == context.environment().devices().size() + 4);
  CHECK(devices.back().name == remote_cpu(1, 1));
  CHECK(context.find_device(remote_cpu(1, 1)) == devices.back());
  CHECK(context.find_device("/task:1/cpu:1") == devices.back());
  CHECK(context.find_device(first).name == remote_cpu(0));
  CHECK(context.find_device("CPU:0").name == cpu(0));
  CHECK(context.cpu_beside(remote_cpu(1, 1)).name == remote_cpu(1));
  CHECK_ERROR(context.find_device(first + "/cpu:2"), invalid_argument, remote_cpu(0, 1));
}

TEST_CASE_FIXTURE(TwoNodes, "a device's name decides which process runs an op") {
  CHECK(context.is_local("CPU:0"));
  CHECK_FALSE(context.is_local(first));
  const TensorHandle x = context.tensor({1.0F, 2.0F});
  for (const std::string& device : {cpu(0), remote_cpu(0), remote_cpu(1, 1)}) {
    const TensorHandle y = context.execute("Neg", {x}, {}, {.device = device})[0];
    CHECK(y.device() == device);
    CHECK_SAME(y.get(), floats({-1, -2}));
  }
}

TEST_CASE_FIXTURE(TwoNodes, "a new cluster has a new id, and nothing of the old one") {
  const std::uint64_t id = context.cluster_id();
  CHECK(id != 0);
  nodes[1].await_log("session_opened " + session_name(context, second));
  const TensorHandle old = context.tensor({1.0F}, first);
  const Executor queue(context, Executor::Mode::async);
  context.execute("MatMul", {old, old}, {}, {.executor = &queue});
  context.execute("Neg", {context.tensor({1.0F})});
  const std::string closed = "session_closed " + session_name(context, first);

  context.set_cluster({{"ps", {nodes[1].address()}}});
  nodes[0].await_log(closed);
  CHECK(context.cluster_id() != id);
  CHECK(context.tasks() == std::vector<std::string>{"/job:ps/task:0"});
  CHECK(context.kernel_cache().size == 0);
  CHECK_NOTHROW(queue.sync());
  CHECK_ERROR(old.get(), aborted, "the cluster was closed");
  CHECK(context.tensor({1.0F}, "/job:ps").device() == "/job:ps/replica:0/task:0/device:CPU:0");
  CHECK_ERROR(context.set_cluster({{"a/b", {}}}), invalid_argument, "cannot name a job");
  CHECK(context.tasks().size() == 1);
}

TEST_CASE("an idle context renews its lease") {
  const NodeProcess node;
  Context context({.lease = 1s});
  const TensorHandle x = context.tensor({1.0F}, context.connect(node.address()));
  std::this_thread::sleep_for(2s);
  CHECK_SAME(x.get(), floats({1}));
  CHECK_ERROR(Context({.lease = -1s}), invalid_argument, "a lease must be");
}

TEST_CASE_FIXTURE(TwoNodes, "a node's session takes any input, mirrors nothing, closes no peer") {
  const TensorHandle x = context.tensor({1.0F}, remote_cpu(0, 1));
  CHECK_SAME(context.execute("Neg", {x}, {}, {.device = remote_cpu(0)})[0].get(), floats({-1}));
  const TensorHandle y = x.to(second);
  await_tensors(second, 1);
  context.disconnect(first);
  CHECK_SAME(y.get(), floats({1}));
}

TEST_CASE_FIXTURE(TwoNodes, "a task that is not in the cluster is named") {
  const TensorHandle x = context.tensor({1.0F});
  CHECK_ERROR(x.to("/job:worker/task:2"), invalid_argument, "no device /job:worker/task:2");
  CHECK_ERROR(context.tensor({1.0F}, "/job:ps"), invalid_argument, "none of the 2 tasks");
  CHECK_ERROR(context.disconnect("CPU:0"), invalid_argument, "not a connected node");
  CHECK_ERROR(Context().tensor({1.0F}, first), invalid_argument, "none of the 0 tasks");
}

TEST_CASE_FIXTURE(TwoNodes, "closing waits for the executors, and ends the sessions") {
  const Executor queue(context, Executor::Mode::async);
  const Scope scope(context, {.executor = &queue});
  TensorHandle x = context.tensor({0.0F}, first);
  for (int i = 0; i < 100; ++i) x = add(x, 1, first);
  x = x.to("CPU:0");
  const std::string closed = "session_closed " + session_name(context, first);
  context.close_cluster(1min);
  CHECK_SAME(x.get(), floats({100}));
  nodes[0].await_log(closed);
  CHECK(context.cluster_id() == 0);
  CHECK(context.devices() == context.environment().devices());
}

TEST_CASE_FIXTURE(TwoNodes, "each context has a session of its own") {
  Context other;
  other.connect(nodes[0].address());
  CHECK(other.cluster_id() != context.cluster_id());
  nodes[0].await_log("session_opened " + session_name(other, first));
  // Both are the first request of their sessions, and so have the same id there.
  const Variable mine = context.variable(1.0F, first);
  const Variable theirs = other.variable(2.0F, first);
  theirs.assign_add(5);
  CHECK(theirs.read().item<float>() == 7);
  other.close_cluster();
  CHECK(mine.read().item<float>() == 1);
}

TEST_CASE_FIXTURE(TwoNodes, "nodes come and go in a live context") {
  const TensorHandle x = context.tensor({1.0F}, first);
  const TensorHandle y = context.tensor({2.0F}, second);
  context.disconnect(second);
  CHECK_ERROR(y.get(), unavailable, "was disconnected");
  const std::string third = context.connect(nodes[1].address());
  CHECK(context.tasks() == std::vector<std::string>{first, "/job:worker/task:2"});
  CHECK_SAME(x.to(third).get(), floats({1}));
}

TEST_CASE_FIXTURE(TwoNodes, "a killed node fails exactly the calls that need it, and is named") {
  const TensorHandle x = context.tensor({1.0F}, first);
  const TensorHandle y = context.tensor({2.0F}, second);
  const Executor queue(context, Executor::Mode::async);
  const TensorHandle running = endless(context)({}, {.device = second, .executor = &queue})[0];
  nodes[1].kill();
  const std::string lost = "lost " + second + " at " + nodes[1].address();
  CHECK_ERROR(running.get(), unavailable, lost);
  CHECK_ERROR(add(x, y, first), unavailable, lost);
  CHECK_ERROR(queue.sync(), unavailable, lost);
  CHECK_SAME(add(x, x, first).get(), floats({2}));
  CHECK_NOTHROW(context.sync());
}

TEST_CASE("a frozen node is lost after the peer timeout, or a call's own") {
  const NodeProcess node;
  Context context(Environment({.peer_timeout = 2s}));
  const TensorHandle x = context.tensor({1.0F}, context.connect(node.address()));
  node.freeze();
  CHECK_ERROR(x.get({.timeout = 10ms}), deadline_exceeded, node.address());
  CHECK_ERROR(x.get(), unavailable, "lost " + first);
}

TEST_CASE_FIXTURE(TwoNodes, "the tensors of a node that has restarted say so") {
  const TensorHandle old = context.tensor({1.0F}, first);
  const GraphFunction twice = context.trace("twice", [](const TensorHandle& x) { return x * 2; });
  twice({old.to(second)}, {.device = first});
  nodes[0].kill();
  const NodeProcess again({.listen = nodes[0].address()});
  context.reconnect(first);
  CHECK_ERROR(old.get(), aborted, again.address() + " has restarted");
  CHECK_ERROR(twice({old}, {.device = first}), aborted, "has restarted");
  CHECK_SAME(twice({context.tensor({2.0F}, second)}, {.device = first})[0].get(), floats({4}));

  const TensorHandle kept = context.tensor({1.0F}, second);
  context.reconnect(second);
  CHECK_ERROR(kept.get(), aborted, "has a new session");
}

TEST_CASE("forming a cluster waits for a late node, and names one that never comes") {
  const NodeProcess early;
  const std::string address = NodeProcess().address();
  Context context;
  const ClusterSpec spec{{"worker", {early.address(), address}}};
  CHECK(error_of([&] { context.set_cluster(spec, 1s); }).find(address) != std::string::npos);
  CHECK(context.tasks().empty());
  auto formed = std::async(std::launch::async, [&] { context.set_cluster(spec, 1min); });
  const NodeProcess late({.listen = address});
  formed.get();
  CHECK(context.tasks() == std::vector{first, second});
}

TEST_CASE_FIXTURE(TwoNodes, "a tensor that cannot reach an advertised address names both nodes") {
  // Its own port, on an address that it does not listen on.
  const NodeProcess astray({.advertise = "127.0.0.2:0"});
  context.set_cluster({{"worker", {astray.address(), nodes[1].address()}}});
  CHECK_ERROR(context.tensor({1.0F}, first).to(second), unavailable,
              nodes[1].address() + ": lost " + first + " at " + astray.address() +
                  ": cannot reach 127.0.0.2:");
}

TEST_CASE("a context with calls on a frozen and a dead node ends, and they with it") {
  std::array<NodeProcess, 3> nodes;
  std::optional<Context> context(std::in_place, Environment({.peer_timeout = 1min}));
  Handles pending;
  std::vector<Executor> queues;
  for (const NodeProcess& node : nodes) {
    const Executor& queue = queues.emplace_back(*context, Executor::Mode::async);
    const Scope scope(*context, {.device = context->connect(node.address()), .executor = &queue});
    pending.push_back(endless(*context)({})[0]);
    pending.push_back(pending.back() + 1);
  }
  const std::string closed = "session_closed " + session_name(*context, first);
  nodes[1].freeze();
  nodes[2].kill();
  const Clock::time_point start = Clock::now();
  context.reset();
  for (const TensorHandle& handle : pending) CHECK_THROWS_AS(handle.get(), Error);
  pending.clear();
  queues.clear();
  // Far less than the peer timeout, for which it must not wait.
  CHECK(Clock::now() - start < 20s);
  nodes[0].await_log(closed);
}

}  // namespace
}  // namespace troupe::test
