// The transforms interpolate at 0, ±1 and infinity. Each is given for one axis, and applied along
// both.

#include <algorithm>

#include "devices/cpu/gemm/microkernels/vectors.hpp"

namespace troupe::cpu::avx::TROUPE_LOOPS {
namespace {

constexpr int side = Winograd::side;
constexpr int span = Winograd::span;

template <int size>
using Line = std::array<Vector, size>;

TROUPE_AVX_INLINE Line<span> filter_at_points(const Line<3>& g) {
  const Vector even = g[0] + g[2];
  return {g[0], (even + g[1]) * 0.5F, (even - g[1]) * 0.5F, g[2]};
}

TROUPE_AVX_INLINE Line<span> input_at_points(const Line<span>& d) {
  return {d[0] - d[2], d[1] + d[2], d[2] - d[1], d[3] - d[1]};
}

TROUPE_AVX_INLINE Line<side> output_from_points(const Line<span>& m) {
  return {m[0] + (m[1] + m[2]), (m[1] - m[2]) + m[3]};
}

template <int size>
TROUPE_AVX_INLINE Line<size> load_line(const float* first, std::int64_t step) {
  Line<size> line;
#pragma GCC unroll 4
  for (int i = 0; i < size; ++i) line[i] = load(first + (i * step));
  return line;
}

template <std::size_t size>
TROUPE_AVX_INLINE void store_line(const std::array<Vector, size>& line, float* first,
                                  std::int64_t step) {
#pragma GCC unroll 4
  for (std::size_t i = 0; i < size; ++i) store(line[i], first + (i * step));
}

/// A tile's image, and the position of its first output there.
struct OutputTile {
  OutputTile(const Winograd& winograd, std::int64_t index) {
    const std::int64_t across = divide_up(winograd.window.x.output, side);
    const std::int64_t down = divide_up(winograd.window.y.output, side);
    x = index % across * side;
    y = index / across % down * side;
    image = index / across / down;
  }

  std::int64_t image;
  std::int64_t y;
  std::int64_t x;
};

template <int row>
TROUPE_AVX void filter_of(const float* taps, std::int64_t tap_step, float* points,
                          std::int64_t point_step) {
  for (std::int64_t i = 0; i < tap_step; i += lanes) {
    Line<3> half;
#pragma GCC unroll 3
    for (int x = 0; x < 3; ++x) {
      half[x] = filter_at_points(load_line<3>(taps + (x * tap_step) + i, 3 * tap_step))[row];
    }
    store_line(filter_at_points(half), points + i, point_step);
  }
}

TROUPE_AVX void input_of(const Window2D& window, const OutputTile& tile, const float* input,
                         const float* zeros, float* points) {
  const std::int64_t channels = window.in_channels;
  std::array<std::array<const float*, span>, span> pixels;
  for (int i = 0; i < span; ++i) {
    const std::int64_t y = tile.y + i - window.y.pad_before;
    const std::int64_t line = ((tile.image * window.y.input) + y) * window.x.input;
    for (int j = 0; j < span; ++j) {
      const std::int64_t x = tile.x + j - window.x.pad_before;
      const bool is_inside = y >= 0 && y < window.y.input && x >= 0 && x < window.x.input;
      pixels[i][j] = is_inside ? input + ((line + x) * channels) : zeros;
    }
  }
  std::array<float, span * span * lanes> half;
  for (std::int64_t channel = 0; channel < channels; channel += lanes) {
    for (int y = 0; y < span; ++y) {
      Line<span> line;
#pragma GCC unroll 4
      for (int x = 0; x < span; ++x) line[x] = load(pixels[y][x] + channel);
      store_line(input_at_points(line), &half[y * span * lanes], lanes);
    }
    for (int x = 0; x < span; ++x) {
      store_line(input_at_points(load_line<span>(&half[x * lanes], span * lanes)),
                 points + (x * channels) + channel, span * channels);
    }
  }
}

TROUPE_AVX void output_of(const Window2D& window, const OutputTile& tile, const float* points,
                          float* out, const PostOps post_ops) {
  const std::int64_t channels = window.out_channels;
  const std::int64_t line_step = window.x.output * channels;
  const std::int64_t corner =
      (((tile.image * window.y.output) + tile.y) * line_step) + (tile.x * channels);
  const std::int64_t height = std::min<std::int64_t>(side, window.y.output - tile.y);
  const std::int64_t width = window.x.output - tile.x;
  std::array<float, side * span * lanes> half;
  for (std::int64_t channel = 0; channel < channels; channel += lanes) {
    for (int x = 0; x < span; ++x) {
      const Line<span> line = load_line<span>(points + (x * channels) + channel, span * channels);
      store_line(output_from_points(line), &half[x * lanes], span * lanes);
    }
    for (int y = 0; y < height; ++y) {
      const Line<side> sums = output_from_points(load_line<span>(&half[y * span * lanes], lanes));
#pragma GCC unroll 2
      for (int x = 0; x < side; ++x) {
        const std::int64_t offset = corner + (y * line_step) + (x * channels) + channel;
        if (x < width) store(apply_post_ops(sums[x], post_ops, channel, offset), out + offset);
      }
    }
  }
}

}  // namespace

void transform_filter(const Winograd& winograd, const float* filter, std::int64_t row, Range panels,
                      float* points) {
  constexpr std::array rows{filter_of<0>, filter_of<1>, filter_of<2>, filter_of<3>};
  const std::int64_t tap_step = winograd.window.in_channels * panel_width;
  for (std::int64_t i = panels.first; i < panels.last; ++i, points += tap_step) {
    rows[row](filter + (i * 9 * tap_step), tap_step, points,
              winograd.point_step(panels.last - panels.first));
  }
}

void transform_input(const Winograd& winograd, const float* input, const float* zeros,
                     float* points, Range tiles) {
  for (std::int64_t i = tiles.first; i < tiles.last; ++i) {
    input_of(winograd.window, {winograd, i}, input, zeros, points);
    points += winograd.tile_step(winograd.window.in_channels);
  }
}

void transform_output(const Winograd& winograd, const float* points, float* out,
                      const PostOps& post_ops, Range tiles) {
  for (std::int64_t i = tiles.first; i < tiles.last; ++i) {
    output_of(winograd.window, {winograd, i}, points, out, post_ops);
    points += winograd.tile_step(winograd.window.out_channels);
  }
}

}  // namespace troupe::cpu::avx::TROUPE_LOOPS
