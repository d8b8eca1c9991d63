#include <map>

#include "devices/ops/math/elementwise.hpp"
#include "devices/ops/schema/registry.hpp"
#include "devices/plan/fusion/elementwise_chains.hpp"
#include "devices/plan/fusion/fusion.hpp"

namespace troupe {
namespace {

bool is_fusible(const Operation& op) {
  if (op.definition().family != Family::elementwise || op.output().dtype != DType::float32) {
    return false;
  }
  // A fused node broadcasts each input under its own shape.
  for (int i = 0; i < op.input_count(); ++i) {
    if (operand_shape(op, i) != op.shape(i)) return false;
  }
  return true;
}

std::optional<GraphNode> fuse(const Graph& graph, const std::set<int>& members,
                              const std::vector<int>& outputs) {
  GraphNode fused{.op = std::string(fused_elementwise_op)};
  std::map<Value, int> registers;
  for (const int member : members) {
    for (const Value input : graph.nodes[member].inputs) {
      if (!members.contains(input.node) && registers.try_emplace(input, registers.size()).second) {
        fused.inputs.push_back(input);
      }
    }
  }
  ElementwiseProgram program{static_cast<int>(fused.inputs.size())};
  for (const int member : members) {
    std::vector<int> renamed;
    for (const Value input : graph.nodes[member].inputs) renamed.push_back(registers[input]);
    for (auto step : ElementwiseProgram::of(Operation(graph.nodes[member], graph)).steps) {
      step.a = renamed[step.a];
      step.b = renamed[step.b];
      renamed.push_back(program.inputs + static_cast<int>(program.steps.size()));
      program.steps.push_back(step);
    }
    registers[{member, 0}] = renamed.back();
  }
  if (!program.within_bounds()) return {};
  for (const int output : outputs) program.results.push_back(registers[{output, 0}]);
  fused.attributes = program.to_attributes();
  return fused;
}

}  // namespace

Graph fuse_elementwise(const Graph& graph) {
  return join_chains(graph, {is_fusible, fuse});
}

}  // namespace troupe
