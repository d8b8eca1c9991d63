// The tables of op cases hold tiny tensors. These are large enough to be cut among threads.
#include <algorithm>

#include "tests/support/check.hpp"
#include "tests/support/graph_runner.hpp"

namespace troupe::test {
namespace {

constexpr int threads = 3;

/// Integers, each of which `at` gives from its flat position.
template <class At>
Tensor numbered(const Shape& shape, const At& at) {
  std::vector<std::int32_t> values(shape.elements());
  for (int i = 0; i < std::ssize(values); ++i) values[i] = at(i);
  return ints(values, shape);
}

Tensor positions(const Shape& shape) {
  return numbered(shape, [](int i) { return i; });
}

/// 7919 is prime, so this shuffles.
int shuffled(int i, int count) {
  return static_cast<int>(std::int64_t{i} * 7919 % count);
}

TEST_CASE("large tensors: every transposition puts each element in its place") {
  GraphRunner runner(threads);
  const Shape shape{35, 3, 67, 18};
  const std::array strides{3 * 67 * 18, 67 * 18, 18, 1};
  std::vector order{0, 1, 2, 3};
  do {
    Shape result;
    for (const int axis : order) result.push_back(shape[axis]);
    const auto source = [&](std::int64_t i) {
      std::int64_t position = 0;
      for (int axis = 3; axis >= 0; i /= result[axis--]) {
        position += i % result[axis] * strides[order[axis]];
      }
      return static_cast<int>(position);
    };
    CHECK_SAME(runner.op("Transpose", {positions(shape), ints(order)}), numbered(result, source));
  } while (std::ranges::next_permutation(order).found);
}

TEST_CASE("large tensors: a narrow last axis is reversed and joined") {
  GraphRunner runner(threads);
  const Tensor x = positions({50'001, 3});
  CHECK_SAME(runner.op("ReverseV2", {x, ints({1})}),
             numbered(x.shape(), [](int i) { return i + 2 - (2 * (i % 3)); }));
  CHECK_SAME(runner.op("ConcatV2", {x, x, Tensor::scalar(1)}),
             numbered({50'001, 6}, [](int i) { return (i / 6 * 3) + (i % 3); }));
}

TEST_CASE("large tensors: a gather's shard may start within a batch") {
  const Tensor picks = numbered({5, 7001}, [](int i) { return shuffled(i, 11); });
  const auto source = [](int i) {
    const int table = i / 7001;
    return (table * 11) + shuffled((table / 4 * 7001) + (i % 7001), 11);
  };
  CHECK_SAME(GraphRunner(threads).op("GatherV2", {positions({5, 4, 11}), picks, Tensor::scalar(2)},
                                     {{"batch_dims", 1}}),
             numbered({5, 4, 7001}, source));
}

TEST_CASE("large tensors: stitching a million shuffled rows undoes the shuffle") {
  constexpr int count = 1'000'000;
  const Tensor shuffle = numbered({count}, [](int i) { return shuffled(i, count); });
  CHECK_SAME(GraphRunner(threads).op("DynamicStitch", {shuffle, shuffle}), positions({count}));
}

TEST_CASE("large tensors: TopK gives the same for rising, falling and shuffled rows") {
  constexpr int length = 40'000;
  const Tensor x = numbered({3, length}, [](int i) {
    const int column = i % length;
    return std::array{column, length - 1 - column, shuffled(column, length)}[i / length];
  });
  GraphRunner runner(threads);
  for (const int k : {1, 1000, length}) {
    CHECK_SAME(runner.op("TopKV2", {x, Tensor::scalar(k)}),
               numbered({3, k}, [&](int i) { return length - 1 - (i % k); }));
  }
}

TEST_CASE("large tensors: segment sums agree, sorted or not, on any number of threads") {
  constexpr int rows = 20'000;
  const Tensor data = noise({rows, 9});
  const Tensor ids = numbered({rows}, [](int i) { return i / 400 * 2; });
  const Tensor expected = GraphRunner(1).op("SegmentSum", {data, ids});
  GraphRunner runner(threads);
  CHECK_SAME(runner.op("SegmentSum", {data, ids}), expected);
  CHECK_SAME(runner.op("UnsortedSegmentSum", {data, ids, Tensor::scalar(99)}), expected);
  CHECK_SAME(runner.op("SparseSegmentSum", {data, positions({rows}), ids}), expected);
}

// TensorFlow does not check these, and reads or writes out of bounds.
TEST_CASE("bad partitions and weights are refused") {
  GraphRunner runner;
  const Tensor size = Tensor::scalar(2);
  const auto longs = [](const std::vector<std::int32_t>& values, const Shape& shape) {
    return ints(values, shape).converted(DType::int64);
  };
  CHECK_ERROR(runner.op("RaggedBincount", {longs({0, 2}, {2}), ints({0, 1}), size, floats({1})}),
              invalid_argument, "weights of shape [1]");
  CHECK_ERROR(runner.op("RaggedBincount", {longs({0, 9, 2}, {3}), ints({0, 1}), size, floats({})}),
              invalid_argument, "not sorted");
  CHECK_ERROR(runner.op("SparseBincount",
                        {longs({0, 0}, {1, 2}), ints({-1}), longs({1, 1}, {2}), size, floats({})}),
              invalid_argument, "value -1 is negative");
  const Attributes splits{{"row_partition_types", std::vector<std::string>{"ROW_SPLITS"}}};
  CHECK_ERROR(runner.op("RaggedTensorToTensor", {Tensor::scalar(-1), ints({1}), size, ints({0, 9})},
                        splits),
              invalid_argument, "cuts 9 items, but there are 1");
}

}  // namespace
}  // namespace troupe::test
