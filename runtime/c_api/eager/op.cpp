#include "runtime/c_api/eager/op.hpp"

#include "runtime/c_api/eager/signature.hpp"
#include "runtime/c_api/files/file_ops.hpp"
#include "runtime/eager/execute.hpp"
#include "troupe_graph.pb.h"

namespace troupe::c_api {
namespace {

using ArgumentSpec = OpSchema::ArgumentSpec;

/// The input of the definition that is being added, or null if that is not known.
const ArgumentSpec* next_argument(OpCall& call) {
  if (call.definition == nullptr || !call.is_inferring) return nullptr;
  const std::vector<ArgumentSpec>& arguments = call.definition->inputs;
  return call.inferred.size() < arguments.size() ? &arguments[call.inferred.size()] : nullptr;
}

void add_single_input(OpCall& call, TFE_TensorHandle& input) {
  call.inputs.emplace_back(&input);
  const ArgumentSpec* argument = next_argument(call);
  call.is_inferring = argument != nullptr && !argument->is_list();
  if (call.is_inferring) call.inferred.push_back(input.dtype);
}

void add_input_list(OpCall& call, std::span<TFE_TensorHandle*> inputs) {
  require(std::ranges::count(inputs, nullptr) == 0, "an input is null");
  call.inputs.insert(call.inputs.end(), inputs.begin(), inputs.end());
  const ArgumentSpec* argument = next_argument(call);
  if (argument == nullptr) return;
  require(argument->is_list(), "input '{}' of {} is not a list", argument->name, call.name);
  const std::string& length = argument->length_attribute;
  const bool has_own_dtypes = length == argument->type_attribute;
  call.inferred.push_back(has_own_dtypes || inputs.empty() ? DType::invalid : inputs[0]->dtype);
  if (call.attributes.has(length)) return;
  if (!has_own_dtypes) return call.attributes.set(length, std::ssize(inputs));
  std::vector<DType> dtypes;
  for (const TFE_TensorHandle* input : inputs) dtypes.push_back(input->dtype);
  call.attributes.set(length, std::move(dtypes));
}

int named_length(const TFE_Op* op, std::vector<ArgumentSpec> OpSchema::* arguments,
                 const char* name) {
  const OpCall& call = non_null(op, "op").call;
  const std::string_view wanted = &non_null(name, "name");
  if (call.definition == nullptr) fail(Code::not_found, "'{}' is not an op", call.name);
  std::optional<int> found;
  // As in TensorFlow, all of the lengths have to be known.
  for (const ArgumentSpec& argument : call.definition->*arguments) {
    const int length = length_of(argument, call);
    if (argument.name == wanted) found = length;
  }
  require(found.has_value(), "{} has no argument '{}'", call.name, wanted);
  return *found;
}

void set_op_device(TFE_Op& op, const char* device) {
  DeviceRequestPtr request;
  if (device != nullptr && *device != '\0') {
    request = op.context->devices.request(device);
    require(request->is_specification, "'{}' is malformed; a device is written as '/device:CPU:0'",
            device);
  }
  op.call.device = std::move(request);
  op.call.placed_on = nullptr;
}

}  // namespace

OpCall::OpCall(TFE_Context& context, std::string_view wanted) : definition(find_file_op(wanted)) {
  if (definition == nullptr) definition = find_eager_op(wanted);
  if (definition != nullptr) {
    // The ops on files have internal names.
    name = std::string_view(definition->name).substr(definition->is_internal() ? 1 : 0);
    return;
  }
  function = context.impl()->functions().source(wanted);
  if (!function) fail(Code::not_found, "there is no op or function '{}'", wanted);
  name = function->signature().name();
}

const DType* OpCall::find_inferred(std::string_view attribute) const {
  for (std::size_t i = 0; i < inferred.size(); ++i) {
    if (inferred[i] != DType::invalid && definition->inputs[i].type_attribute == attribute) {
      return &inferred[i];
    }
  }
  return nullptr;
}

}  // namespace troupe::c_api

using namespace troupe;
using namespace troupe::c_api;

TFE_Op* TFE_NewOp(TFE_Context* context, const char* name, TF_Status* status) {
  return report_to(
      status, [&] { return new TFE_Op(non_null(context, "context"), &non_null(name, "name")); });
}

void TFE_DeleteOp(TFE_Op* op) {
  delete op;
}

void TFE_OpReset(TFE_Op* op, const char* name, const char* device, TF_Status* status) {
  report_to(status, [&] {
    TFE_Context& context = *non_null(op, "op").context;
    op->call = OpCall(context, &non_null(name, "name"));
    set_op_device(*op, device);
  });
}

const char* TFE_OpGetName(const TFE_Op* op, TF_Status* status) {
  return report_to(status, [&] { return non_null(op, "op").call.name.data(); });
}

TFE_Context* TFE_OpGetContext(const TFE_Op* op, TF_Status* status) {
  return report_to(status, [&] { return non_null(op, "op").context.get(); });
}

void TFE_OpSetDevice(TFE_Op* op, const char* device, TF_Status* status) {
  report_to(status, [&] { set_op_device(non_null(op, "op"), device); });
}

const char* TFE_OpGetDevice(const TFE_Op* op, TF_Status* status) {
  return report_to(status, [&] {
    const OpCall& call = non_null(op, "op").call;
    // TensorFlow, too, does not settle the device of a function.
    if (call.placed_on != nullptr && call.definition != nullptr) {
      return op->context->devices.shown(call.placed_on->full_name()).c_str();
    }
    return call.device ? call.device->name.c_str() : "";
  });
}

void TFE_OpAddInput(TFE_Op* op, TFE_TensorHandle* input, TF_Status* status) {
  report_to(status, [&] { add_single_input(non_null(op, "op").call, non_null(input, "input")); });
}

void TFE_OpAddInputList(TFE_Op* op, TFE_TensorHandle** inputs, int count, TF_Status* status) {
  report_to(status,
            [&] { add_input_list(non_null(op, "op").call, array_of(inputs, count, "inputs")); });
}

int TFE_OpGetFlatInputCount(const TFE_Op* op, TF_Status* status) {
  return report_to(
      status, [&] { return static_cast<int>(non_null(op, "op").call.inputs.size()); }, -1);
}

TFE_TensorHandle* TFE_OpGetFlatInput(const TFE_Op* op, int index, TF_Status* status) {
  return report_to(status, [&] {
    const auto& inputs = non_null(op, "op").call.inputs;
    require(index >= 0 && index < std::ssize(inputs), "an op with {} inputs has no input {}",
            inputs.size(), index);
    return inputs[index].get();
  });
}

int TFE_OpGetInputLength(TFE_Op* op, const char* name, TF_Status* status) {
  return report_to(status, [&] { return named_length(op, &OpSchema::inputs, name); }, -1);
}

int TFE_OpGetOutputLength(TFE_Op* op, const char* name, TF_Status* status) {
  return report_to(status, [&] { return named_length(op, &OpSchema::outputs, name); }, -1);
}
