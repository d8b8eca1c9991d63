// Hands a TFE_Op to the runtime's one call path.

#include "runtime/eager/execute.hpp"

#include "devices/ops/schema/schema_parser.hpp"
#include "runtime/c_api/eager/op.hpp"

namespace troupe::c_api {
namespace {

/// The runtime's name for a requested device. Throws if that is absent, unless `is_soft`.
std::string_view target_of(TFE_Context& context, const DeviceRequest& request, bool is_soft) {
  if (!request.exists && !is_soft) context.context.find_device(request.target);
  return request.target;
}

HandleDataPtr input_for(const TFE_Context& context, const TFE_TensorHandle& input,
                        PlacementPolicy policy) {
  const bool is_foreign = input.context && input.context != &context;
  HandleDataPtr data = is_foreign ? import_handle(input, context) : input.data;
  // The runtime lets a tensor without a device go anywhere, but TensorFlow has it on the host.
  if (policy != PlacementPolicy::silent && data->is_ready() && !data->producer.has_failed() &&
      data->kind == HandleData::Kind::tensor && data->device == nullptr) {
    return context.impl()->dispatcher().place(data->value, {}, false);
  }
  return data;
}

/// Whether a new output's memory is its own, or that of an input that may share its memory.
bool may_share_output(const Tensor& output, const OpCall& call) {
  const std::shared_ptr<Buffer>& buffer = Buffer::shared(output);
  return buffer.use_count() == 1 || std::ranges::any_of(call.inputs, [&](const HandlePtr& input) {
           return input->may_share_memory && Buffer::shared(input->data->value) == buffer;
         });
}

/// The dtypes that the op's definition gives its outputs.
std::vector<DType> declared_output_dtypes(const OpCall& call) {
  std::vector<DType> dtypes;
  if (call.definition == nullptr) return dtypes;
  const Attributes attributes = call.all_attributes();
  for (const OpSchema::ArgumentSpec& output : call.definition->outputs) {
    const Attribute* value = attributes.find(output.type_attribute);
    const std::span stated = value != nullptr ? dtypes_in(*value) : std::span(&output.dtype, 1);
    if (output.is_list() && output.length_attribute == output.type_attribute) {
      dtypes.insert(dtypes.end(), stated.begin(), stated.end());
    } else {
      dtypes.insert(dtypes.end(), length_of(output, attributes),
                    stated.empty() ? DType::invalid : stated[0]);
    }
  }
  return dtypes;
}

void hand_over_outputs(const TFE_Op& op, HandleDataList results, TFE_TensorHandle** outputs) {
  boost::container::small_vector<HandlePtr, 3> handles;
  std::vector<DType> declared;
  for (HandleDataPtr& result : results) {
    auto& handle = *handles.emplace_back(new TFE_TensorHandle(op.context, std::move(result)));
    const HandleData& data = *handle.data;
    if (data.is_ready() && !data.producer.has_failed()) {
      handle.dtype = dtype_of_handle(data);
      handle.may_share_memory.store(may_share_output(data.value, op.call),
                                    std::memory_order_relaxed);
      continue;
    }
    if (declared.empty()) declared = declared_output_dtypes(op.call);
    if (handles.size() <= declared.size()) handle.dtype = declared[handles.size() - 1];
  }
  for (HandlePtr& handle : handles) *outputs++ = handle.detach();
}

void execute_call(TFE_Op& op, const ResolvedOptions& options, std::string_view device,
                  TFE_TensorHandle** outputs, int& count) {
  OpCall& call = op.call;
  TFE_Context& context = *op.context;
  HandleDataList inputs;
  for (const HandlePtr& input : call.inputs) {
    inputs.push_back(input_for(context, *input, options.placement));
  }
  require(call.definition != nullptr, "functions are not wired in yet");
  const EagerOperation operation{
      .op = call.definition,
      .attributes = &call.attributes,
      .inputs = span_of(inputs),
      .outputs = call.definition->count_outputs(call.attributes, inputs.size()),
      .device = device};
  require(operation.outputs <= count, "{} has {} outputs, but there is room for {}", call.name(),
          operation.outputs, count);
  count = operation.outputs;
  array_of(outputs, count, "outputs");
  std::fill_n(outputs, count, nullptr);
  hand_over_outputs(op, execute(*context.impl(), options, operation), outputs);
}

void execute_program_op(TFE_Op& op, TFE_TensorHandle** outputs, int& count) {
  OpCall& call = op.call;
  TFE_Context& context = *op.context;
  if (call.failure) std::rethrow_exception(call.failure);
  const ThreadSettings& settings = context.threads.current();
  settings.executor->throw_if_failed();
  const std::string_view device =
      call.device ? target_of(context, *call.device, context.is_soft) : "";
  if (call.stop.stop_possible()) {
    execute_call(op, settings.options.with({.stop = call.stop}, *context.impl()), device, outputs,
                 count);
  } else {
    execute_call(op, settings.options, device, outputs, count);
  }
  call.inputs.clear();
  call.is_inferring = false;
}

}  // namespace
}  // namespace troupe::c_api

using namespace troupe;
using namespace troupe::c_api;

void TFE_Execute(TFE_Op* op, TFE_TensorHandle** outputs, int* count, TF_Status* status) {
  report_to(status, [&] {
    execute_program_op(non_null(op, "op"), outputs, non_null(count, "count of outputs"));
  });
}

TFE_TensorHandle* TFE_TensorHandleCopyToDevice(TFE_TensorHandle* handle, TFE_Context* context,
                                               const char* device, TF_Status* status) {
  return report_to(status, [&] {
    TFE_Op op(non_null(context, "context"), "Identity");
    op.call.inputs.emplace_back(&non_null(handle, "handle"));
    op.call.inferred.push_back(handle->dtype);
    const DeviceRequestPtr request =
        context->devices.request(device == nullptr || *device == '\0' ? "CPU:0" : device);
    ResolvedOptions options = context->threads.current().options;
    options.placement = PlacementPolicy::silent;
    TFE_TensorHandle* copy = nullptr;
    int count = 1;
    execute_call(op, options, target_of(*context, *request, false), &copy, count);
    return copy;
  });
}
