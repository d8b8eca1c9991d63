// What only the emulator can arrange: a GPU that is busy for as long as a test likes, or faults.

#include <future>
#include <troupe/troupe.hpp>

#include "actors/support/wait.hpp"
#include "tests/devices/cuda/emulator/stream.hpp"
#include "tests/devices/cuda/gpu_support.hpp"

namespace troupe::test {
namespace {

using namespace std::chrono_literals;

/// A kernel that runs until this is dropped.
class Stall {
 public:
  explicit Stall(const cuda::Stream& stream) {
    emulator::enqueue_until(stream.handle(), [is_over = is_over_] { return is_over->load(); });
  }
  Stall(const Stall&) = delete;
  Stall& operator=(const Stall&) = delete;
  ~Stall() { *is_over_ = true; }

 private:
  std::shared_ptr<std::atomic<bool>> is_over_ = std::make_shared<std::atomic<bool>>();
};

TEST_CASE("copies in both directions go on while a kernel runs") {
  const DevicePtr gpu = find_local_devices(1).back();
  const Tensor original = noise({3'000'000});
  const Tensor earlier = gpu->adopt(original);
  gpu->finish();
  Tensor later;
  {
    const Stall stall(stream_of(*gpu));
    // The tensor is larger than the staging buffers, so most of it has arrived when this returns.
    later = gpu->adopt(original);
    CHECK_SAME(gpu->stream()->fetch(earlier), original);
  }
  CHECK_SAME(to_host(later), original);
}

TEST_CASE("a small eager op does not wait for the GPU, and asking for its value has a deadline") {
  const Context context;
  const TensorHandle x = context.tensor({1.0F, 2.0F}, "GPU:0");
  std::optional<Stall> stall(stream_of(context));
  const TensorHandle y = ((x + x) * 3) - x;
  CHECK_ERROR(y.get({.timeout = 20ms}), deadline_exceeded, "the GPU did not finish");
  const std::stop_source stop;
  stop.request_stop();
  CHECK_ERROR(y.get({.stop = stop.get_token()}), cancelled, "cancelled");
  CHECK_ERROR(context.execute("Neg", {y}, {}, {.device = "CPU", .timeout = 50ms}),
              deadline_exceeded, "did not finish in time");
  stall.reset();
  CHECK_SAME(y.get(), floats({5, 10}));
}

TEST_CASE("a call that the GPU does not finish in time changes no variable") {
  const Context context;
  const Variable v = context.variable(Tensor{1.0F, 2.0F}, "GPU:0");
  const GraphFunction grow = context.trace("grow", [&](const TensorHandle& x) { v.assign_add(x); });
  grow({Tensor{1.0F, 1.0F}});
  {
    const Stall stall(stream_of(context));
    CHECK_ERROR(grow({Tensor{5.0F, 5.0F}}, {.timeout = 100ms}), deadline_exceeded, "'grow'");
  }
  CHECK_SAME(v.read().get(), floats({2, 3}));
}

/// Calls that nobody waits for, on a node whose log is kept.
class LoggedNode {
 public:
  Future<std::vector<Tensor>> start(const DevicePtr& device, unsigned seed) {
    const auto placed =
        std::make_shared<PlacedFunction>("test", products(), Placement{device, devices});
    return runner_.start(std::make_shared<BoundFunction>(
                             placed, [](const std::string&) { return VariableStoragePtr(); }),
                         inputs(seed));
  }

  static std::vector<Tensor> inputs(unsigned seed) { return {noise({2, 3}, seed), noise({3, 3})}; }

  const Devices devices = find_local_devices(1);
  std::promise<std::string> logged;

 private:
  Log log() {
    return Log([this](const char* event, const std::string& subject, const std::string& reason) {
      logged.set_value(event + (" " + subject) + ": " + reason);
    });
  }

  GraphRunner runner_{devices, log()};
};

TEST_CASE("calls that wait for the GPU hold no thread, and end when its event completes") {
  LoggedNode node;
  std::vector<Future<std::vector<Tensor>>> calls;
  {
    const Stall stall(stream_of(*node.devices.back()));
    // There are more calls than the node has threads.
    for (unsigned i = 0; i < 8; ++i) calls.push_back(node.start(node.devices.back(), i));
    CHECK(wait_for(node.start(node.devices.front(), 0)).ok());
    CHECK(wait_for(calls[0], {TimePoint::clock::now() + 50ms}).code == Code::deadline_exceeded);
  }
  GraphRunner host;
  for (unsigned i = 0; i < 8; ++i) {
    REQUIRE(wait_for(calls[i]).ok());
    CHECK_CLOSE(calls[i].take().at(0), host.call(products(), LoggedNode::inputs(i))[0], 1e-4);
  }
}

TEST_CASE("a sticky error fails the device: its supervisor reports it, and the CPU goes on") {
  const std::shared_ptr<void> restore(nullptr, [](void*) { emulator::forget_failure(); });
  LoggedNode node;
  const DevicePtr& gpu = node.devices.back();
  const Tensor held = gpu->adopt(floats({1}));
  std::vector<Future<std::vector<Tensor>>> calls;
  {
    const Stall stall(stream_of(*gpu));
    emulator::fail_with(stream_of(*gpu).handle(), cudaErrorIllegalAddress);
    for (unsigned i = 0; i < 4; ++i) calls.push_back(node.start(gpu, i));
    CHECK(wait_for(calls[0], {TimePoint::clock::now() + 50ms}).code == Code::deadline_exceeded);
  }
  const std::string cause =
      "GPU:0 has failed, and only a new process can use it again: an illegal memory access";
  for (auto& call : calls) CHECK_ERROR(throw Error(wait_for(call)), internal, cause);

  std::future<std::string> line = node.logged.get_future();
  REQUIRE(line.wait_for(30s) == std::future_status::ready);
  CHECK(line.get().starts_with("device_failed " + gpu->full_name() + ": " + cause));
  CHECK_ERROR(throw Error(wait_for(node.start(gpu, 0))), internal, cause);
  CHECK_ERROR(to_host(held), internal, cause);
  CHECK(wait_for(node.start(node.devices.front(), 0)).ok());
}

TEST_CASE("after a sticky error, eager ops and compiled functions fail at once with its cause") {
  const std::shared_ptr<void> restore(nullptr, [](void*) { emulator::forget_failure(); });
  const Context context;
  const TensorHandle x = context.tensor({1.0F, 2.0F}, "GPU:0");
  const Variable v = context.variable(x, "GPU:0");
  v.assign_add(x);
  const TensorHandle y = x + x;
  emulator::fail_with(stream_of(context).handle(), cudaErrorIllegalAddress);
  CHECK_ERROR(y.get(), internal, "illegal memory access");
  CHECK_ERROR(x + x, internal, "GPU:0 has failed");
  CHECK_ERROR(v.assign_add(x), internal, "GPU:0 has failed");
  CHECK_SAME(negative(context.tensor({1.0F}), "CPU").get(), floats({-1}));
}

}  // namespace
}  // namespace troupe::test
