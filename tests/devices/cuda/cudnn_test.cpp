#include <random>

#include "tests/devices/cuda/compare_with_cpu.hpp"

namespace troupe::test {
namespace {

/// Seeded windows over images of either rank and format.
struct Windows : CompareWithCpu {
  std::int64_t pick(std::int64_t lowest, std::int64_t highest) {
    return lowest + static_cast<std::int64_t>(random() % (highest - lowest + 1));
  }

  Ints picks(std::int64_t lowest, std::int64_t highest) {
    Ints list;
    for (int i = 0; i < axes; ++i) list.push_back(pick(lowest, highest));
    return list;
  }

  /// In the order of the images' axes.
  Ints stored(std::int64_t batch, Ints spatial, std::int64_t channels) const {
    spatial.insert(channels_first ? spatial.begin() : spatial.end(), channels);
    spatial.insert(spatial.begin(), batch);
    return spatial;
  }

  /// Chooses the format, and returns the attributes that all windows have.
  Attributes choose(const Ints& strides, bool may_be_explicit) {
    channels_first = pick(0, 2) == 0;
    const std::string spatial = axes == 2 ? "HW" : "DHW";
    const std::string padding =
        Names{"SAME", "VALID", "EXPLICIT"}[pick(0, may_be_explicit ? 2 : 1)];
    Attributes attributes{{"strides", stored(1, strides, 1)},
                          {"padding", padding},
                          {"data_format", channels_first ? "NC" + spatial : "N" + spatial + "C"}};
    if (padding == "EXPLICIT") {
      Ints margins;
      for (const std::int64_t pads : stored(0, Ints(axes, 1), 0)) {
        margins.insert(margins.end(), {pick(0, pads), pick(0, pads)});
      }
      attributes.set("explicit_paddings", margins);
    }
    return attributes;
  }

  Value convolve(Value x, const Shape& filter, std::int64_t stride = 1,
                 const std::string& name = "Conv2D") {
    Ints strides(filter.rank(), stride);
    strides.front() = strides.back() = 1;
    return op(name, {x, weights(filter, 0.25)},
              {{"strides", strides}, {"padding", std::string("SAME")}});
  }

  /// The scale, the offset, the mean and the variance.
  std::vector<Tensor> statistics(std::int64_t channels) {
    return {noise({channels}, ++seed), noise({channels}, ++seed), noise({channels}, ++seed),
            runner.op("Exp", {noise({channels}, ++seed)})};
  }

  std::mt19937 random{1};
  int axes = 2;
  bool channels_first = false;
};

TEST_CASE_FIXTURE(CompareWithCpu, "cuDNN takes TensorFlow's cases of convolutions") {
  CHECK(check_op_cases({"Conv2D", "Conv2DBackpropInput", "Conv2DBackpropFilter", "Conv3D",
                        "Conv3DBackpropInput", "Conv3DBackpropInputV2", "Conv3DBackpropFilter",
                        "Conv3DBackpropFilterV2", "DepthwiseConv2dNative",
                        "DepthwiseConv2dNativeBackpropInput",
                        "DepthwiseConv2dNativeBackpropFilter"}) == Names());
}

TEST_CASE_FIXTURE(CompareWithCpu, "cuDNN takes TensorFlow's cases of poolings and batch norms") {
  // A batch of one pixel, and then windows of 50 rows on images of 3.
  const Names declined{"FusedBatchNormV3", "FusedBatchNormGradV3", "MaxPool", "MaxPoolGrad",
                       "AvgPool",          "AvgPoolGrad"};
  CHECK(check_op_cases({"AvgPool", "AvgPool3D", "AvgPoolGrad", "AvgPool3DGrad", "MaxPool",
                        "MaxPoolV2", "MaxPool3D", "MaxPoolGrad", "MaxPoolGradV2", "FusedBatchNorm",
                        "FusedBatchNormV2", "FusedBatchNormV3", "FusedBatchNormGrad",
                        "FusedBatchNormGradV2", "FusedBatchNormGradV3"}) == declined);
}

TEST_CASE_FIXTURE(Windows,
                  "the GPU's convolutions and their gradients match the CPU on seeded shapes") {
  for (int round = 0; round < 120; ++round) {
    const std::string name =
        Names{"Conv2D", "Conv2D", "DepthwiseConv2dNative", "Conv3D"}[round % 4];
    const bool is_depthwise = name.starts_with("Depthwise");
    axes = name == "Conv3D" ? 3 : 2;
    const bool is_pointwise = round % 5 == 0;
    const Ints strides = is_pointwise || is_depthwise ? Ints(axes, pick(1, 2)) : picks(1, 3);
    Attributes attributes = choose(strides, axes == 2);
    attributes.set("dilations", stored(1, picks(1, 2), 1));
    const std::int64_t groups = is_depthwise ? 1 : pick(1, 2);
    const std::int64_t channels = pick(1, 8);
    const Shape images(stored(pick(1, 3), picks(5, 9), channels * groups));
    Shape filter(picks(1, is_pointwise ? 1 : 3));
    filter.push_back(channels);
    filter.push_back(groups * pick(1, is_depthwise ? 2 : 8));
    INFO(fmt::format("round {}: {} of {} by {}, strides {}, padding {}", round, name,
                     to_string(images), to_string(filter), strides,
                     attributes.get("explicit_paddings", Ints())));

    const auto some_filter = [&] { return pick(0, 1) == 0 ? fed(filter) : weights(filter); };
    restart(float_dtypes.at(round % 3));
    const Shape output = check(op(name, {fed(images), some_filter()}, attributes), {name});
    const std::string version = axes == 3 ? "V2" : "";
    const std::string by_input = fmt::format("{}BackpropInput{}", name, version);
    const std::string by_filter = fmt::format("{}BackpropFilter{}", name, version);
    check(op(by_input, {sizes(images), some_filter(), fed(output)}, attributes), {by_input});
    check(op(by_filter, {fed(images), sizes(filter), fed(output)}, attributes), {by_filter});
  }
}

TEST_CASE_FIXTURE(Windows, "a convolution fuses a batch norm, a residual and an activation") {
  struct Case {
    std::string op;
    Shape filter;
    std::int64_t stride;
    Shape output;
  };
  const std::vector<Case> cases{{"Conv2D", {3, 3, 8, 16}, 1, {2, 6, 6, 16}},
                                {"Conv2D", {3, 3, 8, 5}, 2, {2, 3, 3, 5}},
                                {"Conv2D", {3, 3, 4, 6}, 1, {2, 6, 6, 6}},
                                {"Conv2D", {1, 1, 8, 16}, 1, {2, 6, 6, 16}},
                                {"DepthwiseConv2dNative", {3, 3, 8, 1}, 2, {2, 3, 3, 8}},
                                {"DepthwiseConv2dNative", {3, 3, 8, 2}, 1, {2, 6, 6, 16}},
                                {"Conv3D", {2, 2, 2, 8, 4}, 1, {2, 3, 6, 6, 4}}};
  for (int round = 0; round < 3 * 12 * std::ssize(cases); ++round) {
    const Case& it = cases[round / 36];
    const int parts = round / 3 % 12;
    INFO("round ", round, ": ", it.op, " by ", to_string(it.filter));
    restart(float_dtypes.at(round % 3));
    const int last = it.output.rank() - 1;
    Value y = convolve(fed(last == 3 ? Shape{2, 6, 6, 8} : Shape{2, 3, 6, 6, 8}), it.filter,
                       it.stride, it.op);
    if (parts % 2 == 1) {
      std::vector operands{y};
      for (const Tensor& each : statistics(it.output[last])) operands.push_back(constant(each));
      y = op("FusedBatchNormV3", operands, {{"is_training", false}});
    }
    if (parts / 2 % 2 == 1) y = op("AddV2", {fed(it.output, 8), y});
    if (parts >= 4) y = op(parts < 8 ? "Relu" : "Relu6", {y});
    check(y, {it.op}, 6);
  }
}

TEST_CASE_FIXTURE(Windows, "a convolution rounds to TF32 only if it is asked to") {
  const Value y = op("Conv2D", {fed({8, 28, 28, 32}), fed({3, 3, 32, 64})},
                     {{"strides", Ints{1, 1, 1, 1}}, {"padding", std::string("SAME")}});
  check_tf32_is_a_choice(y);
}

TEST_CASE_FIXTURE(Windows,
                  "the GPU's poolings and their gradients match the CPU on seeded shapes") {
  for (int round = 0; round < 90; ++round) {
    const std::string name = Names{"MaxPool", "AvgPool", "MaxPool3D", "AvgPool3D"}[round % 4];
    axes = name.ends_with("3D") ? 3 : 2;
    Attributes attributes = choose(picks(1, 3), name == "MaxPool");
    attributes.set("ksize", stored(1, picks(2, 4), 1));
    const Shape images(stored(pick(1, 3), picks(4, 9), pick(1, 8)));
    INFO("round ", round, ": ", name, " of ", to_string(images));
    restart(float_dtypes.at(round % 3));
    const Value x = fed(images);
    const Value y = op(name, {x}, attributes);
    const Value gradient = fed(check(y, {name}));
    if (name == "MaxPool") {
      check(op("MaxPoolGrad", {x, y, gradient}, attributes), {name, "MaxPoolGrad"});
    } else if (name != "MaxPool3D") {
      check(op(name + "Grad", {sizes(images), gradient}, attributes), {name + "Grad"});
    }
  }
}

TEST_CASE_FIXTURE(Windows,
                  "the GPU's batch norms and their gradients match the CPU on seeded shapes") {
  for (int round = 0; round < 36; ++round) {
    axes = static_cast<int>(pick(2, 3));
    const Attributes attributes{
        {"data_format", choose(picks(1, 1), false).get<std::string>("data_format")},
        {"is_training", round % 2 == 0}};
    const std::int64_t channels = pick(1, 9);
    const Shape images(stored(pick(2, 3), picks(1, 5), channels));
    INFO("round ", round, ": ", to_string(images));
    restart(float_dtypes.at(round % 3));
    std::vector operands{fed(images)};
    for (const Tensor& each : statistics(channels)) operands.push_back(input(each));
    Attributes forward = attributes;
    forward.set("exponential_avg_factor", round % 4 == 0 ? 1.0F : 0.25F);
    const int y = op("FusedBatchNormV3", operands, forward).node;
    const int dx = op("FusedBatchNormGradV3",
                      {fed(images), operands[0], operands[1], {y, 3}, {y, 4}, {y, 5}}, attributes)
                       .node;
    graph.results = {{y, 0}, {y, 1}, {y, 2}, {y, 3}, {y, 4}, {dx, 0}, {dx, 1}, {dx, 2}};
    CHECK(gpu_kernels() == Names{"FusedBatchNormV3", "FusedBatchNormGradV3"});
    compare();
  }
}

struct AttentionFixture : CompareWithCpu {
  /// Returns whether it became one kernel.
  bool attend(std::int64_t batches, std::int64_t heads, std::int64_t depth,
              bool is_masked = false) {
    const auto einsum = [&](const std::string& equation, Value x, Value y) {
      return op("Einsum", {x, y}, {{"equation", equation}});
    };
    const Value scale = constant(Tensor::scalar(0.125F).converted(dtype));
    Value scores = einsum("aecd,abcd->acbe", fed({batches, 37, heads, depth}),
                          op("Mul", {fed({batches, 20, heads, depth}), scale}));
    if (is_masked) scores = op("AddV2", {scores, fed({20, 37})});
    graph.results = {
        einsum("acbe,aecd->abcd", op("Softmax", {scores}), fed({batches, 37, heads, depth}))};
    compare();
    const Names kernels = gpu_kernels();
    CHECK(std::ranges::count(kernels, "Einsum on the host") == 0);
    return kernels == Names{"_Attention"};
  }
};

TEST_CASE_FIXTURE(AttentionFixture, "16-bit attention is one kernel of cuDNN's") {
  for (const DType each : {DType::float16, DType::bfloat16}) {
    restart(each);
    CHECK(attend(2, 3, 64));
    CHECK(attend(1, 4, 32));
    CHECK(attend(2, 1, 8));
  }
}

TEST_CASE_FIXTURE(AttentionFixture, "attention that cuDNN lacks stays as separate matmuls") {
  CHECK_FALSE(attend(2, 3, 64));
  restart(DType::float16);
  CHECK_FALSE(attend(2, 3, 20));
  CHECK_FALSE(attend(2, 3, 64, true));
  CHECK_FALSE(attend(1, 2, 136));
}

}  // namespace
}  // namespace troupe::test
