#include "tests/support/two_nodes.hpp"

// One context drives all members.
namespace troupe::test {
namespace {

/// Ranks 0 and 2 are nodes, and rank 1 is a device of this process.
struct ThreeMemberGroup {
  ThreeMemberGroup() {
    for (auto& node : nodes) {
      node.emplace(NodeOptions{.environment = {.threads = 1, .cpu_devices = 2}});
    }
    members = {context.connect(nodes[0].value().address()), "CPU:1",
               context.connect(nodes[1].value().address()) + "/CPU:1"};
  }

  static Handles rows() { return {Tensor{1, 2, 3}, Tensor{10, 20, 30}, Tensor{100, 200, 300}}; }

  static void check(const Handles& results, const std::vector<Tensor>& expected) {
    REQUIRE(results.size() == 3);
    for (std::size_t i = 0; i < 3; ++i) CHECK_SAME(results[i].get(), expected[i % expected.size()]);
  }

  std::array<std::optional<Node>, 2> nodes;
  Context context{three_cpus(), {.timeout = 60s}};
  std::vector<std::string> members;
};

TEST_CASE_FIXTURE(ThreeMemberGroup,
                  "a context drives each collective on nodes and its own devices") {
  const Group group(context, 1, members);
  const Handles sums = group.all_reduce(rows());
  check(sums, {ints({111, 222, 333})});
  for (int i = 0; i < 3; ++i) CHECK(sums[i].device() == context.find_device(members[i]).name);
  check(group.all_reduce(sums, Reduction::mean), {ints({111, 222, 333})});
  check(group.broadcast(floats({1.5, 2}), 2), {floats({1.5, 2})});
  check(group.all_gather(rows()), {ints({1, 2, 3, 10, 20, 30, 100, 200, 300})});
  check(group.reduce_scatter(rows(), Reduction::maximum), {ints({100}), ints({200}), ints({300})});
  check(group.all_to_all(rows()), {ints({1, 10, 100}), ints({2, 20, 200}), ints({3, 30, 300})});
  group.barrier();
}

TEST_CASE_FIXTURE(ThreeMemberGroup, "a group refuses what does not fit it, and goes on") {
  const Group group(context, 1, members);
  CHECK_ERROR(group.all_reduce({Tensor{1}}), invalid_argument, "3 members, but 1 tensors");
  CHECK_ERROR(group.all_reduce({Tensor{1}, Tensor{1}, Tensor{1, 2}}), invalid_argument,
              "rank 2 has int32[2], but rank 0 has int32[1]");
  CHECK_ERROR(group.broadcast(Tensor{1}, 3), invalid_argument, "rank 3 is outside");
  CHECK_ERROR(group.reduce_scatter(Handles(3, Tensor{1, 2})), invalid_argument, "does not divide");
  check(group.all_reduce(rows()), {ints({111, 222, 333})});
}

TEST_CASE_FIXTURE(ThreeMemberGroup, "members are resolved when the group forms, and must differ") {
  CHECK_ERROR(Group(context, 1, {"CPU:0", "CPU:7"}), invalid_argument, "no device");
  CHECK_ERROR(Group(context, 1, {"CPU:0", "/job:worker/task:5"}), invalid_argument, "task:5");
  CHECK_ERROR(Group(context, 1, {"CPU:1", cpu(1)}), invalid_argument, "listed twice");
  CHECK_ERROR(Group(context, 1, {members[0], members[0] + "/CPU:1"}), invalid_argument, "twice");
  const Group group(context, 1, {"CPU:2", "CPU:0"});
  CHECK_SAME(group.all_gather({Tensor{1}, Tensor{2}})[1].get(), ints({1, 2}));
  CHECK_ERROR(context.execute("CollectiveGatherV2", {Tensor{1}, 2, 1, 1}, {}, {.device = cpu(1)}),
              invalid_argument, "/device:CPU:1 is not a member of group 1");
}

TEST_CASE_FIXTURE(ThreeMemberGroup,
                  "a node that has restarted is not taken for the member that it was") {
  const Group group(context, 1, members);
  group.barrier();
  const std::string address = nodes[0].value().address();
  nodes[0].emplace(NodeOptions{.listen = address});
  for (int i = 0; i < 2; ++i) CHECK_ERROR(group.barrier(), unavailable, members[0]);
  members[0] = context.connect(address);
  check(Group(context, 1, members).all_reduce(rows()), {ints({111, 222, 333})});
}

TEST_CASE_FIXTURE(ThreeMemberGroup,
                  "a result beyond a session's memory fails its collective, and no later one") {
  const Node small({.session_memory = 3 << 20});
  members[2] = context.connect(small.address());
  const Group group(context, 1, members);
  CHECK_ERROR(group.all_gather(Handles(3, noise({1 << 18}))), resource_exhausted, "memory limit");
  check(group.all_reduce(rows()), {ints({111, 222, 333})});
}

TEST_CASE_FIXTURE(TwoNodes, "steps on nodes share one group, which forgets a step that fails") {
  const Group group(context, 1, {first, second});
  const auto reduce = [&](const std::string& task, const TensorHandle& x) {
    return context.execute("CollectiveReduceV2", {x, 2, 1, 1},
                           {{"merge_op", "Add"}, {"final_op", "Id"}}, {.device = task})[0];
  };
  const GraphFunction step =
      context.trace("step", [&](const TensorHandle& x, const TensorHandle& y) {
        return Handles{reduce(first, x), reduce(second, y)};
      });
  for (int i = 0; i < 3; ++i) {
    for (const TensorHandle& sum : step({Tensor{i}, Tensor{10}}))
      CHECK_SAME(sum.get(), ints({i + 10}));
  }
  CHECK_ERROR(step({Tensor{1}, Tensor{1, 2}}), invalid_argument, "members disagree on instance 1");
  // A part that is cancelled before it hears of the failure leaves that to its member's next call.
  wait_until([&] {
    return error_of([&] { step({Tensor{1}, Tensor{2}}, {.timeout = 2s}); }) == "no error";
  });
  CHECK_SAME(step({Tensor{5}, Tensor{6}})[1].get(), ints({11}));
  nodes[1].kill();
  CHECK_ERROR(group.barrier(), unavailable, second);
}

}  // namespace
}  // namespace troupe::test
