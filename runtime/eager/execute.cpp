#include "runtime/eager/execute.hpp"

#include "messages/support/fail.hpp"
#include "runtime/core/access.hpp"
#include "runtime/core/function_ops.hpp"
#include "runtime/eager/trace.hpp"

namespace troupe {
namespace {

void add_captures(const FunctionDef& function, Inputs& inputs) {
  require(std::ssize(inputs.data()) == function.inputs(), "function '{}' takes {} inputs, not {}",
          function.name, function.inputs(), inputs.data().size());
  function.check_dtypes(inputs.data());
  for (const HandleDataPtr& capture : function.captures) inputs.add(capture);
}

/// Whether it is an op with a reducer or a comparator that has been given as a graph.
bool has_bodies(const OpDefinition& op, const Attributes& attributes) {
  return op.family > Family::control &&
         std::ranges::any_of(attributes.entries(), [](const auto& entry) {
           return std::holds_alternative<GraphPtr>(entry.second);
         });
}

}  // namespace

Inputs::Inputs(const ContextImplPtr* context, const Handles& handles) : context_(context) {
  for (const TensorHandle& handle : handles) add(handle);
}

void Inputs::add(const TensorHandle& handle) {
  if (!Access::data(handle)) fail(Code::invalid_argument, "input {} is empty", data_.size());
  if (const ContextImplPtr& context = Access::context(handle)) {
    if (context_ == nullptr) context_ = &context;
    if (*context_ != context) {
      fail(Code::invalid_argument, "input {} belongs to another context", data_.size());
    }
  }
  data_.push_back(Access::data(handle));
}

Inputs with_captures(const ContextImplPtr& context, const FunctionDef& function,
                     const Handles& handles) {
  Inputs inputs(&context, handles);
  add_captures(function, inputs);
  return inputs;
}

EagerOperation call_of(const FunctionDef& function, const Inputs& inputs) {
  return {.function = &function,
          .inputs = inputs.data(),
          .outputs = static_cast<int>(function.graph.results.size())};
}

EagerOperation call_of(const OpDefinition& op, const Inputs& inputs, const Attributes& attributes) {
  return {.op = &op,
          .attributes = &attributes,
          .inputs = inputs.data(),
          .outputs = op.count_outputs(attributes, inputs.data().size())};
}

const OpDefinition* find_eager_op(std::string_view name) {
  return name.starts_with('_') ? nullptr : find_op(name);
}

ResolvedCall::ResolvedCall(const ContextImplPtr& context, std::string_view name,
                           const Handles& inputs, const Attributes& attributes)
    : op_(find_eager_op(name)), attributes_(&attributes), inputs_(&context, inputs) {
  resolve_function(*context, name);
}

ResolvedCall::ResolvedCall(ContextImpl& context, const OpDefinition* op, std::string_view name,
                           Inputs inputs, const Attributes& attributes)
    : op_(op), attributes_(&attributes), inputs_(std::move(inputs)) {
  resolve_function(context, name);
}

ResolvedCall::ResolvedCall(FunctionDefPtr function, Inputs inputs)
    : function_(std::move(function)), inputs_(std::move(inputs)) {
  add_captures(*function_, inputs_);
}

void ResolvedCall::resolve_function(ContextImpl& context, std::string_view name) {
  if (op_ != nullptr && (!takes_functions(*op_) || has_bodies(*op_, *attributes_))) return;
  FunctionLibrary& library = context.functions();
  function_ = op_ != nullptr ? library.function_for(*op_, *attributes_, inputs_.data().size())
                             : library.find(name, *attributes_);
  if (!function_) fail(Code::not_found, "there is no op or function '{}'", name);
  add_captures(*function_, inputs_);
}

void apply_options(const ContextImpl& context, const ResolvedOptions& options,
                   EagerOperation& operation) {
  if (options.stop.stop_requested()) throw Error(stopped_status());
  if (operation.device.empty() && !operation.is_signature()) operation.device = options.device;
  operation.policy = options.placement;
  operation.collects_metadata = context.is_collecting();
  operation.may_write_inline =
      operation.op != nullptr && operation.op->family == Family::structure && !context.step_scope();
}

CallContext context_for(const ContextImpl& context, const ResolvedOptions& options,
                        const EagerOperation& operation) {
  CallContext call = context.new_call(options);
  if (operation.op != nullptr && !call.rendezvous && operation.op->family == Family::exchange) {
    call.rendezvous = context.rendezvous();
  }
  return call;
}

void launch_and_wait(const ContextImpl& context, const ResolvedOptions& options,
                     const EagerOperation& operation, const HandleDataList& outputs) {
  std::shared_ptr<CallerThread> caller;
  const Future<> done = launch(context.session(), operation, outputs, [&] {
    CallContext call = context_for(context, options, operation);
    call.runner = caller = std::make_shared<CallerThread>();
    return call;
  });
  if (caller) throw_if_failed(caller->wait(done));
}

HandleDataList execute(const ContextImpl& context, const ResolvedOptions& options,
                       EagerOperation operation) {
  if (options.trace != nullptr) {
    if (operation.device.empty()) operation.device = options.device;
    return options.trace->record(operation, options);
  }
  ExecutorHandle& executor = *options.executor;
  executor.require_open();
  apply_options(context, options, operation);
  for (const HandleDataPtr& input : operation.inputs) {
    if (!input->is_ready() && (!options.is_async || input->executor != executor.id())) {
      wait_until_ready(*input, options);
    }
  }
  HandleDataList outputs = make_handles(operation.outputs);
  if (options.is_async) {
    executor.submit(context.session(), operation, outputs,
                    [&] { return context_for(context, options, operation); });
  } else {
    launch_and_wait(context, options, operation, outputs);
  }
  return outputs;
}

Handles execute_op(const ContextImplPtr& context, const ResolvedOptions& options,
                   const OpDefinition& op, const Handles& inputs, const Attributes& attributes) {
  const Inputs gathered(&context, inputs);
  return to_handles(context, execute(*context, options, call_of(op, gathered, attributes)));
}

void wait_until_ready(const HandleData& handle, const ResolvedOptions& options) {
  if (handle.is_ready()) return;
  Status status = wait_for(handle.producer, {deadline_after(options.timeout), options.stop,
                                             "the tensor's op did not finish in time"});
  if (!handle.is_ready()) throw Error(std::move(status));
}

Handles to_handles(const ContextImplPtr& context, HandleDataList data) {
  Handles handles;
  handles.reserve(data.size());
  for (HandleDataPtr& each : data) handles.push_back(Access::handle(context, std::move(each)));
  return handles;
}

Handles Context::execute(std::string_view name, const Handles& inputs, const Attributes& attributes,
                         const CallOptions& options) const {
  const ResolvedCall call(context_, name, inputs, attributes);
  return to_handles(context_, troupe::execute(*context_, ScopeFrame::current(*context_, options),
                                              call.operation()));
}

}  // namespace troupe
