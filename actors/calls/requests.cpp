#include "actors/calls/requests.hpp"

#include <numeric>

#include "devices/plan/execute/metadata_collector.hpp"
#include "messages/codecs/metadata_codec.hpp"
#include "messages/codecs/schema_codec.hpp"
#include "messages/codecs/wire_codec.hpp"
#include "messages/core/digest.hpp"
#include "messages/support/fail.hpp"
#include "messages/support/random_token.hpp"
#include "messages/support/simulator.hpp"
#include "troupe/step_container.hpp"

namespace troupe {
namespace {

RpcRequestPtr new_request(const RemoteTaskPtr& task, CallContext context) {
  return std::make_shared<RpcRequest>(task, std::move(context));
}

/// Sends a request that makes an object, without waiting. The node reports a failure to whoever
/// uses the object.
RemoteRefPtr send_creation(RpcRequestPtr request) {
  auto ref = std::make_shared<RemoteRef>(request->task, request->context.id);
  ref->created = request->context.done.future();
  ref->task->send({std::move(request)});
  return ref;
}

RpcRequestPtr function_request(const RemoteTaskPtr& task, const FunctionDef& function,
                               CallContext context) {
  RpcRequestPtr request = new_request(task, std::move(context));
  request->message.mutable_register_function()->set_name(function.name);
  Graph graph = function.graph;
  for (GraphNode& node : graph.nodes) node.device = without_task(node.device);
  request->tensors = {encode_function(graph)};
  return request;
}

void set_callee(const EagerOperation& operation, RpcRequest& request) {
  schema::Request::Run& run = *request.message.mutable_run();
  if (operation.op != nullptr) return encode_node(operation.node(), *run.mutable_op());
  const FunctionDef& function = *operation.function;
  RemoteRefPtr callee = function.remote_model;
  if (callee) {
    run.set_signature(function.name);
  } else {
    callee = function.mirrors.find_or_make(request.task, [&] {
      return send_creation(
          function_request(request.task, function, new_context(request.context.deadline)));
    });
  }
  run.set_function(callee->id);
  request.operands.push_back(std::move(callee));
}

void add_input(const HandleData& handle, RpcRequest& request) {
  schema::Request::Run::Input& input = *request.message.mutable_run()->add_inputs();
  if (handle.remote) return request.refer_to(handle.remote, *input.mutable_object());
  require_movable(handle.value);
  const bool is_literal = handle.kind == HandleData::Kind::literal;
  if (is_literal || request.context.mirroring == MirroringPolicy::none) {
    input.set_is_literal(is_literal);
    request.tensors.push_back(to_host(handle.value));
    return;
  }
  const auto upload = [&] {
    RpcRequestPtr put = new_request(request.task, new_context(request.context.deadline));
    put->message.mutable_put_tensor();
    put->tensors = {to_host(handle.value)};
    return send_creation(std::move(put));
  };
  request.refer_to(handle.mirrors().find_or_make(request.task, upload), *input.mutable_object());
}

void add_context(RpcRequest& request) {
  const CallContext& context = request.context;
  schema::Request::Run& run = *request.message.mutable_run();
  if (context.container) {
    const auto mirrors = context.container->get<Mirrors>("troupe.mirrors");
    request.operands.push_back(mirrors->find_or_make(
        request.task, [&] { return std::make_shared<RemoteRef>(request.task); }));
    request.message.set_step_container(request.operands.back()->id);
  }
  if (context.rendezvous) {
    share_rendezvous(request.task, *context.rendezvous);
    request.message.set_rendezvous(context.rendezvous->id);
  }
  if (context.cross_task_rendezvous) {
    share_rendezvous(request.task, *context.cross_task_rendezvous);
    run.set_cross_task_rendezvous(context.cross_task_rendezvous->id);
  }
  if (context.parent) run.set_parent_step(context.parent.id());
  run.set_awaits_commit(static_cast<bool>(context.coordinator));
  request.message.set_collects_metadata(context.collector != nullptr);
}

void describe_outputs(const schema::Response& response, std::span<const HandleDataPtr> outputs) {
  require(response.outputs_size() == std::ssize(outputs), "it gave {} outputs instead of {}",
          response.outputs_size(), outputs.size());
  for (int i = 0; i < response.outputs_size(); ++i) {
    const schema::Response::Output& output = response.outputs(i);
    RemoteTensor& tensor = *outputs[i]->remote;
    require(output.device() < tensor.task->devices().size(), "it has no device {}",
            output.device());
    if (output.has_type()) tensor.type = decode_type(output.type());
    tensor.device = output.device();
    tensor.is_variable = output.is_variable();
    outputs[i]->kind = HandleData::Kind::remote;
  }
}

void store_values(std::vector<Tensor> values, std::span<const HandleDataPtr> outputs) {
  require(values.size() == outputs.size(), "{} values came instead of {}", values.size(),
          outputs.size());
  for (std::size_t i = 0; i < values.size(); ++i) outputs[i]->value = std::move(values[i]);
}

void collect_metadata(const RpcRequest& request, const schema::Response& response, TimePoint sent) {
  RemoteTask& task = *request.task;
  RunMetadata metadata =
      decode_metadata(response.metadata(), {task.task(), sent, task.clock_offset()});
  metadata.addresses[full_name_on(task.task(), {})] = to_string(task.address());
  request.context.collector->add(std::move(metadata));
}

/// Sends a request whose one output is a tensor or a variable, and waits for that.
HandleDataPtr wait_for_handle(RpcRequestPtr request) {
  auto handle = std::make_shared<HandleData>();
  handle->remote = std::make_shared<RemoteTensor>(request->task, request->context.id);
  request->on_response = [&](const schema::Response& response, const auto&) {
    describe_outputs(response, {&handle, 1});
  };
  send_and_wait(std::move(request));
  return handle;
}

}  // namespace

CallContext new_context(TimePoint deadline, std::stop_token stop) {
  return {next_id(), deadline, std::move(stop), Promise<>::make()};
}

RpcRequestPtr run_request(const RemoteTaskPtr& task, const EagerOperation& operation,
                          const HandleDataList& outputs, CallContext context) {
  RpcRequestPtr request = new_request(task, std::move(context));
  set_callee(operation, *request);
  for (const HandleDataPtr& input : operation.inputs) add_input(*input, *request);
  add_context(*request);
  schema::Request::Run& run = *request->message.mutable_run();
  run.set_outputs(operation.outputs);
  run.set_device(without_task(operation.device));
  run.set_placement(static_cast<int>(operation.policy));
  run.set_is_dry_run(operation.is_dry_run);
  run.set_fetches_outputs(operation.fetches_outputs);
  for (int i = 0; i < operation.outputs && !operation.fetches_outputs; ++i) {
    outputs[i]->remote = std::make_shared<RemoteTensor>(task, request->context.id, i);
  }
  request->on_response = [&sent_request = *request, outputs, is_fetched = operation.fetches_outputs,
                          sent =
                              request->context.collector ? TimePoint::clock::now() : TimePoint()](
                             const schema::Response& response, std::vector<Tensor> values) {
    if (sent_request.context.collector && response.has_metadata()) {
      collect_metadata(sent_request, response, sent);
    }
    if (is_fetched) return store_values(std::move(values), span_of(outputs));
    describe_outputs(response, span_of(outputs));
  };
  return request;
}

RpcRequestPtr get_tensor_request(const RemoteRefPtr& tensor, HandleDataPtr copy,
                                 CallContext context) {
  RpcRequestPtr request = new_request(tensor->task, std::move(context));
  request->refer_to(tensor, *request->message.mutable_get_tensor());
  request->on_response = [copy = std::move(copy)](const auto&, std::vector<Tensor> values) {
    store_values(std::move(values), {&copy, 1});
  };
  return request;
}

void share_rendezvous(const RemoteTaskPtr& task, const SharedRendezvous& rendezvous) {
  rendezvous.mirrors.find_or_make(task, [&] {
    return std::make_shared<RemoteRef>(task, rendezvous.id, RemoteRef::rendezvous_index);
  });
}

Future<> connect_peers(const RemoteTaskPtr& one, const RemoteTaskPtr& other) {
  const std::uint64_t token = random_token();
  const auto request_end = [&](const RemoteTaskPtr& task, const RemoteTask& peer, bool connects) {
    RpcRequestPtr request = new_request(task, new_context(current_time() + max_timeout));
    schema::Request::ConnectPeer& message = *request->message.mutable_connect_peer();
    message.set_task(peer.task());
    message.set_name(peer.name());
    message.set_token(token);
    if (connects) message.set_address(to_string(peer.advertised()));
    Future<> lost = request->context.done.future();
    task->send({std::move(request)});
    return lost;
  };
  return when_all(std::array{request_end(one, *other, false), request_end(other, *one, true)});
}

void send_and_wait(RpcRequestPtr request) {
  const RemoteTaskPtr task = request->task;
  const Future<> done = request->context.done.future();
  const auto caller = std::make_shared<CallerThread>();
  caller->expect_response_on(task->link());
  task->send(std::vector{std::exchange(request, {})});
  throw_if_failed(caller->wait(done));
}

HandleDataPtr put_tensor(const RemoteTaskPtr& task, const Tensor& value, const DeviceName& device,
                         bool is_variable, CallContext context) {
  require_movable(value);
  RpcRequestPtr request = new_request(task, std::move(context));
  request->tensors = {to_host(value)};
  schema::Request::PutTensor& message = *request->message.mutable_put_tensor();
  message.set_device(to_string(device.within_task()));
  message.set_is_placed(true);
  message.set_is_variable(is_variable);
  return wait_for_handle(std::move(request));
}

void register_function(const RemoteTaskPtr& task, const FunctionDef& function,
                       CallContext context) {
  auto ref = std::make_shared<RemoteRef>(task, context.id);
  send_and_wait(function_request(task, function, std::move(context)));
  function.mirrors.find_or_make(task, [&] { return ref; });
}

// The first try sends digests alone, and the second the blobs that were missing. Other sessions may
// push blobs out of the node's cache in between, so a third sends all of them.
RemoteRefPtr load_model(const RemoteTaskPtr& task, const Module& module, const DeviceName& device,
                        TimePoint deadline) {
  const std::vector<Tensor> blobs = encode_module(module);
  schema::Request::LoadModel load;
  load.set_device(to_string(device.within_task()));
  for (const Tensor& blob : blobs) load.add_digests(digest_of(blob));
  for (int tries = 1;; ++tries) {
    RpcRequestPtr request = new_request(task, new_context(deadline));
    auto model = std::make_shared<RemoteRef>(task, request->context.id);
    *request->message.mutable_load_model() = load;
    for (const std::uint32_t blob : load.blobs()) {
      require(blob < blobs.size(), "{} asks for blob {} of a model", task->name(), blob);
      request->tensors.push_back(blobs[blob]);
    }
    request->on_response = [&](const schema::Response& response, const auto&) {
      *load.mutable_blobs() = response.missing();
    };
    send_and_wait(std::move(request));
    if (load.blobs().empty()) return model;
    require(tries < 3, "{} lacks a blob of a model that it was sent", task->name());
    if (tries < 2) continue;
    load.mutable_blobs()->Resize(static_cast<int>(blobs.size()), 0);
    std::iota(load.mutable_blobs()->begin(), load.mutable_blobs()->end(), 0);
  }
}

HandleDataPtr find_variable(const RemoteRefPtr& model, const std::string& name,
                            TimePoint deadline) {
  RpcRequestPtr request = new_request(model->task, new_context(deadline));
  request->message.mutable_find_variable()->set_model(model->id);
  request->message.mutable_find_variable()->set_name(name);
  return wait_for_handle(std::move(request));
}

VariableValues read_variables(const RemoteRefPtr& model, TimePoint deadline) {
  RpcRequestPtr request = new_request(model->task, new_context(deadline));
  request->message.mutable_read_variables()->set_model(model->id);
  VariableValues values;
  request->on_response = [&](const schema::Response& response, std::vector<Tensor> tensors) {
    require(response.variables_size() == std::ssize(tensors), "it sent {} values for {} variables",
            tensors.size(), response.variables_size());
    for (int i = 0; i < response.variables_size(); ++i) {
      values[response.variables(i)] = std::move(tensors[i]);
    }
  };
  send_and_wait(std::move(request));
  return values;
}

}  // namespace troupe
