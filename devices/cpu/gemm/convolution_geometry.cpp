#include "devices/cpu/gemm/convolution_geometry.hpp"

#include <algorithm>

#include "devices/cpu/support/threads.hpp"

namespace troupe::cpu::avx {
namespace {

std::int64_t padded_size(const Window2D::Axis& axis) {
  return std::max(axis.pad_before + axis.input, ((axis.output - 1) * axis.stride) + axis.size);
}

std::optional<Window2D> pooling_of(const Window& window) {
  return window.in_channels() % lanes == 0 ? window_2d_of(window) : std::nullopt;
}

}  // namespace

std::optional<Window2D> window_2d_of(const Window& window) {
  if (window.size.size() != 2) return {};
  for (int i = 0; i < 2; ++i) {
    if (window.dilations[i] != 1 || window.input[i + 1] == 0 ||
        std::max(window.pad_before[i], window.pad_after[i]) >= window.size[i]) {
      return {};
    }
  }
  return undilated(window);
}

Window2D undilated(const Window& window) {
  const auto axis = [&](int i) {
    return Window2D::Axis{window.input[i + 1], window.output[i + 1], window.dilated_size(i),
                          window.strides[i], window.pad_before[i]};
  };
  return {window.input[0], axis(0), axis(1), window.in_channels(), window.out_channels()};
}

bool has_modest_padding(const Window& window) {
  const auto is_modest = [&](int axis) {
    const std::int64_t padding = window.pad_before[axis] + window.pad_after[axis];
    return padding <= std::max(window.input[axis + 1], window.size[axis]);
  };
  return window.size.size() == 2 && is_modest(0) && is_modest(1);
}

bool has_depthwise_loop(const Convolution& geometry) {
  const auto& [direction, window, groups] = geometry;
  return direction == Convolution::Direction::forward && groups == window.in_channels() &&
         groups == window.out_channels() && groups % lanes == 0;
}

PaddedImages::PaddedImages(const Window2D& window)
    : window_(window), height_(padded_size(window.y)), width_(padded_size(window.x)) {}

std::int64_t PaddedImages::copy_floats() const {
  return height_ > window_.y.input || width_ > window_.x.input ? image_step() : 0;
}

const float* PaddedImages::pad(const float* input, std::int64_t images, float* buffer,
                               int threads) const {
  if (copy_floats() == 0) return input;
  const std::int64_t length = window_.x.input * window_.in_channels;
  parallel_for(threads, images * height_, [&](std::int64_t first, std::int64_t last) {
    for (std::int64_t line = first; line < last; ++line) {
      float* next = buffer + (line * line_step());
      float* const end = next + line_step();
      const std::int64_t y = (line % height_) - window_.y.pad_before;
      if (y >= 0 && y < window_.y.input) {
        next = std::fill_n(next, window_.x.pad_before * window_.in_channels, 0.0F);
        next =
            std::copy_n(input + (((line / height_ * window_.y.input) + y) * length), length, next);
      }
      std::fill(next, end, 0.0F);
    }
  });
  return buffer;
}

GemmRows PaddedImages::windows(const float* padded) const {
  const auto& [images, y, x, channels, out_channels] = window_;
  return {.data = padded,
          .image_step = image_step(),
          .lines = {y.output, y.stride * line_step()},
          .pixels = {x.output, x.stride * channels},
          .segments = {y.size, line_step()},
          .elements = {x.size * channels, 1}};
}

KernelPtr pooling(const Window& geometry, bool takes_maximum) {
  const std::optional<Window2D> sliding = pooling_of(geometry);
  if (!sliding) return nullptr;
  return make_kernel([takes_maximum, window = *sliding](const KernelCall& call) {
    parallel_for(
        call.threads, window.images * window.y.output, [&](std::int64_t first, std::int64_t last) {
          pool(window, takes_maximum, call.input<float>(0), call.output<float>(), {first, last});
        });
  });
}

KernelPtr max_pooling_gradient(const Window& geometry) {
  // The loop counts taps in floats.
  constexpr std::int64_t max_size = 4096;
  const std::optional<Window2D> sliding = pooling_of(geometry);
  if (!sliding || std::max(sliding->y.size, sliding->x.size) > max_size) return nullptr;
  return make_kernel([window = *sliding](const KernelCall& call) {
    parallel_for(call.threads, window.images, [&](std::int64_t first, std::int64_t last) {
      max_pool_gradient(window, call.input<float>(0), call.input<float>(2), call.output<float>(),
                        {first, last});
    });
  });
}

}  // namespace troupe::cpu::avx
