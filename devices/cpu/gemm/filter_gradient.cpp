// A filter's gradient is a GEMM whose depth runs over the output pixels. Both operands are read in
// place.

#include <algorithm>

#include "devices/cpu/gemm/convolution_geometry.hpp"
#include "devices/cpu/simd/simd.hpp"
#include "devices/cpu/support/threads.hpp"

namespace troupe::cpu::avx {
namespace {

/// Beyond this, a sum for each thread no longer stays in its cache.
constexpr std::int64_t max_filter_floats = 96 << 10;
/// About this many pixels go into one GEMM, so that their panel stays in the L1 cache.
constexpr std::int64_t band_pixels = 256;

/// Adds one image's contribution to `sums`.
void add_image(const PaddedImages& images, const float* image, const float* gradient, float* sums) {
  const auto& [count, y, x, channels, columns] = images.window();
  const std::int64_t line_step = images.line_step();
  const std::int64_t band = divide_up(band_pixels, x.output);
  for (std::int64_t top = 0; top < y.output; top += band) {
    check_cancelled();
    const GemmRows taps{.data = image + (top * y.stride * line_step),
                        .lines = {y.size, line_step},
                        .pixels = {x.size * channels, 1},
                        .segments = {std::min(band, y.output - top), y.stride * line_step},
                        .elements = {x.output, x.stride * channels}};
    const Panels in_place{gradient + (top * x.output * columns), columns, panel_width};
    multiply({taps, in_place, columns, sums, columns, {.residual = sums}},
             {0, y.size * x.size * channels}, {0, divide_up(columns, panel_width)});
  }
}

}  // namespace

// Each thread sums over its own images, and then the threads' sums are added.
KernelPtr filter_gradient(const Window2D& window) {
  const int threads = planned_threads();
  const std::int64_t size =
      window.y.size * window.x.size * window.in_channels * window.out_channels;
  if (window.out_channels % lanes != 0 || size > max_filter_floats || window.images < threads) {
    return nullptr;
  }
  const PaddedImages images(window);
  const std::int64_t buffer = divide_up(size + images.copy_floats(), panel_width) * panel_width;
  const std::int64_t input_step = window.y.input * window.x.input * window.in_channels;
  const std::int64_t output_step = window.y.output * window.x.output * window.out_channels;
  const auto run = [=](const KernelCall& call) {
    auto* const scratch = reinterpret_cast<float*>(call.scratch);
    for_each_task(threads, threads, [&](std::int64_t shard, int) {
      float* const sums = scratch + (shard * buffer);
      std::fill_n(sums, size, 0.0F);
      const Range own = shard_of(window.images, shard, threads);
      for (std::int64_t i = own.first; i < own.last; ++i) {
        add_image(images, images.pad(call.input<float>(0) + (i * input_step), 1, sums + size, 1),
                  call.input<float>(2) + (i * output_step), sums);
      }
    });
    simd::reduce_columns(Formula::add, scratch, threads, buffer, call.output<float>(), size);
  };
  return make_kernel(run, {.scratch_bytes = threads * buffer * sizeof(float)});
}

}  // namespace troupe::cpu::avx
