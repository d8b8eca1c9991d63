#include "devices/cuda/cudnn/cudnn_convolution.hpp"

#include "devices/cuda/cudnn/cudnn_graph.hpp"
#include "devices/cuda/kernels/channelwise.hpp"
#include "messages/support/fail.hpp"

namespace troupe::cuda {
namespace {

using Direction = Convolution::Direction;

/// What cuDNN calls the parts of a convolution in one direction.
struct PartNames {
  cudnnBackendDescriptorType_t operation;
  cudnnBackendAttributeName_t window, alpha, beta, input, filter, output;
};

PartNames part_names(Direction direction) {
  switch (direction) {
    case Direction::input_gradient:
      return {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
              CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
              CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
              CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA,
              CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX,
              CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
              CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY};
    case Direction::filter_gradient:
      return {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
              CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
              CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
              CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA,
              CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
              CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
              CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY};
    default:
      return {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
              CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
              CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
              CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA,
              CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
              CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
              CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y};
  }
}

CudnnDescriptor describe(const Window& window) {
  return CudnnDescriptor(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
      .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
      .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, CUDNN_CROSS_CORRELATION)
      .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, {std::ssize(window.size)})
      .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, to_ints(window.pad_before))
      .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, to_ints(window.pad_before))
      .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, to_ints(window.dilations))
      .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, to_ints(window.strides))
      .finalize();
}

class ConvolutionGraph {
 public:
  ConvolutionGraph(const Convolution& convolution, DType dtype)
      : convolution_(&convolution), dtype_(dtype), graph_(dtype) {}

  KernelPtr plain(const StreamPtr& stream) {
    const CudnnLayout output = images(convolution_->window.output);
    convolve(convolution_->direction == Direction::forward ? graph_.output(output)
                                                           : graph_.input(2, output));
    return graph_.compile(CudnnGraph::Engines::any, stream);
  }

  /// cuDNN's engines support one order: an optional residual, a bias, and an optional Relu.
  KernelPtr fused(const Epilogue& epilogue, const StreamPtr& stream) {
    const Window& window = convolution_->window;
    const CudnnLayout output = images(window.output);
    CudnnDescriptor sum = graph_.intermediate(output);
    convolve(sum);
    if (epilogue.residual) {
      sum = apply(CUDNN_POINTWISE_ADD, {sum, graph_.input(epilogue.residual_input(), output)},
                  graph_.intermediate(output));
    }
    const bool rectifies = epilogue.activation == Epilogue::Activation::relu;
    const auto bias = CudnnLayout::by_channel(dtype_, window.output, window.format.channels_first);
    sum = apply(CUDNN_POINTWISE_ADD, {sum, graph_.input(Epilogue::bias_input, bias)},
                rectifies ? graph_.intermediate(output) : graph_.output(output));
    if (rectifies) apply(CUDNN_POINTWISE_RELU_FWD, {sum}, graph_.output(output));
    return graph_.compile(CudnnGraph::Engines::recommended, stream);
  }

 private:
  CudnnLayout images(const Shape& shape) const {
    return CudnnLayout::images(dtype_, shape, convolution_->window.format.channels_first);
  }

  void convolve(const CudnnDescriptor& output) {
    const auto& [direction, window, groups] = *convolution_;
    // cuDNN infers the group count from the filter having fewer channels than the images.
    Shape filter{window.out_channels()};
    for (const std::int64_t size : window.size) filter.push_back(size);
    filter.push_back(window.in_channels() / groups);
    const auto operand = [&](int input, const Shape& shape, bool is_result) {
      return is_result ? graph_.output(images(shape)) : graph_.input(input, images(shape));
    };
    const PartNames names = part_names(direction);
    graph_.add(
        CudnnDescriptor(names.operation)
            .link(names.input, {operand(0, window.input, direction == Direction::input_gradient)})
            .link(names.filter, {operand(1, filter, direction == Direction::filter_gradient)})
            .link(names.output, {output})
            .link(names.window, {describe(window)})
            .set(names.alpha, CUDNN_TYPE_FLOAT, alpha_one)
            .set(names.beta, CUDNN_TYPE_FLOAT, beta_zero));
  }

  CudnnDescriptor apply(cudnnPointwiseMode_t mode, const std::vector<CudnnDescriptor>& operands,
                        CudnnDescriptor result) {
    CudnnDescriptor formula(CUDNN_BACKEND_POINTWISE_DESCRIPTOR);
    formula.set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, mode)
        .set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT);
    CudnnDescriptor operation(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
    operation.link(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, {formula.finalize()})
        .link(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, {operands[0]})
        .link(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, {result});
    if (operands.size() > 1) operation.link(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, {operands[1]});
    graph_.add(operation);
    return result;
  }

  const Convolution* convolution_;
  DType dtype_;
  CudnnGraph graph_;
};

}  // namespace

KernelPtr cudnn_convolution(const Convolution& convolution, DType dtype, const Epilogue& epilogue,
                            const StreamPtr& stream) {
  if (epilogue.bias && epilogue.activation <= Epilogue::Activation::relu &&
      convolution.groups == 1) {
    if (auto fused = ConvolutionGraph(convolution, dtype).fused(epilogue, stream)) return fused;
  }
  KernelPtr plain = ConvolutionGraph(convolution, dtype).plain(stream);
  if (!plain) {
    fail(Code::unimplemented, "cuDNN has no engine for this convolution of {} images of shape {}",
         dtype, convolution.window.format.stored(convolution.window.input));
  }
  return followed_by(std::move(plain), epilogue, {dtype, convolution.window.output}, stream);
}

}  // namespace troupe::cuda
