// Graphs, memory and DLPack. These run twice: on a GPU if there is one, and on the emulator.

#include <dlpack/dlpack.h>

#include <future>
#include <troupe/troupe.hpp>

#include "devices/cuda/runtime/event.hpp"
#include "devices/plan/compile/graph_capture.hpp"
#include "tests/devices/cuda/gpu_support.hpp"

namespace troupe::test {
namespace {

constexpr std::size_t mebibyte = std::size_t{1} << 20;

std::vector<Tensor> operands(unsigned seed, std::int64_t rows = 5) {
  return {noise({rows, 3}, seed), noise({3, 3}, seed + 1000)};
}

std::int64_t replays_of(const BoundFunction& function, const std::vector<Tensor>& inputs) {
  std::int64_t count = 0;
  const ProgramPtr program = function.bind(inputs).program;
  for (const Program::Part& part : program->parts) {
    if (part.plan->graph_captures) count += part.plan->graph_captures->launch_count();
  }
  return count;
}

TEST_CASE("from its second call on, a plan launches its CUDA graph on the new arguments") {
  GraphRunner runner(find_local_devices(1));
  GraphRunner host;
  const auto function = runner.callable(products());
  for (unsigned call = 0; call < 5; ++call) {
    CHECK_CLOSE(runner.call(function, operands(call))[0], host.call(products(), operands(call))[0],
                1e-4);
    CHECK(replays_of(*function, operands(call)) == call);
  }
}

TEST_CASE("values survive between the captured segments of a plan") {
  Graph graph;
  const Value x = graph.add_parameter("x");
  const Value w = graph.add_parameter("w");
  const Value kept = graph.add({"kept", "MatMul", {x, w}});
  const Value sent = add_products(graph, kept, w);
  const Value back =
      graph.add({.name = "detour", .op = "Neg", .inputs = {sent}, .device = "CPU:0"});
  const Value sum = graph.add({"sum", "AddV2", {add_products(graph, back, w), kept}});
  graph.results = {graph.add({"again", "Sub", {sum, sent}}), sent};

  GraphRunner runner(find_local_devices(1));
  GraphRunner host;
  const auto function = runner.callable(graph);
  for (unsigned call = 0; call < 3; ++call) {
    const std::vector<Tensor> got = runner.call(function, operands(call));
    const std::vector<Tensor> wanted = host.call(graph, operands(call));
    CHECK_CLOSE(got[0], wanted[0], 1e-4);
    CHECK_CLOSE(got[1], wanted[1], 1e-4);
  }
  CHECK(replays_of(*function, operands(0)) == 4);
}

TEST_CASE("concurrent callers' graph launches keep their results and lose no update") {
  const Context context;
  const Variable total = context.variable(Tensor{{0.0F, 0.0F}}, "GPU:0");
  const TensorHandle twice = context.tensor({{2.0F, 0.0F}, {0.0F, 2.0F}}, "GPU:0");
  const auto scale = [&](TensorHandle x) {
    for (int i = 0; i < 8; ++i) x = matmul(x, twice);
    return x;
  };
  const GraphFunction pure = context.trace("pure", [&](const TensorHandle& x) { return scale(x); });
  const GraphFunction count =
      context.trace("count", [&](const TensorHandle& x) { total.assign_add(scale(x)); });
  const auto call = [&](float own) {
    Handles results;
    for (int i = 0; i < 20; ++i) {
      results.push_back(pure({Tensor{{own, static_cast<float>(i)}}})[0]);
      count({Tensor{{1.0F, own}}});
    }
    return results;
  };
  std::vector<std::future<Handles>> callers;
  for (int own = 0; own < 6; ++own) callers.push_back(std::async(std::launch::async, call, own));
  for (int own = 0; own < 6; ++own) {
    const Handles results = callers[own].get();
    for (int i = 0; i < 20; ++i) {
      CHECK_SAME(results[i].get(), floats({256.0F * own, 256.0F * i}, {1, 2}));
    }
  }
  CHECK_SAME(total.read().get(), floats({256 * 20 * 6, 256 * 20 * 15}, {1, 2}));
}

TEST_CASE("a capture that a kernel invalidates gives no graph, and leaves the stream usable") {
  const DevicePtr gpu = find_local_devices(1).back();
  cuda::Stream& stream = stream_of(*gpu);
  const Tensor source = gpu->adopt(floats({1, 2, 3}));
  const auto target = gpu->allocate(source.byte_size());
  const std::array copies{ByteCopy{source.data(), target->data(), source.byte_size()}};
  gpu->enter(1, [&] {
    CHECK(!stream.capture([&] { stream.allocate(4); }));
    CHECK(!stream.capture([&] { cudaStreamSynchronize(stream.handle()); }));
    const auto captured = stream.capture([&] { stream.copy(copies); });
    REQUIRE(captured.get() != nullptr);
    captured->launch();
  });
  CHECK_SAME(to_host(Buffer::view(target, type_of(source))), floats({1, 2, 3}));
}

TEST_CASE("one launch makes many copies of any sizes") {
  const DevicePtr gpu = find_local_devices(1).back();
  std::vector<Tensor> sources;
  std::vector<Tensor> targets;
  std::vector<ByteCopy> copies;
  for (int i = 0; i < 70; ++i) {
    const Tensor& source = sources.emplace_back(gpu->adopt(noise({i * 37 % 23}, i + 1)));
    const auto target = gpu->allocate(source.byte_size());
    copies.push_back({source.data(), target->data(), source.byte_size()});
    targets.push_back(Buffer::view(target, type_of(source)));
  }
  gpu->enter(1, [&] { gpu->stream()->copy(copies); });
  for (int i = 0; i < 70; ++i) CHECK_SAME(to_host(targets[i]), noise({i * 37 % 23}, i + 1));
}

TEST_CASE("a call beyond the GPU's memory limit is refused, and a small one then succeeds") {
  const Context context(Environment({.gpu_memory_limit = 8 * mebibyte}));
  CHECK(stream_of(context).spare_bytes() == 8 * mebibyte);
  const TensorHandle column = context.tensor(noise({2048, 1}), "GPU:0");
  CHECK_ERROR(column * reshape(column, {1, 2048}), resource_exhausted, "its limit is 8388608");
  CHECK_ERROR(context.tensor(noise({2048, 2048}), "GPU:0"), resource_exhausted, "its limit");
  CHECK_SAME((context.tensor({1.0F, 2.0F}, "GPU:0") * 2).get(), floats({2, 4}));
  for (int i = 0; i < 8; ++i) CHECK_NOTHROW(context.tensor(noise({1024, 1500}), "GPU:0"));
}

TEST_CASE("cached blocks and captured graphs are evicted when memory is short") {
  const Devices devices = find_local_devices(1, 1, 64 * mebibyte);
  GraphRunner runner(devices);
  const auto function = runner.callable(products());
  const std::vector<Tensor> inputs = operands(1, 10'000);
  const Tensor first = runner.call(function, inputs)[0];
  runner.call(function, inputs);
  CHECK(devices.back()->stream()->spare_bytes() < 64 * mebibyte);
  CHECK_NOTHROW(devices.back()->allocate(64 * mebibyte));
  for (int i = 0; i < 4; ++i) CHECK_CLOSE(runner.call(function, inputs)[0], first, 1e-5);
  CHECK(replays_of(*function, inputs) == 3);
}

/// Floats on the GPU that belong to another library, which has a stream of its own.
struct ExternalArray {
  explicit ExternalArray(const Tensor& values) : length(values.shape()[0]) {
    cuda::check(cudaMalloc(&memory, values.byte_size()), "allocate");
    cuda::check(cudaMallocHost(&pinned, values.byte_size()), "allocate");
    std::memcpy(pinned, values.data(), values.byte_size());
    cudaMemcpyAsync(memory, pinned, values.byte_size(), cudaMemcpyHostToDevice, stream.get());
    managed = {.dl_tensor = {memory, {kDLCUDA, 0}, 1, {kDLFloat, 32, 1}, &length},
               .manager_ctx = this,
               .deleter = [](DLManagedTensor* self) {
                 ++static_cast<ExternalArray*>(self->manager_ctx)->deletions;
               }};
  }
  ExternalArray(const ExternalArray&) = delete;
  ExternalArray& operator=(const ExternalArray&) = delete;
  ~ExternalArray() {
    cudaFree(memory);
    cudaFreeHost(pinned);
  }

  bool is_deleted() const {
    return poll_until(TimePoint::clock::now() + std::chrono::seconds(30),
                      [&] { return deletions == 1; });
  }

  cuda::OwnedStream stream = cuda::make_stream();
  void* memory = nullptr;
  void* pinned = nullptr;
  std::int64_t length;
  DLManagedTensor managed{};
  std::atomic<int> deletions = 0;
};

TEST_CASE("DLPack takes and gives the GPU's memory in place, in the order of both streams") {
  ExternalArray foreign(floats({1, 2, 3}));
  const Context context;
  DLManagedTensor* doubled = nullptr;
  {
    const TensorHandle x = from_dlpack(context, &foreign.managed, foreign.stream.get());
    CHECK(x.device().ends_with("GPU:0"));
    doubled = to_dlpack(x + x, foreign.stream.get());
    DLManagedTensor* same = to_dlpack(x);
    CHECK(same->dl_tensor.data == foreign.memory);
    same->deleter(same);
    CHECK(foreign.deletions == 0);
  }
  CHECK(doubled->dl_tensor.device.device_type == kDLCUDA);
  cudaMemcpyAsync(foreign.pinned, doubled->dl_tensor.data, 3 * sizeof(float),
                  cudaMemcpyDeviceToHost, foreign.stream.get());
  doubled->deleter(doubled);
  // This takes the memory that was given back, and must not overtake the copy.
  CHECK_SAME(negative(context.tensor({7.0F, 8.0F, 9.0F}, "GPU:0")).get(), floats({-7, -8, -9}));
  cudaStreamSynchronize(foreign.stream.get());
  CHECK_SAME(Tensor::borrow(foreign.pinned, DType::float32, {3}), floats({2, 4, 6}));
  CHECK(foreign.is_deleted());
}

TEST_CASE("DLPack copies a misaligned tensor on the GPU, and refuses what it cannot read") {
  ExternalArray foreign(floats({1, 2, 3, 4}));
  const Context context;
  DLTensor& described = foreign.managed.dl_tensor;
  const auto take = [&] { return from_dlpack(context, &foreign.managed, foreign.stream.get()); };
  std::int64_t stride = 2;
  foreign.length = 2;
  SUBCASE("misaligned") {
    described.byte_offset = sizeof(float);
    CHECK_SAME(negative(take()).get(), floats({-2, -3}));
  }
  SUBCASE("strided") {
    described.strides = &stride;
    CHECK_ERROR(take(), invalid_argument, "make it contiguous");
  }
  SUBCASE("on another GPU") {
    described.device.device_id = 99;
    CHECK_ERROR(take(), invalid_argument, "there is no device");
  }
  SUBCASE("on the host") {
    described.data = &stride;
    CHECK_ERROR(take(), invalid_argument, "not in the memory of GPU:0");
  }
  CHECK(foreign.is_deleted());
}

}  // namespace
}  // namespace troupe::test
