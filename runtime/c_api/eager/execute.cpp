// Hands a TFE_Op to the runtime's one call path.

#include "runtime/eager/execute.hpp"

#include "runtime/c_api/eager/signature.hpp"
#include "runtime/core/function_ops.hpp"

namespace troupe::c_api {
namespace {

/// The runtime's name for a requested device. Throws if that is absent, unless `is_soft`.
std::string_view target_of(TFE_Context& context, const DeviceRequest& request, bool is_soft) {
  if (!request.exists && !is_soft) context.context.find_device(request.target);
  return request.target;
}

bool is_local_tensor(const HandleData& data) {
  return data.is_ready() && !data.producer.has_failed() && data.kind == HandleData::Kind::tensor;
}

bool runs_function(const OpCall& call) {
  return call.definition == nullptr || takes_functions(*call.definition);
}

Inputs inputs_of_call(const TFE_Op& op, PlacementPolicy policy) {
  const TFE_Context& context = *op.context;
  Inputs inputs;
  for (const HandlePtr& input : op.call.inputs) {
    if (input->context && input->context != &context) {
      inputs.add(import_handle(*input, context));
    } else if (policy != PlacementPolicy::silent && is_local_tensor(*input->data) &&
               input->data->device == nullptr) {
      // The runtime lets a tensor without a device go anywhere, but TensorFlow has it on the host.
      inputs.add(context.impl()->dispatcher().place(input->data->value, {}, false));
    } else {
      inputs.add(input->data);
    }
  }
  return inputs;
}

/// Whether a new output's memory is its own, or that of an input that may share its memory.
bool may_share_output(const Tensor& output, const OpCall& call) {
  const std::shared_ptr<Buffer>& buffer = Buffer::shared(output);
  return buffer.use_count() == 1 || std::ranges::any_of(call.inputs, [&](const HandlePtr& input) {
           return input->may_share_memory && Buffer::shared(input->data->value) == buffer;
         });
}

void hand_over_outputs(TFE_Op& op, HandleDataList& results, TFE_TensorHandle** outputs) {
  boost::container::small_vector<HandlePtr, 3> handles;
  std::vector<DType> declared;
  for (HandleDataPtr& result : results) {
    auto& handle =
        *handles.emplace_back(make_counted<TFE_TensorHandle>(op.context, std::move(result)));
    const HandleData& data = *handle.data;
    if (data.is_ready() && !data.producer.has_failed()) {
      handle.dtype = dtype_of_handle(data);
      handle.may_share_memory.store(may_share_output(data.value, op.call),
                                    std::memory_order_relaxed);
      op.call.placed_on = data.device;
      continue;
    }
    if (declared.empty()) declared = output_dtypes_of(op.call);
    if (handles.size() <= declared.size()) handle.dtype = declared[handles.size() - 1];
  }
  for (HandlePtr& handle : handles) *outputs++ = handle.detach();
}

void execute_call(TFE_Op& op, const ResolvedOptions& options, std::string_view device,
                  TFE_TensorHandle** outputs, int& count) {
  OpCall& call = op.call;
  ContextImpl& context = *op.context->impl();
  check_signature(call);
  if (options.is_async) check_allowed_dtypes(call);
  const Inputs inputs = inputs_of_call(op, options.placement);
  // Moving the inputs into a ResolvedCall would add a twentieth to the time of a small op.
  std::optional<ResolvedCall> function;
  if (runs_function(call))
    function.emplace(context, call.definition, call.name, inputs, call.attributes);
  EagerOperation operation =
      function ? function->operation() : call_of(*call.definition, inputs, call.attributes);
  operation.device = device;
  require(operation.outputs <= count, "{} has {} outputs, but there is room for {}", call.name,
          operation.outputs, count);
  count = operation.outputs;
  std::ranges::fill(array_of(outputs, count, "outputs"), nullptr);
  // From here on the inputs are used up, even by a failure.
  call.is_inferring = false;
  try {
    HandleDataList results = execute(context, options, std::move(operation));
    hand_over_outputs(op, results, outputs);
  } catch (...) {
    call.inputs.clear();
    throw;
  }
  call.inputs.clear();
}

/// In TensorFlow only these look at their manager, so any other op runs with a cancelled one.
bool heeds_earlier_cancellation(const OpCall& call) {
  return runs_function(call) || call.definition->family == Family::exchange;
}

void execute_on_thread(TFE_Op& op, TFE_TensorHandle** outputs, int& count) {
  const OpCall& call = op.call;
  TFE_Context& context = *op.context;
  if (call.failure) std::rethrow_exception(call.failure);
  const ThreadSettings& settings = context.threads.current();
  settings.executor->throw_if_failed();
  const std::string_view device =
      call.device ? target_of(context, *call.device, context.is_soft) : "";
  if (!call.stop.stop_possible() ||
      (call.stop.stop_requested() && !heeds_earlier_cancellation(call))) {
    return execute_call(op, settings.options, device, outputs, count);
  }
  execute_call(op, settings.options.with({.stop = call.stop}, *context.impl()), device, outputs,
               count);
}

TFE_TensorHandle* copy_to_device(TFE_TensorHandle& handle, TFE_Context& context,
                                 std::string_view device) {
  const DeviceRequestPtr request = context.devices.request(device.empty() ? "CPU:0" : device);
  require(request->names_one_device, "'{}' is not the name of one device", device);
  const std::string_view target = target_of(context, *request, false);
  const HandleData& source = *handle.data;
  if (request->cpu != nullptr && is_local_tensor(source) &&
      (source.device == nullptr || source.device->is_host())) {
    // An Identity would be compiled for each shape, and tfjs-node copies every tensor it makes.
    HandlePtr copy = make_counted<TFE_TensorHandle>(&context, HandleData::of_tensor(source.value));
    copy->data->device = request->cpu;
    copy->dtype = handle.dtype;
    copy->may_share_memory = handle.may_share_memory.load();
    return copy.detach();
  }
  TFE_Op op(context, "Identity");
  op.call.inputs.emplace_back(&handle);
  op.call.inferred.push_back(handle.dtype);
  ResolvedOptions options = context.threads.current().options;
  options.placement = PlacementPolicy::silent;
  TFE_TensorHandle* copy = nullptr;
  int count = 1;
  execute_call(op, options, target, &copy, count);
  return copy;
}

}  // namespace
}  // namespace troupe::c_api

using namespace troupe;
using namespace troupe::c_api;

void TFE_Execute(TFE_Op* op, TFE_TensorHandle** outputs, int* count, TF_Status* status) {
  report_to(status, [&] {
    execute_on_thread(non_null(op, "op"), outputs, non_null(count, "count of outputs"));
  });
}

TFE_TensorHandle* TFE_TensorHandleCopyToDevice(TFE_TensorHandle* handle, TFE_Context* context,
                                               const char* device, TF_Status* status) {
  return report_to(status, [&] {
    return copy_to_device(non_null(handle, "handle"), non_null(context, "context"),
                          device != nullptr ? device : "");
  });
}
