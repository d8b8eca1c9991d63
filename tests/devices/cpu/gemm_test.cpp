// The fast float32 kernels against the plain float64 ones, on seeded shapes that reach their edges.

#include <algorithm>
#include <cmath>
#include <functional>
#include <random>

#include "devices/cpu/gemm/kernels.hpp"
#include "tests/support/check.hpp"
#include "tests/support/graph_runner.hpp"

namespace troupe::test {
namespace {

class Trial {
 public:
  explicit Trial(unsigned seed) : Trial(seed, 1 + static_cast<int>(seed % 3)) {}
  Trial(unsigned seed, int threads) : random_(seed), runner_(threads) {}

  std::int64_t any(const Ints& choices) { return choices[random_() % choices.size()]; }
  bool flip() { return any({0, 1}) == 1; }

  /// The values are scaled so that sums of `terms` products stay near 1.
  Tensor values(const Shape& shape, std::int64_t terms = 1) {
    const Tensor drawn = noise(shape, random_());
    std::vector scaled(drawn.values<float>().begin(), drawn.values<float>().end());
    for (float& value : scaled) value /= std::sqrt(static_cast<float>(terms));
    return floats(scaled, shape);
  }

  /// A depthwise convolution between others. Returns whether they became one kernel.
  bool check_separable() {
    const Tensor images =
        values({any({1, 2, 3}), any({9, 20, 45}), any({1, 6, 17, 64}), any({3, 8, 16})});
    Shape shape = images.shape();
    std::vector<std::function<Value(Graph&, Value, DType)>> layers;
    const auto add_layer = [&](const char* op, const Shape& filter, std::int64_t stride) {
      const std::int64_t channels = filter[3] == 1 ? filter[2] : filter[3];
      const Attributes window{{"strides", Ints{1, stride, stride, 1}},
                              {"padding", std::string("SAME")}};
      layers.emplace_back([=, weights = values(filter, filter.elements() / channels),
                           bias = values({channels}),
                           has_epilogue = flip()](Graph& graph, Value x, DType dtype) {
        x = graph.add(
            {"layer", op, {x, graph.add_constant("weights", weights.converted(dtype))}, window});
        if (!has_epilogue) return x;
        x = graph.add({"bias", "BiasAdd", {x, graph.add_constant("bias", bias.converted(dtype))}});
        return graph.add({"clamp", "Relu6", {x}});
      });
      shape = {shape[0], (shape[1] + stride - 1) / stride, (shape[2] + stride - 1) / stride,
               channels};
    };
    if (const std::int64_t size = shape[3] == 3 ? 3 : 1; size == 3 || flip()) {
      add_layer("Conv2D", {size, size, shape[3], any({8, 40, 96})}, any({1, 1, 2}));
    }
    add_layer("DepthwiseConv2dNative", {any({1, 3, 3, 5}), any({2, 3, 3, 5}), shape[3], 1},
              any({1, 1, 2, 3}));
    if (flip()) add_layer("Conv2D", {1, 1, shape[3], any({5, 24})}, 1);
    const Tensor residual = values(shape);
    const bool adds = flip();
    const auto network = [&](DType dtype) {
      Graph graph;
      Value x = graph.add_parameter("images");
      const Value skip = graph.add_parameter("residual");
      for (const auto& layer : layers) x = layer(graph, x, dtype);
      graph.results = {adds ? graph.add({"add", "AddV2", {x, skip}}) : x};
      return runner_.callable(graph);
    };
    const std::vector inputs{images, residual};
    const auto fast = network(DType::float32);
    CHECK_CLOSE(runner_.call(fast, inputs)[0].converted(DType::float64),
                runner_.call(network(DType::float64), {images.converted(DType::float64),
                                                       residual.converted(DType::float64)})[0],
                2e-5);
    return fast->bind(inputs).program->parts[0].plan->instructions[0].node.op == "_Separable";
  }

  /// Returns the result's shape. With `has_epilogue`, a bias, a residual and a ReLU6 may follow.
  Shape check(const std::string& op, std::vector<Tensor> operands, const Attributes& attributes,
              bool has_epilogue = false) {
    INFO(op);
    const std::size_t count = operands.size();
    const bool has_constant_weights = flip();
    Shape shape = run(DType::float64, {op, attributes, count}, operands).shape();
    const Node node{op, attributes, count, has_constant_weights, has_epilogue && flip()};
    if (has_epilogue && flip()) operands.push_back(values({shape[shape.rank() - 1]}));
    if (has_epilogue && flip()) operands.push_back(values(shape));
    CHECK_CLOSE(run(DType::float32, node, operands).converted(DType::float64),
                run(DType::float64, node, operands), 2e-5);
    return shape;
  }

 private:
  struct Node {
    std::string op;
    Attributes attributes;
    /// Further operands are added to its result.
    std::size_t inputs;
    bool has_constant_weights = false;
    bool is_clamped = false;
  };

  Tensor run(DType dtype, const Node& node, std::vector<Tensor> operands) {
    Graph graph;
    std::vector<Value> values;
    for (Tensor& operand : operands) {
      const bool is_shape = operand.dtype() == DType::int32;
      if (!is_shape) operand = operand.converted(dtype);
      const Value parameter = graph.add_parameter("input");
      const bool is_constant = is_shape || (values.size() == 1 && node.has_constant_weights);
      values.push_back(is_constant ? graph.add_constant("constant", operand) : parameter);
    }
    Value result =
        graph.add({"op", node.op, {values.begin(), values.begin() + node.inputs}, node.attributes});
    for (std::size_t i = node.inputs; i < values.size(); ++i) {
      result = graph.add({"add", "AddV2", {result, values[i]}});
    }
    graph.results = {node.is_clamped ? graph.add({"clamp", "Relu6", {result}}) : result};
    return runner_.call(graph, operands)[0];
  }

  std::mt19937 random_;
  GraphRunner runner_;
};

Tensor dims_of(const Shape& shape) {
  return ints({shape.begin(), shape.end()});
}

Attributes sliding(Trial& trial, std::int64_t stride) {
  return {{"strides", Ints{1, stride, stride, 1}},
          {"padding", std::string(trial.flip() ? "SAME" : "VALID")}};
}

void check_convolution(Trial& trial, const std::string& op, const Shape& images,
                       const Shape& filter, const Attributes& attributes) {
  INFO(to_string(images), " by ", to_string(filter));
  const std::int64_t taps = filter[0] * filter[1];
  const Shape out = trial.check(op, {trial.values(images), trial.values(filter, taps * filter[2])},
                                attributes, true);
  trial.check(op + "BackpropInput",
              {dims_of(images), trial.values(filter, taps * filter[3]), trial.values(out)},
              attributes);
  trial.check(op + "BackpropFilter",
              {trial.values(images), dims_of(filter), trial.values(out, out.elements(0, 3))},
              attributes);
}

TEST_CASE("matmuls are right at any size, transposed or not, and in batches") {
  for (unsigned seed = 0; seed < 150; ++seed) {
    INFO("seed ", seed);
    Trial trial(seed);
    const std::int64_t rows = trial.any({1, 2, 3, 5, 8, 13, 49, 230});
    const std::int64_t depth = trial.any({1, 3, 18, 131, 700});
    const std::int64_t columns = trial.any({1, 7, 8, 10, 16, 24, 45, 96});
    const auto operand = [&](std::int64_t height, std::int64_t width, bool is_transposed) {
      Ints dims = seed % 4 == 0 ? Ints{trial.any({1, 2}), trial.any({1, 3})} : Ints();
      dims.insert(dims.end(), {is_transposed ? width : height, is_transposed ? height : width});
      return Shape(dims);
    };
    const bool transpose_a = trial.flip();
    const bool transpose_b = trial.flip();
    trial.check("BatchMatMulV2",
                {trial.values(operand(rows, depth, transpose_a)),
                 trial.values(operand(depth, columns, transpose_b), depth)},
                {{"adj_x", transpose_a}, {"adj_y", transpose_b}}, true);
  }
}

TEST_CASE("convolutions and their gradients are right for any window") {
  for (unsigned seed = 0; seed < 40; ++seed) {
    INFO("seed ", seed);
    Trial trial(seed);
    const std::int64_t channels = trial.any({1, 3, 8, 20});
    check_convolution(
        trial, "Conv2D", {trial.any({1, 4}), trial.any({5, 12}), trial.any({7, 26}), channels},
        {trial.any({1, 2, 3, 5}), trial.any({1, 3, 7}), channels, trial.any({5, 8, 24, 32})},
        sliding(trial, trial.any({1, 1, 2, 3})));
  }
}

TEST_CASE("convolutions are right with dilations, groups and any padding") {
  for (unsigned seed = 0; seed < 60; ++seed) {
    INFO("seed ", seed);
    Trial trial(seed);
    const std::int64_t groups = trial.any({1, 1, 3});
    const std::int64_t channels = trial.any({1, 4, 9});
    const auto pad = [&] { return trial.any({0, 1, 2, 5}); };
    const Attributes attributes{
        {"strides", Ints{1, trial.any({1, 2, 4}), trial.any({1, 2, 3}), 1}},
        {"dilations", Ints{1, trial.any({1, 2}), trial.any({1, 2, 3}), 1}},
        {"padding", std::string("EXPLICIT")},
        {"explicit_paddings", Ints{0, 0, pad(), pad(), pad(), pad(), 0, 0}}};
    check_convolution(
        trial, "Conv2D",
        {trial.any({1, 2}), trial.any({7, 12}), trial.any({13, 18}), groups * channels},
        {trial.any({1, 3, 4}), trial.any({1, 2, 5}), channels, groups * trial.any({4, 16, 21})},
        attributes);
  }
}

TEST_CASE("a window that lies wholly in the padding gets its bias and its residual") {
  const Attributes attributes{{"strides", Ints{1, 2, 2, 1}},
                              {"padding", std::string("EXPLICIT")},
                              {"explicit_paddings", Ints{0, 0, 5, 5, 0, 0, 0, 0}}};
  for (unsigned seed = 0; seed < 12; ++seed) {
    Trial trial(seed);
    check_convolution(trial, "Conv2D", {2, 7, 18, 9}, {4, 2, 9, 21}, attributes);
  }
}

TEST_CASE("3×3 convolutions with many channels, which use Winograd's algorithm, are right") {
  for (unsigned seed = 0; seed < 8; ++seed) {
    INFO("seed ", seed);
    Trial trial(seed);
    const std::int64_t channels = trial.any({24, 32});
    const std::int64_t side = seed % 2 == 0 ? 15 : 23;
    check_convolution(trial, "Conv2D", {trial.any({1, 3}), side, side + 3, channels},
                      {3, 3, channels, trial.any({24, 48})}, sliding(trial, 1));
  }
}

TEST_CASE("Winograd convolutions are right with more threads than tiles") {
  Trial trial(0, 64);
  check_convolution(trial, "Conv2D", {1, 16, 16, 64}, {3, 3, 64, 64}, sliding(trial, 1));
}

TEST_CASE("Winograd convolutions are right when each call transforms the filter") {
  Trial trial(0);
  check_convolution(trial, "Conv2D", {1, 33, 34, 72}, {3, 3, 72, 232}, sliding(trial, 1));
  // Its gradients would take seconds in float64.
  trial.check("Conv2D", {trial.values({1, 33, 34, 232}), trial.values({3, 3, 232, 296}, 2088)},
              sliding(trial, 1), true);
}

TEST_CASE("depthwise convolutions and poolings are right at the edges of images") {
  for (unsigned seed = 0; seed < 30; ++seed) {
    INFO("seed ", seed);
    Trial trial(seed);
    const Shape images{trial.any({1, 3}), trial.any({5, 9}), trial.any({5, 18}),
                       trial.any({8, 24})};
    const Shape filter{trial.any({2, 3, 5}), trial.any({1, 3, 3, 5}), images[3], 1};
    Attributes attributes = sliding(trial, trial.any({1, 2}));
    check_convolution(trial, "DepthwiseConv2dNative", images, filter, attributes);

    attributes.set("ksize", Ints{1, filter[0], filter[1], 1});
    // Few distinct values, so that windows have ties.
    std::vector<float> levels(images.elements());
    for (float& level : levels) level = static_cast<float>(trial.any({-2, -1, 0}));
    const Tensor input = floats(levels, images);
    trial.check("AvgPool", {input}, attributes);
    const Shape out = trial.check("MaxPool", {input}, attributes);
    trial.check("MaxPoolGrad", {input, trial.values(out), trial.values(out)}, attributes);
  }
}

TEST_CASE("a NaN passes through a ReLU that is fused into a matmul or a convolution") {
  const Attributes window{{"strides", Ints{1, 1, 1, 1}}, {"padding", std::string("SAME")}};
  Attributes dilated = window;
  dilated.set("dilations", Ints{1, 2, 2, 1});
  for (const char* relu : {"Relu", "Relu6"}) {
    const auto check = [&](const char* op, const Shape& input, const Shape& weights,
                           const Attributes& attributes) {
      Graph graph;
      const Value x = graph.add_parameter("x");
      const Value sums =
          graph.add({"sums", op, {x, graph.add_constant("w", noise(weights))}, attributes});
      graph.results = {graph.add({"relu", relu, {sums}})};
      const Tensor out =
          GraphRunner().call(graph, {floats(std::vector(input.elements(), NAN), input)})[0];
      CHECK_SAME(out, floats(std::vector(out.shape().elements(), NAN), out.shape()));
    };
    check("MatMul", {1, 1}, {1, 19}, {});
    check("Conv2D", {1, 5, 5, 3}, {3, 3, 3, 8}, window);
    check("Conv2D", {1, 5, 5, 3}, {3, 3, 3, 8}, dilated);
    check("DepthwiseConv2dNative", {1, 5, 5, 3}, {3, 3, 3, 2}, window);
  }
}

/// Zeros, but for one element.
Tensor spike(const Shape& shape, std::int64_t position, float value) {
  std::vector<float> values(shape.elements());
  values[position] = value;
  return floats(values, shape);
}

std::int64_t count_nonzero(const Tensor& tensor) {
  return std::ranges::count_if(tensor.values<float>(), [](float x) { return x != 0; });
}

TEST_CASE("an input of a 3×3 convolution or of its gradients reaches only the sums that read it") {
  constexpr std::int64_t side = 24;
  constexpr std::int64_t channels = 32;
  const Shape images{2, side, side, channels};
  const Tensor filter = noise({3, 3, channels, channels});
  const Attributes window{{"strides", Ints{1, 1, 1, 1}}, {"padding", std::string("SAME")}};
  GraphRunner runner;
  for (const float value : {1e6F, NAN}) {
    for (const std::int64_t at : {8, 9, 10, 11}) {
      const Tensor x = spike(images, at * (side + 1) * channels, value);
      CHECK(count_nonzero(runner.op("Conv2D", {x, filter}, window)) == 9 * channels);
      CHECK(count_nonzero(runner.op("Conv2DBackpropInput",
                                    {ints({2, side, side, channels}), filter, x}, window)) ==
            9 * channels);
    }
  }
  // A pixel in a corner is under four of the taps.
  const Tensor gradient =
      runner.op("Conv2DBackpropFilter",
                {spike(images, 0, 1e6F), ints({3, 3, channels, channels}), noise(images)}, window);
  CHECK(count_nonzero(gradient) == 4 * channels);
}

TEST_CASE("fused separable convolutions are right in every band") {
  int fused = 0;
  for (unsigned seed = 0; seed < 90; ++seed) {
    INFO("seed ", seed);
    fused += static_cast<int>(Trial(seed).check_separable());
  }
  CHECK(fused >= (cpu::avx::is_usable() ? 50 : 0));
}

}  // namespace
}  // namespace troupe::test
