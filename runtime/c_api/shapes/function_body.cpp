#include "runtime/c_api/shapes/function_body.hpp"

#include "messages/codecs/schema_codec.hpp"
#include "messages/support/fail.hpp"
#include "runtime/c_api/graph/attribute_kind.hpp"
#include "runtime/c_api/graph/graph_edit.hpp"
#include "runtime/c_api/graph/signature.hpp"
#include "runtime/formats/graphdef/graphdef_index.hpp"
#include "runtime/formats/graphdef/node_names.hpp"

namespace troupe::c_api {
namespace {

/// The attribute that names the function of a PartitionedCall. Null for other ops.
const schema::Attribute* partitioned_callee(const schema::Node& node) {
  const bool is_call = node.op() == "PartitionedCall" || node.op() == "StatefulPartitionedCall";
  return is_call ? attribute_of(node, "f") : nullptr;
}

TF_Output tensor_in(const TF_Graph& body, const Reference& reference) {
  const auto found = body.by_name.find(reference.node);
  require(found != body.by_name.end(), "node '{}' is read before it is computed", reference.node);
  TF_Output tensor{found->second, reference.index};
  for (const auto& argument : tensor.oper->signature->outputs) {
    if (reference.output.empty() || argument.name == reference.output) break;
    tensor.index += argument_length(argument, *tensor.oper->node);
  }
  require_output(body, tensor);
  return tensor;
}

/// Gives the node the values of the call for those of its attributes that name the function's.
void bind_call_attributes(const schema::Node& call, schema::Node& node) {
  const schema::Attribute* callee = partitioned_callee(call);
  const auto& values = callee != nullptr ? callee->function().attributes() : call.attributes();
  for (auto& [name, attribute] : *node.mutable_attributes()) {
    if (attribute.value_case() != schema::Attribute::kPlaceholder) continue;
    const auto found = values.find(attribute.placeholder());
    require(found != values.end(), "the call lacks attribute '{}'", attribute.placeholder());
    attribute = found->second;
  }
}

}  // namespace

const schema::Function* callee_of(const TF_Operation& operation, const TF_Graph& library) {
  const schema::Attribute* callee = partitioned_callee(*operation.node);
  const auto found =
      library.functions.find(callee != nullptr ? callee->function().name() : operation.node->op());
  return found != library.functions.end() ? found->second : nullptr;
}

FunctionBody::FunctionBody(const schema::Function& function, const TF_Operation& call,
                           const TF_Graph& library) {
  const schema::OpDef& signature = function.signature();
  require(signature.input_size() == std::ssize(call.inputs) &&
              signature.output_size() == std::ssize(call.output_types),
          "function '{}' has other arguments than its call", signature.name());
  SourceNodes nodes = nodes_of(function);
  NodeNames names(nodes);
  graph.definition.mutable_versions()->set_producer(call.producer);
  GraphEdit edit(graph);
  for (int i = 0; i < signature.input_size(); ++i) {
    names.feed(Reference(signature.input(i).name()), {});
    schema::Node argument;
    argument.set_name(signature.input(i).name());
    argument.set_op("Placeholder");
    const DType dtype = base_dtype(TF_OperationOutputType(call.inputs[i]));
    (*argument.mutable_attributes())["dtype"].set_dtype(static_cast<int>(dtype));
    edit.add(std::move(argument), {}, {});
  }
  std::vector<std::string> roots;
  for (const auto& output : signature.output()) {
    require(function.results().contains(output.name()), "output '{}' has no value", output.name());
    roots.push_back(function.results().at(output.name()));
  }
  const ImportOrder order = names.order_for(roots);
  for (const int step : order.steps) {
    require(step < nodes.size(), "function '{}' has a loop of TensorFlow 1", signature.name());
    schema::Node& node = nodes[step];
    std::vector<TF_Output> inputs;
    for (const std::string& input : node.input()) {
      if (!input.starts_with('^')) inputs.push_back(tensor_in(graph, Reference(input)));
    }
    bind_call_attributes(*call.node, node);
    // TensorFlow does not read this within a function.
    node.mutable_attributes()->erase("_output_shapes");
    if (const auto inner = library.functions.find(node.op()); inner != library.functions.end()) {
      graph.functions.insert(*inner);
    }
    edit.add(std::move(node), std::move(inputs), {});
  }
  for (const std::string& root : roots) results.push_back(tensor_in(graph, Reference(root)));
  edit.commit();
}

}  // namespace troupe::c_api
