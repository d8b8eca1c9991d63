#include "devices/cpu/kernels.hpp"
#include "devices/cpu/onednn.hpp"

namespace troupe::cpu {
namespace {

bool takes_maximum(const Operation& op) {
  return op.op().starts_with("Max");
}

dnnl::algorithm algorithm_of(const Operation& op) {
  return takes_maximum(op) ? dnnl::algorithm::pooling_max
                           : dnnl::algorithm::pooling_avg_exclude_padding;
}

dnnl::pooling_forward::primitive_desc forward_of(const Operation& op, dnnl::prop_kind purpose) {
  const Window w = pooling_window(op);
  return {{purpose, algorithm_of(op), image_layout(w.input), image_layout(w.output),
           dims_of(w.strides), dims_of(w.size), dims_of(w.pad_before), dims_of(w.pad_after)},
          base_options(),
          engine()};
}

KernelPtr pooling(const Operation& op) {
  require_float32(op.output().dtype);
  const Primitive forward(forward_of(op, dnnl::prop_kind::forward_inference));
  const auto run = [forward](const KernelCall& call) {
    forward.run({{DNNL_ARG_SRC, call.inputs[0]}, {DNNL_ARG_DST, call.outputs[0]}}, call.scratch,
                call.threads);
  };
  return make_kernel(run, {.scratch_bytes = forward.scratch_bytes()});
}

KernelPtr pooling_gradient(const Operation& op) {
  require_float32(op.output().dtype);
  const Window w = pooling_window(op);
  if (w.output.elements() == 0) return zeros(op);
  const auto forward_description = forward_of(op, dnnl::prop_kind::forward_training);
  const Primitive backward(dnnl::pooling_backward::primitive_desc(
      {algorithm_of(op), image_layout(w.input), image_layout(w.output), dims_of(w.strides),
       dims_of(w.size), dims_of(w.pad_before), dims_of(w.pad_after)},
      base_options(), engine(), forward_description));
  if (!takes_maximum(op)) {
    const auto run = [backward](const KernelCall& call) {
      backward.run({{DNNL_ARG_DIFF_DST, call.inputs[1]}, {DNNL_ARG_DIFF_SRC, call.outputs[0]}},
                   call.scratch, call.threads);
    };
    return make_kernel(run, {.scratch_bytes = backward.scratch_bytes()});
  }

  // The graph does not keep where each maximum was, so a forward pass finds the places again.
  const Primitive forward(forward_description);
  const std::size_t places =
      Buffer::aligned_size(std::max(forward.scratch_bytes(), backward.scratch_bytes()));
  const std::size_t maxima =
      places + Buffer::aligned_size(forward.layout(DNNL_ARG_WORKSPACE).get_size());
  const auto run = [=](const KernelCall& call) {
    forward.run({{DNNL_ARG_SRC, call.inputs[0]},
                 {DNNL_ARG_DST, call.scratch + maxima},
                 {DNNL_ARG_WORKSPACE, call.scratch + places}},
                call.scratch, call.threads);
    backward.run({{DNNL_ARG_DIFF_DST, call.inputs[2]},
                  {DNNL_ARG_WORKSPACE, call.scratch + places},
                  {DNNL_ARG_DIFF_SRC, call.outputs[0]}},
                 call.scratch, call.threads);
  };
  return make_kernel(run, {.scratch_bytes = maxima + op.input(1).byte_size()});
}

}  // namespace

KernelTable pooling_kernels() {
  return {
      {"AvgPool", pooling},
      {"AvgPoolGrad", pooling_gradient},
      {"MaxPool", pooling},
      {"MaxPoolGrad", pooling_gradient},
  };
}

}  // namespace troupe::cpu
