#include "tests/support/test_ops.hpp"

#include <mutex>
#include <thread>

namespace troupe::test {

std::string cpu(int index) {
  return "/job:localhost/replica:0/task:0/device:CPU:" + std::to_string(index);
}

Environment three_cpus() {
  return Environment({.threads = 2, .cpu_devices = 3});
}

void wait_until(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + 1min;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) FAIL("the condition never came true");
    std::this_thread::sleep_for(1ms);
  }
}

void register_tally() {
  static std::once_flag once;
  std::call_once(once, [] {
    register_op({.name = "Tally",
                 .inputs = 0,
                 .has_side_effects = true,
                 .shape_rule = [](auto&&, auto&&) { return CustomOp::Types{{DType::int32, {}}}; },
                 .kernel =
                     [](const KernelContext& call) {
                       call.output<int>()[0] =
                           ++*call.step_container().get<std::atomic<int>>("tally");
                     }});
  });
}

TensorHandle tally(const Context& context, const CallOptions& options) {
  register_tally();
  return context.execute("Tally", {}, {}, options)[0];
}

RendezvousKey key_named(const std::string& name) {
  return {cpu(0), 1, cpu(0), name};
}

Gate::Gate(const Context& context) : context_(&context) {
  static std::atomic<int> gates = 0;
  key_ = key_named("gate " + std::to_string(++gates));
  value_ = context.execute("Recv", {}, key_.attributes())[0];
}

void Gate::open(const Tensor& sent) const {
  context_->rendezvous().send(key_, sent);
}

GraphFunction endless(const Context& context) {
  return context.trace("endless", [] {
    return while_loop([](const Handles&) { return true; },
                      [](const Handles& values) { return Handles{values[0] + 1}; }, {0});
  });
}

}  // namespace troupe::test
