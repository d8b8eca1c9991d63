// What the tables of small cases cannot show: precision, messages, and tensors of many tiles.
#include <cmath>
#include <numeric>

#include "tests/support/check.hpp"
#include "tests/support/graph_runner.hpp"

namespace troupe::test {
namespace {

template <class T, class Element>
Tensor tabulate(const Shape& shape, const Element& element) {
  return Tensor::build(dtype_of<T>(), shape, [&](void* memory) {
    for (std::int64_t i = 0; i < shape.elements(); ++i) {
      static_cast<T*>(memory)[i] = static_cast<T>(element(i));
    }
  });
}

TEST_CASE("vectorised functions keep their relative precision over their range") {
  struct Sweep {
    std::string op;
    double (*exact)(double);
    double low;
    double high;
  };
  const std::vector<Sweep> sweeps{
      {"Erf", std::erf, -5, 5},
      {"Erfc", std::erfc, -5, 8.5},
      {"Log", std::log, 1e-3, 50},
      {"Log1p", std::log1p, -0.999, 3},
      {"Sin", std::sin, -3, 3},
      {"Cos", std::cos, -1.5, 1.5},
      {"Sigmoid", [](double x) { return 1 / (1 + std::exp(-x)); }, -87, 100},
      {"Softplus", [](double x) { return std::log1p(std::exp(x)); }, -80, 80},
  };
  constexpr std::int64_t count = 20'001;
  GraphRunner runner;
  for (const Sweep& sweep : sweeps) {
    const Tensor x = tabulate<float>(
        {count}, [&](auto i) { return sweep.low + ((sweep.high - sweep.low) * i / count); });
    const Tensor y = runner.op(sweep.op, {x});
    const auto ratio = [&](auto i) {
      return y.values<float>()[i] / sweep.exact(x.values<float>()[i]);
    };
    // Without fused multiply-adds, Erfc cannot make up for the rounding of its square.
    const double tolerance = sweep.op == "Erfc" ? 5e-6 : 1e-6;
    INFO(sweep.op);
    CHECK_CLOSE(tabulate<double>({count}, ratio), tabulate<double>({count}, [](auto) { return 1; }),
                tolerance);
  }
}

TEST_CASE("kernels for other dtypes than float32 are right on large tensors") {
  constexpr std::int64_t rows = 1301;
  constexpr std::int64_t width = 131;
  const Shape shape{rows, width};
  const auto entry = [](std::int64_t i) { return i * 7 % 101; };
  const Tensor x = tabulate<std::int8_t>(shape, entry);
  const Tensor row = tabulate<std::int8_t>({width}, [](auto i) { return i % 90; });
  const auto is_less = [&](auto i) { return entry(i) < i % width % 90; };
  GraphRunner runner;
  const auto cast = [&](const Tensor& values, DType dtype) {
    return runner.op("Cast", {values}, {{"DstT", dtype}});
  };

  const Tensor less = runner.op("Less", {x, row});
  CHECK_SAME(less, tabulate<bool>(shape, is_less));
  CHECK_SAME(runner.op("Less", {cast(x, DType::float16), cast(row, DType::float16)}), less);
  CHECK_SAME(runner.op("SelectV2", {less, x, row}), runner.op("Minimum", {x, row}));
  CHECK_SAME(cast(cast(cast(x, DType::complex128), DType::bfloat16), DType::int8), x);

  std::vector<std::int64_t> totals(shape.elements());
  for (std::int64_t i = 0; i < std::ssize(totals); ++i) {
    totals[i] = entry(i) + (i < width ? 0 : totals[i - width]);
  }
  const Tensor wide = cast(x, DType::int64);
  const std::span sums = std::span(totals).last(width);
  CHECK_SAME(runner.op("Cumsum", {wide, Tensor::scalar(0)}), Tensor::from(totals, shape));
  CHECK_SAME(runner.op("Sum", {wide, ints({0})}), Tensor::from(sums));
  CHECK_SAME(runner.op("Sum", {wide, ints({0, 1})}),
             Tensor::scalar(std::reduce(sums.begin(), sums.end())));
  CHECK_SAME(runner.op("Mean", {x, ints({0})}),
             tabulate<std::int8_t>({width}, [&](auto i) { return sums[i] / rows; }));
}

TEST_CASE("a bias on axis 1 stays there when its neighbours are fused") {
  Graph graph;
  const Value x = graph.add_parameter("x");
  const Value bias = graph.add_constant("bias", floats({10, 20}));
  const Value product =
      graph.add({"product",
                 "Conv2D",
                 {x, graph.add_constant("filter", floats({1, 0, 0, 1}, {1, 1, 2, 2}))},
                 {{"strides", Ints{1, 1, 1, 1}}, {"padding", std::string("VALID")}}});
  const Value sum =
      graph.add({"sum", "BiasAdd", {product, bias}, {{"data_format", std::string("NCHW")}}});
  graph.results = {graph.add({"negate", "Neg", {sum}})};
  CHECK_SAME(GraphRunner().call(graph, {floats({1, 2, 3, 4}, {1, 2, 1, 2})})[0],
             floats({-11, -12, -23, -24}, {1, 2, 1, 2}));
}

TEST_CASE("checks run although nothing reads them, and say what they found") {
  Graph graph;
  const Value condition = graph.add_parameter("condition");
  const Value x = graph.add_parameter("x");
  graph.add({"guard",
             "Assert",
             {condition, graph.add_constant("text", Tensor::scalar(std::string("x is"))), x}});
  graph.add({"finite", "CheckNumerics", {x}, {{"message", std::string("the loss")}}});
  graph.results = {x};
  GraphRunner runner;
  const Tensor values = floats({1.5, 2, 3, 4});
  CHECK_SAME(runner.call(graph, {Tensor::scalar(true), values})[0], values);
  CHECK_ERROR(runner.call(graph, {Tensor::scalar(false), values}), invalid_argument,
              "assertion failed: [x is] [1.5 2 3...]");
  CHECK_ERROR(runner.call(graph, {Tensor::scalar(true), floats({1, NAN})}), invalid_argument,
              "the loss: element 1 is NaN");
}

TEST_CASE("a model cannot print to a file") {
  const Scratch scratch;
  Graph graph;
  graph.add({"print",
             "PrintV2",
             {graph.add_parameter("text")},
             {{"output_stream", "file://" + (scratch / "log").string()}}});
  CHECK_ERROR(GraphRunner().call(graph, {Tensor::scalar(std::string("x"))}), unimplemented,
              "may not write");
  CHECK(!std::filesystem::exists(scratch / "log"));
}

}  // namespace
}  // namespace troupe::test
