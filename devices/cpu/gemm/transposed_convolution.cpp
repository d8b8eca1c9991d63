#include "devices/cpu/gemm/transposed_convolution.hpp"

#include <algorithm>

#include "devices/cpu/gemm/convolution_geometry.hpp"
#include "devices/cpu/support/threads.hpp"

namespace troupe::cpu::avx {
namespace {

/// The line at `cell × stride + phase` of the padded input gets only the filter's rows that lie
/// at `phase` modulo the stride. So each phase is a matmul over lines of the output's gradient. It
/// gives each of their pixels a row of taps, which are then added to the line.
class Transposed final : public Algorithm {
 public:
  explicit Transposed(const Window& window)
      : window_(window),
        images_({window.input[0],
                 cells_of(window),
                 {window.output[2], window.output[2], 1, 1, 0},
                 window.out_channels(),
                 window.in_channels()}),
        columns_(window.size[1] * window.in_channels()),
        block_lines_(std::min(divide_up(16 * tile_rows, window.output[2]), cells().output)),
        phases_(window.strides[0]) {
    for (std::int64_t row = 0; row < window.size[0]; ++row) {
      const std::int64_t y = row * window.dilations[0];
      Phase& phase = phases_[y % window.strides[0]];
      phase.rows.push_back(row);
      phase.starts.push_back((cells().size - 1 - (y / window.strides[0])) * images_.line_step());
    }
    for (std::int64_t offset = 0; Phase & phase : phases_) {
      phase.packed_offset = offset;
      offset += std::ssize(phase.rows) * row_floats();
    }
  }

  Fingerprint layout() const override {
    return layout_key("phases",
                      {window_.strides[0], window_.dilations[0], window_.size[0], columns_});
  }
  std::int64_t packed_floats() const override { return window_.size[0] * row_floats(); }
  std::int64_t scratch_floats(int threads) const override {
    return (window_.input[0] * images_.copy_floats()) +
           (threads * block_lines_ * window_.output[2] * columns_);
  }

  void pack(const float* weights, float* packed, float* /*scratch*/, int threads) const override {
    const std::int64_t depth = window_.out_channels();
    for_each_task(threads, divide_up(columns_, panel_width), [&](std::int64_t panel, int) {
      const std::int64_t column = panel * panel_width;
      for (const Phase& phase : phases_) {
        float* next = packed + phase.packed_offset + (column * std::ssize(phase.rows) * depth);
        for (const std::int64_t row : phase.rows) {
          pack_panels(weights + (((row * columns_) + column) * depth), {depth, 1},
                      {std::min(panel_width, columns_ - column), depth}, next, 1);
          next += depth * panel_width;
        }
      }
    });
  }

  void run(const Call& call) const override {
    const float* padded = images_.pad(call.input, window_.input[0], call.scratch, call.threads);
    const std::int64_t blocks =
        std::max(divide_up(cells().output, block_lines_),
                 std::min(cells().output, divide_up(call.threads, window_.input[0])));
    for_each_task(call.threads, window_.input[0] * blocks, [&](std::int64_t task, int shard) {
      const std::int64_t image = task / blocks;
      for (std::int64_t phase = 0; phase < std::ssize(phases_); ++phase) {
        run_block(padded + (image * images_.image_step()), phase,
                  shard_of(cells().output, task % blocks, blocks), call.packed,
                  call.scratch + scratch_floats(shard),
                  call.out + (image * window_.input.elements(1, 4)));
      }
    });
  }

 private:
  struct Phase {
    /// The filter's rows that belong to this phase.
    Ints rows;
    /// For each such row, the offset of the line that it multiplies, from the start of a cell's
    /// window.
    Ints starts;
    std::int64_t packed_offset = 0;
  };

  /// The window over the output's gradient, for each cell that has lines of the input.
  static Window2D::Axis cells_of(const Window& window) {
    const std::int64_t stride = window.strides[0];
    const std::int64_t behind = (window.dilated_size(0) - 1) / stride;
    const std::int64_t first = window.pad_before[0] / stride;
    const std::int64_t end = divide_up(window.pad_before[0] + window.input[1], stride);
    return {window.output[1], end - first, behind + 1, 1, behind - first};
  }

  const Window2D::Axis& cells() const { return images_.window().y; }
  std::int64_t row_floats() const { return avx::packed_floats(window_.out_channels(), columns_); }

  void run_block(const float* image, std::int64_t phase, Range cells, const float* packed,
                 float* taps, float* out) const {
    const auto& [rows, starts, packed_offset] = phases_[phase];
    const std::int64_t pixels = window_.output[2];
    const std::int64_t line_floats = window_.input.elements(2, 4);
    if (!rows.empty()) {
      GemmRows windows = images_.windows(image + (cells.first * images_.line_step()));
      windows.segments = {std::ssize(starts)};
      windows.segment_starts = starts.data();
      multiply_all({windows, Panels::packed(packed + packed_offset, windows.depth()), columns_,
                    taps, columns_},
                   (cells.last - cells.first) * pixels, 1);
    }
    for (std::int64_t cell = cells.first; cell < cells.last; ++cell, taps += pixels * columns_) {
      const std::int64_t y =
          (cell * window_.strides[0]) + phase - (window_.pad_before[0] % window_.strides[0]);
      if (y < 0 || y >= window_.input[1]) continue;
      std::fill_n(out + (y * line_floats), line_floats, 0.0F);
      if (!rows.empty()) add_taps(taps, out + (y * line_floats));
    }
  }

  void add_taps(const float* taps, float* line) const {
    const std::int64_t channels = window_.in_channels();
    const std::int64_t length = window_.input[2] * channels;
    // Taps without gaps are added as one.
    const std::int64_t run = window_.dilations[1] == 1 ? columns_ : channels;
    for (std::int64_t pixel = 0; pixel < window_.output[2]; ++pixel) {
      std::int64_t start = ((pixel * window_.strides[1]) - window_.pad_before[1]) * channels;
      for (std::int64_t done = 0; done < columns_; done += run, taps += run) {
        const std::int64_t end = std::min(run, length - start);
#pragma omp simd
        for (std::int64_t i = std::max<std::int64_t>(-start, 0); i < end; ++i)
          line[start + i] += taps[i];
        start += window_.dilations[1] * channels;
      }
    }
  }

  Window window_;
  PaddedImages images_;
  /// One for each channel of each tap in a row of the filter.
  std::int64_t columns_;
  std::int64_t block_lines_;
  std::vector<Phase> phases_;
};

}  // namespace

AlgorithmPtr transposed_algorithm(const Convolution& geometry) {
  const auto& [direction, window, groups] = geometry;
  if (groups > 1 || !has_modest_padding(window) || window.pad_before[0] >= window.dilated_size(0) ||
      window.strides[0] > window.input[1]) {
    return nullptr;
  }
  return std::make_unique<Transposed>(window);
}

}  // namespace troupe::cpu::avx
