#include "actors/calls/launch.hpp"

#include "actors/calls/distributed_call.hpp"
#include "actors/calls/requests.hpp"
#include "actors/support/actor.hpp"

namespace troupe {
namespace {

Future<> launch_here(const SessionHandle& session, const EagerOperation& operation,
                     const HandleDataList& outputs, ContextFactory make_context) {
  const PreparedOperation prepared(session.dispatcher, operation);
  if (prepared.try_run_inline(span_of(outputs))) return {};
  LocalCall call = prepared.to_call(outputs, make_context());
  Future<> done = call.context.done.future();
  send_inline(session.actor, StartCall{std::move(call)});
  return done;
}

}  // namespace

Future<> launch(const SessionHandle& session, const EagerOperation& operation,
                const HandleDataList& outputs, ContextFactory make_context,
                RemotePipeline* pipeline) {
  if (pipeline == nullptr && !may_be_remote(session, operation)) {
    return launch_here(session, operation, outputs, make_context);
  }
  CallContext context = make_context();
  Future<> done = context.done.future();
  const RemoteTaskPtr task =
      pipeline != nullptr ? pipeline->executor->task : single_task_of(session, operation);
  if (!task) {
    DistributedCall::start(session, operation, outputs, std::move(context));
    return done;
  }
  session.dispatcher.enforce_placement_policy(operation, task->task());
  if (context.runner) context.runner->expect_response_on(task->link());
  RpcRequestPtr request = run_request(task, operation, outputs, std::move(context));
  if (pipeline == nullptr) {
    task->send({std::move(request)});
  } else {
    request->message.set_executor(pipeline->executor->id);
    request->operands.push_back(pipeline->executor);
    pipeline->unsent.push_back(std::move(request));
  }
  return done;
}

bool may_be_remote(const SessionHandle& session, const EagerOperation& operation) {
  if (!session.cluster || !session.cluster->is_used()) return false;
  if (operation.is_signature()) return operation.function->remote_model != nullptr;
  const auto may_be_on_node = [](const HandleDataPtr& input) {
    return input->is_ready() ? input->kind == HandleData::Kind::remote : input->may_be_remote;
  };
  if (std::ranges::any_of(operation.inputs, may_be_on_node)) return true;
  std::string task;
  // A malformed name fails later, as it does without a cluster.
  catch_status([&] { task = task_of(operation.device); });
  return (!task.empty() && task != local_task) || operation.named_tasks().has_remote();
}

RemoteTaskPtr single_task_of(const SessionHandle& session, const EagerOperation& operation) {
  if (operation.is_signature()) {
    const RemoteRefPtr& model = operation.function->remote_model;
    return model ? model->task : nullptr;
  }
  if (operation.kernel || !operation.named_tasks().transfers.empty()) return nullptr;
  const std::string name = operation.target_task();
  if (operation.function != nullptr) {
    const std::set<std::string>& named = operation.function->tasks.placements;
    if (named.size() > named.count(name)) return nullptr;
  }
  RemoteTaskPtr task = session.cluster->find(name);
  const auto is_available_on_task = [&](const HandleDataPtr& input) {
    if (input->producer.has_failed()) return false;
    if (!input->is_ready() || input->kind == HandleData::Kind::remote) {
      return input->remote && input->remote->task == task;
    }
    return input->kind == HandleData::Kind::tensor || input->kind == HandleData::Kind::literal;
  };
  return std::ranges::all_of(operation.inputs, is_available_on_task) ? task : nullptr;
}

}  // namespace troupe
