#pragma once

#include <boost/container/static_vector.hpp>

#include "devices/ops/schema/operation.hpp"
#include "troupe/status.hpp"

namespace troupe {

/// A number for each axis of some images, or for each spatial one.
using Extents = boost::container::static_vector<std::int64_t, 5>;

inline Ints to_ints(const Extents& extents) {
  return {extents.begin(), extents.end()};
}

/// How an op stores its images, which have two or three spatial axes.
struct ImageFormat {
  int rank = 4;
  bool channels_first = false;

  static ImageFormat of(const Operation& op);

  /// Puts a list with one entry for each stored axis in the order [batch, spatial..., channels].
  Extents channels_last(std::span<const std::int64_t> values, std::string_view what) const;
  Shape channels_last(const Shape& stored) const;
  Shape stored(const Shape& channels_last) const;
  /// Picks the spatial entries from a list with one for each stored axis. Throws `code` unless the
  /// others are 1.
  Extents spatial(std::span<const std::int64_t> values, std::string_view what, Code code) const;
};

/// A window that slides over images. Shapes have their channels last, however they are stored, and
/// lists have one entry for each spatial axis.
struct Window {
  ImageFormat format;
  Shape input;
  Extents size;
  Extents strides;
  Extents dilations;
  Extents pad_before;
  Extents pad_after;
  Shape output;

  /// Works out the padding and the output from the other fields and `op`'s attributes.
  void slide(const Operation& op, std::int64_t out_channels);

  /// The extent of the dilated window along a spatial axis.
  std::int64_t dilated_size(int axis) const { return ((size[axis] - 1) * dilations[axis]) + 1; }
  bool has_one_tap() const { return size == Extents(size.size(), 1); }
  bool has_unit_strides() const { return strides == Extents(strides.size(), 1); }
  std::int64_t in_channels() const { return input[input.rank() - 1]; }
  std::int64_t out_channels() const { return output[output.rank() - 1]; }
  std::int64_t output_pixels() const { return output.elements(0, output.rank() - 1); }
};

/// A convolution or one of its gradients. The filter is [spatial..., in, out], where `in` counts
/// the channels of one group.
struct Convolution {
  enum class Direction : std::uint8_t { forward, input_gradient, filter_gradient };

  Direction direction;
  Window window;
  std::int64_t groups;

  static Convolution of(const Operation& op);
};

/// The window of a pooling op or of its gradient. Pooling over channels sees each pixel as an image
/// of one row.
Window pooling_window(const Operation& op);
/// The window of ExtractImagePatches or Dilation2D.
Window patch_window(const Operation& op);

}  // namespace troupe
