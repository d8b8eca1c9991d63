#include "runtime/c_api/eager/op.hpp"

#include "devices/ops/schema/schema_parser.hpp"
#include "runtime/c_api/files/file_ops.hpp"
#include "runtime/eager/execute.hpp"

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
  require(argument->is_list(), "input '{}' of {} is not a list", argument->name, call.name());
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
  if (call.definition == nullptr) fail(Code::not_found, "'{}' is not an op", call.name());
  const Attributes attributes = call.all_attributes();
  std::optional<int> found;
  // As in TensorFlow, all of the lengths have to be known.
  for (const ArgumentSpec& argument : call.definition->*arguments) {
    const int length = length_of(argument, attributes);
    if (argument.name == wanted) found = length;
  }
  require(found.has_value(), "{} has no argument '{}'", call.name(), wanted);
  return *found;
}

void set_op_device(TFE_Op& op, const char* device) {
  op.call.device =
      device == nullptr || *device == '\0' ? nullptr : op.context->devices.request(device);
}

}  // namespace

OpCall::OpCall(TFE_Context& context, std::string_view name) : definition(find_file_op(name)) {
  if (definition == nullptr) {
    definition = find_eager_op(name);
    if (definition != nullptr) return;
    if (!context.context.find_function(name)) {
      fail(Code::not_found, "there is no op or function '{}'", name);
    }
  }
  given_name = name;
}

bool OpCall::is_inferred(std::string_view attribute) const {
  for (std::size_t i = 0; i < inferred.size(); ++i) {
    if (inferred[i] != DType::invalid && definition->inputs[i].type_attribute == attribute) {
      return true;
    }
  }
  return false;
}

Attributes OpCall::all_attributes() const {
  Attributes all = attributes;
  for (std::size_t i = 0; i < inferred.size(); ++i) {
    const std::string& name = definition->inputs[i].type_attribute;
    if (inferred[i] != DType::invalid && !name.empty() && !all.has(name))
      all.set(name, inferred[i]);
  }
  for (const OpSchema::AttributeSpec& spec : definition->attributes) {
    if (spec.default_value && !all.has(spec.name)) all.set(spec.name, *spec.default_value);
  }
  return all;
}

int length_of(const ArgumentSpec& argument, const Attributes& attributes) {
  if (!argument.is_list()) return 1;
  const std::string& name = argument.length_attribute;
  if (!attributes.has(name)) fail(Code::not_found, "attribute '{}' is missing", name);
  const std::int64_t length = name == argument.type_attribute
                                  ? std::ssize(attributes.list<DType>(name))
                                  : attributes.get<std::int64_t>(name);
  require(length >= 0 && std::in_range<int>(length), "attribute '{}' cannot be {}", name, length);
  return static_cast<int>(length);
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
  return report_to(status, [&] { return non_null(op, "op").call.name().c_str(); });
}

TFE_Context* TFE_OpGetContext(const TFE_Op* op, TF_Status* status) {
  return report_to(status, [&] { return non_null(op, "op").context.get(); });
}

void TFE_OpSetDevice(TFE_Op* op, const char* device, TF_Status* status) {
  report_to(status, [&] { set_op_device(non_null(op, "op"), device); });
}

const char* TFE_OpGetDevice(const TFE_Op* op, TF_Status* status) {
  return report_to(status, [&] {
    const DeviceRequestPtr& device = non_null(op, "op").call.device;
    return device ? device->name.c_str() : "";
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
