#include "runtime/eager/execute.hpp"

#include "actors/waiting_caller.hpp"
#include "messages/fail.hpp"
#include "runtime/eager/eager_job.hpp"
#include "runtime/eager/trace.hpp"
#include "runtime/internals.hpp"
#include "runtime/remote/remote_job.hpp"

namespace troupe {
namespace {

Call new_call(ContextCore& core, const Settings& settings, const Request& request) {
  Call call = core.new_call(settings);
  if (request.op != nullptr && !call.rendezvous && request.op->family == Family::exchange) {
    call.rendezvous = core.rendezvous();
  }
  return call;
}

void run_now(ContextCore& core, const Settings& settings, const Request& request,
             std::span<const SlotPtr> outputs) {
  const Dispatch dispatch(*core.dispatcher(), request);
  if (dispatch.run_if_brief(outputs)) return;
  const auto caller = std::make_shared<WaitingCaller>();
  Call call = new_call(core, settings, request);
  dispatch.prepare(call);
  call.reply = caller->reply();
  call.runner = caller;
  core.session().start(std::move(call));
  Outcome outcome = caller->wait();
  fill_outputs(*dispatch.instance(), *outcome.program, std::move(outcome.answer.tensors),
               request.inputs, outputs);
}

void expect_from(const JobQueuePtr& queue, const Slots& outputs, bool may_be_remote) {
  for (const SlotPtr& output : outputs) {
    output->is_ready.store(false, std::memory_order_relaxed);
    output->may_be_remote = may_be_remote;
    output->queue = queue;
  }
}

void enqueue(ContextCore& core, const Settings& settings, const Request& request,
             const DefinitionPtr& function, const Slots& outputs) {
  expect_from(settings.queue, outputs, false);
  JobPtr job = std::make_unique<EagerJob>(core.dispatcher(), request, function,
                                          new_call(core, settings, request), outputs);
  settings.queue->push_when_free(job);
}

void execute_remotely(ContextCore& core, const Settings& settings, const Request& request,
                      const DefinitionPtr& function, const Slots& outputs) {
  auto venture = std::make_shared<Venture>(core.cluster(), core.dispatcher(), request, function);
  venture->outputs = outputs;
  venture->terms = new_call(core, settings, request);
  venture->mirroring = settings.mirroring;
  if (!settings.is_async) return run_remotely(std::move(venture));
  expect_from(settings.queue, outputs, true);
  JobPtr job = remote_job(std::move(venture));
  settings.queue->push_when_free(job);
}

}  // namespace

Inputs::Inputs(const CorePtr* core, const Handles& handles) : core_(core) {
  for (const TensorHandle& handle : handles) add(handle);
}

void Inputs::add(const TensorHandle& handle) {
  if (!Internals::slot(handle)) fail(Code::invalid_argument, "input {} is empty", slots_.size());
  if (const CorePtr& core = Internals::core(handle)) {
    if (core_ == nullptr) core_ = &core;
    if (*core_ != core) {
      fail(Code::invalid_argument, "input {} belongs to another context", slots_.size());
    }
  }
  slots_.push_back(Internals::slot(handle));
}

Slots execute(ContextCore& core, const Settings& settings, Request request,
              const DefinitionPtr& function) {
  if (request.device.empty()) request.device = settings.device;
  if (settings.trace != nullptr) return settings.trace->record(request, settings);
  settings.queue->require_open();
  if (settings.stop.stop_requested()) throw Error(stopped_status());
  request.policy = settings.placement;
  request.collects_metadata = core.is_collecting();
  for (const SlotPtr& input : request.inputs) {
    if (!input->ready() && (!settings.is_async || input->queue != settings.queue)) {
      input->wait(settings);
    }
  }

  Slots outputs;
  for (int i = 0; i < request.outputs; ++i) outputs.push_back(std::make_shared<Slot>());
  if (core.cluster()->is_used() && may_be_remote(request)) {
    execute_remotely(core, settings, request, function, outputs);
  } else if (!settings.is_async) {
    run_now(core, settings, request, span_of(outputs));
  } else if (!settings.queue->is_idle() ||
             !ran_ahead_of_queue(*core.dispatcher(), request, span_of(outputs))) {
    enqueue(core, settings, request, function, outputs);
  }
  return outputs;
}

Handles execute_op(const CorePtr& core, const Settings& settings, const OpDefinition& op,
                   const Handles& inputs, const Attributes& attributes) {
  const Inputs gathered(&core, inputs);
  return to_handles(core, execute(*core, settings,
                                  {.op = &op,
                                   .attributes = &attributes,
                                   .inputs = gathered.slots(),
                                   .outputs = op.count_outputs(attributes, inputs.size())}));
}

Handles to_handles(const CorePtr& core, Slots slots) {
  Handles handles;
  handles.reserve(slots.size());
  for (SlotPtr& slot : slots) handles.push_back(Internals::handle(core, std::move(slot)));
  return handles;
}

Handles Context::execute(std::string_view name, const Handles& inputs, const Attributes& attributes,
                         const CallOptions& options) const {
  const OpDefinition* op = name.starts_with('_') ? nullptr : find_op(name);
  if (op == nullptr) {
    const std::optional<GraphFunction> function = find_function(name);
    if (!function) fail(Code::not_found, "there is no op or function '{}'", name);
    require(attributes.entries().empty(), "function '{}' takes no attributes", name);
    return (*function)(inputs, options);
  }
  require(op->family != Family::control, "{} is made by troupe::cond or troupe::while_loop", name);
  require(name != "VarHandleOp", "a variable is made by Context::variable");
  return execute_op(core_, Frame::current(*core_, options), *op, inputs, attributes);
}

}  // namespace troupe
