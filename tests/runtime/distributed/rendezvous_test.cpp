#include "tests/support/two_nodes.hpp"

namespace troupe::test {
namespace {

struct Transfers : TwoNodes {
  void send(const RendezvousKey& key, float value, const Rendezvous* rendezvous = nullptr) const {
    context.execute("Send", {value}, key.attributes(),
                    {.device = key.source, .rendezvous = rendezvous});
  }

  TensorHandle receive(const RendezvousKey& key, CallOptions options = {}) const {
    options.device = key.destination;
    return context.execute("Recv", {}, key.attributes(), options)[0];
  }

  const Executor queue{context, Executor::Mode::async};
  const RendezvousKey across{remote_cpu(0), 1, remote_cpu(1), "x"};
};

TEST_CASE_FIXTURE(Transfers, "ops share the context's rendezvous across nodes, or a supplied one") {
  const Rendezvous own(context);
  send(across, 1, &own);
  send(across, 2);
  CHECK(receive(across).item<float>() == 2);
  CHECK(receive(across, {.rendezvous = &own}).item<float>() == 1);
  const GraphFunction function = context.trace("f", [&] { return receive(across); });
  CHECK_ERROR(function({}), invalid_argument, "needs CallOptions::rendezvous");
  send(across, 3, &own);
  CHECK(function({}, {.rendezvous = &own})[0].item<float>() == 3);
}

TEST_CASE_FIXTURE(Transfers, "values queue between any two tasks, whichever side is first") {
  for (const std::string& source : {cpu(0), remote_cpu(0)}) {
    for (const std::string& destination : {cpu(0), remote_cpu(0, 1), remote_cpu(1)}) {
      const RendezvousKey key{source, 1, destination, "x"};
      const TensorHandle early = receive(key, {.executor = &queue});
      for (const float value : {1.0F, 2.0F, 3.0F}) send(key, value);
      CHECK(early.item<float>() == 1);
      CHECK(receive(key).item<float>() == 2);
      CHECK(receive(key).item<float>() == 3);
    }
  }
}

TEST_CASE_FIXTURE(Transfers, "a remote receive is cancelled, or aborted with the first status") {
  const Rendezvous own(context);
  const std::stop_source stop;
  const TensorHandle cancelled = receive(across, {.stop = stop.get_token(), .executor = &queue});
  wait_until([&] { return usage(second).tensors == 1; });
  stop.request_stop();
  CHECK_ERROR(cancelled.get(), cancelled, "cancelled");
  CHECK_THROWS(queue.sync());
  send(across, 1);
  CHECK(receive(across).item<float>() == 1);

  const TensorHandle waiting = receive(across, {.executor = &queue, .rendezvous = &own});
  own.abort({Code::data_loss, "the first"});
  own.abort({Code::internal, "the second"});
  CHECK_ERROR(waiting.get(), data_loss, "the first");
  CHECK_ERROR(send(across, 1, &own), data_loss, "the first");
}

TEST_CASE_FIXTURE(Transfers,
                  "a task sends only from its own devices, and receives only into them") {
  CHECK_ERROR(context.execute("Send", {1}, across.attributes(), {.device = second}),
              invalid_argument, "cannot send from a device of " + first);
  CHECK_ERROR(context.execute("Recv", {}, across.attributes(), {.device = first}), invalid_argument,
              "cannot receive into a device of " + second);
  CHECK_ERROR(context.rendezvous().receive(across), invalid_argument, "cannot receive into");
}

TEST_CASE_FIXTURE(Transfers, "a receive fails when the node that was to send dies") {
  const TensorHandle waiting = receive(across, {.executor = &queue});
  wait_until([&] { return usage(second).tensors == 1; });
  nodes[0].kill();
  CHECK_ERROR(waiting.get(), unavailable, "lost " + first);
}

}  // namespace
}  // namespace troupe::test
