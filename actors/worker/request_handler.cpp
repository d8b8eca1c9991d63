#include "actors/worker/request_handler.hpp"

#include "actors/caf/send.hpp"
#include "actors/links/spin_wait.hpp"
#include "devices/ops/array/literal.hpp"
#include "devices/ops/random/random.hpp"
#include "devices/ops/schema/registry.hpp"
#include "messages/support/simulator.hpp"

namespace troupe {
namespace {

constexpr int max_failed_outputs = 1 << 16;

Dispatcher::Options dispatcher_options(const WorkerEnv& env, const SessionConfig& config) {
  return {.soft_placement = config.soft_placement,
          .warn = [log = env.log, task = config.task](const std::string& message) {
            log("warning", task, message);
          }};
}

/// The next batch often comes sooner than the link's thread, and then this one, could be woken. So
/// while batches follow each other, this thread keeps reading the link.
void poll_for_next_batch(Link& link, const SessionActivity& activity, bool has_started_calls) {
  const auto has_batch = [&] { return activity.batches_arrived > activity.batches_handled; };
  const auto is_idle = [&] {
    return !has_started_calls && !activity.has_pending_requests && !has_batch();
  };
  for (SpinWait spin; is_idle() && spin.keep_spinning(link.poll());) {
  }
  // Whoever handles a waiting batch hands the link back after that.
  link.stop_polling(!has_batch());
}

}  // namespace

RequestHandler::RequestHandler(const WorkerEnvPtr& env, WorkerSessionActor actor,
                               const SessionConfig& config, MemoryBudget::Ptr budget,
                               const LinkPtr& link, std::shared_ptr<SessionActivity> activity)
    : actor_(std::move(actor)),
      session_(std::make_shared<SessionHandle>(env, actor_, dispatcher_options(*env, config))),
      budget_(std::move(budget)),
      link_(link),
      activity_(std::move(activity)),
      writer_(PacketKind::responses, link) {}

void RequestHandler::handle_batch(std::shared_ptr<RequestHandler> handler, RequestBatch batch) {
  // Holding `env` keeps the transport alive for longer than the link.
  const WorkerEnvPtr env = handler->session_->env;
  const WorkerSessionActor session = handler->actor_;
  const std::shared_ptr activity = handler->activity_;
  const std::weak_ptr weak_link = handler->link_;
  auto handled = std::make_shared<HandledBatch>();
  handled->status = catch_status([&] { handler->handle_all(std::move(batch)); });
  handled->pending = std::exchange(handler->pending_, {});
  handled->handler = std::move(handler);
  const bool has_started_calls = !handled->pending.empty();
  ++activity->batches_handled;
  send_inline(session, BatchHandled{std::move(handled)});
  const LinkPtr link = weak_link.lock();
  if (link && Simulator::current() == nullptr)
    poll_for_next_batch(*link, *activity, has_started_calls);
}

void RequestHandler::handle_all(RequestBatch batch) {
  const MemoryBudget::Scope charged(budget_);
  hold_ = session_->env->drain_gate->hold();
  is_draining_ = !session_->env->drain_gate->is_open();
  for (const Tensor& tensor : batch.packet.tensors) bytes_received_ += tensor.byte_size();
  BatchReader<schema::RequestBatch> reader(std::move(batch.packet), "a client's requests");
  for (const schema::Request& message : reader.entries()) {
    for (const schema::ObjectId& object : message.releases()) release(object);
    if (message.has_commit()) send_inline(actor_, Commit{message.commit().request()});
    if (message.id() == 0) continue;
    const Status status = catch_status([&] {
      const std::chrono::nanoseconds timeout(message.timeout_ns());
      Request request{message, reader.take_tensors(message.tensors()),
                      batch.arrival + std::clamp(timeout, {}, max_timeout)};
      require_admitted(message, batch);
      handle(request);
    });
    if (!status.ok()) fail_request(message, status);
  }
  writer_.flush();
  hold_.reset();
}

void RequestHandler::release(const schema::ObjectId& object) {
  if (object.index() == RemoteRef::rendezvous_index) {
    return send_inline(actor_, ReleaseRendezvous{object.id()});
  }
  objects_.erase({object.id(), object.index()});
}

void RequestHandler::require_admitted(const schema::Request& message,
                                      const RequestBatch& batch) const {
  const auto cancel = std::ranges::find(batch.cancels, message.id(), &Cancel::call);
  if (cancel != batch.cancels.end())
    throw Error(cancel->reason.ok() ? stopped_status() : cancel->reason);
  if (pending_.size() >= batch.pending_allowance) {
    fail(Code::resource_exhausted, "{} requests are pending", max_pending);
  }
  if (is_draining_ && !message.has_connect_peer()) throw Error(DrainGate::refusal());
}

void RequestHandler::handle(Request& request) {
  using Message = schema::Request;
  switch (request.message.kind_case()) {
    case Message::kRun: return run(request);
    case Message::kRegisterFunction: return register_function(request);
    case Message::kPutTensor: return put_tensor(request);
    case Message::kGetTensor: return get_tensor(request);
    case Message::kLoadModel: return load_model(request);
    case Message::kReadVariables: return read_variables(request);
    case Message::kFindVariable: return find_variable(request);
    case Message::kConnectPeer: return connect_peer(request.message);
    case Message::kUsage: return report_usage(request.message.id());
    default: fail(Code::invalid_argument, "request {} asks for nothing", request.message.id());
  }
}

void RequestHandler::respond(Response response) {
  activity_->count_sent(response.tensors);
  writer_.add(std::move(response.message), std::move(response.tensors), hold_);
}

/// Leaves the failure for whoever uses what the request was to make, and for its executor.
void RequestHandler::fail_request(const schema::Request& message, const Status& failure) {
  const auto failed = Promise<>::make();
  failed.set_status(failure);
  int objects = static_cast<int>(message.has_register_function() || message.has_put_tensor());
  if (message.has_run() && !message.run().fetches_outputs()) {
    objects = std::min(message.run().outputs(), max_failed_outputs);
  }
  for (int i = 0; i < objects; ++i) objects_.put_failure({message.id(), i}, failed.future());
  // If the executor cannot be started, it refuses the later requests too.
  if (message.executor() != 0) {
    catch_status([&] {
      const ExecutorHandlePtr& executor = executor_of(message);
      start_executor(executor);
      executor->submit(QueuedCall::Kind::placeholder, {.done = failed});
    });
  }
  respond({response_to(message.id(), failure)});
}

void RequestHandler::connect_peer(const schema::Request& message) const {
  const schema::Request::ConnectPeer& peer = message.connect_peer();
  require(peer.task() != local_task, "{} is the client", peer.task());
  ConnectPeer request{message.id(), peer.task(), peer.name(), peer.token()};
  if (!peer.address().empty()) request.address = Address::parse(peer.address());
  send_inline(actor_, std::move(request));
}

void RequestHandler::report_usage(CallId request) {
  schema::Response response = response_to(request);
  schema::Response::Usage& usage = *response.mutable_usage();
  usage.set_tensors(objects_.count<HandleData>());
  usage.set_functions(objects_.count<StoredFunction>());
  usage.set_models(objects_.count<StoredModel>());
  usage.set_bytes_held(budget_->used());
  usage.set_bytes_received(bytes_received_);
  usage.set_bytes_sent(activity_->bytes_sent);
  respond({std::move(response)});
}

void require_public(std::string_view op) {
  if (!op.starts_with('_') || op == literal_op || op == "_Send" || op == "_Recv") return;
  const OpDefinition* definition = find_op(op);
  if (definition != nullptr && definition->has(Trait::loadable)) return;
  fail(Code::not_found, "there is no op '{}'", op);
}

void require_public(const Graph& graph) {
  for_each_node(graph, [](const GraphNode& node) { require_public(node.op); });
}

}  // namespace troupe
