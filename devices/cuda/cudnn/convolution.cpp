#include <numeric>

#include "devices/cuda/cublas/strided_matmul.hpp"
#include "devices/cuda/cudnn/cudnn_convolution.hpp"
#include "devices/cuda/kernels/channelwise.hpp"
#include "devices/cuda/kernels/library_kernels.hpp"
#include "devices/cuda/kernels/pipeline.hpp"

namespace troupe::cuda {
namespace {

using Direction = Convolution::Direction;

/// Whether it is a 1×1 convolution, which is one matmul.
bool is_pointwise(const Convolution& convolution) {
  const Window& window = convolution.window;
  return convolution.groups == 1 && !window.format.channels_first && window.has_one_tap() &&
         window.has_unit_strides() &&
         window.output_pixels() * window.in_channels() == window.input.elements();
}

StridedMatMul as_matmul(const Convolution& convolution, DType dtype) {
  const std::int64_t pixels = convolution.window.output_pixels();
  const std::int64_t in = convolution.window.in_channels();
  const std::int64_t out = convolution.window.out_channels();
  const auto matmul = [&](int left, int right, const MatMulDims& sizes) {
    StridedMatMul result = StridedMatMul::dense(dtype, sizes);
    result.left = left;
    result.right = right;
    return result;
  };
  switch (convolution.direction) {
    case Direction::input_gradient: return matmul(2, 1, {pixels, out, in, false, true});
    case Direction::filter_gradient: return matmul(0, 2, {in, pixels, out, true, false});
    default: return matmul(0, 1, {pixels, in, out, false, false});
  }
}

bool is_plain_depthwise(const Convolution& convolution) {
  const auto& [direction, window, groups] = convolution;
  return direction == Direction::forward && window.format.rank == 4 &&
         !window.format.channels_first && groups == window.in_channels() &&
         groups == window.out_channels();
}

/// Most of cuDNN's engines need symmetric padding. Makes `window`'s padding symmetric, and returns
/// the explicit padding that its images then need, before and after each stored axis.
Ints make_padding_symmetric(Window& window) {
  Ints margins(2 * window.format.rank);
  for (int i = 0; i < std::ssize(window.size); ++i) {
    std::int64_t& before = window.pad_before[i];
    std::int64_t& after = window.pad_after[i];
    const std::int64_t extent = window.input[i + 1];
    const std::int64_t room = extent + (2 * before) - (window.dilated_size(i) - 1);
    // Padding that does not change the number of windows is never read.
    if (room > 0 && ((room - 1) / window.strides[i]) + 1 == window.output[i + 1]) after = before;
    const std::int64_t common = std::min(before, after);
    const int stored = i + (window.format.channels_first ? 2 : 1);
    margins[2 * stored] = before - common;
    margins[(2 * stored) + 1] = after - common;
    window.input = window.input.with(i + 1, extent + before + after - (2 * common));
    before = after = common;
  }
  return margins;
}

KernelPtr through_cudnn(const Operation& op, Convolution convolution, const StreamPtr& stream) {
  auto& [direction, window, groups] = convolution;
  const DType dtype = op.output().dtype;
  const Ints margins = make_padding_symmetric(window);
  KernelPtr kernel = cudnn_convolution(convolution, dtype, Epilogue::of(op.attributes()), stream);

  // From TensorFlow's [spatial..., in, out] to the format of the images, with `out` as the batch.
  Shape filter(to_ints(window.size));
  filter.push_back(window.in_channels() / groups);
  filter.push_back(window.out_channels());
  Ints order(filter.rank());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::rotate(order, order.end() - 1);
  if (window.format.channels_first) std::rotate(order.begin() + 1, order.end() - 1, order.end());

  Pipeline pipeline(op, stream);
  Pipeline::Arrays inputs = pipeline.inputs();
  if (direction != Direction::input_gradient) inputs[0] = pipeline.padded(inputs[0], margins);
  if (direction != Direction::filter_gradient) {
    inputs[1] = pipeline.transposed(inputs[1].reshaped(filter), order);
  }
  const auto result = [&](const Shape& shape) {
    return pipeline.apply(std::move(kernel), inputs, {dtype, shape});
  };
  if (direction == Direction::forward) return pipeline.finish(result(op.output().shape));
  if (direction == Direction::input_gradient) {
    return pipeline.finish(pipeline.cropped(result(window.format.stored(window.input)), margins));
  }
  Shape written;
  Ints back(order.size());
  for (const std::int64_t axis : order) {
    back[axis] = written.rank();
    written.push_back(filter[static_cast<int>(axis)]);
  }
  return pipeline.finish(pipeline.transposed(result(written), back));
}

KernelPtr convolution(const Operation& op, const StreamPtr& stream) {
  const Convolution geometry = Convolution::of(op);
  const Epilogue epilogue = Epilogue::of(op.attributes());
  const DType dtype = op.output().dtype;
  if (is_pointwise(geometry)) return multiply(as_matmul(geometry, dtype), epilogue, stream);
  if (is_plain_depthwise(geometry)) return depthwise(geometry.window, epilogue, dtype, stream);
  return through_cudnn(op, geometry, stream);
}

bool accepts_convolution(const Operation& op) {
  Window window = Convolution::of(op).window;
  const DType dtype = op.output().dtype;
  if (window.input.elements() == 0) return false;
  make_padding_symmetric(window);
  return suits_libraries(op.output()) && suits_libraries({dtype, window.input}) &&
         suits_libraries({dtype, window.output});
}

}  // namespace

std::optional<KernelEntry> find_convolution(std::string_view op) {
  if (!op.starts_with("Conv2D") && !op.starts_with("Conv3D") &&
      !op.starts_with("DepthwiseConv2dNative")) {
    return {};
  }
  return KernelEntry{convolution, accepts_convolution};
}

}  // namespace troupe::cuda
