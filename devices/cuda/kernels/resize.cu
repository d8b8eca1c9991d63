// The host works out where to sample, as it does for the CPU, because rounding decides which pixel
// is read. A gradient reads the transposed tables, and so needs no atomics.
#include "devices/common/resize_sampling.hpp"
#include "devices/cuda/kernels/builtin_kernels.hpp"
#include "devices/cuda/kernels/strided_indexer.cuh"
#include "devices/cuda/primitives/launch.cuh"
#include "devices/cuda/primitives/typed_arrays.cuh"

namespace troupe::cuda {
namespace {

/// Along one axis, pixel p of the output blends the entries from starts[p] up to starts[p + 1].
struct Taps {
  Divisor by_pixels;
  const int* starts;
  const int* sources;
  const float* weights;
};

class TapTable {
 public:
  TapTable(const std::vector<Blend>& blends, Stream& stream) : pixels_(std::ssize(blends)) {
    std::vector<int> starts{0};
    std::vector<int> sources;
    std::vector<float> weights;
    for (const Blend& blend : blends) {
      for (const auto [source, weight] : blend) {
        sources.push_back(static_cast<int>(source));
        weights.push_back(weight);
      }
      starts.push_back(static_cast<int>(sources.size()));
    }
    starts_ = stream.upload(Tensor::from(starts));
    sources_ = stream.upload(Tensor::from(sources));
    weights_ = stream.upload(Tensor::from(weights));
  }

  Taps taps() const {
    return {Divisor(pixels_), static_cast<const int*>(starts_.data()),
            static_cast<const int*>(sources_.data()), static_cast<const float*>(weights_.data())};
  }

 private:
  std::int64_t pixels_;
  Tensor starts_;
  Tensor sources_;
  Tensor weights_;
};

struct Resample {
  Taps rows;
  Taps columns;
  Divisor by_channels;
  /// The input's strides, in elements.
  std::int64_t pixel_size;
  std::int64_t row_size;
  std::int64_t image_size;
  /// Whether to interpolate between two taps. Unlike a weighted sum, that keeps a flat area exact.
  bool interpolates;
  InputArray images;
  OutputArray results;

  template <class Read>
  __device__ float blend(const Taps& taps, unsigned pixel, const Read& read) const {
    const int first = taps.starts[pixel];
    if (interpolates) {
      const float lower = read(taps.sources[first]);
      return lower + ((read(taps.sources[first + 1]) - lower) * taps.weights[first + 1]);
    }
    float sum = 0;
    for (int i = first; i < taps.starts[pixel + 1]; ++i)
      sum += read(taps.sources[i]) * taps.weights[i];
    return sum;
  }

  __device__ void operator()(std::int64_t i) const {
    auto image = static_cast<unsigned>(i);
    const unsigned channel = by_channels.take_remainder(image);
    const unsigned x = columns.by_pixels.take_remainder(image);
    const unsigned y = rows.by_pixels.take_remainder(image);
    const auto across = [&](int row) {
      const std::int64_t start = (image * image_size) + (row * row_size) + channel;
      return blend(columns, x,
                   [&](int column) { return images.at<float>(start + (column * pixel_size)); });
    };
    results.set(i, blend(rows, y, across));
  }
};

}  // namespace

KernelPtr resize(const Operation& op, const StreamPtr& stream) {
  const ResizeGeometry resizing(op);
  const TensorType& input = op.input(0);
  const TensorType& output = op.output();
  const bool is_bilinear = op.op().starts_with("ResizeBilinear") && input.shape != output.shape;
  auto method = is_bilinear ? &ResizedAxis::linear_blend : &ResizedAxis::nearest_blend;
  if (op.op().starts_with("ResizeBicubic")) method = &ResizedAxis::cubic_blend;
  if (op.op() == "ResizeArea") method = &ResizedAxis::area_blend;
  const auto table = [&](int axis) {
    const auto forward = [&](std::int64_t pixel) { return (resizing.axis(axis).*method)(pixel); };
    return TapTable(resizing.blends(axis, forward), *stream);
  };
  return make_kernel([=, rows = table(1), columns = table(2),
                      interpolates = is_bilinear && !resizing.backward](const KernelCall& call) {
    const Shape& shape = input.shape;
    launch(*stream, output.shape.elements(),
           Resample{rows.taps(),
                    columns.taps(),
                    Divisor(shape[3]),
                    shape[3],
                    shape.elements(2, 4),
                    shape.elements(1, 4),
                    interpolates,
                    {call.inputs[0], input.dtype},
                    {call.outputs[0], output.dtype}});
  });
}

}  // namespace troupe::cuda
