#include "devices/cpu/avx/kernels.hpp"
#include "devices/cpu/direct_convolution.hpp"
#include "devices/cpu/kernels.hpp"
#include "devices/cpu/onednn.hpp"
#include "devices/cpu/pipeline.hpp"
#include "devices/cpu/windows.hpp"

namespace troupe::cpu {
namespace {

constexpr auto algorithm = dnnl::algorithm::convolution_direct;

/// A convolution in oneDNN's terms. Images keep TensorFlow's layout; oneDNN chooses the filter's.
struct Description {
  explicit Description(const Convolution& convolution)
      : input(image_layout(convolution.window.input)),
        output(image_layout(convolution.window.output)),
        channel_bias(float_layout({convolution.window.out_channels()}, Tag::a)),
        strides(convolution.window.strides),
        before(convolution.window.pad_before),
        after(convolution.window.pad_after) {
    const auto& [direction, window, groups] = convolution;
    // oneDNN counts the gaps between taps.
    for (const std::int64_t dilation : window.dilations) gaps.push_back(dilation - 1);
    dnnl::memory::dims dims = window.size;
    dims.insert(dims.begin(), {window.out_channels() / groups, window.in_channels() / groups});
    const bool is_3d = window.size.size() == 3;
    Tag tag = is_3d ? Tag::dhwio : Tag::hwio;
    if (groups > 1) {
      dims.insert(dims.begin(), groups);
      tag = is_3d ? Tag::dhwigo : Tag::hwigo;
    }
    stored_filter = float_layout(dims, tag);
    any_filter = float_layout(dims, Tag::any);
  }

  dnnl::convolution_forward::primitive_desc forward(dnnl::prop_kind purpose,
                                                    const Epilogue& epilogue = {}) const {
    return describe_forward<dnnl::convolution_forward>(
        epilogue_options(epilogue), purpose, algorithm, input, any_filter,
        epilogue.bias ? channel_bias : Layout(), output, strides, gaps, before, after);
  }

  template <class Kind>
  Primitive backward() const {
    return Primitive(describe_backward<Kind>(forward(dnnl::prop_kind::forward_training),
                                             base_options(), algorithm, input, any_filter, output,
                                             strides, gaps, before, after));
  }

  Layout input;
  Layout output;
  Layout channel_bias;
  Layout stored_filter;
  Layout any_filter;
  dnnl::memory::dims strides;
  dnnl::memory::dims gaps;
  dnnl::memory::dims before;
  dnnl::memory::dims after;
};

/// A backward primitive, with room in the scratch area for the filter in oneDNN's layout.
struct Backward {
  Primitive primitive;
  Reorder reorder;

  std::size_t filter_offset() const {
    return Buffer::aligned_size(std::max(primitive.scratch_bytes(), reorder.scratch_bytes()));
  }
};

KernelPtr input_gradient(const Description& d) {
  const Primitive primitive = d.backward<dnnl::convolution_backward_data>();
  const Layout packed = primitive.layout(DNNL_ARG_WEIGHTS);
  const Backward backward{primitive, {d.stored_filter, packed}};
  const std::size_t offset = backward.filter_offset();
  const auto run = [backward, offset](const KernelCall& call) {
    const void* filter = call.inputs[1];
    if (backward.reorder.is_needed()) {
      backward.reorder.run(filter, call.scratch + offset, call.scratch, call.threads);
      filter = call.scratch + offset;
    }
    backward.primitive.run({{DNNL_ARG_WEIGHTS, filter},
                            {DNNL_ARG_DIFF_DST, call.inputs[2]},
                            {DNNL_ARG_DIFF_SRC, call.outputs[0]}},
                           call.scratch, call.threads);
  };
  return make_kernel(run, {.scratch_bytes = offset + packed.get_size()});
}

KernelPtr filter_gradient(const Description& d) {
  const Primitive primitive = d.backward<dnnl::convolution_backward_weights>();
  const Layout packed = primitive.layout(DNNL_ARG_DIFF_WEIGHTS);
  const Backward backward{primitive, {packed, d.stored_filter}};
  const std::size_t offset = backward.filter_offset();
  const auto run = [backward, offset](const KernelCall& call) {
    void* filter = backward.reorder.is_needed() ? call.scratch + offset : call.outputs[0];
    backward.primitive.run({{DNNL_ARG_SRC, call.inputs[0]},
                            {DNNL_ARG_DIFF_DST, call.inputs[2]},
                            {DNNL_ARG_DIFF_WEIGHTS, filter}},
                           call.scratch, call.threads);
    if (backward.reorder.is_needed()) {
      backward.reorder.run(filter, call.outputs[0], call.scratch, call.threads);
    }
  };
  return make_kernel(run, {.scratch_bytes = offset + packed.get_size()});
}

/// Debian's oneDNN 2.6 overruns its scratch memory on these, and gives wrong sums.
bool trips_onednn(const Convolution& geometry) {
  const auto& [direction, window, groups] = geometry;
  const Ints ones(window.size.size(), 1);
  return direction == Convolution::Direction::filter_gradient && window.size == ones &&
         window.strides != ones && window.in_channels() / groups < 16;
}

KernelPtr on_channels_last(const Operation& op, const Convolution& geometry) {
  if (op.output().dtype != DType::float32) return direct_convolution(geometry, op.output());
  if (auto own = avx::is_usable() ? avx::convolution(op, geometry) : nullptr) return own;
  if (trips_onednn(geometry)) {
    return computing_in(DType::float64, op,
                        direct_convolution(geometry, {DType::float64, op.output().shape}), 3);
  }
  const Description description(geometry);
  switch (geometry.direction) {
    case Convolution::Direction::input_gradient: return input_gradient(description);
    case Convolution::Direction::filter_gradient: return filter_gradient(description);
    default:
      return linear_kernel(
          op,
          description.forward(dnnl::prop_kind::forward_inference, Epilogue::of(op.attributes())),
          description.stored_filter);
  }
}

KernelPtr convolution(const Operation& op) {
  const Convolution geometry = Convolution::of(op);
  const auto& [direction, window, groups] = geometry;
  if (window.input.elements() == 0 || window.output.elements() == 0) return zeros(op);
  KernelPtr kernel = on_channels_last(op, geometry);
  switch (direction) {
    case Convolution::Direction::input_gradient:
      return in_format(op, window.format, std::move(kernel), {2});
    case Convolution::Direction::filter_gradient:
      return in_format(op, window.format, std::move(kernel), {0, 2}, false);
    default: return in_format(op, window.format, std::move(kernel), {0});
  }
}

}  // namespace

KernelTable convolution_kernels() {
  return {
      {"Conv2D", convolution},
      {"Conv2DBackpropFilter", convolution},
      {"Conv2DBackpropInput", convolution},
      {"Conv3D", convolution},
      {"Conv3DBackpropFilter", convolution},
      {"Conv3DBackpropFilterV2", convolution},
      {"Conv3DBackpropInput", convolution},
      {"Conv3DBackpropInputV2", convolution},
      {"DepthwiseConv2dNative", convolution},
      {"DepthwiseConv2dNativeBackpropFilter", convolution},
      {"DepthwiseConv2dNativeBackpropInput", convolution},
  };
}

}  // namespace troupe::cpu
