#pragma once

#include <cstdint>
#include <limits>

// The inner loops of Troupe's own float32 products and windows, which are faster than those of
// Debian's oneDNN on TensorFlow's layout.
namespace troupe::cpu::avx {

/// Whether this processor has AVX2 or AVX-512. Otherwise nothing here may be called.
bool is_usable();

/// Channels come in multiples of this, where a loop runs along them.
inline constexpr std::int64_t lanes = 8;
/// A product is computed in tiles of up to so many rows. One panel fills the registers of AVX2, and
/// four those of AVX-512.
inline constexpr std::int64_t tile_rows = 6;
inline constexpr std::int64_t panel_width = 2 * lanes;

constexpr std::int64_t divide_up(std::int64_t count, std::int64_t size) {
  return (count + size - 1) / size;
}

struct Range {
  std::int64_t first;
  std::int64_t last;
};

inline Range share_of(std::int64_t count, std::int64_t index, std::int64_t shares) {
  return {count * index / shares, count * (index + 1) / shares};
}

/// What is done to each sum before it is stored.
struct Finish {
  /// One for each column or channel, if any.
  const float* bias = nullptr;
  /// Laid out as the output, if any. It may be the output.
  const float* residual = nullptr;
  /// There is no upper bound without a lower one.
  float lowest = -std::numeric_limits<float>::infinity();
  float highest = std::numeric_limits<float>::infinity();
};

/// `count` places that are `step` floats apart.
struct Stride {
  std::int64_t count = 1;
  std::int64_t step = 0;
};

/// The left operand, which is read in place. That lets it be the windows of an image.
struct Rows {
  const float* data = nullptr;
  /// The starts of the rows, with the last running fastest.
  std::int64_t image_step = 0;
  Stride lines;
  Stride pixels;
  /// The elements of one row.
  Stride segments;
  Stride elements;
  /// Where each segment starts, if they are not a step apart.
  const std::int64_t* segment_starts = nullptr;

  static Rows of_matrix(const float* data, Stride rows, Stride elements) {
    return {.data = data, .pixels = rows, .elements = elements};
  }
  std::int64_t depth() const { return segments.count * elements.count; }
};

/// The right operand, in panels of `panel_width` columns. Whole vectors of them are read.
struct Panels {
  const float* data = nullptr;
  std::int64_t row_step = panel_width;
  std::int64_t panel_step = 0;

  static Panels packed(const float* data, std::int64_t depth) {
    return {.data = data, .panel_step = depth * panel_width};
  }
};

struct Product {
  Rows left;
  Panels right;
  std::int64_t columns = 0;
  float* out = nullptr;
  std::int64_t out_step = 0;
  Finish finish;
};

/// Computes part of a product. `next` is the right operand that follows, to be fetched meanwhile.
void multiply(const Product& product, Range rows, Range panels, const float* next = nullptr);

/// A window over images with their channels last.
struct Sliding {
  struct Axis {
    std::int64_t input;
    std::int64_t output;
    std::int64_t size;
    std::int64_t stride;
    std::int64_t pad_before;
  };

  std::int64_t images;
  Axis y;
  Axis x;
  std::int64_t in_channels;
  std::int64_t out_channels;
};

// Lines are counted through all images.

void depthwise(const Sliding& window, const float* input, const float* filter, float* out,
               const Finish& finish, Range lines);
/// A mean leaves out the padding.
void pool(const Sliding& window, bool takes_maximum, const float* input, float* out, Range lines);
/// The first maximum of each window gets its gradient.
void max_pool_gradient(const Sliding& window, const float* input, const float* gradient, float* out,
                       Range images);

/// Winograd's F(2×2, 3×3): each square of 4 outputs takes 16 multiplications in the place of 36.
/// An output is computed from its own window alone. That holds neither for larger squares nor for
/// the filter's gradient, where inputs from outside would have to cancel.
struct Winograd {
  static constexpr int side = 2;
  static constexpr int span = side + 2;
  static constexpr std::int64_t points = std::int64_t{span} * span;

  Sliding window;

  std::int64_t squares() const {
    return window.images * divide_up(window.y.output, side) * divide_up(window.x.output, side);
  }

  /// The floats of one square at all points. The gap keeps squares out of each other's cache sets.
  std::int64_t square_step(std::int64_t channels) const {
    return (points * channels) + panel_width;
  }
  /// The floats of so many of the filter's panels at one point, with such a gap.
  std::int64_t point_step(std::int64_t panels) const {
    return ((panels * window.in_channels) + 3) * panel_width;
  }
};

/// Writes some of the filter's packed panels at each point of one `row` of points.
void transform_filter(const Winograd& winograd, const float* filter, std::int64_t row, Range panels,
                      float* points);
/// `zeros` has one for each input channel.
void transform_input(const Winograd& winograd, const float* input, const float* zeros,
                     float* points, Range squares);
void transform_output(const Winograd& winograd, const float* points, float* out,
                      const Finish& finish, Range squares);

}  // namespace troupe::cpu::avx
