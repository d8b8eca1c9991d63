#pragma once

#include <array>

#include "devices/ops/operation.hpp"

namespace troupe {

/// A window that slides over images of shape [batch, height, width, channels].
struct Window {
  /// Height, then width.
  using Pair = std::array<std::int64_t, 2>;

  Shape input;
  Shape output;
  Pair size;
  Pair strides;
  Pair dilations;
  Pair pad_before;
  Pair pad_after;

  /// Reads strides, dilations and padding from `op`'s attributes.
  static Window of(const Operation& op, const Shape& input, Pair size, std::int64_t out_channels);
  /// The two spatial entries of a four-entry attribute.
  static Pair spatial(const Ints& values, std::string_view attribute);
};

/// A convolution or one of its gradients. The filter is [height, width, in, out], where `in` counts
/// the channels of one group.
struct Convolution {
  enum class Direction : std::uint8_t { forward, input_gradient, filter_gradient };

  Direction direction;
  Window window;
  std::int64_t groups;

  static Convolution of(const Operation& op);
};

/// The window of a pooling op or of its gradient.
Window pooling_window(const Operation& op);

}  // namespace troupe
