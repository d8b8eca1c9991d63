// The requests that make, use and read tensors, variables and functions.
#include "actors/worker/request_handler.hpp"
#include "actors/worker/weight_cache.hpp"
#include "devices/plan/execute/metadata_collector.hpp"
#include "messages/codecs/wire_codec.hpp"

namespace troupe {
namespace {

constexpr int max_outputs = 1 << 16;
constexpr std::size_t max_busy_executors = 1024;
// A graph in memory takes several times its bytes on the wire.
constexpr std::size_t graph_memory_factor = 4;

ObjectTable::Id id_of(const schema::ObjectId& object) {
  return {object.id(), object.index()};
}

const Tensor& only_tensor(const std::vector<Tensor>& tensors) {
  require(tensors.size() == 1, "the request takes one tensor, not {}", tensors.size());
  return tensors[0];
}

/// Gives `operation` the op of `node`, which must outlive it.
void set_op(const GraphNode& node, EagerOperation& operation) {
  require_public(node.op);
  operation.op = find_op(node.op);
  if (operation.op == nullptr || node.op == parameter_op) {
    fail(Code::not_found, "there is no op '{}'", node.op);
  }
  operation.attributes = &node.attributes;
  if (operation.op->family == Family::control) return require_public(Graph{.nodes = {node}});
  const int outputs = operation.op->count_outputs(node.attributes, operation.inputs.size());
  require(operation.outputs == outputs, "{} has {} outputs, not {}", node.op, outputs,
          operation.outputs);
}

void set_function(const FunctionDef& function, EagerOperation& operation) {
  operation.function = &function;
  // A signature's inputs are checked when they are bound, and its outputs when they are filled.
  require(operation.is_signature() || (std::ssize(operation.inputs) == function.graph.parameters &&
                                       operation.outputs == std::ssize(function.graph.results)),
          "function '{}' does not have {} inputs and {} outputs", function.name,
          operation.inputs.size(), operation.outputs);
}

}  // namespace

void RequestHandler::run(Request& request) {
  const schema::Request& message = request.message;
  const schema::Request::Run& run = message.run();
  require(run.outputs() >= 0 && run.outputs() <= max_outputs, "an op cannot have {} outputs",
          run.outputs());
  require(run.placement() >= 0 && run.placement() <= 3, "{} is not a policy", run.placement());
  const HandleDataList inputs = inputs_of(request);
  EagerOperation operation{.inputs = span_of(inputs),
                           .outputs = run.outputs(),
                           .device = run.device(),
                           .policy = static_cast<PlacementPolicy>(run.placement()),
                           .collects_metadata = message.collects_metadata(),
                           .is_dry_run = run.is_dry_run(),
                           .fetches_outputs = run.fetches_outputs()};
  const GraphNode node = run.has_op() ? decode_node(run.op()) : GraphNode();
  const FunctionDefPtr function = run.has_op() ? nullptr : function_of(run);
  if (function) {
    set_function(*function, operation);
  } else {
    set_op(node, operation);
  }

  PendingResponse pending{message.id(), {}, make_handles(run.outputs()), run.fetches_outputs()};
  for (int i = 0; i < run.outputs() && !run.fetches_outputs(); ++i) {
    objects_.put({message.id(), i}, pending.outputs[i]);
  }
  if (message.executor() != 0) pending.executor = executor_of(message);
  const auto make_context = [&] {
    if (pending.executor) start_executor(pending.executor);
    CallContext context = context_for(request);
    pending.collector = context.collector;
    return context;
  };
  pending.done = pending.executor
                     ? pending.executor->submit(*session_, operation, pending.outputs, make_context)
                     : launch(*session_, operation, pending.outputs, make_context);
  // An executor has set the producer for the calls that it queues.
  if (!pending.executor) {
    for (const HandleDataPtr& output : pending.outputs) output->producer = pending.done;
  }
  if (pending.done.is_ready()) return respond(pending.build(session_->env->devices));
  pending.hold = hold_;
  pending_.push_back(std::move(pending));
}

HandleDataList RequestHandler::inputs_of(Request& request) const {
  const auto* stored = objects_.find<StoredExecutor>({request.message.executor(), 0});
  const std::uint64_t executor = stored != nullptr ? (*stored)->handle->id() : 0;
  HandleDataList inputs;
  auto next = request.tensors.begin();
  for (const schema::Request::Run::Input& input : request.message.run().inputs()) {
    if (input.has_object()) {
      const HandleDataPtr& handle = objects_.get<HandleData>(id_of(input.object()), "tensor");
      require(handle->is_ready() || (executor != 0 && handle->executor == executor),
              "input {} is not ready", inputs.size());
      inputs.push_back(handle);
      continue;
    }
    require(next != request.tensors.end(), "input {} did not come", inputs.size());
    require(!input.is_literal() || next->shape().rank() == 0, "a literal must be a scalar");
    inputs.push_back(HandleData::of_tensor(std::move(*next++), input.is_literal()
                                                                   ? HandleData::Kind::literal
                                                                   : HandleData::Kind::tensor));
  }
  return inputs;
}

FunctionDefPtr RequestHandler::function_of(const schema::Request::Run& run) const {
  if (!run.has_signature()) {
    return objects_.get<StoredFunction>({run.function(), 0}, "function")->function;
  }
  StoredModel& stored = model(run.function());
  const auto found = stored.signatures.find(run.signature());
  if (found != stored.signatures.end()) return found->second;
  auto signature = std::make_shared<const FunctionDef>(stored.loaded.function(run.signature()));
  return stored.signatures[run.signature()] = std::move(signature);
}

CallContext RequestHandler::context_for(const Request& request) {
  const schema::Request& message = request.message;
  CallContext context{.id = message.id(),
                      .deadline = request.deadline,
                      .done = Promise<>::make(),
                      .client_parent = message.run().parent_step(),
                      .budget = budget_};
  if (message.step_container() != 0) {
    objects_.get_or_make<StepScope>(message.step_container(), "step container", *session_)
        ->add_call(context);
  }
  const auto shared = [&](std::uint64_t id) -> SharedRendezvousPtr {
    return id != 0 ? std::make_shared<const SharedRendezvous>(id, session_->actor) : nullptr;
  };
  context.rendezvous = shared(message.rendezvous());
  context.cross_task_rendezvous = shared(message.run().cross_task_rendezvous());
  if (message.run().awaits_commit()) context.coordinator = actor_;
  if (message.collects_metadata()) context.collector = std::make_shared<MetadataCollector>();
  return context;
}

const ExecutorHandlePtr& RequestHandler::executor_of(const schema::Request& message) {
  return objects_.get_or_make<StoredExecutor>(message.executor(), "executor")->handle;
}

void RequestHandler::start_executor(const ExecutorHandlePtr& executor) {
  if (executor->is_started()) return;
  std::erase_if(executors_, [](const auto& each) { return each.expired(); });
  if (executors_.size() >= max_busy_executors) {
    fail(Code::resource_exhausted, "the session has {} busy executors already", max_busy_executors);
  }
  executor->start(*session_);
  executors_.push_back(executor);
}

void RequestHandler::register_function(const Request& request) {
  const Tensor& bytes = only_tensor(request.tensors);
  MemoryBudget::Charge charge(budget_, footprint(bytes) * graph_memory_factor);
  Graph graph = decode_function(bytes);
  require_public(graph);
  auto function = std::make_shared<const FunctionDef>(
      request.message.register_function().name(), std::move(graph), std::vector<HandleDataPtr>(),
      session_->dispatcher.cache());
  objects_.put({request.message.id(), 0}, std::make_shared<StoredFunction>(StoredFunction{
                                              std::move(function), std::move(charge)}));
  respond({response_to(request.message.id())});
}

void RequestHandler::put_tensor(const Request& request) {
  const schema::Request::PutTensor& put = request.message.put_tensor();
  const Tensor& value = only_tensor(request.tensors);
  respond_with_handle(request.message.id(),
                      put.is_placed()
                          ? session_->dispatcher.place(value, put.device(), put.is_variable())
                          : HandleData::of_tensor(value));
}

void RequestHandler::respond_with_handle(CallId request, const HandleDataPtr& handle) {
  schema::Response response = response_to(request);
  add_output(*handle, session_->env->devices, response);
  objects_.put({request, 0}, handle);
  respond({std::move(response)});
}

void RequestHandler::get_tensor(const Request& request) {
  const HandleData& handle =
      *objects_.get<HandleData>(id_of(request.message.get_tensor()), "tensor");
  require(handle.is_ready(), "the tensor is not ready");
  handle.require_value();
  require(handle.value.dtype() != DType::invalid, "it is not a tensor");
  require_movable(handle.value);
  respond({response_to(request.message.id()), {to_host(handle.value)}});
}

}  // namespace troupe
