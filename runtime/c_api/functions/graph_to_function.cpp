#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "devices/ops/string/string_hashes.hpp"
#include "messages/codecs/schema_codec.hpp"
#include "runtime/c_api/core/status.hpp"
#include "runtime/c_api/functions/function.hpp"
#include "runtime/c_api/functions/local_names.hpp"
#include "runtime/c_api/functions/op_registry.hpp"
#include "runtime/c_api/graph/library.hpp"
#include "runtime/c_api/graph/signature.hpp"
#include "runtime/formats/graphdef/graphdef_index.hpp"
#include "troupe_c_api.pb.h"

namespace troupe::c_api {
namespace {

using OperationList = std::span<const TF_Operation* const>;

/// Eleven letters or digits.
std::string hash_suffix(const schema::Function& function) {
  constexpr std::string_view digits =
      "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
  std::uint64_t hash = farm_hash(canonical_bytes(function));
  std::string suffix(11, '0');
  for (char& digit : suffix)
    digit = digits[std::exchange(hash, hash / digits.size()) % digits.size()];
  return suffix;
}

/// What an argument inherits from its node: the private attributes, and the declared shape.
schema::FunctionArguments::Annotations argument_annotations(const schema::Node& node, int dtype) {
  schema::FunctionArguments::Annotations annotations;
  auto& inherited = *annotations.mutable_attributes();
  const schema::Shape* shape = nullptr;
  for (const auto& [name, value] : node.attributes()) {
    if (name.starts_with('_')) inherited[name] = value;
    // A resource is a scalar, and its `shape` is that of the variable.
    if (name == "shape" && dtype != TF_RESOURCE) shape = &value.shape();
    if (name == "value" && node.op() == "Const") shape = &value.tensor().shape();
  }
  if (shape != nullptr && !inherited.contains("_output_shapes")) {
    *inherited["_output_shapes"].mutable_list()->add_shapes() = *shape;
  }
  return annotations;
}

/// Writes a FunctionDef from operations of a locked graph. Call its methods in their order, which
/// decides who gets a name that several want.
class FunctionWriter {
 public:
  FunctionWriter(const TF_Graph& graph, schema::Function& function)
      : graph_(graph), function_(function), signature_(*function.mutable_signature()) {}

  void declare_outputs(std::span<const TF_Output> outputs, const char* const* names) {
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const int dtype =
          with_context(fmt::format("output {}", i), [&] { return dtype_of(outputs[i]); });
      schema::OpDef::Argument& result = *signature_.add_output();
      result.set_dtype(dtype);
      if (names == nullptr) {
        result.set_name(names_.for_argument(outputs[i].oper->node->name()));
        continue;
      }
      require(names[i] != nullptr, "the name of output {} is null", i);
      require(names_.reserve(names[i]), "two outputs are called '{}'", names[i]);
      result.set_name(names[i]);
    }
  }

  void declare_inputs(std::span<const TF_Output> inputs) {
    schema::FunctionArguments arguments;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const int dtype =
          with_context(fmt::format("input {}", i), [&] { return dtype_of(inputs[i]); });
      const auto [operation, index] = inputs[i];
      const std::string name = names_.for_argument(operation->node->name());
      require(tensors_.try_emplace({operation->id, index}, name).second,
              "'{}:{}' is among the inputs twice", operation->node->name(), index);
      nodes_[operation] = name;
      schema::OpDef::Argument& argument = *signature_.add_input();
      argument.set_name(name);
      argument.set_dtype(dtype);
      auto annotations = argument_annotations(*operation->node, dtype);
      if (!annotations.attributes().empty()) {
        (*arguments.mutable_by_position())[i] = std::move(annotations);
      }
    }
    function_.MergeFromString(canonical_bytes(arguments));
  }

  /// All of the graph's operations that are not inputs.
  std::vector<const TF_Operation*> whole_body() const {
    std::vector<const TF_Operation*> body;
    for (const TF_Operation& operation : graph_.operations) {
      const bool is_input = nodes_.contains(&operation);
      require(!is_input || operation.output_types.size() == 1,
              "the input '{}' has {} outputs, so the function's operations must be listed",
              operation.node->name(), operation.output_types.size());
      if (!is_input) body.push_back(&operation);
    }
    return body;
  }

  void write_body(OperationList body) {
    std::vector<bool> is_listed(graph_.operations.size());
    for (const TF_Operation* operation : body) {
      require_operation(graph_, operation);
      require(!is_listed[operation->id], "operation '{}' is listed twice", operation->node->name());
      is_listed[operation->id] = true;
      name_node(*operation);
    }
    for (const TF_Operation* operation : body) {
      with_context(fmt::format("node '{}'", operation->node->name()),
                   [&] { write_node(*operation); });
    }
  }

  void write_results(std::span<const TF_Output> outputs) {
    for (int i = 0; i < signature_.output_size(); ++i) {
      (*function_.mutable_results())[signature_.output(i).name()] = local_name(outputs[i]);
    }
  }

  void write_control_results(OperationList operations, const char* const* names) {
    auto& results = *function_.mutable_control_results();
    for (std::size_t i = 0; i < operations.size(); ++i) {
      require_operation(graph_, operations[i]);
      const char* name = names != nullptr ? names[i] : operations[i]->node->name().c_str();
      require(name != nullptr && *name != '\0', "control output {} has no name", i);
      require(!results.contains(name), "two control outputs are called '{}'", name);
      results[name] = local_name(operations[i]);
      signature_.add_control_output(name);
    }
    std::sort(signature_.mutable_control_output()->begin(),
              signature_.mutable_control_output()->end());
  }

 private:
  int dtype_of(TF_Output output) const {
    require_operation(graph_, output.oper);
    const std::string& name = output.oper->node->name();
    if (output.index < 0 || output.index >= std::ssize(output.oper->output_types)) {
      fail(Code::out_of_range, "operation '{}' has no output {}", name, output.index);
    }
    const int dtype = output.oper->output_types[output.index];
    require(dtype == static_cast<int>(base_dtype(dtype)), "'{}:{}' is a reference variable", name,
            output.index);
    return dtype;
  }

  void name_node(const TF_Operation& operation) {
    // The body names tensors by their op's outputs, whose names are unknown for such an op.
    if (!operation.is_supported) {
      fail(Code::unimplemented, "op {} is not supported", operation.node->op());
    }
    const std::string& name = nodes_[&operation] = names_.for_node(operation.node->name());
    int index = 0;
    for (const OpSchema::ArgumentSpec& output : operation.signature->outputs) {
      const int length = argument_length(output, *operation.node);
      // A tensor that is also an input keeps the argument's name.
      for (int i = 0; i < length; ++i) {
        tensors_.try_emplace({operation.id, index++},
                             fmt::format("{}:{}:{}", name, output.name, i));
      }
    }
  }

  const std::string& local_name(TF_Output output) const {
    const auto found = tensors_.find({output.oper->id, output.index});
    require(found != tensors_.end(), "'{}:{}' is neither an input nor in the body",
            output.oper->node->name(), output.index);
    return found->second;
  }

  const std::string& local_name(const TF_Operation* operation) const {
    const auto found = nodes_.find(operation);
    require(found != nodes_.end(), "'{}' is neither an input nor in the body",
            operation->node->name());
    return found->second;
  }

  void write_node(const TF_Operation& operation) {
    schema::Node node = *operation.node;
    node.set_name(local_name(&operation));
    node.clear_input();
    for (const TF_Output input : operation.inputs) node.add_input(local_name(input));
    std::map<std::string_view, const TF_Operation*> sorted;
    for (const TF_Operation* input : operation.control_inputs) sorted[input->node->name()] = input;
    for (const auto& [name, input] : sorted) node.add_input('^' + local_name(input));
    if (is_stateful(*operation.signature)) signature_.set_is_stateful(true);
    declare_placeholders(node, *operation.signature);
    function_.add_encoded_nodes(canonical_bytes(node));
  }

  /// An attribute that the node leaves to the caller becomes one of the function's own.
  void declare_placeholders(const schema::Node& node, const OpSchema& op) {
    std::map<std::string, std::string> placeholders;
    for (const auto& [name, value] : node.attributes()) {
      if (!value.placeholder().empty()) placeholders[value.placeholder()] = name;
    }
    for (const auto& [placeholder, attribute] : placeholders) {
      if (!placeholders_.insert(placeholder).second) continue;
      const auto spec = std::ranges::find(op.attributes, attribute, &OpSchema::AttributeSpec::name);
      if (spec == op.attributes.end()) {
        fail(Code::unimplemented, "attribute '{}' is not {}'s, so it cannot be a placeholder",
             attribute, node.op());
      }
      schema::OpDef::AttributeSpec& declared = *signature_.add_attributes();
      declared.set_name(placeholder);
      declared.set_type(spec->type);
    }
  }

  const TF_Graph& graph_;
  schema::Function& function_;
  schema::OpDef& signature_;
  LocalNames names_;
  std::unordered_map<const TF_Operation*, std::string> nodes_;
  /// Names within the function, by an operation's id and the index of its output.
  std::map<std::pair<int, int>, std::string> tensors_;
  std::set<std::string> placeholders_;
};

}  // namespace
}  // namespace troupe::c_api

using namespace troupe;
using namespace troupe::c_api;

TF_Function* TF_GraphToFunctionWithControlOutputs(
    const TF_Graph* graph, const char* name, unsigned char append_hash, int operation_count,
    const TF_Operation* const* operations, int input_count, const TF_Output* inputs,
    int output_count, const TF_Output* outputs, const char* const* output_names,
    int control_output_count, const TF_Operation* const* control_outputs,
    const char* const* control_output_names, const TF_FunctionOptions* /*options*/,
    const char* description, TF_Status* status) {
  return report_to(status, [&] {
    require(graph != nullptr && name != nullptr, "the graph or the function's name is null");
    auto function = std::make_unique<TF_Function>();
    const std::scoped_lock lock(const_cast<TF_Graph*>(graph)->mutex);
    with_context(fmt::format("function '{}'", name), [&] {
      FunctionWriter writer(*graph, function->definition);
      const auto results = array_of(outputs, output_count, "outputs");
      writer.declare_outputs(results, output_names);
      writer.declare_inputs(array_of(inputs, input_count, "inputs"));
      if (operation_count == -1) {
        writer.write_body(writer.whole_body());
      } else {
        writer.write_body(array_of(operations, operation_count, "operations"));
      }
      writer.write_results(results);
      writer.write_control_results(
          array_of(control_outputs, control_output_count, "control outputs"), control_output_names);
    });
    schema::OpDef& signature = *function->definition.mutable_signature();
    if (description != nullptr) signature.set_description(description);
    signature.set_name(
        append_hash != 0 ? fmt::format("{}_{}", name, hash_suffix(function->definition)) : name);
    return function.release();
  });
}

TF_Function* TF_GraphToFunction(const TF_Graph* graph, const char* name, unsigned char append_hash,
                                int operation_count, const TF_Operation* const* operations,
                                int input_count, const TF_Output* inputs, int output_count,
                                const TF_Output* outputs, const char* const* output_names,
                                const TF_FunctionOptions* options, const char* description,
                                TF_Status* status) {
  return TF_GraphToFunctionWithControlOutputs(
      graph, name, append_hash, operation_count, operations, input_count, inputs, output_count,
      outputs, output_names, 0, nullptr, nullptr, options, description, status);
}
