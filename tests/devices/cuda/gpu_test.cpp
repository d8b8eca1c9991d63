// These run twice: on a card if there is one, and on the emulator.

#include <set>

#include "runtime/local_devices.hpp"
#include "tests/support/check.hpp"
#include "tests/support/large_kernels.hpp"
#include "tests/support/models.hpp"
#include "tests/support/op_cases.hpp"

namespace troupe::test {
namespace {

TEST_CASE("each op gives TensorFlow's result or error with the GPU as its device") {
  GraphRunner runner(find_local_devices(1));
  for (const OpCase& op_case : op_cases()) {
    // On a GPU, a label out of range gives NaN.
    if (op_case.op.starts_with("SparseSoftmax") && !op_case.error.empty()) continue;
    check_op_case(runner, op_case, Constants::none);
    check_op_case(runner, op_case, Constants::all_but_the_first_float);
  }
}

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
  graph.results = {graph.add({"negate", "Neg", {graph.add({"log", "LogSoftmax", {product}})}})};
  Callable function("f", graph, std::make_shared<Variables>(VariableValues()), runner.placement());
  const std::vector inputs{noise({4, 4})};
  std::set<std::string> placed;
  for (const auto& part : function.bind(inputs).program->parts) {
    for (const auto& instruction : part.plan->instructions) {
      if (instruction.kernel)
        placed.insert(instruction.node.op + " " + *part.plan->device->name().type);
    }
  }
  CHECK(placed == std::set<std::string>{"MatMul GPU", "LogSoftmax CPU", "Neg GPU"});
  CHECK_CLOSE(runner.call(graph, inputs)[0], GraphRunner().call(graph, inputs)[0], 1e-6);
}

TEST_CASE("a tensor larger than the pinned stages goes to the card and back") {
  const DevicePtr gpu = find_local_devices(1).back();
  const Tensor original = noise({3'000'001});
  const Tensor on_card = gpu->adopt(original);
  CHECK(gpu->adopt(on_card).data() == on_card.data());
  CHECK_SAME(to_host(on_card), original);
}

TEST_CASE("running out of the card's memory spoils no later call") {
  const Devices devices = find_local_devices(1);
  CHECK_ERROR(devices.back()->allocate(std::size_t{1} << 44), resource_exhausted, "allocate");
  CHECK_SAME(GraphRunner(devices).op("Neg", {floats({1, 2})}), floats({-1, -2}));
}

}  // namespace
}  // namespace troupe::test
