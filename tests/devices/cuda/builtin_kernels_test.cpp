// Shapes that are large enough for each way in which a kernel shares out its work.
#include <random>

#include "devices/ops/schema/registry.hpp"
#include "tests/devices/cuda/placed.hpp"

namespace troupe::test {
namespace {

constexpr std::array float_dtypes{DType::float32, DType::float16, DType::bfloat16};

Tensor indices(const Shape& shape, int low, int high) {
  std::mt19937 bits(7);
  std::vector<int> values(shape.elements());
  for (int& value : values) value = low + static_cast<int>(bits() % (high - low));
  return ints(values, shape);
}

/// One unit in the last place of a 16-bit float.
double tolerance_of(DType dtype, double for_float32) {
  if (dtype == DType::float32) return for_float32;
  return dtype == DType::float16 ? 0x1p-10 : 0x1p-7;
}

struct OneOp : Placed {
  /// The op must run on the GPU, and give what the CPU gives. The graph then starts again.
  void check(const std::string& name, const std::vector<Value>& operands, double tolerance = 0,
             const Attributes& attributes = {}) {
    INFO(name, " on ", to_string(type_of(inputs.at(0))));
    const int node = op(name, operands, attributes).node;
    const int outputs = definition_of(name).count_outputs(attributes, operands.size());
    for (int i = 0; i < outputs; ++i) graph.results.push_back({node, i});
    CHECK(ops_of(*program(), false) == Names{name});
    check_as_on_the_cpu(tolerance);
    graph = {};
    inputs.clear();
  }
};

TEST_CASE_FIXTURE(
    OneOp, "reductions and ArgMax match the CPU along rows and columns, in one pass or two") {
  const std::vector<std::pair<Shape, int>> axes{
      {{37, 5}, 1},  {{19, 300}, 1},   {{3, 1100}, 1}, {{2, 20'011}, 1},
      {{9, 700}, 0}, {{2, 90, 41}, 1}, {{300, 10}, 0}, {{2, 4099, 3}, 1}};
  for (const auto& [shape, axis] : axes) {
    for (const DType dtype : float_dtypes) {
      check("Sum", {input(noise(shape).converted(dtype)), scalar(axis)}, tolerance_of(dtype, 1e-4));
    }
    check("Min", {input(noise(shape)), scalar(axis)});
    check("Mean", {input(indices(shape, -500, 900)), scalar(axis)});
    check("ArgMax", {input(noise(shape).converted(DType::bfloat16)), scalar(axis)});
    check("ArgMin", {input(indices(shape, -9, 9)), scalar(axis)});
  }
  check("Mean", {input(noise({600, 3, 40, 5})), ints_constant({0, 2})}, 1e-6);
  check("L2Loss", {input(noise({40'000}))}, 1e-5);
  check("BiasAddGrad", {input(noise({8, 13, 13, 32}))}, 1e-4);
}

TEST_CASE_FIXTURE(OneOp, "cumulative ops carry their totals from tile to tile") {
  for (const bool flag : {false, true}) {
    const Attributes attributes{{"exclusive", flag}, {"reverse", flag}};
    check("Cumsum", {input(indices({3, 5000}, -99, 99)), scalar(1)}, 0, attributes);
    check("Cumsum", {input(noise({2, 2100})), scalar(1)}, 1e-4, attributes);
    check("Cumsum", {input(noise({2, 300, 7})), scalar(1)}, 0, attributes);
  }
}

TEST_CASE_FIXTURE(OneOp,
                  "softmax and cross entropy match the CPU, with a warp or a block for each row") {
  for (const Shape& shape : {Shape{19, 10}, Shape{9, 400}, Shape{3, 1000}, Shape{2, 2500}}) {
    for (const DType dtype : float_dtypes) {
      const Tensor logits = noise(shape).converted(dtype);
      const double tolerance = tolerance_of(dtype, 2e-6);
      check("Softmax", {input(logits)}, tolerance);
      check("LogSoftmax", {input(logits)}, tolerance);
      check("SparseSoftmaxCrossEntropyWithLogits",
            {input(logits), input(indices({shape[0]}, 0, static_cast<int>(shape[1])))}, tolerance);
      const Tensor labels = runner.op("Softmax", {noise(shape, 2).converted(dtype)});
      check("SoftmaxCrossEntropyWithLogits", {input(logits), input(labels)}, tolerance);
    }
  }
}

TEST_CASE_FIXTURE(OneOp, "copies match the CPU when tiled, and in wide and narrow words") {
  for (const DType dtype : {DType::float16, DType::float32, DType::float64}) {
    const auto x = [&](const Shape& shape, unsigned seed = 1) {
      return input(noise(shape, seed).converted(dtype));
    };
    check("Transpose", {x({3, 45, 2, 70}), ints_constant({3, 0, 2, 1})});
    check("Transpose", {x({2, 33, 4, 16}), ints_constant({0, 2, 1, 3})});
    check("ReverseV2", {x({40, 3, 24}), ints_constant({0})});
    check("Slice", {x({50, 64}), ints_constant({3, 2}), ints_constant({45, 60})});
    check("Pad", {x({2, 9, 9, 8}), constant(ints({0, 0, 1, 2, 2, 1, 0, 0}, {4, 2}))});
    check("Split", {scalar(1), x({70, 96})}, 0, {{"num_split", std::int64_t{4}}});
    std::vector<Value> pieces;
    for (int i = 0; i < 26; ++i) pieces.push_back(x({90, i}, i + 1));
    pieces.push_back(scalar(1));
    check("ConcatV2", pieces);
    check("GatherV2", {x({3, 2, 50, 12}), input(indices({3, 40}, 0, 50)), scalar(2)}, 0,
          {{"batch_dims", std::int64_t{1}}});
  }
}

TEST_CASE_FIXTURE(OneOp, "updates of one row apply in their order, so sums have the CPU's bits") {
  check("UnsortedSegmentSum",
        {input(noise({3000, 7})), input(indices({3000}, -1, 60)), scalar(64)});
  for (const char* name : {"TensorScatterUpdate", "TensorScatterSub", "TensorScatterMax"}) {
    check(name,
          {input(noise({9, 9, 5})), input(indices({700, 2}, 0, 9)), input(noise({700, 5}, 2))});
  }
  check("TopKV2", {input(noise({5, 1000}).converted(DType::bfloat16)), scalar(40)});
  check("OneHot",
        {input(indices({30, 7}, -1, 12)), scalar(10), input(Tensor::scalar(2.0F)),
         input(Tensor::scalar(-1.0F))},
        0, {{"axis", std::int64_t{1}}});
}

TEST_CASE_FIXTURE(OneOp, "resizes and random ops match the CPU") {
  const Attributes centres{{"half_pixel_centers", true}};
  for (const char* name : {"ResizeBilinear", "ResizeBicubic", "ResizeNearestNeighbor"}) {
    check(name, {input(noise({2, 17, 23, 3})), ints_constant({40, 11})}, 2e-6, centres);
  }
  check("ResizeBilinearGrad", {input(noise({2, 40, 11, 3})), input(noise({2, 17, 23, 3}))}, 2e-6,
        centres);
  for (const DType dtype : float_dtypes) {
    check("StatelessRandomUniform", {ints_constant({101, 51}), input(ints({3, -4}))}, 0,
          {{"dtype", dtype}});
  }
  check("StatelessRandomNormal", {ints_constant({5001}), input(ints({3, -4}))}, 2e-6);
}

TEST_CASE_FIXTURE(Placed, "each run of a stateful random op draws the CPU's next numbers") {
  graph.results = {op("RandomUniform", {ints_constant({9, 9})}, {{"seed", std::int64_t{5}}})};
  CHECK(ops_of(*program(), false) == Names{"RandomUniform"});
  const auto on_gpu = gpu.callable(graph);
  const auto on_cpu = runner.callable(graph);
  for (int run = 0; run < 4; ++run) CHECK_SAME(gpu.call(on_gpu, {})[0], runner.call(on_cpu, {})[0]);
}

TEST_CASE_FIXTURE(Placed, "an index out of range reads zeros, and writes nothing") {
  const Value table = input(floats({1, 2, 3, 4}, {2, 2}));
  const Value picks =
      input(Tensor::from(std::vector<std::int64_t>{1, -1, 2, (std::int64_t{1} << 32) + 1}));
  const Value rows = op("GatherV2", {table, picks, scalar(0)});
  graph.results = {rows, op("UnsortedSegmentSum", {input(floats({1, 2, 4, 8})), picks, scalar(2)}),
                   op("SparseSoftmaxCrossEntropyWithLogits", {op("ZerosLike", {rows}), picks})};
  const std::vector<Tensor> outputs = gpu.call(graph, inputs);
  CHECK_SAME(outputs[0], floats({3, 4, 0, 0, 0, 0, 0, 0}, {4, 2}));
  CHECK_SAME(outputs[1], floats({0, 1}));
  CHECK_CLOSE(outputs[2], floats({std::log(2.0F), NAN, NAN, NAN}), 1e-6);
}

}  // namespace
}  // namespace troupe::test
