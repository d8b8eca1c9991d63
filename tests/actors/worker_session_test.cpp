// What a node makes of requests that a context would never send.
#include <random>

#include "actors/calls/requests.hpp"
#include "messages/codecs/schema_codec.hpp"
#include "messages/codecs/wire_codec.hpp"
#include "messages/core/digest.hpp"
#include "messages/support/fail.hpp"
#include "runtime/core/access.hpp"
#include "runtime/core/context_impl.hpp"
#include "tests/support/two_nodes.hpp"

namespace troupe::test {
namespace {

struct BareClient {
  RemoteTaskPtr open(const SessionConfig& config) const {
    auto opened = std::make_shared<RemoteTask>(first, Address::parse(node.address()));
    const SessionHandle& session = Access::context(context)->session();
    open_session(session.env, session.actor, opened, {config, {}, deadline_after(1min)});
    return opened;
  }

  RpcRequestPtr blank(std::vector<Tensor> tensors = {}) const {
    auto request = std::make_shared<RpcRequest>(task, new_context(deadline_after(1min)));
    request->tensors = std::move(tensors);
    return request;
  }

  RpcRequestPtr running(const GraphNode& op, std::vector<Tensor> inputs, int outputs = 1) const {
    RpcRequestPtr request = blank(std::move(inputs));
    schema::Request::Run& run = *request->message.mutable_run();
    encode_node(op, *run.mutable_op());
    for (std::size_t i = 0; i < request->tensors.size(); ++i) run.add_inputs();
    run.set_outputs(outputs);
    return request;
  }

  /// Returns the id of the request.
  static CallId ask(RpcRequestPtr request) {
    const CallId id = request->context.id;
    send_and_wait(std::move(request));
    return id;
  }

  Tensor fetch(std::uint64_t id) const {
    RpcRequestPtr request = blank();
    request->message.mutable_get_tensor()->set_id(id);
    Tensor value;
    request->on_response = [&](const auto&, const std::vector<Tensor>& values) {
      value = values.at(0);
    };
    ask(std::move(request));
    return value;
  }

  /// Sends requests in one batch.
  std::vector<Future<>> send(const std::vector<RpcRequestPtr>& requests) const {
    std::vector<Future<>> futures;
    for (const RpcRequestPtr& request : requests) futures.push_back(request->context.done.future());
    task->send(requests);
    return futures;
  }

  NodeProcess node{{.session_memory = 64 << 20}};
  Context context;
  RemoteTaskPtr task = open({.context = 7, .task = first});
};

TEST_CASE_FIXTURE(BareClient, "a context's id is neither 0 nor taken") {
  CHECK_ERROR(open({.context = 0, .task = first}), invalid_argument, "0 is not the id");
  CHECK_ERROR(open({.context = 7, .task = first}), invalid_argument, "eager_7");
  const RemoteTaskPtr later = open({.context = 7, .task = first, .generation = 1});
  node.await_log("session_closed eager_7");
  wait_until([&] { return task->is_lost(); });
  CHECK_ERROR(fetch(1), aborted, "opened it again");
}

TEST_CASE_FIXTURE(BareClient, "a session ends when its lease runs out, unless that is 0") {
  const RemoteTaskPtr lasting =
      std::exchange(task, open({.context = 8, .task = first, .lease_ns = 200'000'000}));
  CHECK(node.await_log("session_closed").find("eager_8") != std::string::npos);
  wait_until([&] { return task->is_lost(); });
  CHECK_ERROR(fetch(1), aborted, "lease has run out");
  task = lasting;
  CHECK_SAME(fetch(ask(running({.op = "Neg"}, {floats({1})}))), floats({-1}));
}

TEST_CASE_FIXTURE(BareClient, "a tensor is addressed by its request's id and its index") {
  const CallId id = ask(running({.op = "Neg"}, {floats({1, 2})}));
  CHECK_SAME(fetch(id), floats({-1, -2}));
  CHECK_ERROR(fetch(id + 99), invalid_argument, fmt::format("there is no tensor {}:0", id + 99));
  task->release(id, 0);
  CHECK_ERROR(fetch(id), invalid_argument, fmt::format("there is no tensor {}:0", id));
}

TEST_CASE_FIXTURE(BareClient, "a batch runs in order, and its side effects stop at an error") {
  const GraphNode op{
      .op = "Send", .attributes = RendezvousKey{remote_cpu(0), 1, remote_cpu(0), "x"}.attributes()};
  const std::vector batch{running(op, {floats({1})}, 0), running({.op = "Nope"}, {}),
                          running(op, {floats({1})}, 0)};
  const std::uint64_t executor = next_id();
  for (const RpcRequestPtr& request : batch) request->message.set_executor(executor);
  const std::vector<Future<>> ends = send(batch);
  CHECK(wait_for(ends[0]).ok());
  CHECK(wait_for(ends[1]).code == Code::not_found);
  CHECK(wait_for(ends[2]).message.find("an earlier call failed") != std::string::npos);
}

TEST_CASE_FIXTURE(BareClient, "a value waits for its receive, and a release fails a waiter") {
  const Attributes key = RendezvousKey{remote_cpu(0), 1, remote_cpu(0), "x"}.attributes();
  const auto at_rendezvous = [](RpcRequestPtr request) {
    request->message.set_rendezvous(5);
    return request;
  };
  ask(at_rendezvous(running({.op = "Send", .attributes = key}, {floats({4})}, 0)));
  CHECK_SAME(fetch(ask(at_rendezvous(running({.op = "Recv", .attributes = key}, {})))),
             floats({4}));
  const Future<> waiting = send({at_rendezvous(running({.op = "Recv", .attributes = key}, {}))})[0];
  task->release(5, RemoteRef::rendezvous_index);
  CHECK(wait_for(waiting).code == Code::aborted);
}

TEST_CASE_FIXTURE(BareClient,
                  "no request reads or writes a file, or runs one of the compiler's ops") {
  for (const char* op : {"ReadFile", "WriteFile", "SaveV2", "RestoreV2", "_Move", "_Arg"}) {
    CHECK_ERROR(ask(running({.op = op}, {floats({1})})), not_found, op);
  }
}

TEST_CASE_FIXTURE(BareClient, "weights are not cached under another's digest") {
  const RpcRequestPtr request = blank({floats({6})});
  request->message.mutable_load_model()->add_digests(digest_of(floats({1})));
  request->message.mutable_load_model()->add_blobs(0);
  CHECK_ERROR(ask(request), invalid_argument, "does not match its digest");
}

TEST_CASE_FIXTURE(BareClient, "a client that sends junk loses its session, and only that") {
  const RemoteTaskPtr other = open({.context = 8, .task = first});
  other->link()->send({0, "\xff\xff\xff"});
  CHECK(node.await_log("session_closed eager_8").find("a client's requests") != std::string::npos);
  CHECK_SAME(fetch(ask(running({.op = "Neg"}, {floats({1})}))), floats({-1}));
}

TEST_CASE_FIXTURE(BareClient, "damaged requests and functions are all answered") {
  Graph graph;
  const Value x = graph.add_parameter("x");
  const Value product = graph.add({"p", "MatMul", {x, x}, {{"transpose_a", true}}});
  graph.results = {graph.add({"s", "Sum", {product, graph.add_constant("axis", ints({1}))}})};
  const Tensor function = encode_function(graph);
  std::mt19937 random(1);
  const auto damaged = [&](std::string bytes) {
    for (unsigned i = random() % 3; i > 0; --i) {
      bytes[random() % bytes.size()] =
          static_cast<char>(random() % 2 == 0 ? random() : random() % 4);
    }
    return bytes;
  };
  std::map<bool, int> outcomes;
  for (int round = 0; round < 1500; ++round) {
    const auto original = function.values<std::uint8_t>();
    const std::string bytes = damaged({original.begin(), original.end()});
    const RpcRequestPtr definition =
        blank({Tensor::from(std::vector<std::uint8_t>(bytes.begin(), bytes.end()))});
    definition->message.mutable_register_function();
    const RemoteRef registered(task, definition->context.id);
    const RpcRequestPtr call =
        running({.op = "Cast", .attributes = {{"DstT", DType::int32}}}, {noise({2, 2})});
    schema::Request& message = call->message;
    if (round % 2 == 0) message.mutable_run()->clear_op();
    message.mutable_run()->set_function(registered.id);
    if (round % 3 == 0) message.set_executor(next_id());
    const RemoteRef executor(task, message.executor());
    if (!catch_status([&] {
           parse_message(damaged(message.SerializeAsString()), message, "it");
         }).ok())
      continue;
    // A link that is asked for would be opened, and a commit is never sent.
    if (message.has_connect_peer() || message.run().awaits_commit()) continue;
    send({definition});
    const std::string error = error_of([&] { ask(call); });
    REQUIRE_MESSAGE(!task->is_lost(), "round ", round, ": ", error);
    REQUIRE(!error.starts_with("DeadlineExceeded"));
    ++outcomes[error == "no error"];
  }
  CHECK(outcomes[true] > 100);
  CHECK(outcomes[false] > 100);
}

}  // namespace
}  // namespace troupe::test
