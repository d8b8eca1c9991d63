// Convolutions, pooling, biases and batch norms: the ops that have a data format.
#include "devices/shapes/rules.hpp"

namespace troupe::inference {
namespace {

/// Where an op's images have their channels. The batch comes first, and the rest is spatial.
struct Layout {
  explicit Layout(const Context& c) {
    const std::string format = c.attributes().get<std::string>("data_format", "");
    if (format.ends_with("VECT_C")) fail(Code::unimplemented, "{} is not supported", format);
    rank = format.size() == 5 || c.op().find("3D") != std::string::npos ? 5 : 4;
    channels = format.starts_with("NC") ? 1 : rank - 1;
  }

  int spatial_axis(int index) const { return index + (channels == 1 ? 2 : 1); }

  int rank = 4;
  int channels = 3;
};

/// An attribute with an entry for each axis. An op that lacks it gets ones.
Ints per_axis(const Context& c, std::string_view name, int rank) {
  const Ints values = c.attributes().get<Ints>(name, Ints(rank, 1));
  require(std::ssize(values) == rank, "{} must have {} entries, not {}", name, rank, values.size());
  return values;
}

/// The sizes that a sliding window leaves of the first input. Each list has an entry for each axis.
Ints slide_window(const Context& c, const Layout& layout, const Ints& window, const Ints& strides,
                  const Ints& dilations) {
  const auto padding = c.attribute<std::string>("padding");
  const Ints margins = padding == "EXPLICIT" ? per_axis(c, "explicit_paddings", 2 * layout.rank)
                                             : Ints(2 * layout.rank);
  Ints dims = c.dims(0, layout.rank);
  for (int axis = 1; axis < layout.rank; ++axis) {
    // Only pooling may have a window over the channels.
    if (axis == layout.channels && window[axis] == 1) continue;
    require(strides[axis] > 0 && dilations[axis] > 0, "strides and dilations must be positive");
    std::int64_t starts = dims[axis];
    if (padding != "SAME") {
      const std::int64_t reach = multiply_sizes(subtract_sizes(window[axis], 1), dilations[axis]);
      starts = add_sizes(starts, add_sizes(margins[2 * axis], margins[(2 * axis) + 1]));
      starts = add_sizes(subtract_sizes(starts, add_sizes(reach, 1)), 1);
    }
    dims[axis] = starts <= 0 ? starts : ((starts - 1) / strides[axis]) + 1;
  }
  return dims;
}

/// Slides the filter, whose spatial axes come first. The channels stay those of the input.
Ints slide_filter(const Context& c, const Layout& layout, const Ints& filter,
                  std::string_view dilations) {
  Ints window(layout.rank, 1);
  for (int i = 0; i < layout.rank - 2; ++i) window[layout.spatial_axis(i)] = filter[i];
  return slide_window(c, layout, window, per_axis(c, "strides", layout.rank),
                      per_axis(c, dilations, layout.rank));
}

void convolve_partly(Context& c) {
  const Layout layout(c);
  const Ints filter = c.dims(1, layout.rank);
  Ints dims = slide_filter(c, layout, filter, "dilations");
  std::int64_t& channels = dims[layout.channels];
  if (c.op().starts_with("Depthwise")) {
    channels = multiply_sizes(merge_sizes(channels, filter[2]), filter[3]);
  } else {
    const std::int64_t groups = divide_size(channels, filter[layout.rank - 2]);
    divide_size(filter.back(), groups);
    channels = filter.back();
  }
  c.set({dims});
}

void dilate_partly(Context& c) {
  c.set({slide_filter(c, Layout(c), c.dims(1, 3), "rates")});
}

void transposed_convolution_partly(Context& c) {
  const Layout layout(c);
  const Ints gradient = c.dims(2, 4);
  const Ints filter = c.dims(1, 4);
  merge_sizes(gradient[layout.channels], filter[3]);
  PartialShape sizes = c.op().ends_with("V2") ? c.shape(0) : c.shape_value(0);
  if (rank_of(sizes) == 2) {
    sizes = with_new_axis(with_new_axis(sizes, 0, unknown), layout.channels, filter[2]);
  }
  Ints dims = with_rank(sizes, 4);
  merge_sizes(dims[0], gradient[0]);
  if (!c.op().ends_with("V2")) dims[0] = gradient[0];
  c.set({dims});
}

void pool_with(Context& c, const Ints& window, const Ints& strides) {
  const Layout layout(c);
  c.set({slide_window(c, layout, window, strides, Ints(layout.rank, 1))});
}

void pool_partly(Context& c) {
  const int rank = Layout(c).rank;
  pool_with(c, per_axis(c, "ksize", rank), per_axis(c, "strides", rank));
  if (c.op() == "MaxPoolWithArgmax") c.output(1).shape = c.output().shape;
}

void pool_by_inputs(Context& c) {
  const auto window = c.ints(c.input_count() - 2);
  const auto strides = c.ints(c.input_count() - 1);
  if (window && strides) pool_with(c, *window, *strides);
}

void extract_patches_partly(Context& c) {
  Layout layout(c);
  if (c.op() == "ExtractVolumePatches") layout.channels = layout.rank++;
  const Ints window = per_axis(c, "ksizes", layout.rank);
  Ints dims = slide_window(c, layout, window, per_axis(c, "strides", layout.rank),
                           per_axis(c, "rates", layout.rank));
  dims.back() = multiply_sizes(dims.back(), count_elements({window}));
  c.set({dims});
}

int bias_axis(const Context& c) {
  if (Layout(c).channels != 1) return -1;
  require_rank_from(c.shape(0), 3);
  return 1;
}

void add_bias_partly(Context& c) {
  const std::int64_t channels = size_along(c.shape(0), bias_axis(c));
  c.set(with_size(c.shape(0), bias_axis(c), merge_sizes(channels, size_along(c.shape(1), 0))));
}

void bias_gradient_partly(Context& c) {
  c.set({Ints{size_along(c.shape(0), bias_axis(c))}});
}

/// The inputs from `first` up to `last` have an entry for each channel, and so has each of the
/// `statistics` outputs that follow the images.
void normalise_partly(Context& c, int first, int last, int statistics) {
  const Layout layout(c);
  Ints dims = c.dims(0, layout.rank);
  std::int64_t& channels = dims[layout.channels];
  for (int i = first; i < last; ++i) channels = merge_sizes(channels, c.dims(i, 1).front());
  c.set({dims});
  for (int i = 1; i <= statistics; ++i) c.output(i).shape = {Ints{channels}};
}

void batch_norm_partly(Context& c) {
  const bool ignores_averages =
      c.attribute<bool>("is_training") && c.attribute<float>("exponential_avg_factor") == 1;
  normalise_partly(c, 1, ignores_averages ? 3 : 5, 4);
}

}  // namespace

RuleRegistrations layer_rules() {
  return {
      {"Conv2D Conv3D DepthwiseConv2dNative", "", convolve_partly},
      {"QuantizedConv2D", "-> [*], []", convolve_partly},
      {"Dilation2D", "[? ? ? c], [? ? c] -> [*]", dilate_partly},
      {"Conv2DBackpropInput Conv2DBackpropInputV2", "", transposed_convolution_partly},
      {"DepthwiseConv2dNativeBackpropInput AvgPoolGrad", "{n h w c} -> [n h w c]"},
      {"Conv3DBackpropInputV2 AvgPool3DGrad", "{n d h w c} -> [n d h w c]"},
      {"Conv2DBackpropFilter DepthwiseConv2dNativeBackpropFilter", "[*], {h w i o} -> [h w i o]"},
      {"Conv2DBackpropFilterV2", "[*], [h w i o] -> [h w i o]"},
      {"Conv3DBackpropFilterV2", "[*], {d h w i o} -> [d h w i o]"},
      {"Conv3DBackpropFilter", "[*], [d h w i o] -> [d h w i o]"},
      {"Dilation2DBackpropFilter", "[*], [S] -> [S]"},
      {"MaxPoolGrad MaxPoolGradV2 MaxPoolGradWithArgmax FractionalMaxPoolGrad",
       "[n h w c] -> [n h w c]"},
      {"MaxPool3DGrad Conv3DBackpropInput", "[n d h w c] -> [n d h w c]"},
      {"MaxPool AvgPool MaxPool3D AvgPool3D MaxPoolWithArgmax MaxPoolGradGrad MaxPool3DGradGrad "
       "MaxPoolGradGradWithArgmax",
       "", pool_partly},
      {"QuantizedMaxPool QuantizedAvgPool", "-> [*], []", pool_partly},
      {"MaxPoolV2", "[? ? ? ?], [4], [4]", pool_by_inputs},
      {"MaxPoolGradGradV2", "[? ? ? ?], [*], [*], [4], [4]", pool_by_inputs},
      {"ExtractImagePatches ExtractVolumePatches", "", extract_patches_partly},
      {"BiasAdd BiasAddV1", "[? * ?], [?] -> [*]", add_bias_partly},
      {"QuantizedBiasAdd", "[n B c], [c] -> [n B c], []"},
      {"BiasAddGrad", "[? * ?] -> [?]", bias_gradient_partly},
      {"FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3", "", batch_norm_partly},
      {"FusedBatchNormGrad FusedBatchNormGradV2 FusedBatchNormGradV3", "-> [*], [*], [*], [0]",
       [](Context& c) { normalise_partly(c, 2, 5, 2); }},
      {"BatchNormWithGlobalNormalization", "[n h w c], [c], [c], [c], [c] -> [n h w c]"},
      {"BatchNormWithGlobalNormalizationGrad", "[n h w c], [c], [c], [c] -> [n h w c], [c]"},
      {"QuantizedBatchNormWithGlobalNormalization", "[n h w c], [*], [*], [c] -> [n h w c], []"},
      {"LRN", "[n h w c] -> [n h w c]"},
      {"LRNGrad", "[n h w c], [n h w c], [n h w c] -> [n h w c]"},
  };
}

}  // namespace troupe::inference
