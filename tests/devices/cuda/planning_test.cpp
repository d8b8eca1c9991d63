#include "devices/cuda/codegen/chain_source.hpp"
#include "devices/cuda/codegen/kernel_cache.hpp"
#include "tests/devices/cuda/placed.hpp"
#include "tests/support/random_networks.hpp"

namespace troupe::test {
namespace {

TEST_CASE_FIXTURE(Placed,
                  "casts, comparisons and selects join a chain, which rounds as its ops do") {
  // Their threads take 4, 2 and 1 elements each.
  for (const std::int64_t width : {64, 66, 67}) {
    for (const DType dtype : {DType::float32, DType::float16, DType::bfloat16}) {
      graph = {};
      inputs.clear();
      const auto number = [&](const Shape& shape, unsigned seed) {
        return input(noise(shape, seed).converted(dtype));
      };
      const Value x = op("Cast", {input(noise({5, 103, width}))}, {{"DstT", dtype}});
      const Value y = op("Mul", {op("BiasAdd", {x, number({width}, 2)}), number({103, 1}, 3)});
      const Value is_kept = op("Greater", {y, number({}, 4)});
      graph.results = {op("SelectV2", {is_kept, op("Square", {y}), number({5, 1, width}, 5)}),
                       is_kept};
      CHECK(ops_of(*program(), false) == Names{"_Chain"});
      check_as_on_the_cpu(0);
    }
  }
}

TEST_CASE_FIXTURE(Placed, "the plans for all shapes share one copy of the weights") {
  const Value y = op("MatMul", {input(noise({2, 300})), constant(noise({300, 400}, 2))});
  graph.results = {op("Mul", {y, constant(noise({400}, 3))})};
  const auto function = gpu.callable(graph);
  const Device& device = *function->bind(inputs).program->parts.at(0).plan->device;
  const std::size_t bytes = device.bytes_in_use();
  CHECK(bytes >= sizeof(float) * 300 * 400);
  for (const std::int64_t rows : {1, 3, 50}) function->bind(std::array{noise({rows, 300})});
  CHECK(device.bytes_in_use() == bytes);
}

TEST_CASE_FIXTURE(Placed,
                  "random networks give the same on the GPU, whichever shapes came before") {
  check_random_networks(gpu, 4);
}

TEST_CASE_FIXTURE(Placed, "a chain reads slices and tiles in place, aligned or not") {
  const Value x = input(noise({600, 192}));
  const int halves = op("Split", {scalar(1), x}, {{"num_split", std::int64_t{2}}}).node;
  const Value shifted = op("Slice", {x, ints_constant({0, 3}), ints_constant({600, 96})});
  const Value tiled = op("Tile", {input(noise({600, 1}, 2)), ints_constant({1, 96})});
  const Value reversed = op("ReverseV2", {input(noise({600, 96}, 3)), ints_constant({0, 1})});
  graph.results = {op("AddN", {op("Mul", {{halves, 0}, {halves, 1}}), shifted, tiled, reversed})};
  CHECK(ops_of(*program(), false) == Names{"_Chain"});
  check_as_on_the_cpu(1e-6);
}

TEST_CASE_FIXTURE(Placed, "an integer division stays on the CPU unless it cannot be by zero") {
  const Value x = input(ints({7, -7, 9, 0}, {2, 2}));
  graph.results = {op("FloorDiv", {x, scalar(2)}), op("FloorMod", {x, x})};
  CHECK(ops_of(*program(), false) == Names{"FloorDiv"});
  CHECK_ERROR(gpu.call(graph, inputs), invalid_argument, "division by zero");
}

TEST_CASE_FIXTURE(Placed, "a layer norm is one kernel on the GPU") {
  for (const std::int64_t width : {21, 384, 2100}) {
    graph = {};
    inputs.clear();
    const auto mean = [&](Value of) { return op("Mean", {of, scalar(-1)}, {{"keep_dims", true}}); };
    const Value x = input(noise({3, 3, width}));
    const Value centred = op("Sub", {x, mean(x)});
    const Value spread =
        op("AddV2", {mean(op("Square", {centred})), constant(Tensor::scalar(0.01F))});
    const Value scaled =
        op("Mul", {op("Mul", {centred, op("Rsqrt", {spread})}), constant(noise({width}, 2))});
    graph.results = {op("AddV2", {scaled, constant(noise({width}, 3))})};
    CHECK(ops_of(*program(), false) == Names{"_LayerNorm"});
    check_as_on_the_cpu(2e-6);
  }
}

/// A recurrent layer as Keras writes one: its values are a counter, a state, and two lists.
struct Recurrent : Placed {
  static constexpr int steps = 6;

  Value layer(Value sequence, Value count) {
    const Attributes of_floats{{"element_dtype", DType::float32}};
    Graph test;
    Graph step;
    std::vector<Value> given;
    for (int i = 0; i < 5; ++i) {
      test.add_parameter("value");
      given.push_back(step.add_parameter("value"));
    }
    test.results = {test.add({"more", "Less", {given[0], given[1]}})};
    const Value item = step.add({"item",
                                 "TensorListGetItem",
                                 {given[3], given[0], step.add_constant("shape", ints({2, 8}))},
                                 of_floats});
    const Value mixed =
        step.add({"mix", "MatMul", {given[2], step.add_constant("weights", noise({8, 8}))}});
    const Value state = step.add({"bend", "Tanh", {step.add({"add", "AddV2", {mixed, item}})}});
    step.results = {
        step.add({"next", "AddV2", {given[0], step.add_constant("one", Tensor::scalar(1))}}),
        given[1], state, given[3],
        step.add({"keep", "TensorListSetItem", {given[4], given[0], state}, of_floats})};
    const Value shape = ints_constant({2, 8});
    const Value loop = op("While",
                          {scalar(0), count, input(noise({2, 8}, 2)),
                           op("TensorListFromTensor", {sequence, shape}, of_floats),
                           op("TensorListReserve", {shape, count}, of_floats)},
                          {{"cond", std::make_shared<const Graph>(test)},
                           {"body", std::make_shared<const Graph>(step)}});
    return op("TensorListStack", {{loop.node, 4}, shape}, of_floats);
  }

  Value length_of(Value sequence) {
    return op("GatherV2", {op("Shape", {sequence}), scalar(0), scalar(0)});
  }
};

TEST_CASE_FIXTURE(Recurrent,
                  "loops of known counts are unrolled onto the GPU, with one copy of a weight") {
  const Value first = layer(input(noise({steps, 2, 8})), scalar(steps));
  graph.results = {layer(first, length_of(first))};
  const ProgramPtr made = program();
  CHECK(ops_of(*made, true).empty());
  // The sum is fused into the matmul.
  CHECK(std::ranges::count(ops_of(*made, false), "MatMul") == 2 * steps);
  CHECK(std::ranges::count(ops_of(*made, false), "Tanh") == 2 * steps);
  const auto is_weight = [](const Plan::Storage& storage) {
    return storage.constant.shape() == Shape{8, 8};
  };
  CHECK(std::ranges::count_if(made->parts.at(0).plan->storages, is_weight) == 2);
  check_as_on_the_cpu(1e-5);
}

TEST_CASE_FIXTURE(Recurrent, "a loop whose count is an input stays on the host") {
  graph.results = {layer(input(noise({steps, 2, 8})), input(Tensor::scalar(steps)))};
  CHECK(std::ranges::count(ops_of(*program(), true), "While") == 1);
  check_as_on_the_cpu(1e-5);
}

TEST_CASE_FIXTURE(Recurrent, "a loop that reads beyond its list fails as it does on the CPU") {
  graph.results = {layer(input(noise({steps, 2, 8})), scalar(steps + 1))};
  CHECK(error_of([&] { gpu.call(graph, inputs); }) ==
        error_of([&] { runner.call(graph, inputs); }));
  CHECK_ERROR(gpu.call(graph, inputs), invalid_argument, "item");
}

cuda::ChainSource source_of(Formula formula, const Shape& shape) {
  using cuda::Chain;
  const Chain chain{
      {{DType::float32, whole(shape)}, {DType::float32, broadcast({shape[1]}, shape)}},
      {{Chain::Kind::formula, DType::float32, {0, 1}, formula}},
      {2}};
  return cuda::ChainSource::of(chain, shape.elements());
}

TEST_CASE("a generated kernel serves other sizes, and idle ones make room") {
  const auto stream = std::make_shared<cuda::Stream>(0, CudaOptions(), Promise<>::make());
  const cuda::DeviceGuard current(0);
  cuda::KernelCache cache(2);
  const auto kernel = [&](Formula formula, std::int64_t batch) {
    return cache.find_or_compile(source_of(formula, {batch, 8}).text, stream);
  };
  const auto held = kernel(Formula::add, 2);
  const std::weak_ptr idle = kernel(Formula::subtract, 2);
  for (const Formula formula :
       {Formula::multiply, Formula::divide, Formula::power, Formula::atan2}) {
    kernel(formula, 2);
    CHECK(cache.size() <= 3);
  }
  CHECK(idle.expired());
  CHECK(kernel(Formula::add, 50) == held);
  CHECK(source_of(Formula::add, {7, 120}).text == source_of(Formula::add, {2, 8}).text);
}

}  // namespace
}  // namespace troupe::test
