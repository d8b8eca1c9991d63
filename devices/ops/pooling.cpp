#include "devices/ops/registry.hpp"
#include "devices/ops/window.hpp"
#include "messages/fail.hpp"

namespace troupe {
namespace {

Types pool(const Operation& op) {
  return {{op.dtype(0), pooling_window(op).output}};
}

Types max_pool_grad(const Operation& op) {
  const TensorType pooled{op.dtype(0), pooling_window(op).output};
  op.require_type(1, pooled);
  op.require_type(2, pooled);
  return {op.input(0)};
}

Types avg_pool_grad(const Operation& op) {
  const Window window = pooling_window(op);
  op.require_type(1, {op.dtype(1), window.output});
  return {{op.dtype(1), window.input}};
}

}  // namespace

Window pooling_window(const Operation& op) {
  const Shape input = op.op() == "AvgPoolGrad" ? op.shape_value(0) : op.shape(0);
  const Window::Pair size = Window::spatial(op.attributes().get<Ints>("ksize"), "ksize");
  const Window window = Window::of(op, input, size, input[3]);
  for (int i = 0; i < 2; ++i) {
    require(std::max(window.pad_before[i], window.pad_after[i]) < size[i],
            "the padding must be smaller than the window of {}", size[i]);
  }
  return window;
}

OpDefinitions pooling_ops() {
  const std::vector<std::string_view> attributes{"ksize", "strides", "padding", "explicit_paddings",
                                                 "data_format"};
  return {
      {"MaxPool", {1}, Family::own_kernel, pool, attributes},
      {"AvgPool", {1}, Family::own_kernel, pool, attributes},
      {"MaxPoolGrad", {3}, Family::own_kernel, max_pool_grad, attributes},
      {"AvgPoolGrad", {2}, Family::own_kernel, avg_pool_grad, attributes},
  };
}

}  // namespace troupe
