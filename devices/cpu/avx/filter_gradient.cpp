// A filter's gradient is a matrix product whose depth runs over the output. Both operands are read
// in place.

#include <omp.h>

#include <algorithm>

#include "devices/cpu/avx/sliding.hpp"
#include "devices/cpu/simd.hpp"
#include "devices/cpu/threads.hpp"

namespace troupe::cpu::avx {
namespace {

/// Beyond this, a sum for each thread no longer stays in its cache.
constexpr std::int64_t max_filter_floats = 96 << 10;
/// About so many pixels go into one product, so that their panel stays in the level-1 cache.
constexpr std::int64_t band_pixels = 256;

/// The same for Winograd's squares, which stay in the level-2 cache.
constexpr std::int64_t square_block = 48;

/// Adds one image's share to `sums`.
void add_image(const PaddedImages& images, const float* image, const float* gradient, float* sums) {
  const auto& [count, y, x, channels, columns] = images.window();
  const std::int64_t line_step = images.line_step();
  const std::int64_t band = divide_up(band_pixels, x.output);
  for (std::int64_t top = 0; top < y.output; top += band) {
    const Rows taps{.data = image + (top * y.stride * line_step),
                    .lines = {y.size, line_step},
                    .pixels = {x.size * channels, 1},
                    .segments = {std::min(band, y.output - top), y.stride * line_step},
                    .elements = {x.output, x.stride * channels}};
    const Panels in_place{gradient + (top * x.output * columns), columns, panel_width};
    multiply({taps, in_place, columns, sums, columns, {.residual = sums}},
             {0, y.size * x.size * channels}, {0, divide_up(columns, panel_width)});
  }
}

/// Has `add` fill `size` sums from a share of `count` things on each thread, with `spare` floats
/// after them, and adds up the threads' sums.
template <class Add>
KernelPtr summing(std::int64_t count, std::int64_t size, std::int64_t spare, const Add& add) {
  const int threads = omp_get_max_threads();
  const std::int64_t room = divide_up(size + spare, panel_width) * panel_width;
  const auto run = [=](const KernelCall& call) {
    auto* const scratch = reinterpret_cast<float*>(call.scratch);
    parallel_for(threads, threads, [&](std::int64_t first, std::int64_t last) {
      for (std::int64_t share = first; share < last; ++share) {
        add(call.input<float>(0), call.input<float>(2),
            Range{count * share / threads, count * (share + 1) / threads},
            scratch + (share * room));
      }
    });
    simd::reduce_columns(Formula::add, scratch, threads, room, call.output<float>(), size);
  };
  return make_kernel(run, {.scratch_bytes = threads * room * sizeof(float)});
}

KernelPtr directly(const Sliding& window, std::int64_t size) {
  const PaddedImages images(window);
  const auto add = [=](const float* input, const float* gradient, Range share, float* sums) {
    const std::int64_t input_step = window.y.input * window.x.input * window.in_channels;
    const std::int64_t output_step = window.y.output * window.x.output * window.out_channels;
    std::fill_n(sums, size, 0.0F);
    for (std::int64_t i = share.first; i < share.last; ++i) {
      add_image(images, images.pad(input + (i * input_step), 1, sums + size, 1),
                gradient + (i * output_step), sums);
    }
  };
  return summing(window.images, size, images.copy_floats(), add);
}

/// At each of Winograd's points, the depth of the product runs over the squares.
KernelPtr at_points(const Winograd& winograd, std::int64_t size) {
  const std::int64_t rows = winograd.window.in_channels;
  const std::int64_t columns = winograd.window.out_channels;
  const std::int64_t in_step = winograd.square_step(rows);
  const std::int64_t out_step = winograd.square_step(columns);
  const std::int64_t sum_floats = winograd.points() * rows * columns;
  const auto add = [=, zeros = std::vector<float>(rows)](const float* input, const float* gradient,
                                                         Range share, float* filter) {
    float* sums = filter + size;
    float* inputs = sums + sum_floats;
    float* gradients = inputs + (square_block * in_step);
    std::fill_n(sums, sum_floats, 0.0F);
    for (std::int64_t first = share.first; first < share.last; first += square_block) {
      const Range squares{first, std::min(first + square_block, share.last)};
      transform_input(winograd, input, zeros.data(), inputs, squares);
      transform_output_gradient(winograd, gradient, gradients, squares);
      for (std::int64_t point = 0; point < winograd.points(); ++point) {
        float* sum = sums + (point * rows * columns);
        multiply(
            {Rows::of_matrix(inputs + (point * rows), {rows, 1}, {squares.last - first, in_step}),
             {gradients + (point * columns), out_step, panel_width},
             columns,
             sum,
             columns,
             {.residual = sum}},
            {0, rows}, {0, divide_up(columns, panel_width)});
      }
    }
    transform_filter_gradient(winograd, sums, filter);
  };
  return summing(winograd.squares(), size, sum_floats + (square_block * (in_step + out_step)), add);
}

}  // namespace

KernelPtr filter_gradient(const Sliding& window) {
  const std::int64_t size =
      window.y.size * window.x.size * window.in_channels * window.out_channels;
  if (window.out_channels % lanes != 0 || size > max_filter_floats) return nullptr;
  if (const auto winograd = Winograd::choose(window)) return at_points(*winograd, size);
  return window.images < omp_get_max_threads() ? nullptr : directly(window, size);
}

}  // namespace troupe::cpu::avx
