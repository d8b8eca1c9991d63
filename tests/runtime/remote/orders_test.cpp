// What a node makes of orders that a context would never give.

#include <future>
#include <random>

#include "messages/digest.hpp"
#include "messages/fail.hpp"
#include "messages/schema_codec.hpp"
#include "messages/wire_codec.hpp"
#include "runtime/context_core.hpp"
#include "runtime/internals.hpp"
#include "runtime/remote/cluster.hpp"
#include "runtime/remote/errands.hpp"
#include "tests/runtime/remote/two_nodes.hpp"

namespace troupe::test {
namespace {

struct BareClient {
  PeerPtr open(const SessionTerms& terms) const {
    auto opened =
        std::make_shared<Peer>(first, Address::parse(node.address()), [](const Packet&) {});
    Internals::core(context)->session().connect(opened, terms, {}, deadline_after(1min));
    return opened;
  }

  static Errand running(const GraphNode& op, std::vector<Tensor> inputs, int outputs = 1) {
    Errand errand{.tensors = std::move(inputs), .deadline = deadline_after(1min)};
    schema::Order::Run& run = *errand.order.mutable_run();
    encode_node(op, *run.mutable_op());
    for (std::size_t i = 0; i < errand.tensors.size(); ++i) run.add_inputs();
    run.set_outputs(outputs);
    return errand;
  }

  Tensor fetch(std::uint64_t id) const {
    Errand errand{.deadline = deadline_after(1min)};
    errand.order.mutable_fetch()->set_id(id);
    return ask(*peer, std::move(errand)).tensors.at(0);
  }

  std::future<Status> post(Errand errand) const {
    const auto promise = std::make_shared<std::promise<Status>>();
    errand.answered = [promise](const Status& status, const auto&, const auto&) {
      promise->set_value(status);
    };
    peer->post(std::move(errand));
    return promise->get_future();
  }

  NodeProcess node{{.session_memory = 64 << 20}};
  Context context;
  PeerPtr peer = open({.context = 7, .task = first});
};

TEST_CASE_FIXTURE(BareClient, "C21, C23, W6: a context's id is neither 0 nor taken") {
  CHECK_ERROR(open({.context = 0, .task = first}), invalid_argument, "0 is not the id");
  CHECK_ERROR(open({.context = 7, .task = first}), invalid_argument, "eager_7");
  const PeerPtr later = open({.context = 7, .task = first, .generation = 1});
  node.await_log("session_closed eager_7");
  CHECK_ERROR(fetch(1), aborted, "opened it again");
}

TEST_CASE_FIXTURE(BareClient, "C22, W6: a session ends when its lease runs out, unless that is 0") {
  const PeerPtr lasting =
      std::exchange(peer, open({.context = 8, .task = first, .lease_ns = 200'000'000}));
  CHECK(node.await_log("session_closed").find("eager_8") != std::string::npos);
  CHECK_ERROR(fetch(1), aborted, "lease has run out");
  CHECK(ask(*lasting, running({.op = "Neg"}, {floats({1})})).answer.outputs_size() == 1);
}

TEST_CASE_FIXTURE(BareClient, "C25: tensors are addressed by order and index, and ids start at 1") {
  const schema::Answer answer = ask(*peer, running({.op = "Neg"}, {floats({1, 2})})).answer;
  CHECK(answer.id() == 1);
  CHECK_SAME(fetch(1), floats({-1, -2}));
  CHECK_ERROR(fetch(99), invalid_argument, "there is no tensor 99:0");
  peer->release(1, 0);
  CHECK_ERROR(fetch(1), invalid_argument, "there is no tensor 1:0");
}

TEST_CASE_FIXTURE(BareClient, "W6: a batch runs in order, and its side effects stop at an error") {
  const auto in_lane = [&](Errand errand) {
    errand.order.set_lane(1000);
    return post(std::move(errand));
  };
  const GraphNode send{
      .op = "Send", .attributes = RendezvousKey{remote_cpu(0), 1, remote_cpu(0), "x"}.attributes()};
  std::array answers{in_lane(running(send, {floats({1})}, 0)), in_lane(running({.op = "Nope"}, {})),
                     in_lane(running(send, {floats({1})}, 0))};
  peer->flush();
  CHECK(answers[0].get().ok());
  CHECK(answers[1].get().code == Code::not_found);
  CHECK(answers[2].get().message.find("an earlier call failed") != std::string::npos);
}

TEST_CASE_FIXTURE(BareClient, "W4: a value waits for its receive, and cleanup fails a waiter") {
  const Attributes key = RendezvousKey{remote_cpu(0), 1, remote_cpu(0), "x"}.attributes();
  const auto at_channel = [&](Errand errand) {
    errand.order.set_rendezvous(5);
    auto answer = post(std::move(errand));
    peer->flush();
    return answer;
  };
  CHECK(at_channel(running({.op = "Send", .attributes = key}, {floats({4})}, 0)).get().ok());
  CHECK(at_channel(running({.op = "Recv", .attributes = key}, {})).get().ok());
  CHECK_SAME(fetch(2), floats({4}));
  auto waiting = at_channel(running({.op = "Recv", .attributes = key}, {}));
  peer->release(5, Kept::channel_index);
  CHECK(waiting.get().code == Code::aborted);
}

TEST_CASE_FIXTURE(BareClient, "no order reads or writes a file, or runs one of the planner's ops") {
  for (const char* op : {"ReadFile", "WriteFile", "SaveV2", "RestoreV2", "_Move", "_Arg"}) {
    CHECK_ERROR(ask(*peer, running({.op = op}, {floats({1})})), not_found, op);
  }
}

TEST_CASE_FIXTURE(BareClient, "weights are not cached under another's digest") {
  Errand errand{.tensors = {floats({6})}, .deadline = deadline_after(1min)};
  errand.order.mutable_load()->add_digests(digest_of(floats({1})));
  errand.order.mutable_load()->add_pieces(0);
  CHECK_ERROR(ask(*peer, std::move(errand)), invalid_argument, "does not match its digest");
}

TEST_CASE_FIXTURE(BareClient, "a client that sends junk loses its session, and only that") {
  const PeerPtr other = open({.context = 8, .task = first});
  other->link()->send({0, "\xff\xff\xff"});
  CHECK(node.await_log("session_closed eager_8").find("a client's orders") != std::string::npos);
  CHECK(ask(*peer, running({.op = "Neg"}, {floats({1})})).answer.outputs_size() == 1);
}

TEST_CASE_FIXTURE(BareClient, "damaged orders and functions are all answered") {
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
    Errand define{.tensors = {Tensor::from(std::vector<std::uint8_t>(bytes.begin(), bytes.end()))}};
    define.order.mutable_define();
    define.order.set_id(peer->next_id());
    Errand call = running({.op = "Cast", .attributes = {{"DstT", DType::int32}}}, {noise({2, 2})});
    if (round % 2 == 0) call.order.mutable_run()->clear_op();
    call.order.mutable_run()->set_function(define.order.id());
    if (round % 3 == 0) call.order.set_lane(0);
    const std::string order = damaged(call.order.SerializeAsString());
    if (!attempt([&] { parse_message(order, call.order, "an order"); }).ok()) continue;
    // A link that is opened would be dialled, and a commit is never given.
    if (call.order.has_meet() || call.order.run().awaits_commit()) continue;
    call.order.clear_id();
    const Kept defined(peer, define.order.id());
    peer->post(std::move(define));
    const std::string error = error_of([&] { ask(*peer, std::move(call)); });
    REQUIRE_MESSAGE(!peer->lost()->has_tripped(), "round ", round, ": ", error);
    REQUIRE(!error.starts_with("DeadlineExceeded"));
    ++outcomes[error == "no error"];
  }
  CHECK(outcomes[true] > 100);
  CHECK(outcomes[false] > 100);
}

}  // namespace
}  // namespace troupe::test
