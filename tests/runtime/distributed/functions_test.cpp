#include <thread>

#include "tests/support/two_nodes.hpp"

namespace troupe::test {
namespace {

GraphFunction scale(const Context& context, float factor) {
  return context.trace("scale", [=](const TensorHandle& x) { return x * factor; });
}

/// Computes 2x + 1 on the first node, squares that on the second, and negates it here.
GraphFunction relay(const Context& context) {
  return context.trace("relay", [](const TensorHandle& x) -> Handles {
    const TensorHandle a = add(multiply(x, 2, first), 1, first);
    const TensorHandle b = multiply(a, a, remote_cpu(1, 1));
    return {b, negative(b, cpu(0))};
  });
}

TEST_CASE_FIXTURE(TwoNodes, "the first reference registers a function on every node") {
  const GraphFunction twice = scale(context, 2);
  for (int i = 0; i < 2; ++i) context.add_function(twice);
  for (const std::string& task : {first, second}) CHECK(usage(task).functions == 1);
  const std::uint64_t sent = usage(first).bytes_received;
  CHECK_SAME(context.execute("scale", {floats({3})}, {}, {.device = first})[0].get(), floats({6}));
  CHECK(usage(first).bytes_received == sent + sizeof(float));

  const std::string later = context.connect(nodes[0].address());
  CHECK_SAME(context.execute("scale", {floats({3})}, {}, {.device = later})[0].get(), floats({6}));
}

TEST_CASE_FIXTURE(TwoNodes, "a node's refusal is returned, and registers nothing") {
  const NodeProcess small({.session_memory = 1 << 20});
  context.connect(small.address());
  const GraphFunction large = context.trace("large", [] { return TensorHandle(noise({1 << 20})); });
  CHECK_ERROR(context.add_function(large), resource_exhausted, small.address());
  CHECK(context.function_names().empty());
  CHECK(usage(first).functions == 0);
}

TEST_CASE_FIXTURE(TwoNodes, "nodes drop a function with its last reference") {
  const GraphFunction twice = scale(context, 2);
  for (int i = 0; i < 2; ++i) context.add_function(twice);
  context.remove_function("scale");
  CHECK(usage(first).functions == 1);
  context.remove_function("scale");
  CHECK(usage(first).functions == 0);
  CHECK_SAME(twice({floats({3})}, {.device = first})[0].get(), floats({6}));
  context.add_function(scale(context, 3));
  CHECK_SAME(context.execute("scale", {floats({3})}, {}, {.device = first})[0].get(), floats({9}));
}

TEST_CASE_FIXTURE(TwoNodes, "a function is split across nodes, which pass its values on") {
  {
    const GraphFunction function = relay(context);
    for (const std::int64_t size : {1000, 10, 1, 0, 7, 1000}) {
      const std::vector ones(size, 1.0F);
      const Handles outputs = function({context.tensor(floats(ones), first)});
      CHECK(outputs[0].device() == remote_cpu(1, 1));
      CHECK(outputs[1].device() == cpu(0));
      CHECK_SAME(outputs[0].get(), floats(std::vector(size, 9.0F)));
      CHECK_SAME(outputs[1].get(), floats(std::vector(size, -9.0F)));
    }
    CHECK(usage(first).bytes_sent == 0);
    // One partition serves all sizes.
    CHECK(usage(first).functions == 1);
    CHECK_ERROR(function({}), invalid_argument, "takes 1 inputs");
  }
  wait_until([&] { return usage(first).functions + usage(second).functions == 0; });
}

TEST_CASE_FIXTURE(TwoNodes, "values whose shapes depend on data cross too") {
  const GraphFunction function = context.trace("count", [&](const TensorHandle& limit) {
    const TensorHandle range = context.execute("Range", {0, limit, 1}, {}, {.device = first})[0];
    return negative(range, second);
  });
  CHECK_SAME(function({3})[0].get(), ints({0, -1, -2}));
  CHECK_SAME(function({1})[0].get(), ints({0}));
}

TEST_CASE_FIXTURE(TwoNodes, "an instantiated function states its remote ports") {
  const Variable variable = context.variable(floats({1}), second);
  const GraphFunction function =
      context.trace("ports", [](const TensorHandle& x, const TensorHandle& handle) -> Handles {
        Variable(handle).assign_add(x);
        return {cast(x, DType::int32), handle};
      });
  const TensorHandle x = context.tensor({2.0F}, remote_cpu(1, 1));
  const InstantiatedFunction made = function.instantiate({x, variable.handle()}, {.device = first});
  CHECK_SAME(variable.read().get(), floats({1}));
  CHECK(made.device() == remote_cpu(0));
  CHECK(made.inputs()[0].device == remote_cpu(1, 1));
  CHECK(made.inputs()[1].dtype == DType::resource);
  CHECK(made.inputs()[1].device == cpu(0));
  CHECK(made.inputs()[1].resource_device == remote_cpu(1));
  CHECK(made.outputs()[0].dtype == DType::int32);
  CHECK(made.outputs()[0].device == remote_cpu(0));
  CHECK(made.outputs()[1].device.empty());
  CHECK(made.outputs()[1].resource_device == remote_cpu(1));

  const Handles outputs = made({x, variable.handle()});
  CHECK_SAME(outputs[0].get(), ints({2}));
  CHECK_SAME(Variable(outputs[1]).read().get(), floats({3}));
  CHECK_ERROR(made({floats({1, 2}), variable.handle()}), invalid_argument,
              "instantiated for other");
}

TEST_CASE_FIXTURE(TwoNodes, "a function follows its variables, and captures remote tensors") {
  const Model model(context, SavedModel(fixture("models/basics")), second);
  const TensorHandle offset = context.tensor({10.0F, 20.0F, 30.0F}, second);
  const GraphFunction assign = model.graph_function("assign");
  context.trace("shift", [&](const TensorHandle& x) { assign({x + offset}); })({1.0F});
  CHECK(usage(second).bytes_sent == 0);
  CHECK_SAME(model.variables().at("weights"), floats({11, 21, 31}));
}

TEST_CASE_FIXTURE(TwoNodes, "concurrent calls of a split function keep their values apart") {
  const GraphFunction function = relay(context);
  const std::array counts{context.variable(0, first), context.variable(0, second),
                          context.variable(0)};
  const GraphFunction count = context.trace("count", [&] {
    for (const Variable& each : counts) each.assign_add(1);
  });
  std::atomic<int> wrong = 0;
  std::vector<std::jthread> threads;
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back([&, i] {
      for (int k = 0; k < 20; ++k) {
        wrong += function({i})[1].item<int>() != -(2 * i + 1) * (2 * i + 1) ? 1 : 0;
        count({});
      }
    });
  }
  threads.clear();
  CHECK(wrong == 0);
  for (const Variable& each : counts) CHECK(each.read().item<int>() == 80);
}

TEST_CASE_FIXTURE(TwoNodes, "a part's failure keeps its code, and no part commits") {
  const std::array counts{context.variable(0, first), context.variable(0)};
  const GraphFunction function = context.trace("pick", [&](const TensorHandle& index) {
    for (const Variable& each : counts) each.assign_add(1);
    return context.execute("GatherV2", {floats({5, 6}), index, 0}, {}, {.device = second})[0];
  });
  CHECK(function({1})[0].item<float>() == 6);
  CHECK_ERROR(function({2}), invalid_argument, nodes[1].address());
  CHECK(function({0})[0].item<float>() == 5);
  for (const Variable& each : counts) CHECK(each.read().item<int>() == 2);
}

TEST_CASE_FIXTURE(TwoNodes, "nodes report their statistics") {
  context.collect_metadata(true);
  relay(context)({noise({100})});
  const RunMetadata metadata = context.metadata();
  for (const std::string& device : {remote_cpu(0), remote_cpu(1, 1), cpu(0)}) {
    CHECK(std::ranges::count(metadata.node_stats, device, &RunMetadata::NodeStats::device) > 0);
  }
  CHECK(metadata.addresses.at("/job:worker/replica:0/task:1") == nodes[1].address());
  using Activity = RunMetadata::Activity;
  int between_nodes = 0;
  for (const Activity& receive : metadata.activities) {
    if (receive.kind != Activity::Kind::receive) continue;
    const auto send = std::ranges::find_if(metadata.activities, [&](const Activity& other) {
      return other.kind == Activity::Kind::send && other.key == receive.key;
    });
    REQUIRE(send != metadata.activities.end());
    CHECK(send->start <= receive.start + receive.duration);
    CHECK(send->bytes == receive.bytes);
    if (send->device == remote_cpu(0) && receive.device.starts_with("/job:worker")) ++between_nodes;
  }
  CHECK(between_nodes > 0);
}

TEST_CASE_FIXTURE(TwoNodes, "a supplied step container survives on a node, and no other") {
  const Scope scope(context, {.device = first});
  const auto container = std::make_shared<StepContainer>();
  for (int i = 1; i <= 2; ++i) {
    CHECK(tally(context).item<int>() == 1);
    CHECK(tally(context, {.step_container = container}).item<int>() == i);
  }
  container->clear();
  CHECK(tally(context, {.step_container = container}).item<int>() == 1);
  for (int step = 0; step < 2; ++step) {
    context.start_step();
    tally(context);
    CHECK(tally(context).item<int>() == 2);
    context.end_step();
  }
}

struct SplitLoop : TwoNodes {
  /// The second node has computed and waits, while the first never ends.
  const Variable count = context.variable(0, second);
  const GraphFunction loop = endless(context);
  const GraphFunction split = context.trace("split", [this] {
    count.assign_add(1);
    return loop({}, {.device = first})[0] + 1;
  });

  /// This would wait for ever if a part still held the variable's write lock.
  void check_untouched() const {
    count.assign_add(10, {.timeout = 1min});
    CHECK(count.read().item<int>() == 10);
  }
};

TEST_CASE_FIXTURE(SplitLoop, "a deadline or a cancel ends an endless While on every node") {
  const Executor queue(context, Executor::Mode::async);
  for (const GraphFunction& function : {loop, split}) {
    CHECK_ERROR(function({}, {.device = first, .timeout = 50ms}), deadline_exceeded, "in time");
    const std::stop_source stop;
    const TensorHandle pending =
        function({}, {.device = first, .stop = stop.get_token(), .executor = &queue})[0];
    CHECK_SAME(negative(context.tensor({1.0F}), first).get(), floats({-1}));
    stop.request_stop();
    CHECK_ERROR(pending.get(), cancelled, "cancelled");
    CHECK_THROWS(queue.sync());
  }
  check_untouched();
}

TEST_CASE_FIXTURE(SplitLoop, "a node's death ends the other parts of its calls") {
  const Executor queue(context, Executor::Mode::async);
  const TensorHandle pending = split({}, {.executor = &queue})[0];
  wait_until([&] { return usage(first).functions == 1; });
  nodes[0].kill();
  CHECK_ERROR(pending.get(), unavailable, "lost " + first);
  check_untouched();
}

}  // namespace
}  // namespace troupe::test
