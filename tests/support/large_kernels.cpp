#include "tests/support/large_kernels.hpp"

#include <cmath>

#include "tests/support/check.hpp"

namespace troupe::test {
namespace {

constexpr std::int64_t rows = 2503;
constexpr std::int64_t columns = 131;

Tensor tabulate(std::int64_t height, std::int64_t width,
                const std::function<double(std::int64_t, std::int64_t)>& element) {
  std::vector<float> values;
  for (std::int64_t i = 0; i < height; ++i) {
    for (std::int64_t j = 0; j < width; ++j) values.push_back(static_cast<float>(element(i, j)));
  }
  return floats(values, {height, width});
}

double entry(const Tensor& matrix, std::int64_t i, std::int64_t j) {
  return static_cast<const float*>(matrix.data())[(i * matrix.shape()[1]) + j];
}

double sum(std::int64_t count, const std::function<double(std::int64_t)>& term) {
  double total = 0;
  for (std::int64_t i = 0; i < count; ++i) total += term(i);
  return total;
}

}  // namespace

void check_large_elementwise(GraphRunner& runner) {
  // A row of 64 repeats within a tile, and one of 131 does not.
  for (const std::int64_t width : {columns, std::int64_t{64}}) {
    const Tensor x = noise({rows, width});
    const Tensor row = noise({1, width}, 2);
    const Tensor column = noise({rows, 1}, 3);
    Graph graph;
    const Value shifted =
        graph.add({"shift", "AddV2", {graph.add_parameter("x"), graph.add_parameter("row")}});
    const Value scaled = graph.add({"scale", "Mul", {shifted, graph.add_parameter("column")}});
    graph.results = {graph.add({"bend", "Tanh", {scaled}}), shifted};
    const auto outputs = runner.call(graph, {x, row, column});
    const auto shift = [&](auto i, auto j) { return entry(x, i, j) + entry(row, 0, j); };
    const auto bend = [&](auto i, auto j) { return std::tanh(shift(i, j) * entry(column, i, 0)); };
    CHECK_CLOSE(outputs[0], tabulate(rows, width, bend), 1e-6);
    CHECK_SAME(outputs[1], tabulate(rows, width, shift));
  }
}

void check_large_reductions(GraphRunner& runner) {
  const Tensor x = noise({rows, columns});
  const auto reduce = [&](const char* op, const std::vector<int>& axes) {
    return runner.op(op, {x, ints(axes)}, {{"keep_dims", true}});
  };
  const auto down = [&](auto, auto j) { return sum(rows, [&](auto i) { return entry(x, i, j); }); };
  const auto across = [&](auto i, auto) {
    return sum(columns, [&](auto j) { return entry(x, i, j); }) / columns;
  };
  CHECK_CLOSE(reduce("Sum", {0}), tabulate(1, columns, down), 1e-4);
  CHECK_CLOSE(reduce("Mean", {1}), tabulate(rows, 1, across), 1e-6);
  CHECK_SAME(reduce("Max", {0, 1}), floats({std::ranges::max(x.values<float>())}, {1, 1}));

  const auto exp = [&](auto i, auto j) { return std::exp(entry(x, i, j)); };
  const Tensor totals = tabulate(
      rows, 1, [&](auto i, auto) { return sum(columns, [&](auto j) { return exp(i, j); }); });
  const auto share = [&](auto i, auto j) { return exp(i, j) / entry(totals, i, 0); };
  CHECK_CLOSE(runner.op("Softmax", {x}), tabulate(rows, columns, share), 1e-7);
}

void check_large_rearrangements(GraphRunner& runner) {
  const Tensor x = noise({rows, columns});
  CHECK_SAME(runner.op("Transpose", {x, ints({1, 0})}),
             tabulate(columns, rows, [&](auto i, auto j) { return entry(x, j, i); }));
  CHECK_SAME(runner.op("Pad", {x, ints({1, 0, 0, 2}, {2, 2})}),
             tabulate(rows + 1, columns + 2, [&](auto i, auto j) {
               return i > 0 && j < columns ? entry(x, i - 1, j) : 0;
             }));
}

void check_large_product(GraphRunner& runner) {
  constexpr std::int64_t width = 37;
  const Tensor a = noise({rows, columns});
  const Tensor b = noise({width, columns}, 2);
  const auto product = [&](auto i, auto j) {
    return sum(columns, [&](auto k) { return entry(a, i, k) * entry(b, j, k); });
  };
  CHECK_CLOSE(runner.op("MatMul", {a, b}, {{"transpose_b", true}}), tabulate(rows, width, product),
              1e-5);
}

}  // namespace troupe::test
