// One function called with many shapes, against a function that has only ever seen each.

#include "devices/plan/compile/program_cache.hpp"
#include "messages/core/memory_budget.hpp"
#include "tests/support/check.hpp"
#include "tests/support/graph_builder.hpp"
#include "tests/support/random_networks.hpp"

namespace troupe::test {
namespace {

TEST_CASE("random networks give the same for a shape, whichever shapes came before") {
  GraphRunner runner(2);
  check_random_networks(runner, 60);
}

TEST_CASE("a new shape does not compute a large constant of which only the shape is used") {
  Builder f(1);
  const Value zeros =
      f.op("Fill", {f.op("Shape", {f.in[0]}), f.graph.add_constant("", Tensor::scalar(0.F))});
  f.returning({f.op("Reshape", {f.op("Neg", {f.in[0]}), f.op("Shape", {f.op("Tanh", {zeros})})})});
  const GraphRunner runner;
  const auto function = runner.callable(f.graph);
  const Tensor values = noise({100'000});
  function->bind(std::array{values});
  const MemoryBudget::Scope charged(std::make_shared<MemoryBudget>(values.byte_size() / 2));
  const ProgramPtr program = function->bind(std::array{values.rows(0, 90'000)}).program;
  const Plan& plan = *program->parts[0].plan;
  CHECK(plan.types[plan.results[0].type].shape == Shape{90'000});
}

TEST_CASE("a fused kernel is not reused for shapes that change what it would compute") {
  Builder f(1);
  const auto weights = [&](const Shape& shape) {
    return f.graph.add_constant("w", noise(shape, 2));
  };
  std::array<Shape, 2> shapes;
  SUBCASE("more channels make a convolution grouped") {
    const Attributes window{{"strides", Ints{1, 1, 1, 1}}, {"padding", std::string("SAME")}};
    const Value wide = f.op("Conv2D", {f.in[0], weights({1, 1, 8, 16})}, window);
    f.returning({f.op("DepthwiseConv2dNative", {wide, weights({3, 3, 16, 1})}, window)});
    shapes = {Shape{1, 20, 20, 8}, Shape{1, 20, 20, 16}};
  }
  SUBCASE("a matmul of constants takes the input's shape") {
    const Value product = f.op("MatMul", {weights({1024, 2}), weights({2, 512})});
    const Value flat = f.op("Reshape", {product, f.graph.add_constant("flat", ints({-1}))});
    f.returning({f.op("Relu", {f.op("Reshape", {flat, f.op("Shape", {f.in[0]})})})});
    shapes = {Shape{1024, 512}, Shape{512, 1024}};
  }
  GraphRunner runner;
  const auto function = runner.callable(f.graph);
  for (const Shape& shape : shapes) {
    CHECK_SAME(runner.call(function, {noise(shape)})[0], runner.call(f.graph, {noise(shape)})[0]);
  }
}

/// Of [rows, 512], by a MiB of weights that has to be transposed first.
Graph wide_layer(unsigned seed) {
  Builder f(1);
  const Value weights = f.graph.add_constant("weights", noise({512, 512}, seed));
  const Value turned = f.op("Transpose", {weights, f.graph.add_constant("order", ints({1, 0}))});
  f.returning({f.op("MatMul", {f.in[0], turned})});
  return f.graph;
}

TEST_CASE(
    "shapes and functions share folded and packed weights, and caches are evicted under memory "
    "pressure") {
  constexpr std::size_t mebibyte = 1 << 20;
  const GraphRunner runner;
  const Graph graph = wide_layer(1);
  const std::array functions{runner.callable(graph), runner.callable(graph)};
  const auto other = runner.callable(wide_layer(2));
  const Tensor rows = noise({100, 512});
  const auto budget = std::make_shared<MemoryBudget>((3 * mebibyte) + (mebibyte / 2));
  const MemoryBudget::Scope charged(budget);
  for (std::int64_t count = 1; count <= 30; ++count) {
    for (const auto& function : functions) function->bind(std::array{rows.rows(0, count)});
  }
  CHECK(budget->used() <= 2 * mebibyte);
  CHECK(functions[0]->try_bind(std::array{rows.rows(0, 1)}).has_value());

  const auto room = Buffer::allocate(3 * mebibyte / 2);
  other->bind(std::array{rows});
  CHECK_FALSE(functions[0]->try_bind(std::array{rows.rows(0, 1)}).has_value());
  CHECK_ERROR(Buffer::allocate(3 * mebibyte), resource_exhausted, "memory limit");
}

TEST_CASE("the programs that a function keeps are bounded in bytes") {
  Builder f(1);
  const Value ones =
      f.op("Fill", {f.op("Shape", {f.in[0]}), f.graph.add_constant("", Tensor::scalar(1.F))});
  f.returning({f.op("AddV2", {f.in[0], ones})});
  const GraphRunner runner;
  const auto function = runner.callable(f.graph);
  const Tensor values = noise({200'100});
  const auto budget = std::make_shared<MemoryBudget>(std::size_t{1} << 30);
  const MemoryBudget::Scope charged(budget);
  for (int i = 0; i < 60; ++i) function->bind(std::array{values.rows(0, 200'000 + i)});
  CHECK(budget->used() > ProgramCache::max_bytes / 2);
  CHECK(budget->used() < ProgramCache::max_bytes);
}

}  // namespace
}  // namespace troupe::test
