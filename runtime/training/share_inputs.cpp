#include "runtime/training/share_inputs.hpp"

#include "devices/plan/passes/functionalize.hpp"
#include "devices/plan/passes/rewriter.hpp"

namespace troupe {

Graph with_share_inputs(const Graph& step, Signature& signature) {
  Graph graph;
  const Emitter emit(graph, "share");
  std::vector<Value> arguments;
  for (const TensorSpec& input : signature.inputs) {
    arguments.push_back(graph.add_parameter(input.name));
  }
  std::vector<Value> numbers;
  for (const char* name : share_inputs) {
    signature.inputs.push_back({name, DType::uint8});
    const Value shape = emit("Shape", {graph.add_parameter(name)}, {{"out_type", DType::int64}});
    numbers.push_back(emit("Unpack", {shape}, {{"num", 2}}));
  }
  emit("AssignVariableOp", {emit.variable(share_variable), emit("Pack", numbers)});
  graph.results = splice(step, arguments, graph);
  return graph;
}

Value Emitter::operator()(std::string op, std::vector<Value> inputs, Attributes attributes) const {
  return graph_->add({name_, std::move(op), std::move(inputs), std::move(attributes)});
}

Value Emitter::variable(const std::string& name) const {
  return graph_->add(variable_handle(name));
}

ShareOf<Value> Emitter::share() const {
  const Value all = (*this)("ReadVariableOp", {variable(share_variable)});
  const int node = (*this)("Unpack", {all}, {{"num", std::ssize(share_inputs)}}).node;
  return {{node, 0}, {node, 1}, {node, 2}, {node, 3}};
}

Value Emitter::for_whole_batch(Value count) const {
  return (*this)("FloorDiv", {(*this)("Mul", {count, share().batch_rows}), rows_fed()});
}

}  // namespace troupe
