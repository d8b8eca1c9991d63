#include "runtime/c_api/graph/op_lookup.hpp"

#include "devices/ops/schema/registry.hpp"
#include "messages/codecs/schema_codec.hpp"
#include "messages/support/fail.hpp"
#include "runtime/c_api/files/file_ops.hpp"
#include "runtime/c_api/graph/missing_ops.hpp"

namespace troupe::c_api {
namespace {

OpSchema::ArgumentSpec decode_argument(const schema::OpDef::Argument& argument) {
  const bool has_own_dtypes = !argument.type_list_attr().empty();
  return {argument.name(), static_cast<DType>(argument.dtype()),
          has_own_dtypes ? argument.type_list_attr() : argument.type_attr(),
          has_own_dtypes ? argument.type_list_attr() : argument.number_attr(), argument.is_ref()};
}

OpSchema decode_signature(const schema::OpDef& encoded) {
  OpSchema signature{.name = encoded.name(), .has_side_effects = encoded.is_stateful()};
  for (const auto& input : encoded.input()) signature.inputs.push_back(decode_argument(input));
  for (const auto& output : encoded.output()) signature.outputs.push_back(decode_argument(output));
  for (const auto& attribute : encoded.attributes()) {
    signature.attributes.push_back({attribute.name(), attribute.type()});
    if (!attribute.has_default_value()) continue;
    signature.attributes.back().default_value = decode_attribute(attribute.default_value());
  }
  return signature;
}

}  // namespace

const OpDefinition* find_session_op(std::string_view name) {
  const OpDefinition* op = find_op(name);
  if (op == nullptr) return find_file_op(name);
  return !op->is_internal() || op->has(Trait::loadable) ? op : nullptr;
}

FoundSignature signature_of(std::string_view op, TF_Graph& graph) {
  if (const OpSchema* signature = find_session_op(op)) return {signature, true};
  if (const auto function = graph.functions.find(op); function != graph.functions.end()) {
    const auto& [name, definition] = *function;
    if (!graph.function_signatures.contains(name)) {
      graph.function_signatures.emplace(name, decode_signature(definition->signature()));
    }
    return {&graph.function_signatures.at(name), true};
  }
  if (const OpSchema* signature = find_missing_op(op)) return {signature, false};
  fail(Code::not_found, "'{}' is neither an op of TensorFlow's nor a function of the graph", op);
}

}  // namespace troupe::c_api
