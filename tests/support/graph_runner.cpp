#include "tests/support/graph_runner.hpp"

#include "actors/waiting_caller.hpp"
#include "devices/cpu/cpu_device.hpp"
#include "runtime/partition.hpp"

namespace troupe::test {

GraphRunner::GraphRunner(Devices devices) : host_({std::move(devices), split_across_devices}) {}

GraphRunner::GraphRunner(int threads) : GraphRunner(Devices{make_cpu_device(threads)}) {}

std::shared_ptr<BoundFunction> GraphRunner::callable(const Graph& graph,
                                                     const VariableStoragePtr& variable) const {
  return std::make_shared<BoundFunction>(
      std::make_shared<PlacedFunction>("test", graph, placement()),
      [&](const std::string&) { return variable; });
}

Placement GraphRunner::placement() const {
  return host_.services().placement(host_.services().devices.back()->name());
}

std::vector<Tensor> GraphRunner::call(const std::shared_ptr<BoundFunction>& function,
                                      std::vector<Tensor> inputs) {
  const auto caller = std::make_shared<WaitingCaller>();
  session_.start({++last_id_, function, std::move(inputs),
                  Deadline::clock::now() + std::chrono::minutes(2), caller->reply(), caller});
  return caller->wait().answer.tensors;
}

std::vector<Tensor> GraphRunner::call(const Graph& graph, std::vector<Tensor> inputs) {
  return call(callable(graph), std::move(inputs));
}

Tensor GraphRunner::op(const std::string& name, std::vector<Tensor> inputs, Attributes attributes) {
  Graph graph;
  std::vector<Value> values;
  for (const Tensor& input : inputs) {
    // Integers are mostly axes and shapes, which a model holds as constants.
    const Value parameter = graph.add_parameter("input");
    values.push_back(input.dtype() == DType::int32 ? graph.add_constant("ints", input) : parameter);
  }
  graph.results = {graph.add({"op", name, values, std::move(attributes)})};
  return call(graph, std::move(inputs))[0];
}

}  // namespace troupe::test
