// These run twice: on a GPU if there is one, and on the emulator.

#include <set>

#include "runtime/core/local_devices.hpp"
#include "tests/support/check.hpp"
#include "tests/support/large_kernels.hpp"
#include "tests/support/models.hpp"
#include "tests/support/test_ops.hpp"

namespace troupe::test {
namespace {

TEST_CASE("the GPU's kernels are right on large tensors") {
  GraphRunner runner(find_local_devices(1));
  check_large_elementwise(runner);
  check_large_reductions(runner);
  check_large_rearrangements(runner);
  check_large_product(runner);
}

TEST_CASE("models run and train on the GPU") {
  check_inference("GPU:0");
  check_training("GPU:0");
}

TEST_CASE("the GPU takes the ops that it has, and the host the rest") {
  GraphRunner runner(find_local_devices(1));
  Graph graph;
  const Value x = graph.add_parameter("x");
  const Value product = graph.add({"product", "MatMul", {x, x}});
  graph.results = {graph.add({"negate", "Neg", {graph.add({"special", "Digamma", {product}})}})};

  const std::vector inputs{floats({1, 2, 3, 4}, {2, 2})};
  std::set<std::string> placed;
  const ProgramPtr program = runner.callable(graph)->bind(inputs).program;
  for (const auto& part : program->parts) {
    for (const auto& instruction : part.plan->instructions) {
      if (part.plan->launch_of(instruction).kernel)
        placed.insert(instruction.node.op + " " + *part.plan->device->name().type);
    }
  }
  CHECK(placed == std::set<std::string>{"MatMul GPU", "Digamma CPU", "Neg GPU"});
  CHECK_CLOSE(runner.call(graph, inputs)[0], GraphRunner().call(graph, inputs)[0], 1e-6);
}

constexpr std::string_view gpu = "/job:localhost/replica:0/task:0/device:GPU:0";

TEST_CASE("an eager op prefers the GPU, if that has its kernel") {
  const Context context;
  CHECK(context.device_types() == std::vector<std::string>{"GPU", "CPU"});
  const TensorHandle x = context.tensor({{1.0F, 2.0F}, {3.0F, 4.0F}});
  const TensorHandle sums = sum(matmul(x, x) + 1, {0});
  CHECK(sums.device() == gpu);
  CHECK_SAME(sums.get(), floats({24, 34}));
  CHECK(reshape(sums, {1, 2}).device() == gpu);
  const TensorHandle doubles = context.tensor(Tensor{1.0, 2.0});
  CHECK(argmax(doubles, 0).device() == cpu(0));
  CHECK(argmax(doubles, 0).item<std::int64_t>() == 1);
  CHECK_SAME(negative(sums, "CPU").get(), floats({-24, -34}));
  CHECK_ERROR(argmax(doubles, 0, "GPU:0"), not_found, "/device:GPU:0 has no kernel for ArgMax");
  const Context soft(context.environment(), {.soft_placement = true});
  CHECK(argmax(soft.tensor(Tensor{1.0, 2.0}), 0, "GPU:0").device() == cpu(0));
}

TEST_CASE("a copy to the GPU that fails is Internal") {
  const Context context;
  const TensorHandle text = context.tensor(Tensor::scalar(std::string("x")));
  CHECK_ERROR(text.to("GPU:0"), internal, "cannot copy string[] to /device:GPU:0");
  CHECK(reshape(text, {1}).device() == cpu(0));
}

TEST_CASE("a function keeps its variable on the GPU, and its loop on the host") {
  for (const auto mode : {Executor::Mode::sync, Executor::Mode::async}) {
    const Context context({.mode = mode});
    const Variable v = context.variable(Tensor{1.0F, 2.0F}, "GPU:0");
    const GraphFunction f = context.trace("f", [&](const TensorHandle& x) {
      v.assign_add(while_loop([](const Handles& y) { return sum(y[0]) < 20; },
                              [](const Handles& y) { return Handles{y[0] * 2}; }, {x * v})[0]);
      return v * v;
    });
    CHECK_SAME(f({Tensor{1.0F, 1.0F}})[0].get(), floats({81, 324}));
    v.assign_sub(1);
    CHECK(v.read().device() == gpu);
    CHECK_SAME(v.read().get(), floats({8, 17}));
  }
}

TEST_CASE("a tensor larger than the pinned staging buffers goes to the GPU and back") {
  const DevicePtr gpu = find_local_devices(1).back();
  const Tensor original = noise({3'000'001});
  const Tensor on_gpu = gpu->adopt(original);
  CHECK(gpu->adopt(on_gpu).data() == on_gpu.data());
  CHECK_SAME(to_host(on_gpu), original);
}

TEST_CASE("running out of the GPU's memory spoils no later call") {
  const Devices devices = find_local_devices(1);
  CHECK_ERROR(devices.back()->allocate(std::size_t{1} << 44), resource_exhausted, "allocate");
  CHECK_SAME(GraphRunner(devices).op("Neg", {floats({1, 2})}), floats({-1, -2}));
}

}  // namespace
}  // namespace troupe::test
