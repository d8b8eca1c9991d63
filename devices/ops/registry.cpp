#include "devices/ops/registry.hpp"

#include <algorithm>
#include <cctype>
#include <set>

#include "messages/fail.hpp"

namespace troupe {
namespace {

// Moving one element takes about as long as this many multiply-adds.
constexpr double work_per_element = 4;

OpDefinitions collect_ops() {
  OpDefinitions ops;
  for (const auto family : {arrangement_ops, collective_ops, convolution_ops, elementwise_ops,
                            indexing_ops, linear_ops, metadata_ops, pooling_ops, random_ops,
                            reduction_ops, slicing_ops, softmax_ops, structure_ops}) {
    std::ranges::move(family(), std::back_inserter(ops));
  }
  std::ranges::sort(ops, {}, &OpDefinition::name);
  return ops;
}

bool knows_attribute(const OpDefinition& op, std::string_view name) {
  return (!name.empty() && std::isupper(static_cast<unsigned char>(name[0])) != 0) ||
         std::ranges::find(op.attributes, name) != op.attributes.end();
}

}  // namespace

const OpDefinitions& all_ops() {
  static const OpDefinitions ops = collect_ops();
  return ops;
}

const OpDefinition* find_op(std::string_view name) {
  const auto found = std::ranges::lower_bound(all_ops(), name, {}, &OpDefinition::name);
  return found != all_ops().end() && found->name == name ? &*found : nullptr;
}

const OpDefinition& definition_of(std::string_view name) {
  const OpDefinition* op = find_op(name);
  if (op == nullptr) fail(Code::unimplemented, "op {} is not supported", name);
  return *op;
}

Types infer_types(const Operation& operation) {
  const auto& rule = definition_of(operation.op()).rule;
  if (const auto* rearrange = std::get_if<RearrangeRule>(&rule)) {
    return (*rearrange)(operation).outputs;
  }
  return std::get<ShapeRule>(rule)(operation);
}

double estimate_work(const Operation& operation) {
  std::int64_t elements = 0;
  for (int i = 0; i < operation.input_count(); ++i) elements += operation.shape(i).elements();
  for (const TensorType& output : operation.outputs()) elements += output.shape.elements();
  const auto multiply_adds = definition_of(operation.op()).multiply_adds;
  return (work_per_element * static_cast<double>(elements)) +
         (multiply_adds != nullptr ? multiply_adds(operation) : 0);
}

std::vector<std::string> find_unsupported(const Graph& graph) {
  std::set<std::string> found;
  for (const GraphNode& node : graph.nodes) {
    const OpDefinition* op = find_op(node.op);
    // Ops that only the planner may write start with an underscore.
    if (op == nullptr || (node.op.starts_with('_') && node.op != parameter_op)) {
      found.insert(node.op);
      continue;
    }
    for (const auto& [name, value] : node.attributes.entries()) {
      if (!knows_attribute(*op, name)) found.insert(node.op + "." + name);
    }
  }
  return {found.begin(), found.end()};
}

void require_supported(const Graph& graph) {
  std::string names;
  for (const std::string& name : find_unsupported(graph))
    names += (names.empty() ? "" : ", ") + name;
  if (!names.empty()) fail(Code::unimplemented, "unsupported ops: {}", names);
}

}  // namespace troupe
