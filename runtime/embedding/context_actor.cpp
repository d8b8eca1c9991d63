#include "runtime/embedding/request_server.hpp"
//
#include "runtime/core/access.hpp"
#include "runtime/eager/execute.hpp"

namespace troupe {
namespace {

/// A promise that succeeds once all `futures` have ended, well or not.
Promise<> after_all(std::vector<Future<>> futures) {
  for (Future<>& future : futures) {
    const auto ended = Promise<>::make();
    std::exchange(future, ended.future()).then([ended](const Status&) { ended.set_status({}); });
  }
  auto all = Promise<>::make();
  when_all(futures).then([all](const Status&) { all.set_status({}); });
  return all;
}

class ContextServer final : public RequestServer<ContextActor> {
 public:
  ContextServer(caf::actor_config& config, const ContextImplPtr& context)
      : RequestServer(config, "context_server", context) {}

  Behavior make_behavior() override {
    return behavior_with(
        [this](const ExecuteRequest& request) {
          return serve<ExecuteResult>(
              request, {.device = request.device},
              [&](const auto& options) { return start_execute(request, options); });
        },
        [this](const SendRequest& request) {
          return serve_transfer("Send", request, {request.value});
        },
        [this](const ReceiveRequest& request) { return serve_transfer("Recv", request, {}); });
  }

 private:
  /// Gives a call an executor of its own. The executor keeps its deadline until the calls in
  /// `earlier` and its inputs' ops have ended, and then launches it on a compute thread.
  Future<> submit(EagerOperation operation, const HandleDataList& outputs,
                  const ResolvedOptions& options, std::vector<Future<>> earlier = {}) {
    const ContextImpl& context = *context_impl();
    apply_options(context, options, operation);
    operation.allows_inline = false;
    for (const HandleDataPtr& input : operation.inputs) earlier.push_back(input->producer);
    std::erase_if(earlier, [](const Future<>& future) { return future.is_ready(); });
    const auto executor = std::make_shared<ExecutorHandle>(ExecutorHandle::WhenFull::fail);
    executor->start(context.session());
    Future<> done;
    const Status refusal = catch_status([&] {
      if (!earlier.empty()) {
        executor->submit(QueuedCall::Kind::placeholder, {.done = after_all(std::move(earlier))});
      }
      done = executor->submit(context.session(), operation, outputs,
                              [&] { return context_for(context, options, operation); });
    });
    done.then([executor](const Status&) { executor->release(); });
    throw_if_failed(refusal);
    return done;
  }

  ResolvedCall resolve_call(const ExecuteRequest& request) const {
    const ContextImplPtr& context = context_impl();
    if (!request.function) return {context, request.name, request.inputs, request.attributes};
    const FunctionDefPtr& function = Access::definition(*request.function);
    require(Access::context(*request.function) == context,
            "function '{}' belongs to another context", function->name);
    require(request.attributes.entries().empty(), "function '{}' takes no attributes",
            function->name);
    return {function, Inputs(&context, request.inputs)};
  }

  Started<ExecuteResult> start_execute(const ExecuteRequest& request,
                                       const ResolvedOptions& options) {
    const ContextImplPtr& context = context_impl();
    const ResolvedCall call = resolve_call(request);
    EagerOperation operation = call.operation();
    operation.fetches_outputs = request.fetches_outputs;
    const HandleDataList outputs = make_handles(operation.outputs);
    return {submit(operation, outputs, options), [context, outputs](ExecuteResult& result) {
              if (result.status.ok()) result.outputs = to_handles(context, outputs);
            }};
  }

  template <class Request>
  caf::typed_response_promise<TensorResult> serve_transfer(const char* op, const Request& request,
                                                           const Handles& values) {
    const CallOptions at_rendezvous{
        .device = "CPU:0", .rendezvous = request.rendezvous ? &*request.rendezvous : nullptr};
    return serve<TensorResult>(request, at_rendezvous, [&](const ResolvedOptions& options) {
      const Inputs inputs(&context_impl(), values);
      const Attributes key = request.key.attributes();
      const EagerOperation operation = call_of(definition_of(op), inputs, key);
      const HandleDataList outputs = make_handles(operation.outputs);
      std::erase_if(last_transfers_, [](const auto& entry) { return entry.second.is_ready(); });
      Future<>& last = last_transfers_[fmt::format(
          "{} {} {}", op, options.rendezvous ? options.rendezvous->id : 0, to_string(request.key))];
      const Future<> done = submit(operation, outputs, options, {last});
      last = after_all({last, done}).future();
      return Started<TensorResult>{done, [outputs](TensorResult& result) {
                                     if (result.status.ok() && !outputs.empty())
                                       result.value = outputs[0]->value;
                                   }};
    });
  }

  /// For each direction, rendezvous and key: ready once all its transfers so far have ended.
  std::map<std::string, Future<>> last_transfers_;
};

}  // namespace

ContextActor spawn_context_actor(const Context& context) {
  return spawn_server<ContextServer>(*Access::context(context), Access::context(context));
}

}  // namespace troupe
