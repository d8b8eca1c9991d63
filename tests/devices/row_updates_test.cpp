#include <random>

#include "tests/support/planned.hpp"

namespace troupe::test {
namespace {

struct RowTable : Planned {
  static constexpr std::int64_t rows = 3000;
  static constexpr std::int64_t width = 4;

  RowTable() { cell = Cell::constant_until_written(noise({rows, width})); }

  Tensor stored() const { return Cell::read(std::array{cell})[0].value; }
  std::vector<float> copy() const {
    const Tensor now = stored();
    return {now.values<float>().begin(), now.values<float>().end()};
  }

  Value table = variable("table");
};

TEST_CASE_FIXTURE(RowTable, "scatters apply in turn, and gathers see them, without a whole table") {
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
  cell = Cell::constant_until_written(floats({0, 0, 0}));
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

}  // namespace
}  // namespace troupe::test
