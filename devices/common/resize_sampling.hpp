#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "devices/ops/schema/operation.hpp"
#include "messages/support/function_ref.hpp"

// Which source pixels each pixel of a resized image reads, along one axis. The arithmetic is in
// float32 and in TensorFlow's order, because rounding decides which pixel is read.
namespace troupe {

/// A point between two neighbouring pixels.
struct InterpolationPoint {
  std::int64_t lower;
  std::int64_t upper;
  float fraction;

  /// Beyond either end of `extent` pixels, both neighbours are the edge pixel.
  static InterpolationPoint at(float position, std::int64_t extent);
};

/// Writes the channels of the point at `x` that lies `down` of the way from one row to the next.
inline void interpolate(const float* top, const float* bottom, float down,
                        const InterpolationPoint& x, std::int64_t channels, float* out) {
  const std::int64_t left = x.lower * channels;
  const std::int64_t right = x.upper * channels;
  const float across = x.fraction;
  for (std::int64_t c = 0; c < channels; ++c) {
    const float above = top[left + c] + ((top[right + c] - top[left + c]) * across);
    const float below = bottom[left + c] + ((bottom[right + c] - bottom[left + c]) * across);
    out[c] = above + ((below - above) * down);
  }
}

struct WeightedPixel {
  std::int64_t index;
  float weight;
};

/// The weighted source pixels whose sum is one resized pixel.
using Blend = std::vector<WeightedPixel>;

enum class PixelAlignment : std::uint8_t { origins, corners, centres };

/// An axis of `from` pixels that is resized to `to` pixels. Both sizes are positive.
class ResizedAxis {
 public:
  ResizedAxis(std::int64_t from, std::int64_t to, PixelAlignment alignment);

  std::int64_t nearest(std::int64_t pixel) const;
  InterpolationPoint between(std::int64_t pixel) const {
    return InterpolationPoint::at(position(pixel), from_);
  }

  Blend nearest_blend(std::int64_t pixel) const { return {{nearest(pixel), 1}}; }
  Blend linear_blend(std::int64_t pixel) const;
  Blend cubic_blend(std::int64_t pixel) const;
  Blend area_blend(std::int64_t pixel) const;

 private:
  float position(std::int64_t pixel) const;

  std::int64_t from_;
  PixelAlignment alignment_;
  float scale_;
};

/// The height and width of a resize op or its gradient, in the direction of the forward op.
struct ResizeGeometry {
  explicit ResizeGeometry(const Operation& op);

  ResizedAxis axis(int index) const { return {from[index], to[index], alignment}; }
  /// One blend for each output pixel along an axis. A gradient uses the forward op's, transposed.
  std::vector<Blend> blends(int index, FunctionRef<Blend(std::int64_t pixel)> forward) const;

  bool backward;
  Shape from;
  Shape to;
  PixelAlignment alignment = PixelAlignment::origins;
};

/// One of ScaleAndTranslate's kernels.
struct SamplingFilter {
  std::string_view name;
  float radius;
  float (*weight)(float distance, float radius);

  /// Throws InvalidArgument for an unknown name.
  static SamplingFilter named(std::string_view name);

  Blend blend(std::int64_t pixel, std::int64_t from, float scale, float translation,
              bool antialias) const;
};

}  // namespace troupe
