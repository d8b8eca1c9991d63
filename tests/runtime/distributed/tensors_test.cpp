#include <thread>

#include "tests/support/two_nodes.hpp"

namespace troupe::test {
namespace {

constexpr std::uint64_t bytes = 4000;

TEST_CASE_FIXTURE(TwoNodes, "a remote tensor stays on its node until its handle is dropped") {
  TensorHandle x = context.tensor(noise({100, 100}), first);
  TensorHandle y = negative(x, first);
  CHECK(y.dtype() == DType::float32);
  CHECK(y.shape() == Shape{100, 100});
  CHECK(usage(first).tensors == 2);
  CHECK(usage(first).bytes_held >= 80'000);
  CHECK(usage(first).bytes_sent == 0);
  x = {};
  await_tensors(first, 1);
  CHECK_SAME((-y).get(), noise({100, 100}));
  y = {};
  wait_until([&] { return usage(first).bytes_held < 40'000; });
  CHECK(usage(first).tensors == 0);
}

TEST_CASE_FIXTURE(TwoNodes, "a tensor goes from node to node without passing the client") {
  const TensorHandle moved = context.tensor(noise({1000}), first).to(remote_cpu(1, 1));
  CHECK(moved.device() == remote_cpu(1, 1));
  CHECK(usage(first).bytes_sent == 0);
  CHECK(usage(second).bytes_received == 0);
  CHECK_SAME(moved.get(), noise({1000}));
}

TEST_CASE_FIXTURE(TwoNodes, "a mirror is sent once, and lasts as long as its source") {
  TensorHandle x = context.tensor(noise({1000}));
  const auto use_twice = [&](MirroringPolicy policy, const std::string& device) {
    const Scope scope(context, {.device = device, .mirroring = policy});
    for (int i = 0; i < 2; ++i) CHECK((-x).shape() == Shape{1000});
  };
  use_twice(MirroringPolicy::none, first);
  CHECK(usage(first).bytes_received == 2 * bytes);
  await_tensors(first, 0);
  use_twice(MirroringPolicy::all, first);
  CHECK(usage(first).bytes_received == 3 * bytes);
  await_tensors(first, 1);

  x = context.tensor(noise({1000}), second);
  await_tensors(first, 0);
  use_twice(MirroringPolicy::all, "CPU:0");
  CHECK(usage(second).bytes_sent == 2 * bytes);
  use_twice(MirroringPolicy::all, first);
  await_tensors(first, 1);
  // Only the mirror can serve now.
  nodes[1].freeze();
  const Scope mirroring(context, {.mirroring = MirroringPolicy::all});
  CHECK_SAME((-negative(x, first)).get(), noise({1000}));
  x = {};
  await_tensors(first, 0);
}

TEST_CASE_FIXTURE(TwoNodes, "the placement policy holds across processes, and within a node") {
  const TensorHandle here = context.tensor({1.0F});
  const TensorHandle there = context.tensor({1.0F}, first);
  const Scope strict(context, {.placement = PlacementPolicy::explicit_only});
  CHECK_ERROR(negative(here, first), invalid_argument, "input 0 is on " + cpu(0));
  CHECK_ERROR(negative(there), invalid_argument, "input 0 is on " + remote_cpu(0));
  CHECK_ERROR(negative(there, second), invalid_argument, "TensorHandle::to");
  CHECK_ERROR(negative(there, remote_cpu(0, 1)), invalid_argument, "TensorHandle::to");
  CHECK_SAME(add(there, 2, first).get(), floats({3}));
}

TEST_CASE_FIXTURE(TwoNodes, "strings come back from nodes as they went") {
  const Tensor strings = Tensor::from(std::vector<std::string>{
      "", std::string("a\0b", 3), "\xff\xfe", std::string(std::size_t{10} << 20, 'x')});
  CHECK_SAME(context.tensor(strings, first).to(second).get(), strings);
}

TEST_CASE_FIXTURE(TwoNodes, "ops on a variable run where it is") {
  const Variable weights = context.variable(noise({1000}), remote_cpu(0, 1));
  CHECK(weights.handle().dtype() == DType::resource);
  weights.assign(0);
  weights.assign_add(context.tensor(floats(std::vector(1000, 2.0F)), second));
  CHECK(usage(first).bytes_sent == 0);
  CHECK(weights.read().device() == remote_cpu(0, 1));
  CHECK_SAME(weights.read().get(), floats(std::vector(1000, 2.0F)));
  CHECK_ERROR(weights.handle().get(), invalid_argument, "use Variable::read");
}

TEST_CASE_FIXTURE(TwoNodes, "an async executor keeps its order across processes") {
  const Executor queue(context, Executor::Mode::async);
  const Variable total = context.variable(0.0F, second);
  const Scope scope(context, {.executor = &queue});
  TensorHandle x = context.tensor(Tensor::scalar(0.0F));
  for (int i = 0; i < 6000; ++i) {
    x = add(x, 1, i % 2500 == 7 ? "CPU:0" : (i % 2500 == 9 ? second : first));
    if (i % 1000 == 0) total.assign_add(x);
  }
  CHECK(x.item<float>() == 6000);
  CHECK(total.read().item<float>() == 15006);
  queue.sync();
  await_tensors(first, 1);
}

TEST_CASE_FIXTURE(TwoNodes, "a remote failure poisons its dependants and later side effects") {
  const Executor queue(context, Executor::Mode::async);
  const Variable count = context.variable(0.0F, first);
  const TensorHandle one = context.tensor(Tensor::scalar(1.0F), first);
  const Scope scope(context, {.device = first, .executor = &queue});
  for (int round = 0; round < 50; ++round) {
    const TensorHandle failed = matmul(one, one);
    const TensorHandle dependant = failed + 1;
    count.assign_add(one);
    CHECK((one + 1).item<float>() == 2);
    count.assign_add(one);
    CHECK_ERROR(dependant.get(), invalid_argument, "depends on an op that failed");
    CHECK_ERROR(queue.sync(), invalid_argument, nodes[0].address());
    CHECK(count.read().item<float>() == static_cast<float>(round));
    count.assign_add(one);
  }
}

TEST_CASE_FIXTURE(TwoNodes, "threads share a context's nodes") {
  const Variable count = context.variable(0, first);
  std::vector<std::jthread> threads;
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back([&] {
      for (int k = 0; k < 50; ++k) count.assign_add(context.tensor(Tensor::scalar(1), second));
    });
  }
  threads.clear();
  CHECK(count.read().item<int>() == 200);
}

TEST_CASE("a session beyond its memory is refused, and goes on") {
  const NodeProcess node({.session_memory = 8 << 20});
  Context context;
  Context other;
  const Scope scope(context, {.device = context.connect(node.address())});
  const Tensor large = noise({1 << 20});
  std::optional<TensorHandle> held = context.tensor(large);
  CHECK_ERROR(context.tensor(noise({2 << 20})), resource_exhausted, "session's memory limit");
  CHECK_ERROR(context.execute("Fill", {ints({1 << 30}), 1.0F}), resource_exhausted, "memory limit");
  CHECK_ERROR(add(*held, *held) * add(*held, 1), resource_exhausted, "memory limit");
  CHECK_SAME(other.tensor(large, other.connect(node.address())).get(), large);
  held.reset();
  wait_until([&] { return usage_of(context, first).bytes_held < (1 << 20); });
  CHECK_SAME(context.tensor(large).get(), large);
}

TEST_CASE("the text of strings counts against a session's memory") {
  const NodeProcess node({.session_memory = 8 << 20});
  Context context;
  const Scope scope(context, {.device = context.connect(node.address())});
  const Tensor text = Tensor::from(std::vector{std::string(3 << 20, 'x')});
  const TensorHandle sent = context.tensor(text);
  std::optional<TensorHandle> computed = context.execute("StringUpper", {sent})[0];
  CHECK_ERROR(context.tensor(text), resource_exhausted, "session's memory limit");
  CHECK_ERROR(context.execute("Tile", {sent, ints({2})}), resource_exhausted, "memory limit");
  CHECK_ERROR(context.execute("Unique", {sent}), resource_exhausted, "memory limit");
  computed.reset();
  wait_until([&] { return usage_of(context, first).bytes_held < (4 << 20); });
  CHECK_SAME(context.tensor(text).get(), text);
}

TEST_CASE("a node is sent a model's weights once, while its cache has room") {
  const SavedModel saved(fixture("models/basics"));
  for (const bool has_room : {true, false}) {
    const NodeProcess node({.weight_cache = has_room ? std::size_t{1} << 20 : 0});
    for (const bool is_first_client : {true, false}) {
      Context context;
      {
        const Model model(context, saved, context.connect(node.address()));
        CHECK((usage_of(context, first).bytes_received > 0) == (is_first_client || !has_room));
        CHECK_SAME(model.variables().at("weights"), floats({1, 2, 3}));
        model.signature("assign")({{"weights", floats({7, 8, 9})}});
      }
      CHECK(usage_of(context, first).models == 0);
    }
  }
}

}  // namespace
}  // namespace troupe::test
