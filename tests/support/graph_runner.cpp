#include "tests/support/graph_runner.hpp"

#include "actors/caf/send.hpp"
#include "actors/calls/session_handle.hpp"
#include "devices/cpu/cpu_device.hpp"
#include "runtime/core/local_node.hpp"

namespace troupe::test {

struct GraphRunner::Impl {
  explicit Impl(const LocalNode::Options& options) : node(options) {}

  LocalNode node;
  SessionHandle session{node.env(), node.actor(), {}, {}};
};

GraphRunner::GraphRunner(Devices devices, Log log)
    : impl_(std::make_unique<Impl>(
          LocalNode::Options{.devices = std::move(devices), .network = {.log = std::move(log)}})) {}

GraphRunner::~GraphRunner() = default;

GraphRunner::GraphRunner(int threads) : GraphRunner(Devices{make_cpu_device(threads)}) {}

std::shared_ptr<BoundFunction> GraphRunner::callable(const Graph& graph,
                                                     const VariableStoragePtr& variable) const {
  return std::make_shared<BoundFunction>(
      std::make_shared<PlacedFunction>("test", graph, placement()),
      [&](const std::string&) { return variable; });
}

Placement GraphRunner::placement() const {
  return impl_->node.env()->placement(impl_->node.env()->devices.back()->name());
}

std::vector<Tensor> GraphRunner::call(const std::shared_ptr<BoundFunction>& function,
                                      std::vector<Tensor> inputs) {
  const auto caller = std::make_shared<CallerThread>();
  const Future<std::vector<Tensor>> outputs = start(function, std::move(inputs), caller);
  throw_if_failed(caller->wait(outputs));
  return outputs.take();
}

Future<std::vector<Tensor>> GraphRunner::start(const std::shared_ptr<BoundFunction>& function,
                                               std::vector<Tensor> inputs,
                                               std::shared_ptr<Runner> caller) {
  const auto outputs = Promise<std::vector<Tensor>>::make();
  const auto forward = [outputs](const Status& status, StepResult& result) {
    if (status.ok()) return outputs.set_value(std::move(result.outputs));
    outputs.set_status(status);
  };
  const CallContext context{.id = next_id(),
                            .deadline = TimePoint::clock::now() + std::chrono::minutes(2),
                            .runner = std::move(caller)};
  send_inline(impl_->session.actor, StartCall{{context, function, std::move(inputs), true,
                                               Promise<StepResult>::make(forward)}});
  return outputs.future();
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
