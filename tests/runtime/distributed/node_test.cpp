#include <troupe/troupe.hpp>

#include "tests/support/check.hpp"
#include "tests/support/test_ops.hpp"

namespace troupe::test {
namespace {

struct Cluster {
  Cluster() {
    for (auto& node : nodes) {
      tasks.push_back(
          context.connect(node.emplace(NodeOptions{.environment = {.threads = 1}}).address()));
      models.emplace_back(context, saved, tasks.back());
    }
  }

  Pending start_sum(int rank, int size, const Tensor& x) const {
    return models[rank]
        .signature("all_reduce")
        .enqueue(
            {{"x", x}, {"group_size", Tensor::scalar(size)}, {"group_key", Tensor::scalar(1)}});
  }

  std::array<std::optional<Node>, 3> nodes;
  Context context;
  SavedModel saved{fixture("models/basics")};
  std::vector<std::string> tasks;
  std::vector<Model> models;
};

TEST_CASE_FIXTURE(Cluster, "groups of 3, 2 and 3 nodes all-reduce in turn under one key") {
  for (const int size : {3, 2, 3}) {
    const Group group(context, 1, {tasks.begin(), tasks.begin() + size});
    std::vector<Pending> calls;
    for (int rank = 0; rank < size; ++rank) {
      calls.push_back(start_sum(rank, size, floats(std::vector(100'000, 1.5F))));
    }
    const Tensor expected = floats(std::vector(100'000, 1.5F * static_cast<float>(size)));
    for (const Pending& call : calls) CHECK_SAME(call.get().at("sum"), expected);
  }
}

TEST_CASE_FIXTURE(Cluster, "a node's end fails the calls that need it, and names it") {
  const Group group(context, 1, tasks);
  const std::vector waiting{start_sum(0, 3, floats({1})), start_sum(1, 3, floats({1}))};
  nodes[2].reset();
  for (const Pending& call : waiting) CHECK_ERROR(call.get(), unavailable, "lost " + tasks[2]);
  CHECK_ERROR(models[2].variables(), unavailable, "lost " + tasks[2]);
  CHECK_SAME(models[0].variables().at("weights"), floats({1, 2, 3}));
}

TEST_CASE_FIXTURE(Cluster, "models on one node keep their variables apart") {
  const Model other(context, saved, tasks[0]);
  other.signature("assign")({{"weights", floats({7, 8, 9})}});
  CHECK_SAME(other.variables().at("weights"), floats({7, 8, 9}));
  CHECK_SAME(models[0].variables().at("weights"), floats({1, 2, 3}));
}

TEST_CASE_FIXTURE(Cluster, "absent devices, tasks and nodes are named") {
  CHECK_ERROR(Model(context, saved, "TPU:0"), invalid_argument, "there are: /device:CPU:0");
  CHECK_ERROR(Model(context, saved, tasks[0] + "/CPU:4"), invalid_argument, "no device");
  CHECK_ERROR(Model(context, saved, "/job:worker/task:3"), invalid_argument, "3 tasks");
  CHECK_ERROR(Group(context, 1, {tasks[0], tasks[0]}), invalid_argument, "listed twice");
  CHECK_ERROR(Node({.listen = nodes[0].value().address()}), unavailable, "cannot listen");
}

TEST_CASE_FIXTURE(Cluster, "two sessions on one node share nothing but its connection") {
  const std::string again = context.connect(nodes[0].value().address());
  Model(context, saved, again).signature("assign")({{"weights", floats({7, 8, 9})}});
  CHECK_SAME(models[0].variables().at("weights"), floats({1, 2, 3}));
  nodes[0].reset();
  CHECK_ERROR(Model(context, saved, again), unavailable, "lost " + again);
}

TEST_CASE_FIXTURE(Cluster, "an advertised address that refuses is named, with its node") {
  // Its own port, on an address that it does not listen on.
  const Node astray({.advertise = "127.0.0.2:0"});
  tasks[0] = context.connect(astray.address());
  models[0] = Model(context, saved, tasks[0]);
  const Group group(context, 1, {tasks[0], tasks[1]});
  for (const Pending& call : {start_sum(0, 2, floats({1})), start_sum(1, 2, floats({1}))}) {
    CHECK_ERROR(call.get(), unavailable,
                nodes[1].value().address() + " lost " + tasks[0] + " at " + astray.address() +
                    ": cannot reach 127.0.0.2:");
  }
}

TEST_CASE_FIXTURE(Cluster, "a draining node answers the calls that it has, and refuses others") {
  const Group group(context, 1, {tasks[0], tasks[1]});
  const Tensor large = noise({4'000'000});
  const Pending waiting = start_sum(0, 2, large);
  const Observer observer(context.environment());
  wait_until([&] { return observer.report(nodes[0].value().address()).running_steps == 1; });
  CHECK_FALSE(nodes[0].value().drain(std::chrono::milliseconds(1)));
  CHECK_ERROR(models[0].variables(), unavailable, "shutting down");
  CHECK_ERROR(context.connect(nodes[0].value().address()), unavailable, "shutting down");
  start_sum(1, 2, floats(std::vector(4'000'000, 0.0F)));
  CHECK(nodes[0].value().drain(std::chrono::minutes(1)));
  nodes[0].reset();
  CHECK_SAME(waiting.get().at("sum"), large);
}

TEST_CASE("a node stays on loopback unless it is told otherwise") {
  CHECK(Node().address().starts_with("127.0.0.1:"));
  CHECK_ERROR(Node({.listen = "0.0.0.0:0"}), permission_denied, "not loopback");
}

}  // namespace
}  // namespace troupe::test
