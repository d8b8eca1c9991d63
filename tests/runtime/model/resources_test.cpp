#include <malloc.h>

#include <ctime>
#include <future>
#include <thread>

#include "tests/support/test_ops.hpp"

namespace troupe::test {
namespace {

std::size_t heap_bytes() {
  const struct mallinfo2 heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

std::ptrdiff_t entries_in(const char* folder) {
  return std::distance(std::filesystem::directory_iterator(folder), {});
}

/// The processor time of all threads while `body` runs, over the time that it takes.
double busy_cores(const std::function<void()>& body) {
  const auto start = std::chrono::steady_clock::now();
  const std::clock_t before = std::clock();
  body();
  const double seconds = static_cast<double>(std::clock() - before) / CLOCKS_PER_SEC;
  return seconds / Timeout(std::chrono::steady_clock::now() - start).count();
}

/// Runs `round(i)` for i up to `count`, and checks that nothing grows after the first quarter.
void check_levels_off(int count, const std::function<void(int)>& round) {
  int i = 0;
  for (; i < count / 4; ++i) round(i);
  const std::size_t heap = heap_bytes();
  const auto descriptors = entries_in("/proc/self/fd");
  const auto threads = entries_in("/proc/self/task");
  for (; i < count; ++i) round(i);
  // An actor that has exited keeps its memory until its last alarm.
  wait_until([&] { return heap_bytes() < heap + (512U << 10U); });
  wait_until([&] { return entries_in("/proc/self/fd") <= descriptors; });
  // The compute threads start on demand, and so do the device's helpers.
  CHECK(entries_in("/proc/self/task") <= threads + 6);
}

TEST_CASE("16 threads call a model while another unloads it") {
  const auto folder = fixture("models/residual");
  const SavedModel saved(folder);
  const NamedTensors inputs{{"x", load_tensor(folder / "x.npy")}};
  const Tensor expected = load_tensor(folder / "y.npy");
  std::optional<Context> context(std::in_place);
  std::optional<Model> model(std::in_place, *context, saved);
  for (const auto& [name, value] : model->variables()) {
    CHECK(value.data() == saved.variables().at(name).data());
  }

  context->collect_metadata(true);
  std::atomic<int> calls = 0;
  std::vector<std::future<std::string>> callers;
  for (int i = 0; i < 16; ++i) {
    callers.push_back(std::async(std::launch::async, [&, predict = model->signature()] {
      return error_of([&] {
        while (difference(predict(inputs).at("output_0"), expected, 1e-6).empty()) ++calls;
      });
    }));
  }
  wait_until([&] { return calls > 100; });
  // It was compiled once, and so its weights were packed once.
  CHECK(context->metadata().graphs.size() == 1);
  model.reset();
  wait_until([&, so_far = calls.load()] { return calls > so_far + 100; });
  context.reset();
  for (auto& caller : callers) CHECK(caller.get().starts_with("Cancelled"));
}

TEST_CASE("one thread keeps one core busy, and an idle context none" *
          doctest::test_suite("measured")) {
  const Context context(Environment({.threads = 1, .cpu_devices = 2}));
  const TensorHandle x = context.tensor(noise({700, 700}));
  const auto multiply = [&](const char* device) {
    for (int i = 0; i < 30; ++i) matmul(x, x, device);
  };
  CHECK(busy_cores([&] {
          const std::jthread other(multiply, "CPU:1");
          multiply("CPU:0");
        }) < 1.15);
  CHECK(busy_cores([] { std::this_thread::sleep_for(1s); }) < 0.01);
}

TEST_CASE("1,000 loads and unloads leak nothing" * doctest::test_suite("measured")) {
  const auto folder = fixture("models/residual");
  const NamedTensors inputs{{"x", load_tensor(folder / "x.npy")}};
  const Environment environment({.threads = 2});
  check_levels_off(1000, [&](int) {
    const Context context(environment);
    Model(context, SavedModel(folder), "CPU").signature().enqueue(inputs).get();
  });
}

TEST_CASE("a node leaks nothing over 1,000 clients" * doctest::test_suite("measured")) {
  const Node node;
  check_levels_off(1000, [&](int) { Context().connect(node.address()); });
}

TEST_CASE("100,000 calls with changing shapes leak nothing" * doctest::test_suite("measured")) {
  const Context context(Environment({.threads = 2}));
  const Scope on_cpu(context, {.device = "CPU"});
  const Function scale = Model(context, SavedModel(fixture("models/basics"))).signature("scale");
  const Tensor rows = noise({64, 3});
  check_levels_off(100'000, [&](int i) {
    // Empty tensors have endless shapes, at no cost in memory.
    relu(context.tensor(floats({}, {0, i})));
    if (i % 10 == 0) scale({{"x", rows.rows(0, i / 10 % 64)}, {"offset", Tensor::scalar(1.0F)}});
  });
  CHECK(context.kernel_cache().size == 1024);
}

}  // namespace
}  // namespace troupe::test
