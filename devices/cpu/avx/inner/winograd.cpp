// The transforms interpolate at 0, ±1 and infinity, and for squares of 4 also at ±2. Each is given
// for one axis, and applied along both.

#include <algorithm>

#include "devices/cpu/avx/inner/vectors.hpp"

namespace troupe::cpu::avx::TROUPE_LOOPS {
namespace {

template <int size>
using Line = std::array<Vector, size>;

template <int side>
TROUPE_AVX_INLINE Line<side + 2> filter_at_points(const Line<3>& g) {
  const Vector even = g[0] + g[2];
  if constexpr (side == 2) {
    return {g[0], (even + g[1]) * 0.5F, (even - g[1]) * 0.5F, g[2]};
  } else {
    const Vector even_at_two = g[0] + (g[2] * 4);
    constexpr float sixth = 1.0F / 6;
    return {g[0] * 0.25F,
            (even + g[1]) * -sixth,
            (even - g[1]) * -sixth,
            (even_at_two + (g[1] * 2)) * (sixth / 4),
            (even_at_two - (g[1] * 2)) * (sixth / 4),
            g[2]};
  }
}

template <int side>
TROUPE_AVX_INLINE Line<side + 2> input_at_points(const Line<side + 2>& d) {
  if constexpr (side == 2) {
    return {d[0] - d[2], d[1] + d[2], d[2] - d[1], d[3] - d[1]};
  } else {
    const Vector even_at_one = d[4] - (d[2] * 4);
    const Vector odd_at_one = d[3] - (d[1] * 4);
    const Vector even_at_two = d[4] - d[2];
    const Vector odd_at_two = d[3] - d[1];
    return {even_at_two + ((d[0] - d[2]) * 4), even_at_one + odd_at_one,
            even_at_one - odd_at_one,          even_at_two + (odd_at_two * 2),
            even_at_two - (odd_at_two * 2),    d[5] - d[3] - (odd_at_two * 4)};
  }
}

template <int side>
TROUPE_AVX_INLINE Line<side> output_from_points(const Line<side + 2>& m) {
  const Vector even = m[1] + m[2];
  const Vector odd = m[1] - m[2];
  if constexpr (side == 2) {
    return {m[0] + even, odd + m[3]};
  } else {
    const Vector even_at_two = m[3] + m[4];
    const Vector odd_at_two = m[3] - m[4];
    return {m[0] + even + even_at_two, odd + (odd_at_two * 2), even + (even_at_two * 4),
            odd + (odd_at_two * 8) + m[5]};
  }
}

/// The transpose of `output_from_points`.
template <int side>
TROUPE_AVX_INLINE Line<side + 2> gradient_at_points(const Line<side>& y) {
  if constexpr (side == 2) {
    return {y[0], y[0] + y[1], y[0] - y[1], y[1]};
  } else {
    const Vector even = y[0] + y[2];
    const Vector odd = y[1] + y[3];
    const Vector even_at_two = y[0] + (y[2] * 4);
    const Vector odd_at_two = (y[1] * 2) + (y[3] * 8);
    return {y[0], even + odd, even - odd, even_at_two + odd_at_two, even_at_two - odd_at_two, y[3]};
  }
}

/// The transpose of `filter_at_points`.
template <int side>
TROUPE_AVX_INLINE Line<3> filter_from_points(const Line<side + 2>& m) {
  constexpr float scale = side == 2 ? 0.5F : -1.0F / 6;
  const Vector even = (m[1] + m[2]) * scale;
  const Vector odd = (m[1] - m[2]) * scale;
  if constexpr (side == 2) {
    return {m[0] + even, odd, even + m[3]};
  } else {
    const Vector even_at_two = (m[3] + m[4]) * (1.0F / 24);
    return {(m[0] * 0.25F) + even + even_at_two, odd + ((m[3] - m[4]) * (1.0F / 12)),
            even + (even_at_two * 4) + m[5]};
  }
}

template <int size>
TROUPE_AVX_INLINE Line<size> load_line(const float* first, std::int64_t step) {
  Line<size> line;
#pragma GCC unroll 6
  for (int i = 0; i < size; ++i) line[i] = load(first + (i * step));
  return line;
}

template <std::size_t size>
TROUPE_AVX_INLINE void store_line(const std::array<Vector, size>& line, float* first,
                                  std::int64_t step) {
#pragma GCC unroll 6
  for (std::size_t i = 0; i < size; ++i) store(line[i], first + (i * step));
}

/// The image of a square, and its first output there.
struct Square {
  Square(const Winograd& winograd, std::int64_t index) {
    const std::int64_t across = divide_up(winograd.window.x.output, winograd.side);
    const std::int64_t down = divide_up(winograd.window.y.output, winograd.side);
    x = index % across * winograd.side;
    y = index / across % down * winograd.side;
    image = index / across / down;
  }

  std::int64_t image;
  std::int64_t y;
  std::int64_t x;
};

template <int side>
TROUPE_AVX void filter_of(const Winograd& winograd, const float* filter, float* packed,
                          Range rows) {
  constexpr int span = side + 2;
  const std::int64_t depth = winograd.window.in_channels;
  const std::int64_t columns = winograd.window.out_channels;
  const std::int64_t point_step = winograd.point_step();
  std::array<float, span * 3 * lanes> half;
  // A few rows at a time, so that whole cache lines are both read and written.
  constexpr std::int64_t band = 16;
  for (std::int64_t top = rows.first; top < rows.last; top += band) {
    for (std::int64_t column = 0; column < columns; column += lanes) {
      float* panel = packed + (column / panel_width * panel_width * depth) + (column % panel_width);
      for (std::int64_t row = top; row < std::min(top + band, rows.last); ++row) {
        for (int x = 0; x < 3; ++x) {
          const float* taps = filter + (((x * depth) + row) * columns) + column;
          store_line(filter_at_points<side>(load_line<3>(taps, 3 * depth * columns)),
                     &half[x * lanes], 3 * lanes);
        }
        for (int y = 0; y < span; ++y) {
          store_line(filter_at_points<side>(load_line<3>(&half[y * 3 * lanes], lanes)),
                     panel + (y * span * point_step) + (row * panel_width), point_step);
        }
      }
    }
  }
}

template <int side>
TROUPE_AVX void input_of(const Sliding& window, const Square& square, const float* input,
                         const float* zeros, float* points) {
  constexpr int span = side + 2;
  const std::int64_t channels = window.in_channels;
  std::array<std::array<const float*, span>, span> pixels;
  for (int i = 0; i < span; ++i) {
    const std::int64_t y = square.y + i - window.y.pad_before;
    const std::int64_t line = ((square.image * window.y.input) + y) * window.x.input;
    for (int j = 0; j < span; ++j) {
      const std::int64_t x = square.x + j - window.x.pad_before;
      const bool is_inside = y >= 0 && y < window.y.input && x >= 0 && x < window.x.input;
      pixels[i][j] = is_inside ? input + ((line + x) * channels) : zeros;
    }
  }
  std::array<float, span * span * lanes> half;
  for (std::int64_t channel = 0; channel < channels; channel += lanes) {
    for (int y = 0; y < span; ++y) {
      Line<span> line;
#pragma GCC unroll 6
      for (int x = 0; x < span; ++x) line[x] = load(pixels[y][x] + channel);
      store_line(input_at_points<side>(line), &half[y * span * lanes], lanes);
    }
    for (int x = 0; x < span; ++x) {
      store_line(input_at_points<side>(load_line<span>(&half[x * lanes], span * lanes)),
                 points + (x * channels) + channel, span * channels);
    }
  }
}

template <int side>
TROUPE_AVX void output_of(const Sliding& window, const Square& square, const float* points,
                          float* out, const Finish finish) {
  constexpr int span = side + 2;
  const std::int64_t channels = window.out_channels;
  const std::int64_t line_step = window.x.output * channels;
  const std::int64_t corner =
      (((square.image * window.y.output) + square.y) * line_step) + (square.x * channels);
  const std::int64_t height = std::min<std::int64_t>(side, window.y.output - square.y);
  const std::int64_t width = window.x.output - square.x;
  std::array<float, side * span * lanes> half;
  for (std::int64_t channel = 0; channel < channels; channel += lanes) {
    for (int x = 0; x < span; ++x) {
      const Line<span> line = load_line<span>(points + (x * channels) + channel, span * channels);
      store_line(output_from_points<side>(line), &half[x * lanes], span * lanes);
    }
    for (int y = 0; y < height; ++y) {
      const Line<side> sums =
          output_from_points<side>(load_line<span>(&half[y * span * lanes], lanes));
#pragma GCC unroll 4
      for (int x = 0; x < side; ++x) {
        const std::int64_t offset = corner + (y * line_step) + (x * channels) + channel;
        if (x < width) store(finished(sums[x], finish, channel, offset), out + offset);
      }
    }
  }
}

template <int side>
TROUPE_AVX void output_gradient_of(const Sliding& window, const Square& square,
                                   const float* gradient, float* points) {
  constexpr int span = side + 2;
  const std::int64_t channels = window.out_channels;
  const std::int64_t line_step = window.x.output * channels;
  gradient += (((square.image * window.y.output) + square.y) * line_step) + (square.x * channels);
  const std::int64_t height = window.y.output - square.y;
  const std::int64_t width = window.x.output - square.x;
  std::array<float, side * span * lanes> half;
  for (std::int64_t channel = 0; channel < channels; channel += lanes) {
    for (int y = 0; y < side; ++y) {
      Line<side> line;
#pragma GCC unroll 4
      for (int x = 0; x < side; ++x) {
        line[x] = y < height && x < width
                      ? load(gradient + (y * line_step) + (x * channels) + channel)
                      : Vector{};
      }
      store_line(gradient_at_points<side>(line), &half[y * span * lanes], lanes);
    }
    for (int x = 0; x < span; ++x) {
      store_line(gradient_at_points<side>(load_line<side>(&half[x * lanes], span * lanes)),
                 points + (x * channels) + channel, span * channels);
    }
  }
}

template <int side>
TROUPE_AVX void filter_gradient_of(std::int64_t tap_step, const float* points, float* filter) {
  constexpr int span = side + 2;
  std::array<float, 3 * span * lanes> half;
  for (std::int64_t i = 0; i < tap_step; i += lanes) {
    for (int x = 0; x < span; ++x) {
      const Line<span> line = load_line<span>(points + (x * tap_step) + i, span * tap_step);
      store_line(filter_from_points<side>(line), &half[x * lanes], span * lanes);
    }
    for (int y = 0; y < 3; ++y) {
      store_line(filter_from_points<side>(load_line<span>(&half[y * span * lanes], lanes)),
                 filter + (y * 3 * tap_step) + i, tap_step);
    }
  }
}

}  // namespace

void transform_filter(const Winograd& winograd, const float* filter, float* packed,
                      Range in_channels) {
  (winograd.side == 2 ? filter_of<2> : filter_of<4>)(winograd, filter, packed, in_channels);
}

void transform_input(const Winograd& winograd, const float* input, const float* zeros,
                     float* points, Range squares) {
  const auto transform = winograd.side == 2 ? input_of<2> : input_of<4>;
  for (std::int64_t i = squares.first; i < squares.last; ++i) {
    transform(winograd.window, {winograd, i}, input, zeros, points);
    points += winograd.square_step(winograd.window.in_channels);
  }
}

void transform_output(const Winograd& winograd, const float* points, float* out,
                      const Finish& finish, Range squares) {
  const auto transform = winograd.side == 2 ? output_of<2> : output_of<4>;
  for (std::int64_t i = squares.first; i < squares.last; ++i) {
    transform(winograd.window, {winograd, i}, points, out, finish);
    points += winograd.square_step(winograd.window.out_channels);
  }
}

void transform_output_gradient(const Winograd& winograd, const float* gradient, float* points,
                               Range squares) {
  const auto transform = winograd.side == 2 ? output_gradient_of<2> : output_gradient_of<4>;
  for (std::int64_t i = squares.first; i < squares.last; ++i) {
    transform(winograd.window, {winograd, i}, gradient, points);
    points += winograd.square_step(winograd.window.out_channels);
  }
}

void transform_filter_gradient(const Winograd& winograd, const float* points, float* filter) {
  (winograd.side == 2
       ? filter_gradient_of<2>
       : filter_gradient_of<4>)(winograd.window.in_channels * winograd.window.out_channels, points,
                                filter);
}

}  // namespace troupe::cpu::avx::TROUPE_LOOPS
