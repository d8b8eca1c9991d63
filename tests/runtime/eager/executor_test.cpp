#include <future>
#include <semaphore>
#include <thread>

#include "tests/support/test_ops.hpp"

namespace troupe::test {
namespace {

struct Async {
  /// Fails, because the shapes do not broadcast.
  TensorHandle failing() const { return x + context.tensor({1.0F, 2.0F, 3.0F}); }

  Context context{{.mode = Executor::Mode::async}};
  TensorHandle x = context.tensor({1.0F, 2.0F});
};

TEST_CASE("a sync op runs inline, and its failure does not persist") {
  Context context;
  const Variable v = context.variable(1);
  CHECK_ERROR(floor_divide(v, 0), invalid_argument, "division by zero");
  v.assign_add(1);
  CHECK(tally(context).is_ready());
  CHECK(v.read().item<int>() == 2);
  context.sync();
}

TEST_CASE_FIXTURE(Async, "async ops return pending handles, and start in order") {
  const Variable v = context.variable(1);
  const Gate gate(context);
  Handles seen;
  for (int i = 0; i < 600; ++i) {
    v.assign(v * 3 % 1009);
    seen.push_back(v.read());
  }
  const TensorHandle last = gate.value() * 2 + x;
  CHECK_FALSE(seen[0].is_ready());
  CHECK_ERROR(last.get({.timeout = 10ms}), deadline_exceeded, "");
  gate.open(Tensor::scalar(5.0F));
  CHECK_SAME(last.get(), floats({11, 12}));
  int expected = 1;
  for (const TensorHandle& value : seen)
    CHECK(value.item<int>() == (expected = expected * 3 % 1009));
}

TEST_CASE("an executor is chosen for one thread, and the default can be chosen back") {
  const Context context;
  const Executor queue(context, Executor::Mode::async);
  const Scope scope(context, {.executor = &queue});
  const Gate gate(context);
  const TensorHandle queued = tally(context);
  CHECK_FALSE(queued.is_ready());
  CHECK(std::async(std::launch::async, [&] { return tally(context).is_ready(); }).get());
  const Scope back(context, {.executor = &context.default_executor()});
  CHECK(tally(context).is_ready());
  gate.open();
  // It waits for the input from the other executor.
  CHECK((queued + 1).item<int>() == 2);
}

TEST_CASE("an executor finishes its ops when it is shut down or dropped") {
  const Context context;
  std::optional<Executor> queue(std::in_place, context, Executor::Mode::async);
  const Scope scope(context, {.executor = &*queue});
  const Gate gate(context);
  const TensorHandle queued = tally(context);
  SUBCASE("shut down") {
    CHECK_ERROR(queue->shut_down({.timeout = 5ms}), deadline_exceeded, "");
  }
  SUBCASE("dropped") {
    queue.reset();
  }
  CHECK_ERROR(tally(context), failed_precondition, "shut down");
  gate.open();
  CHECK(queued.item<int>() == 1);
}

TEST_CASE_FIXTURE(Async, "a failure reaches the ops that depend on it, and their errors name it") {
  // An idle executor and a busy one take different paths.
  std::optional<Gate> gate;
  SUBCASE("idle") {}
  SUBCASE("busy") {
    gate.emplace(context);
  }
  const TensorHandle a = failing();
  const TensorHandle b = relu(a * 2);
  const TensorHandle c = x * 2;
  if (gate) gate->open();
  const std::string cause = "node 'AddV2' (AddV2): shapes [2] and [3] do not broadcast";
  CHECK(error_of([&] { a.get(); }) == "InvalidArgument: " + cause);
  CHECK(error_of([&] { b.get(); }) == "InvalidArgument: it depends on an op that failed: " + cause);
  CHECK_SAME(c.get(), floats({2, 4}));
  CHECK_ERROR(context.sync(), invalid_argument, cause);
  context.sync();
  CHECK_ERROR(b.shape(), invalid_argument, cause);
}

TEST_CASE_FIXTURE(Async, "ops with side effects fail until a sync has reported the failure") {
  const Variable v = context.variable(0);
  v.assign_add(1);
  failing();
  v.assign_add(10);
  CHECK_ERROR(tally(context).get(), invalid_argument, "an earlier call failed");
  CHECK(v.read().item<int>() == 1);
  CHECK_ERROR(context.default_executor().sync(), invalid_argument, "do not broadcast");
  v.assign_add(100);
  CHECK(v.read().item<int>() == 101);
}

TEST_CASE_FIXTURE(Async,
                  "an inexpensive op with side effects fails too, though the queue is idle") {
  const TensorHandle shape = context.tensor({2});
  const auto draw = [&] {
    return context.execute("RandomUniform", {shape}, {{"dtype", DType::float32}})[0].get();
  };
  CHECK(draw().shape() == Shape{2});
  CHECK_ERROR(failing().get(), invalid_argument, "do not broadcast");
  for (int i = 0; i < 100; ++i) CHECK_ERROR(draw(), invalid_argument, "an earlier call failed");
}

TEST_CASE_FIXTURE(Async, "handles that are dropped unread leak nothing") {
  const std::array data{1.0F, 2.0F};
  std::atomic<int> releases = 0;
  const Gate gate(context);
  {
    const TensorHandle input =
        Tensor::borrow(data.data(), DType::float32, {2}, [&] { ++releases; });
    reshape(input + x, {5});
    context.execute("Identity", {input});
  }
  CHECK(releases == 0);
  gate.open();
  CHECK_ERROR(context.sync(), invalid_argument, "cannot reshape");
  CHECK(releases == 1);
}

TEST_CASE_FIXTURE(Async, "a queued op ends at its own deadline or stop, while it is still queued") {
  const Variable v = context.variable(0);
  const Gate gate(context);
  v.assign_add(1);
  const std::stop_source source;
  const TensorHandle late = context.execute("Neg", {x}, {}, {.timeout = 10ms})[0];
  const TensorHandle stopped = context.execute("Neg", {x}, {}, {.stop = source.get_token()})[0];
  v.assign_add(10);
  CHECK_ERROR(late.get(), deadline_exceeded, "the calls before it");
  source.request_stop();
  CHECK_ERROR(stopped.get(), cancelled, "");
  CHECK_ERROR(gate.value().get({.stop = source.get_token()}), cancelled, "");
  gate.open();
  // Their failures affect only what came after them.
  CHECK(v.read().item<int>() == 1);
}

TEST_CASE_FIXTURE(Async, "a full queue makes its caller wait") {
  const Gate gate(context);
  TensorHandle total = x;
  for (int i = 1; i < 4096; ++i) total = total + 1;
  CHECK_ERROR(context.execute("Neg", {x}, {}, {.timeout = 10ms}), deadline_exceeded,
              "ops before it");
  const std::jthread opener([&] { gate.open(); });
  for (int i = 0; i < 10'000; ++i) total = total + 1;
  CHECK_SAME(total.get(), floats({14096, 14097}));
}

TEST_CASE("a queued call that runs alone gets all of its device's threads") {
  static std::binary_semaphore resume{0};
  register_op({.name = "WaitForTest",
               .inputs = 0,
               .has_side_effects = true,
               .shape_rule = [](auto&&, auto&&) { return CustomOp::Types{{DType::int32, {}}}; },
               .kernel = [](const KernelContext&) { std::ignore = resume.try_acquire_for(1min); }});
  Context context(Environment({.threads = 2}), {.mode = Executor::Mode::async});
  const TensorHandle matrix = context.tensor(noise({512, 512}));
  const GraphFunction function = context.trace("wide", [&](const TensorHandle& x) {
    context.execute("WaitForTest", {});
    return matmul(x, x);
  });
  function({matrix});
  const Observer observer(context.environment());
  wait_until([&] {
    return std::ranges::any_of(observer.report().actors, [](const NodeReport::Actor& actor) {
      return actor.state == "CPU:0, 2 of 2 threads busy";
    });
  });
  resume.release();
  context.sync();
}

TEST_CASE("threads that share an executor lose no op and no update") {
  for (const auto mode : {Executor::Mode::sync, Executor::Mode::async}) {
    Context context({.mode = mode, .kernel_cache_size = 4});
    const Variable count = context.variable(0);
    const GraphFunction twice = context.trace("twice", [&] { count.assign(count + 2); });
    std::vector<std::future<int>> totals;
    for (int thread = 0; thread < 6; ++thread) {
      totals.push_back(std::async(std::launch::async, [&, thread] {
        TensorHandle total = context.tensor(ints(std::vector(thread + 1, 0)));
        for (int i = 0; i < 150; ++i) {
          total = total + 1;
          count.assign_add(1);
          twice({});
        }
        return max(total).item<int>();
      }));
    }
    for (auto& total : totals) CHECK(total.get() == 150);
    context.sync();
    CHECK(count.read().item<int>() == 6 * 150 * 3);
  }
}

TEST_CASE("destroying a context resolves every pending handle") {
  std::optional<Context> context(ContextOptions{.mode = Executor::Mode::async});
  const TensorHandle ready = context->tensor({1}) + 1;
  const Executor second(*context, Executor::Mode::async);
  Handles pending = endless(*context)({}, {.executor = &second});
  pending.push_back(Gate(*context).value());
  pending.push_back(tally(*context));
  auto waiter = std::async(std::launch::async, [&] { return error_of([&] { pending[1].get(); }); });
  context.reset();
  CHECK(waiter.get().starts_with("Cancelled"));
  for (const TensorHandle& handle : pending) CHECK_ERROR(handle.get(), cancelled, "");
  CHECK_ERROR(second.sync(), cancelled, "");
  CHECK(ready.item<int>() == 2);
}

}  // namespace
}  // namespace troupe::test
