#include <deque>
#include <future>
#include <mutex>
#include <thread>

#include "tests/support/test_ops.hpp"

namespace troupe::test {
namespace {

TEST_CASE("a context takes its options, and its devices can outlive it") {
  std::optional<Environment> kept;
  std::vector<DeviceInfo> devices;
  {
    const Context context(three_cpus(), {.mode = Executor::Mode::async,
                                         .placement = PlacementPolicy::warn,
                                         .mirroring = MirroringPolicy::all});
    CHECK(context.default_executor().mode() == Executor::Mode::async);
    CHECK(context.placement_policy() == PlacementPolicy::warn);
    CHECK(context.mirroring_policy() == MirroringPolicy::all);
    kept = context.environment();
    devices = context.devices();
  }
  const Context borrower(*kept);
  CHECK(borrower.devices() == devices);
  CHECK(Context(three_cpus()).devices() != devices);
  CHECK((borrower.tensor({1}) + 1).item<int>() == 2);
  CHECK_ERROR(Context({.timeout = 0s}), invalid_argument, "must be positive");
}

TEST_CASE("contexts that share an environment are otherwise apart") {
  const Environment environment = three_cpus();
  std::optional<Context> first(environment);
  const Context second(environment);
  const TensorHandle x = first->tensor({1});
  CHECK_ERROR(second.tensor({1}) + x, invalid_argument, "input 1 belongs to another context");
  CHECK_ERROR(Scope(second, {.executor = &first->default_executor()}), invalid_argument, "another");
  first.reset();
  CHECK_ERROR(x + 1, cancelled, "the context was destroyed");
  CHECK((second.tensor(x.get()) + 1).item<int>() == 2);
}

TEST_CASE("devices are listed by full name, the host's CPU first") {
  const Context context(three_cpus());
  const std::vector<DeviceInfo> devices = context.devices();
  for (int i = 0; i < 3; ++i) {
    CHECK(devices.at(i).name == cpu(i));
    CHECK(devices[i].type == "CPU");
    CHECK(context.environment().device(cpu(i)) == devices[i]);
  }
  CHECK(context.device_types().back() == "CPU");
  CHECK(std::ranges::count(context.device_types(), "CPU") == 1);
  CHECK_ERROR(Environment({.cpu_devices = 0}), invalid_argument, "from 1 to");
}

TEST_CASE("a device is found by its exact name, or by any part of it") {
  const Context context(three_cpus());
  CHECK_ERROR(context.environment().device("CPU:1"), invalid_argument, cpu(1));
  for (const char* name : {"CPU:1", "/cpu:1", "/job:localhost/device:CPU:1"}) {
    CHECK(context.find_device(name).name == cpu(1));
  }
  CHECK(context.find_device("").name == cpu(0));
  CHECK(context.cpu_beside("CPU:2").name == cpu(0));
  CHECK_ERROR(context.find_device("CPU:3"), invalid_argument, "no device");
  CHECK_ERROR(context.cpu_beside("/job:other/CPU:0"), invalid_argument, "no device");
}

TEST_CASE("a name is local if its job, replica and task are open or this process's") {
  const Context context;
  for (const std::string& name : {cpu(7), std::string("GPU:0"), std::string("")}) {
    CHECK(context.is_local(name));
  }
  CHECK_FALSE(context.is_local("/job:worker/task:0/CPU:0"));
  CHECK_FALSE(context.is_local("/job:localhost/task:1"));
}

TEST_CASE("an op goes to its variable's device, or else to the best one that matches") {
  const Context context(three_cpus());
  const TensorHandle x = context.tensor({1.0F}, "CPU:2");
  CHECK(x.device() == cpu(2));
  CHECK(relu(x, "CPU").device() == cpu(0));
  CHECK(relu(x, "CPU:1").device() == cpu(1));
  CHECK(reshape(x, {1}, "CPU:1").device() == cpu(1));
  CHECK(shape_of(x, "CPU:1").device() == cpu(1));
  const Scope scope(context, {.device = "CPU:1"});
  CHECK((x + x).device() == cpu(1));
  CHECK(context.variable(x, "CPU:2").read().device() == cpu(2));
}

TEST_CASE("an op that cannot be placed says why") {
  const Context context;
  const TensorHandle x = context.tensor({{1.0F}});
  CHECK_ERROR(relu(x, "CPU:5"), invalid_argument, "no device /device:CPU:5");
  CHECK_ERROR(context.execute("Relu", {x, x}), invalid_argument, "Relu takes 1 inputs, not 2");
  CHECK_ERROR(x + context.tensor({1}), invalid_argument, "input 'y' is int32");
  CHECK_ERROR(context.execute("Relu", {x}, {{"slope", 1}}), invalid_argument,
              "no attribute 'slope'");
  CHECK_ERROR(context.execute("Relu", {x}, {{"T", DType::int32}}), invalid_argument,
              "(Relu): attribute 'T' is int32, but input 'features' is float32");
  CHECK_ERROR(context.execute("Relu", {x}, {{"Tnew", DType::int32}}), invalid_argument,
              "Relu has no attribute 'Tnew'");
  CHECK_ERROR(context.execute("Frobnicate", {x}), not_found, "'Frobnicate'");
  CHECK_ERROR(context.tensor({4}) / 2, not_found, "int32 is not supported");
  CHECK_ERROR(sqrt(context.tensor({4})), invalid_argument, "got int32 from input 'x'");
}

TEST_CASE("soft placement ignores a type and an index that lead nowhere") {
  const Context context({.soft_placement = true});
  CHECK_SAME(negative(context.tensor({1.0F}), "TPU:3").get(), floats({-1}));
  CHECK_ERROR(negative(context.tensor({1}), "/job:other/CPU:0"), invalid_argument, "no device");
}

TEST_CASE("each placement policy treats an input on another device in its way") {
  std::vector<std::string> warnings;
  const Context context(three_cpus(),
                        {.warn = [&](const std::string& text) { warnings.push_back(text); }});
  const TensorHandle real = context.tensor({1.0F}, "CPU:1");
  const TensorHandle whole = context.tensor({1}, "CPU:1");
  const auto under = [&](PlacementPolicy policy, const TensorHandle& x) {
    const Scope scope(context, {.device = "CPU:0", .placement = policy});
    return (x * 2).device();
  };
  CHECK(context.placement_policy() == PlacementPolicy::silent);
  CHECK(under(PlacementPolicy::silent, real) == cpu(0));
  CHECK(under(PlacementPolicy::silent_for_int32, whole) == cpu(0));
  CHECK_ERROR(under(PlacementPolicy::silent_for_int32, real), invalid_argument, "is on " + cpu(1));
  CHECK_ERROR(under(PlacementPolicy::explicit_only, whole), invalid_argument, "is on " + cpu(1));
  CHECK(warnings.empty());
  CHECK(under(PlacementPolicy::warn, real) == cpu(0));
  REQUIRE(warnings.size() == 1);
  CHECK(warnings[0].find("its input 0 is on " + cpu(1)) != std::string::npos);

  const Scope strict(context, {.placement = PlacementPolicy::explicit_only});
  CHECK(sum(real.to("CPU:2"), {0}, false, "CPU:2").item<float>() == 1);
}

TEST_CASE("a policy holds for one thread and one context, within its scope") {
  const Context context;
  const Context other(context.environment());
  const auto policies = [](const Context& of) {
    return std::pair(of.placement_policy(), of.mirroring_policy());
  };
  const auto defaults = policies(context);
  {
    const Scope outer(context, {.placement = PlacementPolicy::warn});
    const Scope inner(context, {.mirroring = MirroringPolicy::all});
    CHECK(policies(context) == std::pair(PlacementPolicy::warn, MirroringPolicy::all));
    CHECK(policies(other) == defaults);
    CHECK(std::async(std::launch::async, [&] { return policies(context); }).get() == defaults);
  }
  CHECK(policies(context) == std::pair(PlacementPolicy::silent, MirroringPolicy::none));
}

TEST_CASE("a copy to a local device is not mirrored") {
  const Context context(three_cpus(), {.placement = PlacementPolicy::explicit_only,
                                       .mirroring = MirroringPolicy::all});
  const TensorHandle x = context.tensor({1}, "CPU:1");
  CHECK(x.to("CPU:2").device() == cpu(2));
  CHECK_ERROR(negative(x, "CPU:2"), invalid_argument, "is on " + cpu(1));
}

TEST_CASE("work that the application's pool refuses is still done") {
  const auto refuse = [](const std::function<void()>&) { throw std::runtime_error("it is full"); };
  Context context(Environment({.compute_pool = refuse}), {.mode = Executor::Mode::async});
  CHECK(tally(context).item<int>() == 1);
  context.sync();
}

TEST_CASE("an environment can borrow the application's threads") {
  std::mutex mutex;
  std::deque<std::function<void()>> tasks;
  const Context context(Environment({.compute_pool =
                                         [&](std::function<void()> task) {
                                           const std::scoped_lock lock(mutex);
                                           tasks.push_back(std::move(task));
                                         }}),
                        {.mode = Executor::Mode::async});
  const TensorHandle count = tally(context);
  CHECK_ERROR(count.get({.timeout = 20ms}), deadline_exceeded, "");
  wait_until([&] {
    std::unique_lock lock(mutex);
    const auto ready = std::exchange(tasks, {});
    lock.unlock();
    for (const auto& task : ready) task();
    return count.is_ready();
  });
  CHECK(count.item<int>() == 1);
}

}  // namespace
}  // namespace troupe::test
