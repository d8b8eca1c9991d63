// The tables of cases are too small to reach oneDNN's blocked and threaded kernels. Here they must
// agree with the plain loops that serve float64.

#include "messages/core/dtypes.hpp"
#include "tests/support/check.hpp"
#include "tests/support/graph_runner.hpp"

namespace troupe::test {
namespace {

/// Returns the output's shape.
Shape check_against_float64(const std::string& op, const std::vector<Tensor>& inputs,
                            const Attributes& attributes) {
  INFO(op, " of ", to_string(inputs[0].shape()), " and ", to_string(inputs.back().shape()));
  std::vector<Tensor> wide;
  for (const Tensor& input : inputs) {
    wide.push_back(is_floating(input.dtype()) ? input.converted(DType::float64) : input);
  }
  const Tensor expected = GraphRunner(2).op(op, wide, attributes).converted(DType::float32);
  for (const int threads : {1, 3}) {
    CHECK_CLOSE(GraphRunner(threads).op(op, inputs, attributes), expected, 1e-4);
  }
  return expected.shape();
}

Tensor sizes_of(const Shape& shape) {
  return ints({shape.begin(), shape.end()});
}

TEST_CASE("large batched matmuls broadcast and transpose") {
  const std::vector<std::pair<Shape, Shape>> batches{{{6}, {6}},    {{2, 3}, {2, 1}}, {{2, 1}, {3}},
                                                     {{2, 3}, {3}}, {{5}, {}},        {{}, {5}}};
  const auto matrices = [](Shape batch, int rows, int columns, bool adjoint) {
    batch.push_back(adjoint ? columns : rows);
    batch.push_back(adjoint ? rows : columns);
    return noise(batch, rows);
  };
  for (const auto& [x, y] : batches) {
    for (const bool adj_x : {false, true}) {
      for (const bool adj_y : {false, true}) {
        check_against_float64("BatchMatMulV2",
                              {matrices(x, 70, 65, adj_x), matrices(y, 65, 33, adj_y)},
                              {{"adj_x", adj_x}, {"adj_y", adj_y}});
      }
    }
  }
  check_against_float64("Einsum", {noise({2, 50, 4, 32}), noise({2, 60, 4, 32}, 2)},
                        {{"equation", std::string("aecd,abcd->acbe")}});
}

TEST_CASE("large convolutions and their gradients, with groups and dilations") {
  struct Case {
    std::string op;
    Shape images;
    Shape filter;
    Ints strides;
    Ints dilations;
  };
  const std::vector<Case> cases{
      {"Conv2D", {3, 13, 11, 19}, {3, 3, 19, 21}, {1, 2, 1, 1}, {1, 1, 1, 1}},
      {"Conv2D", {2, 13, 11, 32}, {3, 2, 16, 16}, {1, 1, 1, 1}, {1, 2, 3, 1}},
      {"Conv2D", {2, 9, 9, 24}, {1, 1, 24, 40}, {1, 2, 2, 1}, {1, 1, 1, 1}},
      {"Conv2D", {3, 8, 8, 3}, {1, 1, 3, 4}, {1, 2, 2, 1}, {1, 1, 1, 1}},
      {"DepthwiseConv2dNative", {3, 17, 17, 20}, {3, 3, 20, 1}, {1, 2, 2, 1}, {1, 1, 1, 1}},
      {"DepthwiseConv2dNative", {2, 12, 12, 8}, {3, 3, 8, 3}, {1, 1, 1, 1}, {1, 2, 2, 1}},
      {"Conv3D", {2, 5, 6, 7, 9}, {3, 2, 3, 9, 17}, {1, 2, 1, 2, 1}, {1, 1, 1, 1, 1}},
      {"Conv3D", {2, 5, 6, 7, 16}, {2, 2, 3, 8, 16}, {1, 1, 1, 1, 1}, {1, 2, 1, 2, 1}},
  };
  for (const auto& [op, images, filter, strides, dilations] : cases) {
    const Attributes attributes{
        {"strides", strides}, {"dilations", dilations}, {"padding", std::string("SAME")}};
    const Tensor x = noise(images);
    const Tensor weights = noise(filter, 2);
    const Tensor gradient = noise(check_against_float64(op, {x, weights}, attributes), 3);
    const bool is_3d = images.rank() == 5;
    check_against_float64(op + (is_3d ? "BackpropInputV2" : "BackpropInput"),
                          {sizes_of(images), weights, gradient}, attributes);
    check_against_float64(op + (is_3d ? "BackpropFilterV2" : "BackpropFilter"),
                          {x, sizes_of(filter), gradient}, attributes);
  }
}

TEST_CASE("large poolings and their gradients") {
  const Tensor x = noise({3, 70, 61, 19});
  const Attributes attributes{
      {"ksize", Ints{1, 3, 4, 1}}, {"strides", Ints{1, 2, 3, 1}}, {"padding", std::string("SAME")}};
  check_against_float64("AvgPool", {x}, attributes);
  const Tensor gradient = noise(check_against_float64("MaxPool", {x}, attributes), 2);
  check_against_float64("AvgPoolGrad", {sizes_of(x.shape()), gradient}, attributes);
  check_against_float64("MaxPoolGrad", {x, GraphRunner().op("MaxPool", {x}, attributes), gradient},
                        attributes);
}

TEST_CASE("batch norms and resizes do not depend on the number of threads") {
  const Tensor x = noise({4, 90, 90, 7});
  const Tensor scale = noise({7}, 2);
  const std::vector<std::pair<std::string, std::vector<Tensor>>> cases{
      {"FusedBatchNormV3", {x, scale, scale, floats({}), floats({})}},
      {"ResizeBicubic", {x, ints({101, 50})}},
      {"ResizeBilinear", {x, ints({101, 50})}},
      {"ResizeNearestNeighbor", {x, ints({101, 50})}},
  };
  for (const auto& [op, inputs] : cases) {
    CHECK_SAME(GraphRunner(3).op(op, inputs), GraphRunner(1).op(op, inputs));
  }
}

}  // namespace
}  // namespace troupe::test
