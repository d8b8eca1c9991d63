#include <random>

#include "devices/plan/passes/rewriter.hpp"
#include "tests/support/graph_builder.hpp"
#include "tests/support/planned.hpp"

namespace troupe::test {
namespace {

struct RowTable : Planned {
  static constexpr std::int64_t rows = 3000;
  static constexpr std::int64_t width = 4;

  RowTable() { storage = VariableStorage::constant_until_written(noise({rows, width})); }

  Tensor stored() const { return VariableStorage::read(std::array{storage})[0].value; }
  std::vector<float> copy() const {
    const Tensor now = stored();
    return {now.values<float>().begin(), now.values<float>().end()};
  }

  Value table = variable("table");
};

TEST_CASE_FIXTURE(RowTable,
                  "scatters apply in order, and gathers see them, without a whole table") {
  std::mt19937 random(1);
  std::vector<float> model = copy();
  std::vector<Tensor> expected;
  for (int round = 0; round < 8; ++round) {
    std::vector<int> ids(9);
    for (int& id : ids) id = static_cast<int>(random() % 7 * 400);
    const Tensor updates = noise({9, width}, random());
    const std::string kind = std::array{"Add", "Mul", "Update", "Max"}[round % 4];
    op("ResourceScatter" + kind, {table, input(ints(ids)), input(updates)});
    for (std::size_t i = 0; i < ids.size() * width; ++i) {
      float& x = model[(ids[i / width] * width) + (i % width)];
      const float y = updates.values<float>()[i];
      x = std::array{x + y, x * y, y, std::max(x, y)}[round % 4];
    }
    graph.results.push_back(op("ResourceGather", {table, input(ints({0, 1, 400}))}));
    std::vector<float> seen(model.begin(), model.begin() + (2 * width));
    seen.insert(seen.end(), &model[400 * width], &model[401 * width]);
    expected.push_back(floats(seen, {3, width}));
  }
  CHECK(std::ranges::count(kernels(), "_ScatterRows") == 0);
  const std::vector<Tensor> results = runner.call(callable(), inputs);
  for (std::size_t i = 0; i < results.size(); ++i) CHECK_SAME(results[i], expected[i]);
  CHECK_SAME(stored(), floats(model, {rows, width}));
}

TEST_CASE_FIXTURE(RowTable, "rows are written in place, unless someone holds the old value") {
  SUBCASE("by index") {
    op("ResourceScatterAdd", {table, input(ints({5, 5})), input(Tensor::scalar(1.F))});
  }
  SUBCASE("by coordinates") {
    op("ResourceScatterNdAdd", {table, input(ints({5, 0, 5, 0}, {2, 2})), input(floats({1, 1}))});
  }
  const auto function = callable();
  const auto element = [](const Tensor& tensor) { return tensor.values<float>()[5 * width]; };
  const float first = element(stored());
  runner.call(function, inputs);
  const void* const address = stored().data();
  runner.call(function, inputs);
  CHECK(stored().data() == address);

  const Tensor held = stored();
  runner.call(function, inputs);
  CHECK(element(held) == doctest::Approx(first + 4));
  CHECK(element(stored()) == doctest::Approx(first + 6));
}

TEST_CASE_FIXTURE(RowTable, "more indices than rows take no more memory than the table") {
  const std::vector<int> ids(200'000, 2);
  op("ResourceScatterAdd", {table, input(ints(ids)), input(Tensor::scalar(1.F))});
  storage = VariableStorage::constant_until_written(floats({0, 0, 0}));
  const auto made = plan();
  for (const TensorType& type : made->types) {
    CHECK((type.dtype == DType::int32 || type.shape.elements() <= 3));
  }
  runner.call(callable(), inputs);
  CHECK_SAME(stored(), floats({0, 0, 200'000}));
}

TEST_CASE_FIXTURE(RowTable, "a call that fails after a scatter has changed no row") {
  op("ResourceScatterUpdate", {table, input(ints({1, 2})), input(Tensor::scalar(1.F))});
  op("ResourceScatterUpdate", {table, input(ints({3, 4})), input(Tensor::scalar(2.F))});
  const auto function = callable();
  runner.call(function, inputs);
  const std::vector<float> before = copy();
  CHECK_ERROR(runner.call(function, {ints({7, 8}), inputs[1], ints({9, 3000}), inputs[3]}),
              invalid_argument, "3000");
  CHECK_SAME(stored(), floats(before, {rows, width}));
}

TEST_CASE_FIXTURE(RowTable,
                  "a read before a scatter keeps the old rows, and one after has the new") {
  const Value before = op("ReadVariableOp", {table});
  op("ResourceScatterAdd", {table, input(ints({0})), input(Tensor::scalar(1.F))});
  graph.results = {before, op("ReadVariableOp", {table})};
  const auto function = callable();
  for (int round = 0; round < 3; ++round) {
    const std::vector<Tensor> results = runner.call(function, inputs);
    CHECK(results[1].values<float>()[0] == results[0].values<float>()[0] + 1);
    CHECK_SAME(stored(), results[1]);
  }
}

/// Its bodies take a counter, a table's handle, and a sum of the rows that they have seen.
struct RowsInControl {
  static constexpr std::int64_t width = 32;

  /// Adds 1 to the counter's row and to row 0, and gathers row 0.
  static Builder scattering(int step) {
    Builder body(3);
    const Value ids = body.op("Pack", {body.in[0], body.number(0)});
    body.op("ResourceScatterAdd",
            {body.in[1], ids, body.graph.add_constant("one", Tensor::scalar(1.F))});
    const Value seen = body.op("ResourceGather", {body.in[1], body.number(0)});
    body.returning({body.op("AddV2", {body.in[0], body.number(step)}), body.in[1],
                    body.op("AddV2", {body.in[2], seen})});
    return body;
  }

  /// Scatters only where the counter is odd.
  static Builder branching() {
    Builder body(3);
    Builder skip(3);
    std::vector<Value> inputs = body.in;
    inputs.insert(inputs.begin(), body.op("FloorMod", {body.in[0], body.number(2)}));
    const int chosen = body.op("If", inputs,
                               {{"then_branch", std::make_shared<const Graph>(scattering(0).graph)},
                                {"else_branch", skip.returning(skip.in)}})
                           .node;
    body.returning({body.next(), {chosen, 1}, {chosen, 2}});
    return body;
  }

  /// A function that runs `step` from its input on, up to `limit`, and then once more.
  static Graph repeating(const Builder& step, int limit) {
    Builder f(1);
    const Value table = f.op("VarHandleOp", {}, {{"shared_name", std::string("table")}});
    const Value zeros = f.graph.add_constant("zeros", floats(std::vector<float>(width)));
    const int loop =
        f.loop(limit, std::make_shared<const Graph>(step.graph), {f.in[0], table, zeros}).node;
    const std::array<Value, 3> values{{{loop, 0}, table, {loop, 2}}};
    f.returning({splice(step.graph, values, f.graph)[2]});
    return f.graph;
  }

  void reset(std::int64_t rows) {
    model.assign(rows * width, 0);
    storage = VariableStorage::constant_until_written(floats(model, {rows, width}));
  }

  /// Returns where the table is afterwards.
  const void* check(const std::shared_ptr<BoundFunction>& function, int first, int last,
                    bool is_odd) {
    float seen = 0;
    for (int i = first; i <= last; ++i) {
      if (is_odd && i % 2 == 0) continue;
      for (const std::int64_t row : {i, 0}) {
        for (float& x : std::span(model).subspan(row * width, width)) ++x;
      }
      seen += model[0];
    }
    CHECK_SAME(runner.call(function, {Tensor::scalar(first)})[0], floats(std::vector(width, seen)));
    const Tensor stored = VariableStorage::read(std::array{storage})[0].value;
    CHECK(std::ranges::equal(stored.values<float>(), model));
    return stored.data();
  }

  GraphRunner runner;
  VariableStoragePtr storage;
  std::vector<float> model;
};

TEST_CASE_FIXTURE(RowsInControl, "branches and short loops write a large table's rows in place") {
  for (const bool is_odd : {false, true}) {
    for (const std::int64_t rows : {101, 30'000}) {
      reset(rows);
      const auto function =
          runner.callable(repeating(is_odd ? branching() : scattering(1), 99), storage);
      // Only the longest of these goes on in a copy.
      const void* const address = check(function, 97, 99, is_odd);
      for (const int first : {96, 99}) {
        const void* const now = check(function, first, 99, is_odd);
        if (rows > 101) CHECK(now == address);
      }
      check(function, 0, 99, is_odd);
      check(function, 98, 99, is_odd);
    }
  }
}

TEST_CASE_FIXTURE(RowsInControl, "a scatter within forty branches or loops is planned at once") {
  Builder step = scattering(1);
  for (int depth = 0; depth < 40; ++depth) {
    const auto inner = std::make_shared<const Graph>(step.graph);
    Builder skip(3);
    step = Builder(3);
    // Each loop takes one step.
    Builder test(3);
    const Value node =
        depth % 2 == 0
            ? step.op("If", {step.in[0], step.in[0], step.in[1], step.in[2]},
                      {{"then_branch", inner}, {"else_branch", skip.returning(skip.in)}})
            : step.op("While", step.in,
                      {{"cond", test.returning({test.op("Less", {test.in[0], test.number(8)})})},
                       {"body", inner}});
    step.returning({{node.node, 0}, step.in[1], {node.node, 2}});
  }
  reset(30'000);
  check(runner.callable(repeating(step, 7), storage), 7, 7, false);
}

TEST_CASE_FIXTURE(RowsInControl, "a loop that fails has changed no row, however far it got") {
  constexpr int rows = 30'000;
  reset(rows);
  const auto function = runner.callable(repeating(scattering(1), rows + 1), storage);
  for (const int first : {rows - 2, rows - 100}) {
    CHECK_ERROR(runner.call(function, {Tensor::scalar(first)}), invalid_argument, "30000");
    CHECK(std::ranges::equal(VariableStorage::read(std::array{storage})[0].value.values<float>(),
                             model));
  }
}

}  // namespace
}  // namespace troupe::test
