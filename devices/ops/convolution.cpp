#include "devices/ops/registry.hpp"
#include "devices/ops/window.hpp"
#include "messages/fail.hpp"

namespace troupe {
namespace {

using Direction = Convolution::Direction;

Shape filter_shape(const Operation& op, Direction direction) {
  return direction == Direction::filter_gradient ? op.shape_value(1) : op.shape(1);
}

Types convolution(const Operation& op) {
  const Convolution geometry = Convolution::of(op);
  if (geometry.direction == Direction::forward) {
    return {{op.common_dtype(0, 2), geometry.window.output}};
  }
  const bool of_input = geometry.direction == Direction::input_gradient;
  const DType dtype = op.dtype(of_input ? 1 : 0);
  op.require_type(2, {dtype, geometry.window.output});
  return {{dtype, of_input ? geometry.window.input : filter_shape(op, geometry.direction)}};
}

double convolution_work(const Operation& op) {
  const auto [direction, window, groups] = Convolution::of(op);
  const std::int64_t taps = window.size[0] * window.size[1] * window.input[3] / groups;
  return static_cast<double>(window.output.elements()) * static_cast<double>(taps);
}

}  // namespace

Convolution Convolution::of(const Operation& op) {
  Direction direction = Direction::forward;
  if (op.op().ends_with("Input")) direction = Direction::input_gradient;
  if (op.op().ends_with("Filter")) direction = Direction::filter_gradient;
  const Shape input = direction == Direction::input_gradient ? op.shape_value(0) : op.shape(0);
  const Shape filter = filter_shape(op, direction);
  require(input.rank() == 4 && filter.rank() == 4 && input[3] > 0 && filter.elements() > 0,
          "a filter of shape {} cannot be applied to images of shape {}", filter, input);
  const bool depthwise = op.op().starts_with("Depthwise");
  const std::int64_t groups = depthwise ? input[3] : input[3] / filter[2];
  require(depthwise ? filter[2] == input[3] : input[3] % filter[2] == 0 && filter[3] % groups == 0,
          "a filter of shape {} does not fit the channels of {}", filter, input);
  const std::int64_t out_channels = depthwise ? filter[2] * filter[3] : filter[3];
  return {direction, Window::of(op, input, {filter[0], filter[1]}, out_channels), groups};
}

OpDefinitions convolution_ops() {
  OpDefinitions ops;
  for (const std::string_view name :
       {"Conv2D", "Conv2DBackpropInput", "Conv2DBackpropFilter", "DepthwiseConv2dNative",
        "DepthwiseConv2dNativeBackpropInput", "DepthwiseConv2dNativeBackpropFilter"}) {
    ops.push_back({.name = name,
                   .arity = {name.find("Backprop") == std::string_view::npos ? 2 : 3},
                   .family = Family::own_kernel,
                   .rule = convolution,
                   .attributes = {"strides", "padding", "explicit_paddings", "data_format",
                                  "dilations", "use_cudnn_on_gpu"},
                   .multiply_adds = convolution_work});
  }
  return ops;
}

}  // namespace troupe
