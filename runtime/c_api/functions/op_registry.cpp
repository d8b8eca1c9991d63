#include "runtime/c_api/functions/op_registry.hpp"

#include <algorithm>
#include <set>

#include "devices/ops/schema/registry.hpp"
#include "messages/codecs/schema_codec.hpp"
#include "runtime/c_api/core/buffer.hpp"
#include "runtime/c_api/core/status.hpp"
#include "runtime/c_api/files/op_tables.hpp"
#include "runtime/c_api/graph/missing_ops.hpp"
#include "runtime/c_api/graph/op_lookup.hpp"
#include "tensorflow/c/c_api_experimental.h"
#include "troupe_c_api.pb.h"

namespace troupe::c_api {
namespace {

/// The public ops of the registry, and the file ops that it has under internal names.
std::set<std::string> session_op_names() {
  std::set<std::string> names;
  for (const OpDefinition& op : all_ops()) names.insert(op.name);
  for (const OpRegistrations& table : {whole_file_ops(), saver_ops()}) {
    for (const OpRegistration& op : table)
      names.insert(op.schema.substr(1, op.schema.find('(') - 1));
  }
  std::erase_if(names, [](const std::string& name) { return name.starts_with('_'); });
  return names;
}

const OpDefinition& described_op(const char* name) {
  require(name != nullptr, "the op's name is null");
  if (const OpDefinition* op = find_session_op(name)) return *op;
  if (find_missing_op(name) != nullptr) fail(Code::unimplemented, "op {} is not supported", name);
  fail(Code::not_found, "there is no op '{}'", name);
}

schema::Attribute encoded_value(const Attribute& value) {
  schema::Attribute encoded;
  encode_attribute(value, encoded);
  return encoded;
}

void describe_argument(const OpSchema::ArgumentSpec& argument, schema::OpDef::Argument& encoded) {
  encoded.set_name(argument.name);
  encoded.set_dtype(static_cast<int>(argument.dtype));
  encoded.set_is_ref(argument.is_reference);
  if (argument.length_attribute == argument.type_attribute) {
    encoded.set_type_list_attr(argument.type_attribute);
  } else {
    encoded.set_type_attr(argument.type_attribute);
    encoded.set_number_attr(argument.length_attribute);
  }
}

void describe_attribute(const OpSchema& op, const OpSchema::AttributeSpec& spec,
                        schema::OpDef::AttributeSpec& encoded) {
  encoded.set_name(spec.name);
  encoded.set_type(spec.type);
  if (spec.default_value) *encoded.mutable_default_value() = encoded_value(*spec.default_value);
  if (!spec.allowed_dtypes.empty())
    *encoded.mutable_allowed_values() = encoded_value(spec.allowed_dtypes);
  if (!spec.allowed_strings.empty())
    *encoded.mutable_allowed_values() = encoded_value(spec.allowed_strings);
  // An OpDef is valid only if each length has a minimum, which is 0 here.
  const auto is_length_in = [&](const std::vector<OpSchema::ArgumentSpec>& arguments) {
    return std::ranges::count(arguments, spec.name, &OpSchema::ArgumentSpec::length_attribute) > 0;
  };
  encoded.set_has_minimum(is_length_in(op.inputs) || is_length_in(op.outputs));
}

schema::OpDef describe_op(const char* name) {
  const OpSchema& op = described_op(name);
  schema::OpDef encoded;
  encoded.set_name(name);
  encoded.set_is_stateful(is_stateful(op));
  for (const auto& input : op.inputs) describe_argument(input, *encoded.add_input());
  for (const auto& output : op.outputs) describe_argument(output, *encoded.add_output());
  for (const auto& spec : op.attributes) describe_attribute(op, spec, *encoded.add_attributes());
  return encoded;
}

void list_kernel(const std::string& name, schema::KernelList& list) {
  const OpDefinition* op = find_session_op(name);
  if (op == nullptr) return;
  schema::KernelList::Kernel& kernel = *list.add_kernel();
  kernel.set_op(name);
  kernel.set_device_type("CPU");
  for (const OpSchema::AttributeSpec& spec : op->attributes) {
    if (spec.allowed_dtypes.empty()) continue;
    schema::KernelList::Constraint& constraint = *kernel.add_constraint();
    constraint.set_name(spec.name);
    *constraint.mutable_allowed_values() = encoded_value(spec.allowed_dtypes);
  }
}

}  // namespace

bool is_stateful(const OpSchema& op) {
  using Argument = OpSchema::ArgumentSpec;
  if (std::ranges::any_of(op.inputs, &Argument::is_reference)) return false;
  const OpDefinition* definition = find_op(op.name);
  if (definition == nullptr) return op.has_side_effects;
  if (definition->family == Family::control && !op.name.starts_with("Stateless")) return true;
  const auto is_state = [](const Argument& argument) {
    return argument.is_reference || argument.dtype == DType::resource;
  };
  return op.has_side_effects || std::ranges::any_of(op.inputs, is_state) ||
         std::ranges::any_of(op.outputs, is_state);
}

}  // namespace troupe::c_api

using namespace troupe;
using namespace troupe::c_api;

void TF_GraphGetOpDef(TF_Graph* graph, const char* op, TF_Buffer* op_def, TF_Status* status) {
  report_to(status, [&] {
    require(graph != nullptr && op != nullptr, "the graph or the op's name is null");
    const std::scoped_lock lock(graph->mutex);
    const auto function = graph->functions.find(op);
    fill_buffer(
        function != graph->functions.end() ? function->second->signature() : describe_op(op),
        op_def);
  });
}

TF_Buffer* TF_GetAllOpList() {
  return report_to(nullptr, [] {
    schema::OpList list;
    for (const std::string& name : session_op_names()) *list.add_op() = describe_op(name.c_str());
    return new_buffer(list);
  });
}

int TF_OpIsStateful(const char* op, TF_Status* status) {
  return report_to(status, [&] { return static_cast<int>(is_stateful(described_op(op))); });
}

TF_Buffer* TF_GetAllRegisteredKernels(TF_Status* status) {
  return report_to(status, [] {
    schema::KernelList list;
    for (const std::string& name : session_op_names()) list_kernel(name, list);
    return new_buffer(list);
  });
}

TF_Buffer* TF_GetRegisteredKernelsForOp(const char* op, TF_Status* status) {
  return report_to(status, [&] {
    require(op != nullptr, "the op's name is null");
    schema::KernelList list;
    list_kernel(op, list);
    return new_buffer(list);
  });
}
