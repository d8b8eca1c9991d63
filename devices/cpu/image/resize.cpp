#include <functional>

#include "devices/common/resize_sampling.hpp"
#include "devices/cpu/support/kernels.hpp"
#include "devices/cpu/support/pipeline.hpp"
#include "devices/cpu/support/threads.hpp"
#include "messages/support/fail.hpp"

// The sampling tables are made in each call, when the output is known to fit in memory. They cost
// little compared with the pixels.
namespace troupe::cpu {
namespace {

KernelPtr nearest(const Operation& op) {
  return make_kernel(
      [resizing = ResizeGeometry(op), size = size_of(op.dtype(0))](const KernelCall& call) {
        const Shape& from = resizing.from;
        const Shape& to = resizing.to;
        const std::size_t pixel_bytes = from[3] * size;
        std::vector<std::size_t> columns(to[2]);
        for (std::int64_t x = 0; x < to[2]; ++x)
          columns[x] = resizing.axis(2).nearest(x) * pixel_bytes;
        parallel_for(call.threads, to[0] * to[1], [&](std::int64_t first, std::int64_t last) {
          std::byte* out = call.output<std::byte>() + (first * to[2] * pixel_bytes);
          for (std::int64_t row = first; row < last; ++row) {
            const std::int64_t y = (row / to[1] * from[1]) + resizing.axis(1).nearest(row % to[1]);
            const std::byte* in = call.input<std::byte>(0) + (y * from[2] * pixel_bytes);
            for (const std::size_t column : columns)
              out = std::copy_n(in + column, pixel_bytes, out);
          }
        });
      });
}

/// Not a weighted sum: this form keeps a flat area exact, which matters once it is cast to uint8.
KernelPtr bilinear(const Operation& op) {
  if (op.shape(0) == op.output().shape) {
    Pipeline pipeline(op);
    return pipeline.finish(pipeline.cast(pipeline.input(0), DType::float32));
  }
  const auto run = [resizing = ResizeGeometry(op)](const KernelCall& call) {
    const Shape& from = resizing.from;
    const Shape& to = resizing.to;
    const std::int64_t channels = to[3];
    const std::int64_t row_size = from[2] * channels;
    std::vector<InterpolationPoint> columns(to[2]);
    for (std::int64_t x = 0; x < to[2]; ++x) columns[x] = resizing.axis(2).between(x);
    parallel_for(call.threads, to[0] * to[1], [&](std::int64_t first, std::int64_t last) {
      float* out = call.output<float>() + (first * to[2] * channels);
      for (std::int64_t row = first; row < last; ++row) {
        const float* image = call.input<float>(0) + (row / to[1] * from[1] * row_size);
        const InterpolationPoint y = resizing.axis(1).between(row % to[1]);
        for (const InterpolationPoint& x : columns) {
          interpolate(image + (y.lower * row_size), image + (y.upper * row_size), y.fraction, x,
                      channels, out);
          out += channels;
        }
      }
    });
  };
  return computing_in(DType::float32, op, make_kernel(run));
}

/// Gives the blend of a pixel along an axis, for the forward op.
using Sampler = std::function<Blend(const KernelCall& call, int axis, std::int64_t pixel)>;

/// Blends runs of `size` elements.
template <class T>
void apply(const Blend& blend, const T* in, std::int64_t size, T* out) {
  std::fill_n(out, size, T());
  for (const auto [index, weight] : blend) {
    for (std::int64_t i = 0; i < size; ++i) out[i] += in[(index * size) + i] * weight;
  }
}

template <class T>
void blend_images(const KernelCall& call, const Shape& input, const std::vector<Blend>& rows,
                  const std::vector<Blend>& columns) {
  const std::int64_t channels = input[3];
  const std::int64_t height = std::ssize(rows);
  parallel_for(call.threads, input[0] * height, [&](std::int64_t first, std::int64_t last) {
    std::vector<T> line(input[2] * channels);
    T* out = call.output<T>() + (first * std::ssize(columns) * channels);
    for (std::int64_t row = first; row < last; ++row) {
      const T* image = call.input<T>(0) + (row / height * input.elements(1, 4));
      apply(rows[row % height], image, std::ssize(line), line.data());
      for (const Blend& column : columns) {
        apply(column, line.data(), channels, out);
        out += channels;
      }
    }
  });
}

/// Resamples the rows, and then the columns.
KernelPtr separable(const Operation& op, const Sampler& sampler) {
  if (op.shape(0).elements() == 0) return zeros(op);
  const DType dtype = op.output().dtype == DType::float32 ? DType::float32 : DType::float64;
  const auto blend = dtype == DType::float32 ? blend_images<float> : blend_images<double>;
  const auto run = [=, resizing = ResizeGeometry(op), input = op.shape(0)](const KernelCall& call) {
    const auto along = [&](int axis) {
      return resizing.blends(axis, [&](std::int64_t pixel) { return sampler(call, axis, pixel); });
    };
    blend(call, input, along(1), along(2));
  };
  return computing_in(dtype, op, make_kernel(run));
}

template <Blend (ResizedAxis::*method)(std::int64_t) const>
KernelPtr blending(const Operation& op) {
  return separable(
      op, [resizing = ResizeGeometry(op)](const KernelCall&, int axis, std::int64_t pixel) {
        return (resizing.axis(axis).*method)(pixel);
      });
}

KernelPtr scale_and_translate(const Operation& op) {
  const auto filter = SamplingFilter::named(op.attribute<std::string>("kernel_type"));
  return separable(
      op, [filter, antialias = op.attribute<bool>("antialias"), from = ResizeGeometry(op).from](
              const KernelCall& call, int axis, std::int64_t pixel) {
        const float scale = call.input<float>(2)[axis - 1];
        require(scale > 0, "a scale must be positive, got {}", scale);
        return filter.blend(pixel, from[axis], scale, call.input<float>(3)[axis - 1], antialias);
      });
}

}  // namespace

KernelTable resize_kernels() {
  return {
      {"ResizeArea", blending<&ResizedAxis::area_blend>},
      {"ResizeBicubic", blending<&ResizedAxis::cubic_blend>},
      {"ResizeBicubicGrad", blending<&ResizedAxis::cubic_blend>},
      {"ResizeBilinear", bilinear},
      {"ResizeBilinearGrad", blending<&ResizedAxis::linear_blend>},
      {"ResizeNearestNeighbor", nearest, HalfPrecision::native},
      {"ResizeNearestNeighborGrad", blending<&ResizedAxis::nearest_blend>},
      {"ScaleAndTranslate", scale_and_translate},
      {"ScaleAndTranslateGrad", scale_and_translate},
  };
}

}  // namespace troupe::cpu
