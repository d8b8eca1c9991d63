#include <algorithm>

#include "devices/cpu/gemm/microkernels/vectors.hpp"

namespace troupe::cpu::avx::TROUPE_LOOPS {
namespace {

/// The taps of one window that lie on the image, along one axis.
struct TapRange {
  TapRange(const Window2D::Axis& axis, std::int64_t output) {
    const std::int64_t start = (output * axis.stride) - axis.pad_before;
    first_tap = std::max<std::int64_t>(-start, 0);
    first_input = start + first_tap;
    count = std::min(axis.size, axis.input - start) - first_tap;
  }

  std::int64_t first_tap;
  std::int64_t first_input;
  std::int64_t count;
};

/// One window, or several adjacent ones that overlap the image in the same taps.
struct Patch {
  Patch(const Window2D& window, std::int64_t line, const TapRange& rows, std::int64_t x)
      : height(rows.count),
        channels(window.in_channels),
        line_step(window.x.input * channels),
        output(((line * window.x.output) + x) * channels) {
    const TapRange columns(window.x, x);
    width = columns.count;
    tap = ((rows.first_tap * window.x.size) + columns.first_tap) * channels;
    input = (rows.first_input * line_step) + (columns.first_input * channels);
  }

  std::int64_t height;
  std::int64_t width;
  std::int64_t channels;
  std::int64_t line_step;
  // The offsets of its first tap in the filter and in its image, and of its result.
  std::int64_t tap;
  std::int64_t input;
  std::int64_t output;
};

std::int64_t image_floats(const Window2D& window) {
  return window.y.input * window.x.input * window.in_channels;
}

/// `known_size` lets the commonest filter's loops be unrolled.
template <int pixels, int known_size = 0>
TROUPE_AVX void filter_pixels(const Window2D& window, const Patch& patch, const float* image,
                              const float* filter, float* out, const PostOps post_ops) {
  const std::int64_t height = known_size > 0 ? known_size : patch.height;
  const std::int64_t width = known_size > 0 ? known_size : patch.width;
  const std::int64_t channels = patch.channels;
  const std::int64_t pixel_step = window.x.stride * channels;
  const std::int64_t filter_step = window.x.size * channels;
  const std::int64_t line_step = patch.line_step;
  const std::int64_t output = patch.output;
  image += patch.input;
  filter += patch.tap;
  for (std::int64_t channel = 0; channel < channels; channel += lanes) {
    std::array<Vector, pixels> sums{};
    for (std::int64_t y = 0; y < height; ++y) {
      const float* values = image + (y * line_step) + channel;
      const float* weights = filter + (y * filter_step) + channel;
#pragma GCC unroll 3
      for (std::int64_t x = 0; x < width; ++x, values += channels, weights += channels) {
        const Vector weight = load(weights);
#pragma GCC unroll 6
        for (int i = 0; i < pixels; ++i) {
          sums[i] = multiply_add(load(values + (i * pixel_step)), weight, sums[i]);
        }
      }
    }
#pragma GCC unroll 6
    for (int i = 0; i < pixels; ++i) {
      const std::int64_t offset = output + (i * channels) + channel;
      store(apply_post_ops(sums[i], post_ops, channel, offset), out + offset);
    }
  }
}

TROUPE_AVX void take_maxima(const Patch patch, const float* image, float* out) {
  for (std::int64_t channel = 0; channel < patch.channels; channel += lanes) {
    const float* corner = image + patch.input + channel;
    Vector maximum = load(corner);
    for (std::int64_t y = 0; y < patch.height; ++y) {
      for (std::int64_t x = 0; x < patch.width; ++x) {
        const Vector value = load(corner + (y * patch.line_step) + (x * patch.channels));
        maximum = value > maximum ? value : maximum;
      }
    }
    store(maximum, out + patch.output + channel);
  }
}

TROUPE_AVX void take_means(const Patch patch, const float* image, float* out) {
  const auto count = static_cast<float>(patch.height * patch.width);
  for (std::int64_t channel = 0; channel < patch.channels; channel += lanes) {
    const float* corner = image + patch.input + channel;
    Vector sum{};
    for (std::int64_t y = 0; y < patch.height; ++y) {
      for (std::int64_t x = 0; x < patch.width; ++x) {
        sum += load(corner + (y * patch.line_step) + (x * patch.channels));
      }
    }
    store(sum / count, out + patch.output + channel);
  }
}

TROUPE_AVX void route_gradient(const Patch patch, const float* image, const float* gradient,
                               float* out) {
  for (std::int64_t channel = 0; channel < patch.channels; channel += lanes) {
    const std::int64_t corner = patch.input + channel;
    Vector maximum = load(image + corner);
    Vector winner{};
    Vector tap{};
    for (std::int64_t y = 0; y < patch.height; ++y) {
      for (std::int64_t x = 0; x < patch.width; ++x, tap += 1) {
        const Vector value = load(image + corner + (y * patch.line_step) + (x * patch.channels));
        winner = value > maximum ? tap : winner;
        maximum = value > maximum ? value : maximum;
      }
    }
    const Vector shard = load(gradient + patch.output + channel);
    for (std::int64_t y = 0; y < patch.height; ++y) {
      for (std::int64_t x = 0; x < patch.width; ++x, winner -= 1) {
        float* sum = out + corner + (y * patch.line_step) + (x * patch.channels);
        store(load(sum) + (winner == 0 ? shard : Vector{}), sum);
      }
    }
  }
}

}  // namespace

void depthwise(const Window2D& window, const float* input, const float* filter, float* out,
               const PostOps& post_ops, Range lines) {
  constexpr int group = 4;
  for (std::int64_t line = lines.first; line < lines.last; ++line) {
    const float* image = input + (line / window.y.output * image_floats(window));
    const TapRange rows(window.y, line % window.y.output);
    for (std::int64_t x = 0; x < window.x.output;) {
      const Patch patch(window, line, rows, x);
      const bool is_group = patch.width == window.x.size && x + group <= window.x.output &&
                            TapRange(window.x, x + group - 1).count == window.x.size;
      const bool is_common = patch.height == 3 && patch.width == 3;
      const auto many = is_common ? filter_pixels<group, 3> : filter_pixels<group>;
      const auto one = is_common ? filter_pixels<1, 3> : filter_pixels<1>;
      (is_group ? many : one)(window, patch, image, filter, out, post_ops);
      x += is_group ? group : 1;
    }
  }
}

void pool(const Window2D& window, bool takes_maximum, const float* input, float* out, Range lines) {
  for (std::int64_t line = lines.first; line < lines.last; ++line) {
    const float* image = input + (line / window.y.output * image_floats(window));
    const TapRange rows(window.y, line % window.y.output);
    for (std::int64_t x = 0; x < window.x.output; ++x) {
      const Patch patch(window, line, rows, x);
      takes_maximum ? take_maxima(patch, image, out) : take_means(patch, image, out);
    }
  }
}

void max_pool_gradient(const Window2D& window, const float* input, const float* gradient,
                       float* out, Range images) {
  for (std::int64_t image = images.first; image < images.last; ++image) {
    const std::int64_t start = image * image_floats(window);
    std::fill_n(out + start, image_floats(window), 0);
    for (std::int64_t y = 0; y < window.y.output; ++y) {
      const TapRange rows(window.y, y);
      for (std::int64_t x = 0; x < window.x.output; ++x) {
        route_gradient({window, (image * window.y.output) + y, rows, x}, input + start, gradient,
                       out + start);
      }
    }
  }
}

}  // namespace troupe::cpu::avx::TROUPE_LOOPS
