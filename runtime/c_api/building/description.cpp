#include "runtime/c_api/building/description.hpp"

#include <algorithm>

#include "messages/codecs/schema_codec.hpp"
#include "runtime/c_api/graph/attribute_kind.hpp"
#include "runtime/c_api/graph/graph_edit.hpp"
#include "runtime/c_api/graph/library.hpp"
#include "runtime/c_api/graph/op_lookup.hpp"
#include "runtime/c_api/shapes/shape_refiner.hpp"
#include "runtime/formats/graphdef/graphdef_index.hpp"

namespace troupe::c_api {
namespace {

/// Sets the attribute that holds a list's length, or the dtypes of its tensors.
void describe_list(const OpSchema::ArgumentSpec& input, std::span<const TF_Output> tensors,
                   schema::Node& node) {
  schema::Attribute value;
  if (input.length_attribute == input.type_attribute) {
    auto& list = *value.mutable_list();
    for (const TF_Output tensor : tensors) {
      list.add_dtypes(static_cast<int>(base_dtype(TF_OperationOutputType(tensor))));
    }
  } else {
    value.set_integer(std::ssize(tensors));
  }
  set_attribute_once(node, input.length_attribute, std::move(value));
}

std::vector<TF_Output> bind_arguments(const OpSchema& signature,
                                      TF_OperationDescription& description) {
  schema::Node& node = description.node;
  require(description.arguments.size() == signature.inputs.size(), "{} takes {} inputs, not {}",
          node.op(), signature.inputs.size(), description.arguments.size());
  std::vector<TF_Output> inputs;
  for (std::size_t i = 0; i < signature.inputs.size(); ++i) {
    const OpSchema::ArgumentSpec& input = signature.inputs[i];
    const auto& [tensors, is_list] = description.arguments[i];
    require(is_list == input.is_list(), "input '{}' of {} needs {}", input.name, node.op(),
            input.is_list() ? "TF_AddInputList" : "TF_AddInput");
    for (const TF_Output tensor : tensors) {
      require_output(*description.graph, tensor);
      node.add_input(input_name(tensor));
      inputs.push_back(tensor);
    }
    if (is_list) describe_list(input, tensors, node);
  }
  return inputs;
}

void require_allowed_values(const TF_Operation& operation) {
  for (const OpSchema::AttributeSpec& spec : operation.signature->attributes) {
    const schema::Attribute* value = attribute_of(*operation.node, spec.name);
    if (value == nullptr) continue;
    const auto require_among = [&](const auto& allowed, const auto& actual) {
      if (allowed.empty() || std::ranges::count(allowed, actual) > 0) return;
      fail(Code::invalid_argument, "attribute '{}' of {} must be one of {}, got {}", spec.name,
           operation.node->op(), attribute_text(allowed), attribute_text(actual));
    };
    if (value->has_text()) require_among(spec.allowed_strings, value->text());
    if (value->has_dtype()) require_among(spec.allowed_dtypes, static_cast<DType>(value->dtype()));
    for (const int dtype : value->list().dtypes()) {
      require_among(spec.allowed_dtypes, static_cast<DType>(dtype));
    }
  }
}

/// A name that is no op's is the caller's mistake, as in TensorFlow.
const OpSchema& buildable_signature(const std::string& op, TF_Graph& graph) {
  FoundSignature found{};
  const Status status = catch_status([&] { found = signature_of(op, graph); });
  require(status.ok(), "{}", status.message);
  return *found.signature;
}

TF_Operation* finish_operation(TF_OperationDescription& description) {
  if (!description.error.ok()) throw Error(description.error.code, description.error.message);
  schema::Node& node = description.node;
  require(!node.name().starts_with('^') && node.name().find(':') == std::string::npos,
          "its name would read as that of a tensor or a control input");
  if (!description.colocation.empty()) {
    schema::Attribute groups;
    for (const std::string& group : description.colocation)
      groups.mutable_list()->add_strings(group);
    set_attribute_once(node, colocation_attribute, std::move(groups));
  }
  TF_Graph& graph = *description.graph;
  const std::scoped_lock lock(graph.mutex);
  std::vector inputs = bind_arguments(buildable_signature(node.op(), graph), description);
  GraphEdit edit(graph);
  TF_Operation& operation =
      edit.add(std::move(node), std::move(inputs), description.control_inputs);
  operation.is_built = true;
  require_allowed_values(operation);
  ShapeRefiner::of(graph).add(operation);
  edit.commit();
  return &operation;
}

}  // namespace

void set_attribute_once(schema::Node& node, const std::string& name, schema::Attribute value) {
  if (const schema::Attribute* earlier = attribute_of(node, name)) {
    return require(canonical_bytes(*earlier) == canonical_bytes(value),
                   "attribute '{}' is given two different values", name);
  }
  (*node.mutable_attributes())[name] = std::move(value);
}

}  // namespace troupe::c_api

using namespace troupe;
using namespace troupe::c_api;

TF_OperationDescription* TF_NewOperation(TF_Graph* graph, const char* op_type, const char* name) {
  auto* description = new (std::nothrow) TF_OperationDescription;
  describe(description, [&] {
    require(graph != nullptr && op_type != nullptr && name != nullptr,
            "an operation needs a graph, an op and a name");
    description->graph = graph;
    description->node.set_op(op_type);
    description->node.set_name(name);
  });
  return description;
}

TF_Operation* TF_FinishOperation(TF_OperationDescription* description, TF_Status* status) {
  const std::unique_ptr<TF_OperationDescription> owned(description);
  return report_to(status, [&] {
    require(owned != nullptr, "the operation's description is null");
    return with_context("node '" + owned->node.name() + "'",
                        [&] { return finish_operation(*owned); });
  });
}

void TF_SetDevice(TF_OperationDescription* description, const char* device) {
  describe(description, [&] { description->node.set_device(device != nullptr ? device : ""); });
}

void TF_AddInput(TF_OperationDescription* description, TF_Output input) {
  describe(description, [&] { description->arguments.push_back({{input}, false}); });
}

void TF_AddInputList(TF_OperationDescription* description, const TF_Output* inputs, int count) {
  describe(description, [&] {
    const std::span tensors = array_of(inputs, count, "inputs");
    description->arguments.push_back({{tensors.begin(), tensors.end()}, true});
  });
}

void TF_AddControlInput(TF_OperationDescription* description, TF_Operation* input) {
  describe(description, [&] { description->control_inputs.push_back(input); });
}

void TF_ColocateWith(TF_OperationDescription* description, TF_Operation* oper) {
  describe(description, [&] {
    require_operation(*description->graph, oper);
    description->colocation.insert(std::string(colocation_prefix) + oper->node->name());
  });
}
